//! From a table's name to where it is. There is no metastore: a warehouse's tables are its folders.

use std::collections::HashMap;

use lakegate::{Context, Result, TableHandle, error};
use lakegate_rules::{Schema, fold};

use crate::{
    connector::SourceTable,
    frame::Frame,
    script::{Definitions, TableName},
};

/// What a name stands for.
#[derive(Clone)]
pub enum Entry {
    Delta(Delta),
    Source(SourceTable),
    Frame(Frame),
}

#[derive(Clone)]
pub struct Delta {
    pub handle: TableHandle,
    /// The columns that Flink's form declared, which are then all that this name shows and writes.
    pub declared: Option<Schema>,
}

pub struct Catalog {
    pub context: Context,
    warehouse: String,
    /// What `USE` named.
    pub database: Option<String>,
    /// The names that this session declared, by their folded form.
    declared: HashMap<String, Declaration>,
    /// Temporary views, by their folded names.
    pub views: std::collections::BTreeMap<String, crate::script::View>,
    /// What tables are taken to be while a job is checked, by their locations.
    pub assumed: HashMap<String, lakegate_delta::Metadata>,
}

struct Declaration {
    spelling: String,
    entry: Entry,
    /// Set in Flink's form.
    flink: Option<Definitions>,
}

impl Catalog {
    pub fn new(context: Context, warehouse: &str) -> Self {
        let (database, declared, views, assumed) = Default::default();
        Self { context, warehouse: warehouse.to_owned(), database, declared, views, assumed }
    }

    /// The folders that lead to a table. The database `default` is the warehouse itself.
    fn folders(&self, parts: &[String]) -> Vec<String> {
        let database = self.database.iter().filter(|_| parts.len() == 1);
        let mut folders: Vec<_> = database.chain(parts).cloned().collect();
        if folders.len() > 1 && folders[0].eq_ignore_ascii_case("default") {
            folders.remove(0);
        }
        folders
    }

    fn spelling(&self, name: &TableName) -> Option<String> {
        if let TableName::Named(parts) = name { Some(self.folders(parts).join(".")) } else { None }
    }

    pub fn declare(&mut self, name: &TableName, entry: Entry, flink: Option<Definitions>) {
        let declaration = |spelling: String| (fold(&spelling).into_owned(), Declaration { spelling, entry, flink });
        self.declared.extend(self.spelling(name).map(declaration));
    }

    pub fn forget(&mut self, name: &TableName) -> bool {
        self.spelling(name).is_some_and(|name| self.declared.remove(&*fold(&name)).is_some())
    }

    fn declaration(&self, name: &TableName) -> Option<&Declaration> {
        self.declared.get(&*fold(&self.spelling(name)?))
    }

    pub fn declared(&self, name: &TableName) -> Option<&Entry> {
        self.declaration(name).map(|it| &it.entry)
    }

    /// Its columns' definitions, if the name is that of a Flink connector.
    pub fn connector(&self, name: &TableName) -> Option<&Definitions> {
        self.declaration(name)?.flink.as_ref()
    }

    pub fn declared_names(&self) -> impl Iterator<Item = &str> {
        self.declared.values().map(|it| it.spelling.as_str()).chain(self.views.values().map(|it| it.name.as_str()))
    }

    /// There need be no table where a name leads.
    pub fn find(&self, name: &TableName) -> Result<Entry> {
        let handle = match (name, self.declared(name)) {
            (_, Some(entry)) => return Ok(entry.clone()),
            (TableName::Path(path), _) => self.context.table(path)?,
            (TableName::Named(parts), _) => self.folder(&self.folders(parts))?,
        };
        Ok(Entry::Delta(Delta { handle, declared: None }))
    }

    pub fn delta(&self, name: &TableName) -> Result<Delta> {
        match self.find(name)? {
            Entry::Delta(delta) => Ok(delta),
            _ => Err(error!(UnsupportedSql, "{name} is a source, which can only be read", name)),
        }
    }

    pub fn handle(&self, name: &TableName) -> Result<TableHandle> {
        self.delta(name).map(|delta| delta.handle)
    }

    /// Each folder that exists keeps its own spelling.
    pub fn folder(&self, names: &[String]) -> Result<TableHandle> {
        let (warehouse, mut path) = (self.context.table(&self.warehouse)?, String::new());
        for name in names {
            let existing = warehouse.folders(&path)?;
            let alike = || existing.iter().filter(|other| fold(other) == fold(name)).min();
            path += existing.iter().find(|other| *other == name).or_else(alike).unwrap_or(name);
            path.push('/');
        }
        match path.trim_end_matches('/') {
            "" => Ok(warehouse),
            path if self.warehouse == "." && !path.contains(':') => self.context.table(path),
            path => self.context.table(&warehouse.describe(path)),
        }
    }
}
