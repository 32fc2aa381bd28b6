//! How the warehouse differs from the project, and whether each job would run afterwards.

use lakegate::{
    Actor, ChangeOptions, ChangeOutcome, ChangeReport, Code, Creation, Error, Result, Table, TableHandle, Text,
    alter::{apply_with, set_properties},
    consumers::register,
    error,
    ledger::{Consumer, ConsumerKind},
    text,
};
use lakegate_delta::Metadata;
use lakegate_rules::{Change, ChangeSummary, Detail, Schema, diff, fold};
use lakegate_sql::TableRead;
use serde::Serialize;

use crate::{
    Project,
    project::{ProjectTable, in_file},
    wanted,
};

/// From the least to the most that stands in a deployment's way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TableOutcome {
    Unchanged,
    Changed,
    Created,
    /// The change waits for approval, or would.
    Proposed,
    Refused,
}

#[derive(Debug, Clone, Serialize)]
pub struct TablePlan {
    pub table: String,
    pub outcome: TableOutcome,
    pub changes: Vec<ChangeSummary>,
    /// What else changes, and what that does to stored values.
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    pub details: Vec<Detail>,
    /// The consumers that the change breaks.
    pub breaks: Vec<String>,
    pub rewrite_bytes: u64,
    pub proposals: Vec<u64>,
    pub notes: Vec<Text>,
    #[serde(flatten)]
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Serialize)]
pub struct JobPlan {
    pub job: String,
    pub table: String,
    #[serde(skip)]
    pub(crate) reads: Vec<TableRead>,
    /// Why it would not run on the planned schemas.
    #[serde(flatten)]
    pub error: Option<Error>,
}

/// What a deployment would do, or has done.
#[derive(Debug, Clone, Serialize)]
pub struct Plan {
    pub environment: String,
    pub warehouse: String,
    pub tables: Vec<TablePlan>,
    pub jobs: Vec<JobPlan>,
    pub notes: Vec<Text>,
    #[serde(flatten)]
    pub error: Option<Error>,
}

impl TablePlan {
    pub(crate) fn new(table: &str) -> Self {
        let (changes, details, breaks, proposals, notes) = Default::default();
        let (table, outcome) = (table.to_owned(), TableOutcome::Unchanged);
        Self { table, outcome, changes, details, breaks, rewrite_bytes: 0, proposals, notes, error: None }
    }

    pub(crate) fn change(&mut self, details: impl IntoIterator<Item = Detail>) {
        self.details.extend(details);
        self.outcome = self.outcome.max(TableOutcome::Changed);
    }

    pub(crate) fn add(&mut self, report: ChangeReport) {
        if report.outcome == ChangeOutcome::Unchanged {
            return;
        }
        self.change(report.details.into_iter().chain(report.effects));
        if report.outcome == ChangeOutcome::Proposed {
            self.outcome = self.outcome.max(TableOutcome::Proposed);
        }
        self.changes.extend(report.changes);
        self.breaks.extend(report.breaks);
        self.rewrite_bytes += report.rewrite_bytes;
        self.proposals.extend(report.proposal);
        self.notes.extend(report.notes);
        self.error = self.error.take().or(report.error);
    }

    pub(crate) fn refuse(&mut self, error: Error) {
        (self.outcome, self.error) = (TableOutcome::Refused, Some(error));
    }
}

impl Plan {
    /// Sets `error` to the first thing that keeps the warehouse from being as the project says.
    pub(crate) fn concluded(mut self, counts: impl Fn(TableOutcome) -> bool) -> Self {
        let job = self.jobs.iter().find(|job| job.error.is_some());
        let job = job.map(|job| error!(JobFailed, "the job {job} would fail", job = job.job));
        let differs =
            |table: &TablePlan| error!(ProjectDiffers, "{table} is not as its file says", table = table.table);
        self.error = job.or(self.tables.iter().find(|table| counts(table.outcome)).map(differs));
        self
    }
}

impl Project {
    /// Changes nothing. With `check`, any difference is an `error`, and otherwise only a job that would fail.
    pub fn plan(&self, check: bool) -> Result<Plan> {
        let (jobs, options) = (self.check_jobs()?, ChangeOptions::new(Actor::default().or_os_user()));
        let mut plan = self.plan_of(jobs);
        for table in &self.tables {
            let handle = self.locate(&table.name)?;
            let breaks =
                Table::find(&handle)?.iter().flat_map(|it| &it.ledger.consumers).map(|it| it.name.clone()).collect();
            let options = ChangeOptions { dry_run: true, rewrite: true, breaks, ..options.clone() };
            plan.tables.push(self.bring_in_line(table, &handle, &plan.jobs, &options));
        }
        for name in self.read_tables(&plan.jobs) {
            let Some(table) = Table::find(&self.locate(&name)?)? else { continue };
            let mut consumers = table.ledger.consumers.clone();
            self.register_jobs(&name, &plan.jobs, &mut consumers);
            plan.note_consumers(&name, &table.ledger.consumers, &consumers);
        }
        Ok(plan.concluded(|outcome| check && outcome != TableOutcome::Unchanged))
    }

