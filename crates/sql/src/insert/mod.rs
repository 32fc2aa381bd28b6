//! `INSERT`, and the rows of `CREATE TABLE … AS SELECT`.

mod changed_rows;
#[cfg(feature = "kafka")]
mod continuous;
mod matching;
mod partitions;
mod projection;
mod source;
mod target;
mod values;
mod volatile;

use std::sync::Arc;

use lakegate::{
    Result, Table, Text, error,
    write::{Batches, Operation, write},
};
use lakegate_delta::Snapshot;
use lakegate_formats::{Declared, Query};
use lakegate_rules::DataType;

use crate::{
    Listener, Session, StatementOutcome,
    catalog::Delta,
    connector::{SourceKind, SourceTable},
    job::Due,
    output::{show_idle, show_write},
    query::{OutputColumn, PlannedQuery},
    row_wise::blocking_operator,
    script::{Definitions, Dialect, Insert, InsertMode, PartitionValue, Select, quoted},
    stream_plan::check_row_wise,
    zone::{Zone, inherit, zone_of},
};
use changed_rows::ChangedRows;

pub use matching::{check_filled, target_names};
pub use partitions::not_partitioned_by;
pub use projection::{TargetProjection, is_typed};
use source::{Precondition, StatementInput, StatementSource};
pub use source::{already_exists, changed_meanwhile, write_nothing};
pub use target::{Target, check_expressions};
use values::{Literals, ValuesReader};

/// How often a query that reads its own target runs again, when other writers keep changing that.
pub const MAX_RUNS: usize = 20;

impl Session {
    pub(crate) fn insert(&mut self, insert: Insert, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        let Delta { handle, declared } = self.catalog.delta(&insert.table)?;
        let table = Table::open(&handle)?;
        let mut options = self.settings.write.clone();
        options.merge_schema |= insert.merge_schema;
        options.hints = declared.clone().unwrap_or_default();
        options.operation = match replaced_rows(&insert, &table)? {
            Some(predicate) => Operation::Replace(predicate),
            None if insert.mode == InsertMode::Append => Operation::Append,
            None => Operation::Overwrite,
        };
        // Spark by default replaces every partition, and Flink and Hive lose no row that they do not replace.
        let partitions = table.metadata().partition_columns.len();
        let open = if declared.is_some() || self.settings.overwrites_dynamically {
            partitions
        } else {
            insert.partition.len()
        };
        let is_dynamic = insert.mode == InsertMode::Overwrite && insert.partition_values.len() < open;
        if self.reads_stream(&insert.select)? {
            insert.check_appends()?;
        }
        let (columns, zone) = (declared.unwrap_or_else(|| table.schema().clone()), zone_of(table.metadata()));
        let dialect = if self.catalog.connector(&insert.table).is_some() { Dialect::Flink } else { Dialect::Spark };
        let Insert { matching, partition_values, select, .. } = insert;
        let target =
            Target { handle, columns, zone, dialect, options, matching, partition_values, is_new: false, is_dynamic };
        self.write_query(&target, &select, listener)
    }

