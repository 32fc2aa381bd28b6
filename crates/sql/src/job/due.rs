//! Whether a statement has anything to do, and the position that it then commits.

use chrono::Utc;
use lakegate::{
    Error, OptionName, Result, Table, TableHandle, Text, error,
    jobs::{Advance, TableChanges, unread_since, waits_on},
    ledger::{Following, InputVersion, JobRun},
    text,
    words::counted,
    write::{Operation, WriteOptions},
};
use lakegate_delta::Snapshot;
use lakegate_rules::{FieldPath, RESCUED_COLUMN, fold};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Session, query::PlannedQuery, script::Select, spark::Names, stream_plan::StreamInput};

const DEFAULT_PIPELINE: &str = "default";

pub enum Due {
    /// It is no job, and runs whenever it is asked to.
    Always,
    /// Nothing that it reads has changed. The target is at this version.
    Idle(u64),
    Now(Box<Step>),
}

/// One run of a job's statement.
pub struct Step {
    pub target: Table,
    pub advance: Advance,
    /// What is new in its stream, if it has one, and the fields of that which it reads.
    pub changes: Option<TableChanges>,
    pub reads: Vec<FieldPath>,
}

fn version_of(snapshot: &Snapshot) -> InputVersion {
    InputVersion { id: snapshot.metadata().id.clone(), version: snapshot.version() }
}

fn refresh_hint(otherwise: &str) -> Text {
    text!("{otherwise}, or fill the target anew with {refresh}", refresh = OptionName::FullRefresh.on())
}

impl Step {
    pub fn cannot_pass_on(&self, input: &StreamInput, version: u64, cause: &str) -> Error {
        error!(
            SourceRowsChanged,
            "version {version} of {source} updated or deleted rows that {table} has taken, and {cause}",
            version,
            source = input.name,
            table = self.target.location(),
            cause
        )
        .with_hint(refresh_hint("INSERT INTO a table with a PRIMARY KEY passes such changes on: give it one"))
    }

    /// The position for an `INSERT`. A full refresh makes it an overwrite.
    pub fn for_insert(&self, options: &mut WriteOptions) -> Result<Advance> {
        let Advance { from, to, restarts_others, .. } = &self.advance;
        if *restarts_others {
            options.operation = Operation::Overwrite;
        }
        let repeats = from.is_some() && to.inputs.is_empty() && options.operation == Operation::Append;
        if repeats && self.target.policy()?.key.is_empty() {
            return Err(error!(
                WouldDuplicate,
                "this INSERT has changed since it ran, and would add its rows beside those"
            )
            .with_hint(refresh_hint("say INSERT OVERWRITE")));
        }
        Ok(self.advance.clone())
    }

    pub fn note(&self) -> Option<Text> {
        let (name, waiting) = (self.advance.to.inputs.keys().next()?, self.advance.to.stream.as_ref()?.waiting);
        let rows = counted(waiting, "row");
        (waiting > 0).then(|| {
            text!("waiting in {name}: {rows} with rescued values that the query reads; see its proposals", name)
        })
    }
}

impl Session {
    /// `planned` is none for a statement that reads no table.
    pub(crate) fn due(&self, target: &TableHandle, planned: Option<&PlannedQuery>) -> Result<Due> {
        let stream = planned.and_then(|planned| Some((planned, planned.stream.as_ref()?)));
        if stream.is_none() && !self.settings.is_job {
            return Ok(Due::Always);
        }
        let query = xxh3_64(Vec::from_iter(self.statement_with_views().split_whitespace()).join(" ").as_bytes());
        let run = JobRun { query, inputs: Default::default(), stream: None, at: Utc::now() };
        match stream {
            Some((planned, input)) => self.stream_due(Table::open(target)?, planned, input, run),
            None => self.batch_due(Table::open(target)?, planned, run),
        }
    }

    pub(crate) fn reads_stream(&self, select: &Select) -> Result<bool> {
        // A query that cannot be folded says so when it is planned.
        let names = Names::fold(&mut self.with_views(select)?.query);
        Ok(names.is_ok_and(|names| names.references.iter().any(|it| it.is_stream)))
    }

    /// Only the first write to a table replaces its rows.
    pub(crate) fn refreshes(&self, target: &TableHandle) -> bool {
        self.settings.full_refresh && !self.written.iter().any(|location| location == target.location())
    }

    fn statement_key(&self) -> String {
        format!("statement {}", self.written.len() + 1)
    }

    /// A stream's rows are not revisited, so none is joined to a null that stands for a rescued value.
    fn check_joined_values(&self, target: &Table, planned: &PlannedQuery) -> Result<()> {
        for (input, snapshot) in planned.inputs.iter().filter_map(|input| Some((input, input.latest.clone()?))) {
            if snapshot.metadata().schema.field(RESCUED_COLUMN).is_none() {
                continue;
            }
            let table = Table::at(&target.handle().context().table(snapshot.store().location())?, snapshot)?;
            let reads = planned.fields_read(&input.key, table.schema(), &self.statement_with_views())?;
            let takes_them = reads.iter().any(|path| path.name() == RESCUED_COLUMN);
            if !takes_them && TableChanges::whole(&table, &reads)?.more_waiting > 0 {
                return Err(error!(
                    QueryFailed,
                    "{name} has rescued values that the query would read as null",
                    name = input.name
                )
                .with_hint(format!(
                    "approve its proposals or correct those rows, or join on {RESCUED_COLUMN} IS NULL too"
                )));
            }
        }
        Ok(())
    }

