//! A query, from its syntax to its batches.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    datatypes::{DataType as Arrow, TimestampMicrosecondType},
};
use chrono::DateTime;
use chrono_tz::Tz;
use datafusion::{
    catalog::TableProvider,
    common::{DFSchema, ScalarValue, tree_node::TreeNodeRecursion},
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast},
    sql::sqlparser::ast,
};
use lakegate::{At, Result, Table, TableHandle, error, words::listed, write::BatchStream};
use lakegate_delta::{Metadata, Snapshot};
use lakegate_rules::{DataType, Field, Schema, is_own_column};

use crate::{
    Session,
    catalog::{Delta, Entry},
    connector::{SourceKind, SourceTable},
    errors::from_datafusion,
    execution::Execution,
    flink::Translator,
    frame::Frame,
    planner::{Planner, Tables},
    row_wise::{plan_over, select_of},
    scan::{DeltaTable, Drift, FileTable, StreamTable},
    script::{AsOf, Definitions, Dialect, Select},
    spark::{self, Names, Reference, native::casts},
    stream_plan::StreamInput,
    zone::{Zone, has_offset, zone_of},
};

/// A query whose names and types are resolved.
pub struct PlannedQuery {
    pub plan: LogicalPlan,
    pub planner: Planner,
    pub columns: Vec<OutputColumn>,
    /// The sources that it reads, with their columns' definitions.
    pub sources: Vec<(SourceTable, Definitions)>,
    pub dialect: Dialect,
    pub zone: Zone,
    /// The tables that it reads.
    pub inputs: Vec<QueryInput>,
    /// What it calls the table that it reads with `STREAM`, and that table unless it is only assumed.
    pub stream_key: Option<String>,
    pub stream: Option<StreamInput>,
    execution: Execution,
    drift: Drift,
    stored: Vec<Arc<DeltaTable>>,
    /// What `plan` was made of.
    syntax: ast::Query,
    tables: Tables,
}

pub struct QueryInput {
    pub name: String,
    pub key: String,
    pub columns: Schema,
    /// Set if it is read whole, at its latest version.
    pub latest: Option<Snapshot>,
}

/// What the queries of one statement share: a time, a zone, and tables that the catalog does not have.
pub struct Scope<'a> {
    pub planner: &'a Planner,
    pub zone: Zone,
    pub tables: Tables,
}

#[derive(Debug, Clone)]
pub struct OutputColumn {
    pub name: String,
    /// False if the name is only the text of an expression.
    pub is_named: bool,
}

/// The table that a query's rows are for.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub handle: &'a TableHandle,
    /// The one that it sets.
    pub zone: Option<Tz>,
    /// That of a query that names no table.
    pub dialect: Dialect,
}

enum OpenedTable {
    Delta { snapshot: Box<Snapshot>, columns: Schema },
    Stream(Box<StreamInput>),
    Assumed { metadata: Box<Metadata>, columns: Schema },
    Source(SourceTable),
    Frame(Frame),
}

impl OpenedTable {
    fn columns(&self) -> &Schema {
        match self {
            Self::Delta { columns, .. }
            | Self::Assumed { columns, .. }
            | Self::Source(SourceTable { columns, .. })
            | Self::Frame(Frame { columns, .. }) => columns,
            Self::Stream(stream) => &stream.columns,
        }
    }

    fn zone(&self) -> Option<Tz> {
        match self {
            Self::Delta { snapshot, .. } => zone_of(snapshot.metadata()),
            Self::Stream(stream) => zone_of(stream.table.metadata()),
            Self::Assumed { metadata, .. } => zone_of(metadata),
            Self::Source(_) | Self::Frame(_) => None,
        }
    }
}

impl Session {
    /// The query with its names folded, in the dialect of the tables that it names.
    fn folded(&self, select: &Select, otherwise: Dialect) -> Result<(ast::Query, Names, Dialect)> {
        let mut query = select.query.clone();
        let names = Names::fold(&mut query)?;
        let dialect = match &names.references[..] {
            [] => otherwise,
            all if all.iter().any(|it| self.catalog.connector(&it.name).is_some()) => Dialect::Flink,
            _ => Dialect::Spark,
        };
        if dialect == select.dialect {
            return Ok((query, names, dialect));
        }
        let mut query = select.query_in(dialect)?.into_owned();
        Names::fold(&mut query).map(|names| (query, names, dialect))
    }

