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

use crate::{
    Listener, Session, StatementOutcome,
    insert::{MAX_RUNS, Target, check_expressions, write_nothing},
    output::show_write,
    row_wise::plan_expression,
    script::{Action, ColumnMatching, Dialect, Edit, Verb, When},
    zone::zone_of,
};

use new_rows::NewRows;
use picks::Picker;
use queries::Queries;
use source::EditSource;

/// After this many runs, rows that others add meanwhile count as written after the statement, unless its source meets them.
const RUNS_BEFORE_YIELDING: usize = 2;

impl Session {
    pub(crate) fn edit(&mut self, edit: &Edit, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        let (handle, options, mut runs) = (self.catalog.handle(&edit.table)?, self.edit_options(edit), 0);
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
            };
            let queries = Queries::new(self, edit, &table, &target)?;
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
            runs += 1;
            match write(&picker.covering_handle()?, &mut source, &options) {
                Err(_) if source.is_stale && runs < MAX_RUNS => {}
                written => {
                    let mut report = written?;
                    report.notes.extend(queries.notes().into_iter().map(Text::from));
                    return Ok(show_write(&handle, report, listener));
                }
            }
        }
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
