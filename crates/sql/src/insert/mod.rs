//! `INSERT`, and the rows of `CREATE TABLE … AS SELECT`.

#[cfg(feature = "kafka")]
mod continuous;
mod matching;
mod per_run;
mod shape;
mod source;
mod values;

use std::sync::Arc;

use chrono_tz::Tz;
use lakegate::{
    Error, Result, Table, TableHandle,
    write::{Batches, Mode, Outcome, Report, WriteOptions, write},
};
use lakegate_delta::Snapshot;
use lakegate_formats::{Declared, Query};
use lakegate_rules::{DataType, GENERATION_KEY, Schema};

use crate::{
    Ending, Listener, Output, Session,
    catalog::Delta,
    connector::{Feed, SourceTable},
    engine,
    flink::Definitions,
    hints,
    query::{Destination, Planned, Selected},
    row_wise::obstacle,
    script::{Dialect, Fixed, Insert, Matching, Placement, Select},
    spark::Planner,
    zone::{Zone, depends_on_zone, inherit, is_same, zone_of},
};

pub use shape::Shape;
pub use source::{Premise, Rows, StatementSource, already_there};
use values::{Literals, Reader};

/// How often a query that reads its own target runs again, when other writers keep changing that.
const MOST_RUNS: usize = 20;

/// Where rows go, and how.
pub struct Target {
    pub handle: TableHandle,
    /// The columns that positions and types are matched to. A new table has none.
    pub columns: Schema,
    /// The one that it sets.
    pub zone: Option<Tz>,
    /// Flink's, if it was declared in Flink's form.
    pub dialect: Dialect,
    pub options: WriteOptions,
    pub matching: Matching,
    pub fixed: Vec<Fixed>,
    pub is_new: bool,
}

impl Target {
    /// The zone in which the table reads a time that names none, given the statement's.
    fn reads_in(&self, zone: Zone) -> Tz {
        self.zone.or(zone.chosen().filter(|_| self.is_new)).unwrap_or(Tz::UTC)
    }

    /// Refuses a statement that leaves times to the table to read, if that would be in another zone than its own.
    fn check_reads_in(&self, zone: Zone) -> Result<()> {
        let (location, own) = (self.handle.location(), self.reads_in(zone));
        if is_same(zone.tz(), own) { Ok(()) } else { Err(other_zone(location, zone.tz(), own)) }
    }
}

fn other_zone(table: &str, zone: Tz, own: Tz) -> Error {
    Error::refused(format!("the statement's time zone is {zone}, and {table} reads times in {own}"))
        .with_hint(format!("set the table's property 'lakegate.timeZone' = '{zone}', or SET TIME ZONE '{own}'"))
}

impl Session {
    pub(crate) fn insert(&mut self, insert: Insert, listener: &mut dyn Listener) -> Result<Ending> {
        let Delta { handle, declared } = self.delta(&insert.table)?;
        let table = Table::open(&handle)?;
        let mut options = self.settings.write.clone();
        options.merge_schema |= insert.merge_schema;
        options.hints = declared.clone().unwrap_or_default();
        options.replace_where = replaced_rows(&insert, &table, declared.is_some())?;
        options.mode = if insert.placement == Placement::Append { Mode::Append } else { Mode::Overwrite };
        let (columns, zone) = (declared.unwrap_or_else(|| table.schema().clone()), zone_of(table.metadata()));
        let dialect = if self.catalog.connector(&insert.table).is_some() { Dialect::Flink } else { Dialect::Spark };
        let Insert { matching, fixed, select, .. } = insert;
        let target = Target { handle, columns, zone, dialect, options, matching, fixed, is_new: false };
        self.fill(&target, &select, listener)
    }