    pub(crate) fn plan_of(&self, jobs: Vec<JobPlan>) -> Plan {
        let name = &self.environment;
        let note = text!(
            "{name} is not dev, test or prod, so it presets no policy; give it one, as with preset = \"prod\"",
            name
        );
        let (environment, warehouse, notes) =
            (name.clone(), self.warehouse.clone(), Vec::from_iter(self.preset.is_none().then_some(note)));
        Plan { environment, warehouse, tables: Vec::new(), jobs, notes, error: None }
    }

    pub(crate) fn creation(&self, table: &ProjectTable) -> Creation {
        self.with_defaults(&table.name, &table.file.creation)
    }

    /// Plans each job against the schemas that the tables are to have.
    pub(crate) fn check_jobs(&self) -> Result<Vec<JobPlan>> {
        let mut assumed = Vec::new();
        for table in &self.tables {
            let (handle, columns) = (self.locate(&table.name)?, &table.file.columns);
            let schema = Table::find(&handle)?.map_or_else(|| columns.clone(), |now| wanted::schema(&now, columns));
            let metadata =
                self.creation(table).metadata(Schema::default()).map_err(|error| in_file(&table.job_name, error))?;
            assumed.push((handle, Metadata { schema, ..metadata }));
        }
        let mut jobs = Vec::new();
        for (table, job) in self.tables.iter().filter_map(|table| Some((table, table.file.job.as_ref()?))) {
            let mut session = self.session(self.settings(&Actor::default())?);
            assumed.iter().for_each(|(handle, metadata)| session.assume(handle, metadata.clone()));
            let (reads, error) = match session.check(job) {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) if error.code() == Code::ColumnMismatch => {
                    (Vec::new(), Some(self.with_kept_columns(table, error)?))
                }
                Err(error) => (Vec::new(), Some(error)),
                Ok(reads) => (reads, None),
            };
            jobs.push(JobPlan { job: table.job_name.clone(), table: table.name.clone(), reads, error });
        }
        Ok(jobs)
    }

    /// Names the columns that the table keeps though its file lacks them, if it has any.
    fn with_kept_columns(&self, table: &ProjectTable, error: Error) -> Result<Error> {
        let (handle, file) = (self.locate(&table.name)?, &table.file.columns);
        let planned = Table::find(&handle)?.map(|now| wanted::schema(&now, file)).unwrap_or_default();
        let is_kept = |name: &&String| file.field(name).is_none() && !lakegate_rules::is_own_column(name);
        let Some(name) = planned.fields.iter().map(|field| &field.name).find(is_kept) else { return Ok(error) };
        let drop = lakegate::Command::Alter
            .on(handle.location())
            .with(lakegate::OptionName::Drop.is(name))
            .with(lakegate::OptionName::Rewrite.on());
        Ok(error.with_hint(text!(
            "the table evolves by itself, so it keeps {name}; insert BY NAME, or {drop}",
            name,
            drop
        )))
    }

    /// Creates or changes one table as far as its policy allows, or in a dry run says how.
    pub(crate) fn bring_in_line(
        &self,
        table: &ProjectTable,
        handle: &TableHandle,
        jobs: &[JobPlan],
        options: &ChangeOptions,
    ) -> TablePlan {
        // The project's jobs have been planned against the new schema, which says more than the fields that they read.
        let is_sound = |name: &String| jobs.iter().any(|job| job.job == *name && job.error.is_none());
        let mut options = options.clone();
        options.breaks.extend(jobs.iter().map(|job| job.job.clone()).filter(is_sound));
        let (mut plan, creation) = (TablePlan::new(&table.name), self.creation(table));
        let done = Table::find(handle).and_then(|now| match now {
            None => create(handle, &table.file.columns, &creation, &options, &mut plan),
            Some(now) => change(&now, &table.file.columns, &creation, &options, &mut plan),
        });
        done.unwrap_or_else(|error| plan.refuse(error));
        plan.breaks.retain(|name| !is_sound(name));
        plan
    }

    /// The project's tables, and the others that its jobs read.
    pub(crate) fn read_tables(&self, jobs: &[JobPlan]) -> Vec<String> {
        let mut others: Vec<_> = jobs.iter().flat_map(|job| &job.reads).map(|read| read.name.clone()).collect();
        others.retain(|name| self.table(name).is_none());
        others.sort();
        others.dedup();
        self.tables.iter().map(|table| table.name.clone()).chain(others).collect()
    }

    /// Makes the consumers of the table `name` include the jobs that read it, and no other job of this project.
    pub(crate) fn register_jobs(&self, name: &str, jobs: &[JobPlan], consumers: &mut Vec<Consumer>) {
        let is_failing = |name: &str| jobs.iter().any(|job| job.job == name && job.error.is_some());
        let is_own = |it: &Consumer| it.fills.as_ref().is_some_and(|table| self.table(table).is_some());
        consumers.retain(|it| !is_own(it) || is_failing(&it.name));
        for job in jobs.iter().filter(|job| fold(&job.table) != fold(name)) {
            let own: Vec<_> = job.reads.iter().filter(|read| fold(&read.name) == fold(name)).collect();
            let mut reads =
                own.iter().map(|read| read.fields.clone()).collect::<Option<Vec<_>>>().unwrap_or_default().concat();
            reads.sort();
            reads.dedup();
            if !own.is_empty() {
                register(
                    consumers,
                    Consumer {
                        name: job.job.clone(),
                        kind: ConsumerKind::Job,
                        reads,
                        fills: Some(job.table.clone()),
                        pin: None,
                    },
                );
            }
        }
    }
}