    pub(crate) fn write_query(
        &mut self,
        target: &Target,
        select: &Select,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        if let Some(Literals { records, hints }) = self.literals(target, select)?.filter(|_| !target.is_dynamic) {
            let mut options = target.options.clone();
            let advance = match self.due(&target.handle, None)? {
                Due::Always => None,
                Due::Idle(version) => return Ok(show_idle(&target.handle, version, listener)),
                Due::Now(step) => Some(step.for_insert(&mut options)?),
            };
            options.hints.fields.extend(hints.fields);
            let mut source =
                StatementSource::new(StatementInput::Literals(records, None), None, Precondition::default());
            source.advance = advance;
            return Ok(show_write(&target.handle, write(&target.handle, &mut source, &options)?, listener));
        }
        let (select, mut runs) = (self.with_views(&with_partition_values(select, &target.partition_values)?)?, 0);
        loop {
            let version = Snapshot::latest(&target.handle)?.map(|snapshot| snapshot.version());
            let planned = self.plan(&select, Some(target.destination()))?;
            check_expressions(&self.engine, target, planned.zone)?;
            let names = matching::target_names(
                &target.matching,
                &planned.columns,
                target.partition_values.len(),
                &target.columns,
            )?;
            let projection = TargetProjection::new(
                &planned.planner,
                planned.plan.clone(),
                &names,
                &target.columns,
                target.reads_in(planned.zone),
            )?;
            // Flink's times without a zone are the table's to read, as those of a file are.
            if projection.depends_on_zone && planned.dialect == Dialect::Spark {
                planned.zone.check()?;
            }
            if let Some(name) =
                names.iter().find(|name| target.columns.fields.is_empty() && projection.declared.field(name).is_none())
            {
                return Err(error!(UnsupportedType, "{name} has no type to make a column of", name)
                    .with_hint("give it one with CAST"));
            }
            let mut options = target.options.clone();
            options.keeps_hashes = planned.reads_masked_table();
            if target.columns.fields.is_empty() {
                // Without a hint, a new column of zoneless times would become one of instants.
                options.hints.clone_from(&projection.declared);
                if planned.dialect == Dialect::Flink {
                    options.hints.fields.retain(|it| {
                        planned.declares_ntz() || !it.data_type.contains(&|it| *it == DataType::TimestampNtz)
                    });
                }
            }
            if target.is_new {
                options.creation = inherit(&options.creation, planned.zone.chosen())?;
            }
            if let Some(key) = &planned.stream_key {
                if target.columns.fields.is_empty() {
                    return Err(error!(UnsupportedSql, "STREAM fills a table that exists")
                        .with_hint("create it first, and then INSERT INTO it"));
                }
                check_row_wise(&planned.plan, key)?;
            }
            let step = match self.due(&target.handle, Some(&planned))? {
                Due::Always => None,
                Due::Idle(version) => return Ok(show_idle(&target.handle, version, listener)),
                Due::Now(step) => Some(step),
            };
            let advance = step.as_ref().map(|step| step.for_insert(&mut options)).transpose()?;
            if target.is_dynamic && !self.refreshes(&target.handle) {
                let table = Table::open(&target.handle)?;
                options.operation =
                    Operation::Replace(partitions::written_partitions(&planned, &projection, table.metadata())?);
                check_expressions(&self.engine, &Target { options: options.clone(), ..target.clone() }, planned.zone)?;
            }
            let changed = match (&planned.stream, &step) {
                (Some(input), Some(step)) if let Some(changes) = &step.changes => {
                    Some(ChangedRows::new(&planned, &projection, (input, changes), step)?)
                }
                _ => None,
            };
            let rows = match (&planned.sources[..], blocking_operator(&planned.plan)) {
                _ if let Some(changed) = &changed => {
                    StatementInput::Batches(Batches::repeatable("the query", &projection.labels, || changed.batches())?)
                }
                ([(source, definitions)], None) if !target.is_dynamic => {
                    options.on_violation = options.on_violation.or(source.on_violation);
                    let query = self.stored_query(target, source, definitions, &select, names)?;
                    match &source.kind {
                        SourceKind::Files(files) => {
                            StatementInput::Files(Box::new(files.open(&source.columns, &target.handle)?), query)
                        }
                        #[cfg(feature = "kafka")]
                        SourceKind::Kafka(kafka) => {
                            return self.stream(
                                target,
                                kafka.stream_options(options),
                                query,
                                projection.declared.clone(),
                                listener,
                            );
                        }
                    }
                }
                (_, Some(blocking_operator)) if planned.reads_a_stream() => {
                    return Err(error!(UnsupportedSql, "{blocking_operator} over a stream is not supported")
                        .with_hint(
                            "a stream takes no joins, windows or aggregates; write its records to a table, and query the table",
                        ));
                }
                _ => StatementInput::Batches(batches(&planned, &projection)?),
            };
            let precondition =
                Precondition { is_new: target.is_new, read: planned.snapshots().cloned().collect(), version };
            let mut source = StatementSource::new(
                rows,
                Some(Declared { schema: projection.declared.clone(), typed: true }),
                precondition,
            );
            source.volatile_columns = volatile::volatile_columns(&projection);
            source.interrupt = self.settings.interrupt.clone();
            source.advance = advance;
            source.is_deleting = changed.as_ref().filter(|it| it.has_deletes()).map(|it| it.is_deleting.clone());
            runs += 1;
            match write(&target.handle, &mut source, &options) {
                Err(_) if source.is_stale && runs < MAX_RUNS => {}
                written => {
                    let mut report = written?;
                    report.notes.extend(planned.notes().map(Text::from).chain(step.as_ref().and_then(|it| it.note())));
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
        check_expressions(&self.engine, target, zone)?;
        let unnamed =
            (1..=rows[0].len()).map(|number| OutputColumn { name: format!("value {number}"), is_named: false });
        let partition_values =
            target.partition_values.iter().map(|it| OutputColumn { name: it.name.clone(), is_named: true });
        let selected: Vec<_> = unnamed.chain(partition_values).collect();
        let names =
            matching::target_names(&target.matching, &selected, target.partition_values.len(), &target.columns)?;
        let rows: Vec<Vec<_>> = rows
            .iter()
            .map(|row| row.iter().chain(target.partition_values.iter().map(|it| &it.value)).collect())
            .collect();
        let (planner, is_targets_zone) = (self.engine.planner(zone.tz())?, target.check_reads_in(zone).is_ok());
        ValuesReader { planner, zone, is_targets_zone, dialect: target.dialect }.read(&rows, &names, &target.columns)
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
        let declared = match &source.kind {
            SourceKind::Files(files) => files.declared(&source.columns),
            #[cfg(feature = "kafka")]
            SourceKind::Kafka(_) => Declared { schema: source.columns.clone(), typed: false },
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

/// The predicate of the rows that a statement replaces, unless it replaces all or none.
fn replaced_rows(insert: &Insert, table: &Table) -> Result<Option<String>> {
    let partitions = &table.metadata().partition_columns;
    let is_partition = |name: &String| table.schema().field(name).is_some_and(|field| partitions.contains(&field.name));
    if let Some(name) = insert.partition.iter().find(|name| !is_partition(name)) {
        return Err(not_partitioned_by(table.location(), name));
    }
    let partition_values: Vec<_> =
        insert.partition_values.iter().map(|it| format!("{} <=> {}", quoted(&it.name), it.text)).collect();
    match &insert.mode {
        InsertMode::Append => Ok(None),
        InsertMode::ReplaceWhere(predicate) => Ok(Some(predicate.clone())),
        InsertMode::Overwrite => Ok((!partition_values.is_empty()).then(|| partition_values.join(" AND "))),
    }
}

/// The query with a last column for each partition value.
pub fn with_partition_values(select: &Select, partition_values: &[PartitionValue]) -> Result<Select> {
    if partition_values.is_empty() {
        return Ok(select.clone());
    }
    let columns: String = partition_values
        .iter()
        .map(|PartitionValue { name, text, .. }| format!(", {text} AS {}", quoted(name)))
        .collect();
    let text = format!("SELECT *{columns} FROM ({}) AS `#rows`", select.text);
    Select::parse(&text, select.dialect)
}

fn batches<'a>(planned: &'a PlannedQuery, projection: &'a TargetProjection) -> Result<Batches<'a>> {
    Batches::repeatable("the query", &projection.labels, || {
        Ok(Box::new(planned.batches(&projection.plan)?.map(|batch| projection.label(&batch?))))
    })
}