    pub(crate) fn fill(&mut self, target: &Target, select: &Select, listener: &mut dyn Listener) -> Result<Ending> {
        if let Some(Literals { records, hints }) = self.literals(target, select)? {
            let mut options = target.options.clone();
            options.hints.fields.extend(hints.fields);
            let mut source = StatementSource::new(Rows::Literals(records, None), None, Premise::default());
            return Ok(show_write(&target.handle, write(&target.handle, &mut source, &options)?, listener));
        }
        let (select, mut runs) = (with_fixed_values(select, &target.fixed)?, 0);
        loop {
            let version = Snapshot::latest(&target.handle)?.map(|snapshot| snapshot.version());
            let destination = Destination { handle: &target.handle, zone: target.zone, dialect: target.dialect };
            let planned = self.plan(&select, Some(destination))?;
            check_expressions(target, planned.zone)?;
            let names =
                matching::landing_names(&target.matching, &planned.columns, target.fixed.len(), &target.columns)?;
            let shape = Shape::new(
                &planned.planner,
                planned.plan.clone(),
                &names,
                &target.columns,
                target.reads_in(planned.zone),
            )?;
            // Flink's times without a zone are the table's to read, as those of a file are.
            if shape.depends_on_zone && planned.dialect == Dialect::Spark {
                planned.zone.check()?;
            }
            if let Some(name) =
                names.iter().find(|name| target.columns.fields.is_empty() && shape.declared.field(name).is_none())
            {
                return Err(Error::refused(format!("{name} has no type to make a column of"))
                    .with_hint("give it one with CAST"));
            }
            let mut options = target.options.clone();
            if target.columns.fields.is_empty() {
                // Without a hint, a new column of zoneless times would become one of instants.
                options.hints.clone_from(&shape.declared);
                if planned.dialect == Dialect::Flink {
                    options.hints.fields.retain(|it| {
                        planned.declares_ntz() || !it.data_type.contains(&|it| *it == DataType::TimestampNtz)
                    });
                }
            }
            if target.is_new {
                options.creation = inherit(&options.creation, planned.zone.chosen())?;
            }
            let rows = match (&planned.sources[..], obstacle(&planned.plan)) {
                ([(source, definitions)], None) => {
                    options.on_violation = options.on_violation.or(source.on_violation);
                    let query = self.stored_query(target, source, definitions, &select, names)?;
                    match &source.feed {
                        Feed::Files(files) => {
                            Rows::Files(Box::new(files.open(&source.columns, &target.handle)?), query)
                        }
                        #[cfg(feature = "kafka")]
                        Feed::Kafka(kafka) => {
                            return self.stream(
                                target,
                                kafka.stream_options(options),
                                query,
                                shape.declared.clone(),
                                listener,
                            );
                        }
                    }
                }
                (_, Some(obstacle)) if planned.reads_a_stream() => {
                    return Err(Error::unsupported(format!("{obstacle} over a stream is not supported")).with_hint(
                        "a stream takes no joins, windows or aggregates; land its records, and query the table",
                    ));
                }
                _ => Rows::Batches(batches(&planned, &shape)?),
            };
            let premise = Premise { is_new: target.is_new, read: planned.snapshots.clone(), version };
            let mut source =
                StatementSource::new(rows, Some(Declared { schema: shape.declared.clone(), typed: true }), premise);
            source.volatile_columns = per_run::volatile_columns(&shape);
            runs += 1;
            match write(&target.handle, &mut source, &options) {
                Err(_) if source.is_stale && runs < MOST_RUNS => {}
                written => {
                    let mut report = written?;
                    report.notes.extend(planned.notes());
                    return Ok(show_write(&target.handle, report, listener));
                }
            }
        }
    }

    fn literals(&self, target: &Target, select: &Select) -> Result<Option<Literals>> {
        if target.columns.fields.is_empty() || values::rows_of(&select.query).is_none() {
            return Ok(None);
        }
        let (query, zone) = (select.query_in(target.dialect)?, Zone::new(self.settings.zone, target.zone));
        let Some(rows) = values::rows_of(&query) else { return Ok(None) };
        check_expressions(target, zone)?;
        let unnamed = (1..=rows[0].len()).map(|number| Selected { name: format!("value {number}"), is_named: false });
        let fixed = target.fixed.iter().map(|it| Selected { name: it.name.clone(), is_named: true });
        let selected: Vec<_> = unnamed.chain(fixed).collect();
        let names = matching::landing_names(&target.matching, &selected, target.fixed.len(), &target.columns)?;
        let rows: Vec<Vec<_>> =
            rows.iter().map(|row| row.iter().chain(target.fixed.iter().map(|it| &it.value)).collect()).collect();
        let (planner, is_targets_zone) = (Planner::new(zone.tz())?, target.check_reads_in(zone).is_ok());
        Reader { planner, zone, is_targets_zone, dialect: target.dialect }.read(&rows, &names, &target.columns)
    }

