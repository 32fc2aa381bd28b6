//! The table that a statement writes, and whether its time zone agrees with the statement's.

use chrono_tz::Tz;
use lakegate::{Result, TableHandle, write::WriteOptions};
use lakegate_delta::Snapshot;
use lakegate_rules::{GENERATION_KEY, Schema};

use crate::{
    engine::Engine,
    query::Destination,
    row_wise::plan_expression,
    script::{ColumnMatching, Dialect, PartitionValue},
    zone::{Zone, depends_on_zone, is_same, zone_mismatch},
};

/// Where rows go, and how.
#[derive(Clone)]
pub struct Target {
    pub handle: TableHandle,
    /// The columns that positions and types are matched to. A new table has none.
    pub columns: Schema,
    /// The one that it sets.
    pub zone: Option<Tz>,
    /// Flink's, if it was declared in Flink's form.
    pub dialect: Dialect,
    pub options: WriteOptions,
    pub matching: ColumnMatching,
    pub partition_values: Vec<PartitionValue>,
    pub is_new: bool,
    /// Whether an overwrite replaces only the partitions that get rows.
    pub is_dynamic: bool,
}

impl Target {
    pub fn destination(&self) -> Destination<'_> {
        Destination { handle: &self.handle, zone: self.zone, dialect: self.dialect }
    }

    /// The zone in which the table reads a time that names none, given the statement's.
    pub fn reads_in(&self, zone: Zone) -> Tz {
        self.zone.or(zone.chosen().filter(|_| self.is_new)).unwrap_or(Tz::UTC)
    }

    /// Refuses a statement that leaves times to the table to read, if that would be in another zone than its own.
    pub fn check_reads_in(&self, zone: Zone) -> Result<()> {
        let (location, own) = (self.handle.location(), self.reads_in(zone));
        if is_same(zone.tz(), own) { Ok(()) } else { Err(zone_mismatch(location, zone.tz(), own)) }
    }
}

/// The table evaluates its generated columns, its constraints and the predicate of the rows to replace in its own zone.
pub fn check_expressions(engine: &Engine, target: &Target, zone: Zone) -> Result<()> {
    let agreed = if target.zone.is_some() { Ok(()) } else { zone.check() };
    let Err(refusal) = agreed.and_then(|()| target.check_reads_in(zone)) else { return Ok(()) };
    let Some(snapshot) = Snapshot::latest(&target.handle)? else { return Ok(()) };
    let (metadata, planner) = (snapshot.metadata(), engine.planner(zone.tz())?);
    let generated = metadata.schema.fields.iter().filter_map(|field| field.metadata.get(GENERATION_KEY)?.as_str());
    let checks = metadata.constraints().map(|(_, sql)| sql).chain(target.options.operation.predicate());
    for sql in generated.chain(checks) {
        // The write names an expression that cannot be planned.
        let Ok((plan, _)) = plan_expression(&planner, sql, &metadata.schema) else { continue };
        if depends_on_zone(&plan, false)? {
            return Err(refusal);
        }
    }
    Ok(())
}
