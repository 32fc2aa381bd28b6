//! Carrying out each kind of statement.

mod alter;
mod create;
mod maintenance;
mod show;

use lakegate::{Error, Result, TableHandle};
use lakegate_delta::Snapshot;

use crate::{
    Ending, Listener, Output, Session,
    catalog::{Delta, Entry},
    script::{Select, Statement, TableName},
};

pub use show::printable;

#[cfg(feature = "kafka")]
pub use create::agreement;

impl Session {
    pub(crate) fn execute(&mut self, statement: Statement, listener: &mut dyn Listener) -> Result<Ending> {
        match statement {
            Statement::Create(create) => return self.create(*create, listener),
            Statement::Insert(insert) => return self.insert(*insert, listener),
            Statement::Alter(table, alteration) => return self.alter(&self.handle(&table)?, alteration, listener),
            Statement::Restore(table, as_of) => return self.restore(&self.handle(&table)?, &as_of, listener),
            Statement::Query(select) => self.select(&select, listener)?,
            Statement::Describe(table) => self.describe(&table, listener)?,
            Statement::History { table, limit } => show::history(&self.handle(&table)?, limit, listener)?,
            Statement::ShowTables { database, pattern } => self.show_tables(database, pattern.as_deref(), listener)?,
            Statement::ShowProperties { table, key } => {
                show::properties(&self.handle(&table)?, key.as_deref(), listener)?
            }
            Statement::Optimize(table) => self.optimize(&self.handle(&table)?, listener)?,
            Statement::Vacuum { table, retain_hours, dry_run } => {
                self.vacuum(&self.handle(&table)?, retain_hours, dry_run, listener)?
            }
            Statement::Set { key, value } => self.settings.set(&key, &value)?,
            // A database is a folder, which its first table makes.
            Statement::CreateDatabase(name) => drop(TableName::of(vec![name], false)?),
            Statement::Use(name) => self.catalog.database = Some(TableName::of(vec![name], false)?.to_string()),
            Statement::Drop { table, if_exists } => self.drop_table(&table, if_exists)?,
        }
        Ok(Ending::Done)
    }

    pub(crate) fn delta(&self, name: &TableName) -> Result<Delta> {
        match self.catalog.find(name)? {
            Entry::Delta(delta) => Ok(delta),
            Entry::Source(_) => Err(Error::unsupported(format!("{name} is a source, which can only be read"))),
        }
    }

    fn handle(&self, name: &TableName) -> Result<TableHandle> {
        self.delta(name).map(|delta| delta.handle)
    }

    fn select(&self, select: &Select, listener: &mut dyn Listener) -> Result<()> {
        let planned = self.plan(select, None)?;
        if planned.reads_a_stream() {
            return Err(Error::unsupported("a SELECT from Kafka is supported only in INSERT INTO"));
        }
        let names = planned.columns.iter().map(|column| column.name.clone()).collect();
        show::rows(names, planned.batches(&planned.plan)?, listener)?;
        planned.notes().for_each(|note| listener.show(Output::Note(note)));
        Ok(())
    }

    /// Only a name that the session declared can be dropped. No statement deletes a table's files.
    fn drop_table(&mut self, name: &TableName, if_exists: bool) -> Result<()> {
        if self.catalog.forget(name) {
            return Ok(());
        }
        let handle = self.handle(name)?;
        match Snapshot::latest(&handle)? {
            None if if_exists => Ok(()),
            None => Err(Error::invalid(format!("there is no table {name}"))),
            Some(_) => Err(Error::unsupported("DROP TABLE is not supported for a stored table").with_hint(format!(
                "delete the folder {}, or say CREATE OR REPLACE TABLE … AS SELECT",
                handle.location()
            ))),
        }
    }
}
