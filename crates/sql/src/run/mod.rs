//! Runs a script, and dispatches each kind of statement.

mod alter;
mod create;
mod following;
mod maintenance;
mod show;

use arrow::array::RecordBatch;
use lakegate::{Result, Spell, error, text};
use lakegate_delta::Snapshot;

use crate::{
    Listener, Output, Session, StatementOutcome,
    script::{self, Select, Statement, TableName},
    spelling::SqlSpelling,
};

impl Session {
    /// Runs the statements in order, up to the first that is not done. None runs unless all can be read.
    pub fn run(&mut self, script: &str, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        // A job's variables were put in when its file was read.
        let script = if self.settings.is_job {
            script.into()
        } else {
            script::with_variables(script, &self.settings.variables)?
        };
        let statements = script::parse(&script)?;
        self.written.clear();
        let count = statements.len();
        if count == 0 {
            return Err(error!(InvalidStatement, "there is no statement to run"));
        }
        for (position, script::Parsed { line, text, statement }) in statements.into_iter().enumerate() {
            self.settings.interrupt.check()?;
            listener.next_statement();
            (self.is_last, self.statement) = (position + 1 == count, text);
            let place = format!("statement {} of {count}, at line {line}", position + 1);
            let outcome = self.execute(statement, listener).map_err(|error| {
                let placed =
                    if count == 1 { error } else { error.map_message(|cause| text!("{place}: {cause}", cause)) };
                placed.spelled(&SqlSpelling)
            })?;
            if outcome != StatementOutcome::Done {
                if !self.is_last {
                    listener.show(Output::Note(format!("the script stopped at {place}")));
                }
                return Ok(outcome);
            }
        }
        Ok(StatementOutcome::Done)
    }

    /// Runs a `MERGE`, an `UPDATE` or a `DELETE` that a program has put together, and refuses anything more.
    pub fn run_edit(&mut self, statement: &str, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        match &script::parse(statement)?[..] {
            [script::Parsed { statement: Statement::Edit(edit), .. }] => self.edit(edit, listener),
            _ => Err(error!(InvalidStatement, "a predicate, a value or a clause cannot end its statement")),
        }
    }

    fn execute(&mut self, statement: Statement, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        match statement {
            Statement::Create(_) if self.settings.is_job => {}
            Statement::Create(create) => return self.create(*create, listener),
            Statement::Insert(insert) => {
                let run = |session: &mut Self, listener: &mut dyn Listener| session.insert((*insert).clone(), listener);
                return self.fill(&insert.table, Some(&insert.select), run, listener);
            }
            Statement::Edit(edit) => {
                let source = edit.source.as_ref().map(|source| &source.select);
                return self.fill(&edit.table, source, |session, listener| session.edit(&edit, listener), listener);
            }
            Statement::View(view) => self.create_view(*view)?,
            Statement::DropView { name, if_exists } => {
                if self.catalog.views.remove(&*lakegate_rules::fold(&name)).is_none() && !if_exists {
                    return Err(error!(NoSuchTable, "there is no view {name}", name));
                }
            }
            Statement::ShowCreate(table) => self.show_create(&table, listener)?,
            Statement::ShowPartitions { table, only } => {
                show::partitions(&self.catalog.handle(&table)?, &only, listener)?
            }
            Statement::Alter(table, alteration) => {
                return self.alter(&self.catalog.handle(&table)?, alteration, listener);
            }
            Statement::Restore(table, as_of) => return self.restore(&self.catalog.handle(&table)?, &as_of, listener),
            Statement::Query(select) => self.select(&select, listener)?,
            Statement::Describe(table) => self.describe(&table, listener)?,
            Statement::History { table, limit } => show::history(&self.catalog.handle(&table)?, limit, listener)?,
            Statement::ShowTables { database, pattern } => self.show_tables(database, pattern.as_deref(), listener)?,
            Statement::ShowProperties { table, key } => {
                show::properties(&self.catalog.handle(&table)?, key.as_deref(), listener)?
            }
            Statement::Optimize(table) => self.optimize(&self.catalog.handle(&table)?, listener)?,
            Statement::Vacuum { table, retain_hours, dry_run } => {
                self.vacuum(&self.catalog.handle(&table)?, retain_hours, dry_run, listener)?
            }
            Statement::Set { key, value } => self.settings.set(&key, &value)?,
            // A database is a folder, which its first table makes.
            Statement::CreateDatabase(name) => drop(TableName::of(vec![name], false)?),
            Statement::Use(name) => self.catalog.database = Some(TableName::of(vec![name], false)?.to_string()),
            Statement::Drop { table, if_exists } => self.drop_table(&table, if_exists)?,
        }
        Ok(StatementOutcome::Done)
    }

    fn select(&self, select: &Select, listener: &mut dyn Listener) -> Result<()> {
        let planned = self.plan(select, None)?;
        if planned.reads_a_stream() {
            return Err(error!(UnsupportedSql, "a SELECT from Kafka is supported only in INSERT INTO"));
        }
        let names = planned.columns.iter().map(|column| column.name.clone()).collect();
        // A result with no rows still has its columns' types.
        let mut batches = planned.batches(&planned.plan)?.peekable();
        let empty = batches.peek().is_none().then(|| RecordBatch::new_empty(planned.plan.schema().inner().clone()));
        show::rows(names, batches.chain(empty.map(Ok)), listener)?;
        planned.notes().for_each(|note| listener.show(Output::Note(note)));
        Ok(())
    }

    /// Only a name that the session declared can be dropped. No statement deletes a table's files.
    fn drop_table(&mut self, name: &TableName, if_exists: bool) -> Result<()> {
        if self.catalog.forget(name) {
            return Ok(());
        }
        let handle = self.catalog.handle(name)?;
        match Snapshot::latest(&handle)? {
            None if if_exists => Ok(()),
            None => Err(error!(NoSuchTable, "there is no table {name}", name)),
            Some(_) => Err(error!(UnsupportedSql, "DROP TABLE is not supported for a stored table").with_hint(
                format!("delete the folder {}, or say CREATE OR REPLACE TABLE … AS SELECT", handle.location()),
            )),
        }
    }
}
