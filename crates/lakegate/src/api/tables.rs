//! Requests that take a table or a whole warehouse.

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{Error, Result, TableHandle, warehouse::tables_in};

/// The report on a table, or those on the tables of a warehouse.
#[derive(Debug, Clone)]
pub enum Tables<T> {
    /// The location is a table. In JSON this is the report alone.
    One(T),
    /// The location is a folder of tables.
    Warehouse {
        /// The reports, by path.
        tables: Vec<T>,
        /// A table that fails does not stop the others.
        failures: Vec<Error>,
    },
}

impl<T> Tables<T> {
    /// Does `work` on the table at `location`, or on each table in that folder.
    pub fn at(location: &TableHandle, mut work: impl FnMut(&TableHandle) -> Result<T>) -> Result<Self> {
        let paths = tables_in(location)?;
        if paths.iter().all(String::is_empty) {
            return work(location).map(Self::One);
        }
        Ok(Self::of(paths.iter().map(|path| work(&location.context().table(&location.describe(path))?))))
    }

    /// The same for work that only reads, which is done on several tables at once.
    pub fn read_at(location: &TableHandle, read: impl Fn(&TableHandle) -> Result<T> + Sync) -> Result<Self>
    where
        T: Send,
    {
        let paths = tables_in(location)?;
        if paths.iter().all(String::is_empty) {
            return read(location).map(Self::One);
        }
        Ok(Self::of(location.read_each(paths, |path| read(&location.context().table(&location.describe(&path))?))))
    }

    fn of(outcomes: impl Iterator<Item = Result<T>>) -> Self {
        let (mut tables, mut failures) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Ok(report) => tables.push(report),
                Err(error) => failures.push(error),
            }
        }
        Self::Warehouse { tables, failures }
    }

    /// The reports of the tables that did not fail.
    pub fn reports(&self) -> &[T] {
        match self {
            Self::One(report) => std::slice::from_ref(report),
            Self::Warehouse { tables, .. } => tables,
        }
    }

    /// Why the others failed.
    pub fn failures(&self) -> &[Error] {
        match self {
            Self::One(_) => &[],
            Self::Warehouse { failures, .. } => failures,
        }
    }
}

impl<T: Serialize> Serialize for Tables<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (tables, failures) = match self {
            Self::One(report) => return report.serialize(serializer),
            Self::Warehouse { tables, failures } => (tables, failures),
        };
        let mut keys = serializer.serialize_struct("Tables", 4)?;
        keys.serialize_field("tables", tables)?;
        keys.serialize_field("errors", &failures.iter().map(Error::message).collect::<Vec<_>>())?;
        if let Some(first) = failures.first() {
            keys.serialize_field("failures", failures)?;
            keys.serialize_field("code", &first.code())?;
        }
        keys.end()
    }
}