impl Plan {
    pub(crate) fn note_consumers(&mut self, table: &str, before: &[Consumer], after: &[Consumer]) {
        let details = lakegate::consumers::differences(before, after);
        if details.is_empty() {
            return;
        }
        match self.tables.iter_mut().find(|it| it.table == table) {
            Some(plan) if plan.outcome == TableOutcome::Created => {}
            Some(plan) => plan.change(details),
            None => self.tables.push_mut(TablePlan::new(table)).change(details),
        }
    }
}

fn create(
    handle: &TableHandle,
    columns: &Schema,
    creation: &Creation,
    options: &ChangeOptions,
    plan: &mut TablePlan,
) -> Result<()> {
    match options.dry_run {
        true => lakegate::check_creation(handle, columns, creation).map(drop)?,
        false => lakegate::create(handle, columns, creation, &options.actor).map(drop)?,
    }
    plan.changes = diff(&Schema::default(), columns).iter().map(Change::summary).collect();
    plan.outcome = TableOutcome::Created;
    Ok(())
}

/// The columns change first, since a new constraint or key may need one.
fn change(
    table: &Table,
    columns: &Schema,
    creation: &Creation,
    options: &ChangeOptions,
    plan: &mut TablePlan,
) -> Result<()> {
    let (handle, partitions) = (table.handle(), &table.metadata().partition_columns);
    if !partitions.iter().map(|it| fold(it)).eq(creation.partition_by.iter().map(|it| fold(it))) {
        return Err(error!(
            DefinitionMismatch,
            "the table is partitioned by ({columns}), and its file says otherwise",
            columns = partitions.join(", ")
        )
        .with_hint("define a new table, and fill it from this one"));
    }
    lakegate::check_generates(table.metadata(), columns)?;
    let change_columns = || apply_with(handle, |table| wanted::schema(table, columns), options);
    let mut changed = change_columns();
    let outcome = changed.as_ref().map(|report| report.outcome).ok();

    let wanted::PropertyEdits { set, unset } = wanted::properties(table, creation)?;
    // A tighter policy must not get in the way of the approval that the columns wait for.
    if !(set.is_empty() && unset.is_empty()) && (options.dry_run || outcome != Some(ChangeOutcome::Proposed)) {
        match set_properties(handle, &set, &unset, options) {
            // They are checked against columns that a dry run has not added.
            Err(_) if options.dry_run && outcome.is_some_and(|it| it != ChangeOutcome::Unchanged) => {
                plan.change(lakegate::ledger::Request::Properties { set, unset }.details());
            }
            report => {
                let report = report?;
                let may_unblock =
                    changed.as_ref().is_err_and(|it| [Code::FieldInUse, Code::SchemaTooLarge].contains(&it.code()));
                if may_unblock && report.outcome == ChangeOutcome::Committed {
                    changed = change_columns();
                }
                plan.add(report);
            }
        }
    }
    if table.metadata().description != creation.description {
        if !options.dry_run {
            lakegate::definition::set_comment(handle, creation.description.as_deref(), &options.actor)?;
        }
        plan.change([Detail::SetProperty {
            key: "comment".into(),
            value: creation.description.clone().unwrap_or_default(),
        }]);
    }
    changed.map(|report| plan.add(report)).inspect_err(|_| {
        let mut changes = diff(table.schema(), &wanted::schema(table, columns));
        changes.retain(|change| !lakegate_rules::is_own_column(change.path.name()));
        (plan.changes, plan.breaks) =
            (changes.iter().map(Change::summary).collect(), table.ledger.broken_consumers(&changes));
    })
}