    pub(crate) fn plan(&self, select: &Select, destination: Option<Destination<'_>>) -> Result<PlannedQuery> {
        self.plan_in(select, destination, None)
    }

    pub(crate) fn plan_in(
        &self,
        select: &Select,
        destination: Option<Destination<'_>>,
        scope: Option<Scope<'_>>,
    ) -> Result<PlannedQuery> {
        let select = &self.with_views(select)?;
        let (mut query, names, dialect) = self.folded(select, destination.map_or(Dialect::Spark, |it| it.dialect))?;
        let mut opened = Vec::new();
        for reference in
            names.references.iter().filter(|it| scope.as_ref().is_none_or(|scope| !scope.tables.contains_key(&it.key)))
        {
            match self.open(reference) {
                Err(_) if reference.may_be_local => {}
                found => opened.push((reference, found?)),
            }
        }
        let connector = |reference: &Reference| self.catalog.connector(&reference.name);
        match dialect {
            Dialect::Spark => spark::translate(&mut query)?,
            Dialect::Flink => {
                let tables = opened.iter().map(|(it, table)| (&it.key, table.columns(), connector(it)));
                Translator::new(tables).translate(&mut query)?;
            }
        }
        let zones = destination.and_then(|it| it.zone).into_iter().chain(opened.iter().filter_map(|(_, it)| it.zone()));
        let zone = Zone::new(self.settings.zone, zones);
        let (planner, zone, mut tables) = match scope {
            Some(scope) => (scope.planner.clone(), scope.zone.beside(zone), scope.tables),
            None => (self.engine.planner(zone.tz())?, zone, Tables::new()),
        };
        let (drift, mut stored) = (Drift::default(), Vec::new());
        for (reference, table) in &opened {
            tables.insert(
                reference.key.clone(),
                match table {
                    OpenedTable::Delta { snapshot, columns } => {
                        let table = Arc::new(DeltaTable::new(Snapshot::clone(snapshot), columns, &planner)?);
                        stored.push(table.clone());
                        table
                    }
                    OpenedTable::Stream(_) | OpenedTable::Assumed { .. } => {
                        Arc::new(StreamTable::new(&planner, table.columns(), None, false))
                    }
                    OpenedTable::Frame(frame) => frame.table(&planner)?,
                    OpenedTable::Source(SourceTable { kind: SourceKind::Files(files), columns, .. }) => {
                        let target = destination
                            .map_or_else(|| self.catalog.folder(&["_lakegate".into()]), |it| Ok(it.handle.clone()))?;
                        Arc::new(FileTable::new((**files).clone(), columns.clone(), target, &planner, drift.clone()))
                    }
                    #[cfg(feature = "kafka")]
                    OpenedTable::Source(source) => crate::row_wise::placeholder_table(&planner, &source.columns),
                },
            );
        }
        let plan = with_signed_counts(planner.plan(query.clone(), &tables)?)?;
        zone.check_plan(&plan)?;
        let columns = selected(plan.schema(), &names, &opened);
        let (scanned, mut sources) = (scanned_tables(&plan)?, Vec::new());
        let (mut inputs, mut stream_key, mut stream) = (Vec::new(), None, None);
        for (reference, table) in opened.into_iter().filter(|(reference, _)| scanned.contains(&reference.key)) {
            if reference.is_stream && stream_key.replace(reference.key.clone()).is_some() {
                return Err(error!(UnsupportedSql, "a query can read only one table with STREAM")
                    .with_hint("join the others as they are now, or write a statement for each"));
            }
            let (name, key, columns) = (reference.name.to_string(), reference.key.clone(), table.columns().clone());
            let mut latest = None;
            match table {
                OpenedTable::Stream(input) => stream = Some(*input),
                OpenedTable::Delta { snapshot, .. } => latest = reference.as_of.is_none().then_some(*snapshot),
                OpenedTable::Frame(_) | OpenedTable::Assumed { .. } => {}
                OpenedTable::Source(source) => {
                    sources.push((source, connector(reference).cloned().unwrap_or_default()))
                }
            }
            inputs.push(QueryInput { name, key, columns, latest });
        }
        Ok(PlannedQuery {
            plan,
            planner,
            columns,
            sources,
            dialect,
            zone,
            inputs,
            stream_key,
            stream,
            execution: Execution {
                engine: self.engine.clone(),
                interrupt: self.settings.interrupt.clone(),
                memory_limit: self.settings.memory_limit,
            },
            drift,
            stored,
            syntax: query,
            tables,
        })
    }