    fn batch_due(&self, target: Table, planned: Option<&PlannedQuery>, mut to: JobRun) -> Result<Due> {
        let key = self.statement_key();
        let (from, restarts_others) =
            (target.ledger.intake.job_runs.get(&key).cloned(), self.refreshes(target.handle()));
        let mut is_due = restarts_others || from.as_ref().is_none_or(|from| from.query != to.query);
        for input in planned.iter().flat_map(|planned| &planned.inputs) {
            let Some(snapshot) = input.latest.as_ref().filter(|it| it.metadata().id != target.metadata().id) else {
                continue;
            };
            let read = from.as_ref().and_then(|from| from.inputs.get(&input.name));
            is_due =
                is_due || read.map_or(Ok(true), |read| unread_since(snapshot, read, to.at).map(|it| it.is_some()))?;
            to.inputs.insert(input.name.clone(), version_of(snapshot));
        }
        if !is_due {
            return Ok(Due::Idle(target.version()));
        }
        let advance = Advance { key, from, to, restarts_others };
        Ok(Due::Now(Box::new(Step { target, advance, changes: None, reads: Vec::new() })))
    }

    fn stream_due(&self, target: Table, planned: &PlannedQuery, input: &StreamInput, mut to: JobRun) -> Result<Due> {
        let (source, threads) = (&input.table, self.settings.write.threads);
        if source.metadata().id == target.metadata().id {
            return Err(error!(InvalidStatement, "{name} cannot be filled from its own STREAM", name = input.name));
        }
        let (pipeline, now) =
            (self.settings.pipeline.as_deref().unwrap_or(DEFAULT_PIPELINE), version_of(&source.snapshot));
        // The name finds a source that was made anew, and the id one that is spelled otherwise.
        let is_own = |(_, run): &(&String, &JobRun)| {
            run.stream.as_ref().is_some_and(|stream| stream.pipeline == pipeline)
                && run.inputs.iter().any(|(name, read)| read.id == now.id || fold(name) == fold(&input.name))
        };
        let (key, from) = match target.ledger.intake.job_runs.iter().find(is_own) {
            Some((key, run)) => (key.clone(), Some(run.clone())),
            None => (format!("{pipeline} {}", now.id), None),
        };
        let restarts_others = self.refreshes(target.handle());
        self.check_one_query(&target, input, from.as_ref().filter(|_| !restarts_others), &to)?;

        let was_whole = target.ledger.intake.job_runs.contains_key(&self.statement_key());
        if was_whole && from.is_none() && !restarts_others && target.policy()?.key.is_empty() {
            return Err(error!(WouldDuplicate, "this statement ran without STREAM, and would add those rows again")
                .with_hint(refresh_hint("take the edit back")));
        }
        let reads = planned.fields_read(&input.key, source.schema(), &self.statement_with_views())?;
        let mut stream =
            Following { pipeline: pipeline.into(), waits_on: waits_on(&reads, &source.policy()?), waiting: 0 };
        let position = from
            .as_ref()
            .filter(|_| !restarts_others)
            .and_then(|run| run.inputs.values().next().zip(run.stream.as_ref()));
        let changes = match position {
            None => TableChanges::whole(source, &reads)?,
            Some((read, _)) if read.id != now.id => {
                return Err(error!(PositionLost, "{name} is not the table that this job has read", name = input.name)
                    .with_hint(refresh_hint("bring that table back")));
            }
            Some((read, before)) => {
                let changes = TableChanges::since(source, read.version, &reads, threads)?;
                if !changes.is_worth_a_commit && before.waits_on == stream.waits_on {
                    return Ok(Due::Idle(target.version()));
                }
                changes.check_waits(read.version, before, &stream.waits_on, !target.policy()?.key.is_empty())?;
                stream.waiting = before.waiting;
                changes
            }
        };
        if !changes.added.is_empty() {
            self.check_joined_values(&target, planned)?;
        }
        stream.waiting = stream.waiting.saturating_add_signed(changes.more_waiting);
        (to.inputs, to.stream) = ([(input.name.clone(), now)].into(), Some(stream));
        let advance = Advance { key, from, to, restarts_others };
        Ok(Due::Now(Box::new(Step { target, advance, changes: Some(changes), reads })))
    }

    /// Two queries that shared a position would each miss what the other has read. A job's file, or a named pipeline,
    /// says that another text is an edit.
    fn check_one_query(&self, target: &Table, input: &StreamInput, from: Option<&JobRun>, to: &JobRun) -> Result<()> {
        let is_edit = self.settings.is_job || self.settings.pipeline.is_some();
        if is_edit || from.is_none_or(|from| from.query == to.query) {
            return Ok(());
        }
        Err(error!(
            PipelineInUse,
            "another query has read {source} into {table}, so this one would miss those rows",
            source = input.name,
            table = target.location()
        )
        .with_hint(format!(
            "to read them for this query too, SET pipeline = 'NAME'\n\
             if this replaces that query and is to go on where it stopped, SET pipeline = '{DEFAULT_PIPELINE}'"
        )))
    }
}