    fn stored_query(
        &self,
        target: &Target,
        source: &SourceTable,
        definitions: &Definitions,
        select: &Select,
        names: Vec<String>,
    ) -> Result<Arc<Query>> {
        if source.columns.contains(&|it| *it == DataType::Timestamp) {
            target.check_reads_in(Zone::new(self.settings.zone, target.zone))?;
        }
        let declared = match &source.feed {
            Feed::Files(files) => files.declared(&source.columns),
            #[cfg(feature = "kafka")]
            Feed::Kafka(_) => Declared { schema: source.columns.clone(), typed: false },
        };
        let zone = self.settings.zone.map(|zone| zone.name().to_owned());
        Ok(Arc::new(Query {
            source: declared,
            sql: select.text.clone(),
            names,
            zone,
            flink: Some(definitions.clone()),
        }))
    }
}

/// The table evaluates its generated columns, its constraints and the predicate of the rows to replace in its own zone.
fn check_expressions(target: &Target, zone: Zone) -> Result<()> {
    let agreed = if target.zone.is_some() { Ok(()) } else { zone.check() };
    let Err(refusal) = agreed.and_then(|()| target.check_reads_in(zone)) else { return Ok(()) };
    let Some(snapshot) = Snapshot::latest(&target.handle)? else { return Ok(()) };
    let (metadata, planner) = (snapshot.metadata(), Planner::new(zone.tz())?);
    let generated = metadata.schema.fields.iter().filter_map(|field| field.metadata.get(GENERATION_KEY)?.as_str());
    let checks = metadata.constraints().map(|(_, sql)| sql).chain(target.options.replace_where.as_deref());
    for sql in generated.chain(checks) {
        // The write names an expression that cannot be planned.
        let Ok((plan, _)) = engine::plan(&planner, sql, &metadata.schema) else { continue };
        if depends_on_zone(&plan, false)? {
            return Err(refusal);
        }
    }
    Ok(())
}

/// The predicate of the rows that a statement replaces, unless it replaces all or none.
fn replaced_rows(insert: &Insert, table: &Table, is_flinks: bool) -> Result<Option<String>> {
    let partitions = &table.metadata().partition_columns;
    let is_partition = |name: &String| table.schema().field(name).is_some_and(|field| partitions.contains(&field.name));
    if let Some(name) = insert.partition.iter().find(|name| !is_partition(name)) {
        return Err(Error::refused(format!("{} is not partitioned by {name}", table.location())));
    }
    let fixed: Vec<_> = insert.fixed.iter().map(|it| format!("{} <=> {}", quoted(&it.name), it.text)).collect();
    let expected = if is_flinks { partitions.len() } else { insert.partition.len() };
    match &insert.placement {
        Placement::Append => Ok(None),
        Placement::ReplaceWhere(predicate) => Ok(Some(predicate.clone())),
        // Flink and Hive replace only the partitions that get rows, and Spark all of them.
        Placement::Overwrite if fixed.len() < expected => {
            Err(Error::unsupported("a dynamic partition overwrite is not supported").with_hint(format!(
                "give {} a value in PARTITION (…), or say INSERT INTO … REPLACE WHERE",
                partitions.join(" and ")
            )))
        }
        Placement::Overwrite => Ok((!fixed.is_empty()).then(|| fixed.join(" AND "))),
    }
}

/// The query with a last column for each partition value.
fn with_fixed_values(select: &Select, fixed: &[Fixed]) -> Result<Select> {
    if fixed.is_empty() {
        return Ok(select.clone());
    }
    let columns: String =
        fixed.iter().map(|Fixed { name, text, .. }| format!(", {text} AS {}", quoted(name))).collect();
    let text = format!("SELECT *{columns} FROM ({}) AS `#rows`", select.text);
    Select::parse(&text, select.dialect)
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn batches<'a>(planned: &'a Planned, shape: &'a Shape) -> Result<Batches<'a>> {
    Batches::repeatable("the query", &shape.labels, || {
        Ok(Box::new(planned.batches(&shape.plan)?.map(|batch| shape.label(&batch?))))
    })
}

pub fn show_write(handle: &TableHandle, mut report: Report, listener: &mut dyn Listener) -> Ending {
    hints::respell_report(&mut report);
    listener.show(Output::Wrote { table: handle.location(), report: &report });
    if report.outcome == Outcome::Refused { Ending::Refused } else { Ending::Done }
}