    fn open(&self, reference: &Reference) -> Result<OpenedTable> {
        // `SELECT *` must not copy lakegate's own columns into a table that has no place for them.
        let shown = |schema: &Schema| {
            let is_named = |name: &str| self.statement_with_views().to_lowercase().contains(name);
            let is_shown = |it: &&Field| !reference.is_stream || !is_own_column(&it.name) || is_named(&it.name);
            Schema::new(schema.fields.iter().filter(is_shown).cloned().collect())
        };
        match (self.catalog.find(&reference.name)?, &reference.as_of) {
            (Entry::Delta(delta), None) if let Some(metadata) = self.catalog.assumed.get(delta.handle.location()) => {
                Ok(OpenedTable::Assumed { columns: shown(&metadata.schema), metadata: Box::new(metadata.clone()) })
            }
            (Entry::Delta(delta), _) if reference.is_stream => {
                let (table, key, name) =
                    (Table::open(&delta.handle)?, reference.key.clone(), reference.name.to_string());
                Ok(OpenedTable::Stream(Box::new(StreamInput { columns: shown(table.schema()), key, name, table })))
            }
            _ if reference.is_stream => {
                Err(error!(InvalidStatement, "STREAM takes a Delta table, and {name} is none", name = reference.name))
            }
            (Entry::Source(source), None) => Ok(OpenedTable::Source(source)),
            (Entry::Frame(frame), None) => Ok(OpenedTable::Frame(frame)),
            (Entry::Source(_) | Entry::Frame(_), Some(_)) => {
                Err(error!(InvalidStatement, "{name} is a source, and has no versions", name = reference.name))
            }
            (Entry::Delta(Delta { handle, declared }), as_of) => {
                let snapshot =
                    as_of.as_ref().map_or(Ok(At::Latest), |as_of| self.version(&handle, as_of))?.snapshot(&handle)?;
                let own = &snapshot.metadata().schema;
                let shown = |declared: Schema| {
                    Schema::new(
                        declared.fields.iter().map(|field| own.field(&field.name).unwrap_or(field).clone()).collect(),
                    )
                };
                Ok(OpenedTable::Delta {
                    columns: declared.map_or_else(|| own.clone(), shown),
                    snapshot: Box::new(snapshot),
                })
            }
        }
    }

    pub(crate) fn version(&self, handle: &TableHandle, as_of: &AsOf) -> Result<At> {
        let time = match as_of {
            AsOf::Version(version) => return Ok(At::Version(*version)),
            AsOf::Time(time) => time,
        };
        let zone = Zone::new(self.settings.zone, zone_of(At::Latest.snapshot(handle)?.metadata()));
        let planner = self.engine.planner(zone.tz())?;
        let value = constant(&planner, zone, Dialect::Spark, ast::Expr::clone(time))?;
        let unreadable =
            || error!(InvalidStatement, "TIMESTAMP AS OF {time}: expected a time such as '2026-01-05 08:00:00'");
        let is_time = value.data_type().is_temporal() || value.data_type().is_string();
        if is_time && !is_instant(&value) {
            zone.check()?;
        }
        let value =
            casts::cast(&value, &planner.arrow_type(&DataType::Timestamp)).ok().filter(|it| is_time && it.is_valid(0));
        let micros = value.ok_or_else(unreadable)?.as_primitive::<TimestampMicrosecondType>().value(0);
        DateTime::from_timestamp_micros(micros).map(At::Time).ok_or_else(unreadable)
    }
}

/// Whether one value is a time that needs no zone.
pub fn is_instant(value: &ArrayRef) -> bool {
    matches!(value.data_type(), Arrow::Timestamp(_, Some(_)))
        || ScalarValue::try_from_array(value, 0).is_ok_and(|it| has_offset(&it))
}

/// The one value of an expression that reads no table.
pub fn constant(planner: &Planner, zone: Zone, dialect: Dialect, expr: ast::Expr) -> Result<ArrayRef> {
    let flink = (dialect == Dialect::Flink).then(Definitions::new);
    let plan = plan_over(planner, select_of("SELECT 1", expr)?, &Schema::default(), flink.as_ref())?;
    zone.check_plan(&plan)?;
    let value = || match &plan {
        LogicalPlan::Projection(projection) if let LogicalPlan::EmptyRelation(_) = *projection.input => {
            let expr = planner.physical(projection.expr[0].clone(), &DFSchema::empty())?;
            let one_row = arrow::array::RecordBatchOptions::new().with_row_count(Some(1));
            let row = RecordBatch::try_new_with_options(DFSchema::empty().inner().clone(), Vec::new(), &one_row)?;
            expr.evaluate(&row)?.into_array(1)
        }
        _ => datafusion::common::plan_err!("expected a constant"),
    };
    value().map_err(from_datafusion)
}

