//! The queries of one run of a statement, over one version of its target and one reading of its source.

use std::sync::{Arc, Mutex};

use datafusion::catalog::TableProvider;
use lakegate::{Result, Table, threads::lock};
use lakegate_delta::AddFile;

use super::source_rows::SourceRows;
use crate::{
    Session,
    insert::Target,
    planner::{Planner, Tables},
    query::{PlannedQuery, Scope},
    scan::{AddressedTable, Shown},
    script::{Dialect, Edit, Select, quoted},
    zone::Zone,
};

/// What those queries call the two tables.
pub const TARGET: &str = "#target";
pub const SOURCE: &str = "#source";

pub struct Queries<'a> {
    pub session: &'a Session,
    pub edit: &'a Edit,
    pub table: &'a Table,
    pub target: &'a Target,
    /// The files that addresses count.
    pub files: Arc<[AddFile]>,
    pub source: Option<SourceRows>,
    pub planner: Planner,
    pub zone: Zone,
    planned: Mutex<Vec<Arc<PlannedQuery>>>,
}

impl<'a> Queries<'a> {
    pub fn new(
        session: &'a Session,
        edit: &'a Edit,
        table: &'a Table,
        target: &'a Target,
        source: Option<PlannedQuery>,
    ) -> Result<Self> {
        let source = source.map(SourceRows::read).transpose()?;
        let zone = source.as_ref().map_or(Zone::new(session.settings.zone, target.zone), |it| it.planned.zone);
        let planner =
            source.as_ref().map_or_else(|| session.engine.planner(zone.tz()), |it| Ok(it.planned.planner.clone()))?;
        let (files, planned) = (table.snapshot.files()?.into(), Mutex::default());
        Ok(Self { session, edit, table, target, files, source, planner, zone, planned })
    }

    pub fn target_alias(&self) -> String {
        quoted(&self.edit.alias)
    }

    pub fn source_alias(&self) -> String {
        self.edit.source.as_ref().map(|source| quoted(&source.alias)).unwrap_or_default()
    }

    pub fn target_rows(&self, files: &Arc<[AddFile]>, shown: Shown) -> Arc<dyn TableProvider> {
        Arc::new(AddressedTable::new(&self.table.snapshot, files, shown, &self.planner))
    }

    /// Plans `SELECT columns FROM tables rest`. Of two tables, the source is the side that a join keeps in memory.
    pub fn plan(
        &self,
        columns: &[String],
        source: Option<Arc<dyn TableProvider>>,
        target: Option<Arc<dyn TableProvider>>,
        rest: &str,
    ) -> Result<Arc<PlannedQuery>> {
        let (mut tables, mut from) = (Tables::new(), Vec::new());
        for (key, alias, rows) in [(SOURCE, self.source_alias(), source), (TARGET, self.target_alias(), target)] {
            from.extend(rows.is_some().then(|| format!("`{key}` AS {alias}")));
            tables.extend(rows.map(|rows| (key.to_owned(), rows)));
        }
        let columns = Vec::from_iter(columns.iter().enumerate().map(|(at, value)| format!("{value} AS `#value{at}`")));
        let select = format!("SELECT {} FROM {} {rest}", columns.join(", "), from.join(" JOIN "));
        let (select, scope) =
            (Select::parse(&select, Dialect::Spark)?, Scope { planner: &self.planner, zone: self.zone, tables });
        let planned = Arc::new(self.session.plan_in(&select, Some(self.target.destination()), Some(scope))?);
        lock(&self.planned).push(planned.clone());
        Ok(planned)
    }

    fn each_planned<T>(&self, look: impl Fn(&PlannedQuery) -> T) -> Vec<T> {
        let planned = lock(&self.planned);
        self.source.iter().map(|source| &source.planned).chain(planned.iter().map(|it| &**it)).map(look).collect()
    }

    /// Whether the source or a subquery reads the target too.
    pub fn reads_target_again(&self) -> bool {
        let id = &self.table.metadata().id;
        self.each_planned(|planned| planned.snapshots().any(|it| it.metadata().id == *id)).contains(&true)
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.each_planned(|planned| Vec::from_iter(planned.notes())).concat();
        notes.extend(self.left_out_note());
        notes.dedup();
        notes
    }
}
