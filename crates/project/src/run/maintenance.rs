//! Compacting and vacuuming the tables that a run writes to.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use lakegate::{
    OptimizeOptions, Result,
    events::Listening,
    maintenance::{compact_if_due, vacuum_if_due},
    threads::lock,
    words::{counted, size},
};

use super::Run;

/// The table itself says whether a day has passed.
const CONSIDER_VACUUM_EVERY: Duration = Duration::from_secs(3600);

pub struct Maintenance<'a> {
    run: &'a Run<'a>,
    /// The locations that have been written to since the last step. Only those cost a request.
    written: Arc<Mutex<HashSet<String>>>,
    vacuum_considered: BTreeMap<String, Instant>,
    _listening: Listening,
}

impl<'a> Maintenance<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        let written = Arc::<Mutex<HashSet<_>>>::default();
        let noted = written.clone();
        let _listening = run.project.context.listen(move |store, activity| {
            lock(&noted).extend(activity.written.map(|_| store.location().to_owned()));
        });
        Self { run, written, vacuum_considered: BTreeMap::new(), _listening }
    }

    /// A job that is held up still needs the old files of the tables in `unread`.
    pub fn step(&mut self, unread: &HashSet<String>) {
        let written = std::mem::take(&mut *lock(&self.written));
        for table in written.iter().take_while(|_| !self.run.is_stopped()) {
            if let Err(error) = self.maintain(table, !unread.contains(table)) {
                tracing::warn!(
                    event = "warning",
                    table,
                    code = error.code().name(),
                    "maintenance of {table} failed: {error}"
                );
            }
        }
    }

    fn maintain(&mut self, table: &str, may_vacuum: bool) -> Result<()> {
        let (handle, actor) = (self.run.project.context.table(table)?, &self.run.options.actor);
        if let Some(done) = compact_if_due(&handle, &OptimizeOptions::new(actor.clone()))? {
            tracing::info!(event = "compacted", table, "{table}: {done}");
        }
        if may_vacuum && self.vacuum_considered.get(table).is_none_or(|at| at.elapsed() >= CONSIDER_VACUUM_EVERY) {
            self.vacuum_considered.insert(table.to_owned(), Instant::now());
            if let Some(done) = vacuum_if_due(&handle, actor)?.filter(|done| done.files > 0) {
                tracing::info!(
                    event = "vacuumed",
                    table,
                    "{table}: deleted {} ({})",
                    counted(done.files, "file"),
                    size(done.bytes)
                );
            }
        }
        Ok(())
    }
}