/// DataFusion numbers rows with an unsigned type, which Delta does not have.
fn with_signed_counts(plan: LogicalPlan) -> Result<LogicalPlan> {
    let schema = plan.schema().clone();
    if schema.fields().iter().all(|field| *field.data_type() != Arrow::UInt64) {
        return Ok(plan);
    }
    let signed = schema.iter().map(|(table, field)| match (Expr::from((table, field)), field.data_type()) {
        (column, Arrow::UInt64) => cast(column, Arrow::Int64).alias_qualified(table.cloned(), field.name()),
        (column, _) => column,
    });
    LogicalPlanBuilder::from(plan).project(signed).and_then(LogicalPlanBuilder::build).map_err(from_datafusion)
}

fn selected(schema: &DFSchema, names: &Names, opened: &[(&Reference, OpenedTable)]) -> Vec<OutputColumn> {
    let in_tables = |name: &str| opened.iter().find_map(|(_, it)| it.columns().field(name)).map(|it| it.name.as_str());
    let in_structs = |name: &str| {
        let mut fields = opened.iter().flat_map(|(_, it)| it.columns().walk()).map(|(_, field)| field.name.as_str());
        fields.find(|own| lakegate_rules::fold(own) == name)
    };
    let column = |name: &String| OutputColumn {
        name: names.spelling(name).or_else(|| in_tables(name)).or_else(|| in_structs(name)).unwrap_or(name).to_owned(),
        is_named: names.is_named(name),
    };
    schema.fields().iter().map(|field| column(field.name())).collect()
}

fn scanned_tables(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    let visited = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            keys.push(scan.table_name.to_vec().join("."));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    visited.map(|_| keys).map_err(from_datafusion)
}

impl PlannedQuery {
    /// The Delta tables that it reads at their latest version.
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.inputs.iter().filter_map(|input| input.latest.as_ref())
    }

    pub fn reads_masked_table(&self) -> bool {
        let stored = self.stored.iter().map(|table| table.snapshot.metadata());
        stored
            .chain(self.stream.iter().map(|it| it.table.metadata()))
            .any(|it| lakegate::masks::has_masks(&it.properties))
    }

    pub fn reads_a_stream(&self) -> bool {
        self.sources.iter().any(|(source, _)| !matches!(source.kind, SourceKind::Files(_)))
    }

    /// Whether a table that it reads has a `TIMESTAMP_NTZ`, which needs a table feature.
    pub fn declares_ntz(&self) -> bool {
        let stored = self.snapshots().map(|it| &it.metadata().schema);
        let mut schemas = stored.chain(self.sources.iter().map(|(source, _)| &source.columns));
        schemas.any(|schema| schema.contains(&|it| *it == DataType::TimestampNtz))
    }

    /// The same query, with other rows in place of one of its tables.
    pub fn plan_over(&self, key: &str, rows: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
        let mut tables = self.tables.clone();
        tables.insert(key.to_owned(), rows);
        self.planner.plan(self.syntax.clone(), &tables)
    }

    /// The analyzer has run, and must not cast what it resolved a second time.
    pub fn optimized(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let state = &self.planner.state;
        state.optimizer().optimize(plan.clone(), state, |_, _| ()).map_err(from_datafusion)
    }

    /// Runs `plan`, which is this query's or one built on it.
    pub fn batches(&self, plan: &LogicalPlan) -> Result<BatchStream<'static>> {
        self.execution.batches(&self.planner.state, &self.optimized(plan)?)
    }

    /// What the reading found that no column declares, and the values that it could not see.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let fields: Vec<_> = lakegate::threads::lock(&self.drift).iter().cloned().collect();
        let drift = (!fields.is_empty())
            .then(|| format!("drift: the input has {}, which the source does not declare", listed(&fields)));
        drift.into_iter().chain(self.stored.iter().filter_map(|table| table.rescued_values_note(&self.planner)))
    }
}
