//! `MERGE`, `UPDATE` and `DELETE`.
//!
//! ```text
//! source, in memory ─┐
//!                    ├→ pick: a clause for each row → read those rows whole → new rows → the write path
//! the join's columns ┘
//! ```

mod assignments;
mod coverage;
mod new_rows;
mod picks;
mod queries;
mod rescued;
mod source;
mod source_rows;

use lakegate::{
    Result, Table, Text, check_ticket,
    write::{Operation, WriteOptions, write},
};

use lakegate_rules::{FieldPath, MaskMethod, MaskRules};

use crate::{
    Listener, Session, StatementOutcome,
    insert::{MAX_RUNS, Target, check_expressions, write_nothing},
    job::{Due, Step},
    output::{show_idle, show_write},
    query::PlannedQuery,
    row_wise::plan_expression,
    script::{Action, ColumnMatching, Dialect, Edit, MergeSource, Verb, When},
    stream_plan::check_row_wise,
    zone::zone_of,
};

use new_rows::NewRows;
use picks::Picker;
use queries::Queries;
use source::EditSource;

/// After this many runs, rows that others add meanwhile count as written after the statement, unless its source meets them.
const RUNS_BEFORE_YIELDING: usize = 2;

/// A plain value meets no stored hash, so every run of the statement would insert its rows again.
fn check_no_hash_in(condition: &str, table: &Table) -> Result<()> {
    let Some(rules) = MaskRules::of_masks(&table.policy()?, table.schema()) else { return Ok(()) };
    let mut names = condition.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let is_hashed = |name: &&str| {
        table.schema().field(name).is_some()
            && rules.method_of(table.schema(), &FieldPath::of(name)) == Some(MaskMethod::Hash)
    };
    names.find(is_hashed).map_or(Ok(()), |name| {
        Err(lakegate::error!(
            QueryFailed,
            "{name} is hashed, and the source's values are not, so no row would match",
            name
        )
        .with_hint("make it the table's key and INSERT, or merge from a table with the same mask"))
    })
}

impl Session {
    pub(crate) fn edit(&mut self, edit: &Edit, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        let (handle, options, mut runs) = (self.catalog.handle(&edit.table)?, self.edit_options(edit), 0);
        if edit.source.is_some() && self.refreshes(&handle) {
            // A merge cannot replace all rows, so they go first, together with the positions.
            lakegate::jobs::start_over(&handle, &options.actor)?;
        }
        loop {
            let table = Table::open(&handle)?;
            if edit.clauses.iter().any(|it| matches!(it.action, Action::Delete) || it.when == When::NotMatchedBySource)
            {
                check_ticket(&table.policy()?, &options.actor)?;
            }
            let target = Target {
                handle: handle.clone(),
                columns: table.schema().clone(),
                zone: zone_of(table.metadata()),
                dialect: Dialect::Spark,
                options: options.clone(),
                matching: ColumnMatching::ByName,
                partition_values: Vec::new(),
                is_new: false,
                is_dynamic: false,
            };
            let plan = |source: &MergeSource| self.plan(&source.select, Some(target.destination()));
            let mut planned = edit.source.as_ref().map(plan).transpose()?;
            if let Some((source, _)) =
                edit.source.as_ref().zip(planned.as_ref()).filter(|(_, it)| !it.reads_masked_table())
            {
                check_no_hash_in(&source.on, &table)?;
            }
            let step = match self.due(&handle, planned.as_ref())? {
                Due::Always => None,
                Due::Idle(version) => return Ok(show_idle(&handle, version, listener)),
                Due::Now(step) => Some(step),
            };
            if let Some((planned, step)) = planned.as_mut().zip(step.as_deref()) {
                self.bind_source(edit, planned, step)?;
            }
            let queries = Queries::new(self, edit, &table, &target, planned)?;
            check_expressions(&self.engine, &target, queries.zone)?;
            let picker = Picker::new(&queries)?;
            picker.check_rescued_values()?;
            // The library finds the rows of a plain predicate itself, and reads only the new files when it loses a race.
            let is_plain = |sql| plan_expression(&queries.planner, sql, table.schema()).is_ok();
            if options.operation.predicate().is_some_and(is_plain) {
                return Ok(show_write(&handle, write_nothing(&handle, None, &options)?, listener));
            }
            let picks = picker.pick()?;
            let new_rows = NewRows::of_clauses(&queries, &picks)?;
            let mut source = EditSource::new(&picker, picks, &new_rows, runs >= RUNS_BEFORE_YIELDING);
            source.advance = step.as_ref().map(|step| step.advance.clone());
            runs += 1;
            match write(&picker.covering_handle()?, &mut source, &options) {
                Err(_) if source.is_stale && runs < MAX_RUNS => {}
                written => {
                    let mut report = written?;
                    report
                        .notes
                        .extend(queries.notes().into_iter().map(Text::from).chain(step.and_then(|it| it.note())));
                    return Ok(show_write(&handle, report, listener));
                }
            }
        }
    }

    /// Gives a source with `STREAM` its new rows. A merge has no clause for a row that has left its source.
    fn bind_source(&self, edit: &Edit, planned: &mut PlannedQuery, step: &Step) -> Result<()> {
        let Some((input, changes)) = planned.stream.as_ref().zip(step.changes.as_ref()) else { return Ok(()) };
        edit.check_for_stream()?;
        let takes_updates = edit.only_copies() && check_row_wise(&planned.plan, &input.key).is_ok();
        let key = if takes_updates { input.table.policy()?.key } else { Vec::new() };
        if let Some(version) = changes.first_delete(&key, self.settings.write.threads)? {
            return Err(step.cannot_pass_on(input, version, "this MERGE cannot take them back"));
        }
        planned.plan = input.bind(&planned.plan, &planned.planner, (&changes.reader, &changes.added), false)?;
        Ok(())
    }

    fn edit_options(&self, edit: &Edit) -> WriteOptions {
        let predicate = || edit.clauses[0].condition.clone().unwrap_or_else(|| Operation::EVERY_ROW.into());
        let (operation, history_name) = match edit.verb {
            Verb::Merge => (Operation::Merge, "MERGE"),
            Verb::Update => (Operation::Update, "UPDATE"),
            Verb::Delete => (Operation::Delete(predicate()), "DELETE"),
        };
        let merge_schema = self.settings.write.merge_schema || edit.merge_schema;
        WriteOptions { operation, history_name, merge_schema, ..self.settings.write.clone() }
    }
}
