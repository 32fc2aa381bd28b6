//! One `load` entry in a run.

use lakegate::{Code, Error, Load, Result, TableHandle, stream::Observer};
use lakegate_delta::Snapshot;

use super::{Run, TaskReport, report::refusal_of};
use crate::entries::{Entry, Secrets};

pub struct LoadTask<'a> {
    run: &'a Run<'a>,
    load: Load,
    target: TableHandle,
    /// The files as they were last loaded, and after a failure the table's version then.
    seen: Option<(u64, Option<u64>)>,
    has_warned: bool,
    log: Box<dyn Observer>,
    pub report: TaskReport,
}

impl<'a> LoadTask<'a> {
    pub fn new(run: &'a Run<'a>, entry: &Entry) -> Result<Self> {
        let Run { project, options, observer } = run;
        let mut load = entry.load(&project.folder, &project.variables, Secrets::Required)?;
        if load.actor.by.is_empty() {
            load.actor = options.actor.clone();
        }
        let (target, report) = (project.locate(&entry.table)?, TaskReport::new(&entry.name, &entry.table));
        Ok(Self { run, load, log: observer.log_of(&target), target, seen: None, has_warned: false, report })
    }

    pub fn step(&mut self) {
        match self.load_if_due() {
            Ok(None) => {}
            Ok(Some(refusal)) => self.report.end(self.run.observer, &self.target, refusal, true),
            Err(error) => self.report.end(self.run.observer, &self.target, Some(error), false),
        }
    }

    /// An approval can make a refused load pass.
    fn version_if_failed(&self) -> Result<Option<u64>> {
        let snapshot = self.report.is_held_up().then(|| Snapshot::poll(&self.target, self.run.project.interval));
        Ok(snapshot.transpose()?.flatten().map(|snapshot| snapshot.version()))
    }

    /// The files of all inputs that have any. An input may be empty, or not there yet.
    fn files(&mut self) -> Result<Option<lakegate::load::Files>> {
        let has_none = |error: &Error| [Code::EmptyInput, Code::NoSuchFile].contains(&error.code());
        let find = |inputs: &[String]| self.target.prepare(self.load.clone().inputs(inputs.to_vec()))?.files();
        let missing = match find(&self.load.inputs) {
            Err(error) if has_none(&error) => error,
            found => return found.map(Some),
        };
        let mut present = self.load.inputs.clone();
        present.retain(|input| {
            self.load.inputs.len() > 1 && !find(std::slice::from_ref(input)).is_err_and(|it| has_none(&it))
        });
        let files = (!present.is_empty()).then(|| find(&present)).transpose();
        if missing.code() == Code::NoSuchFile && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                event = "warning",
                job = self.report.name,
                "{}: waiting for input: {missing}",
                self.report.name
            );
        }
        files
    }

    /// None if it did not run, and otherwise why the table refused the files, if it did.
    fn load_if_due(&mut self) -> Result<Option<Option<Error>>> {
        let Some((stamp, mut files)) = self.files()?.and_then(|files| Some((files.stamp()?, files))) else {
            return Ok(self.report.is_held_up().then_some(None));
        };
        let now = Some((stamp, self.version_if_failed()?));
        if std::mem::replace(&mut self.seen, now) == now && !self.report.is_due_again() {
            return Ok(None);
        }
        self.report.behind_since.get_or_insert_with(chrono::Utc::now);
        let creation = self.run.creation(&self.report.table, &self.load.creation)?;
        let report = self.target.prepare(self.load.clone().creation(creation))?.write(&mut files)?;
        self.report.note_write(&mut *self.log, &report);
        Ok(Some(refusal_of(&report)))
    }
}
