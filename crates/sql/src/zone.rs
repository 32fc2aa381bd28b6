//! A statement's time zone, and whether its result depends on one.

use arrow::datatypes::DataType as Arrow;
use chrono::{Local, TimeDelta, Utc};
use chrono_tz::Tz;
use datafusion::{
    common::{
        DFSchema, ScalarValue,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    error::Result as DataFusionResult,
    logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, TryCast, utils::merge_schema},
};
use lakegate::{Creation, Error, Result, error};
use lakegate_delta::Metadata;
use lakegate_rules::{IsoDateTime, Policy, Schema, keys};

use crate::{errors::from_datafusion, flink::native::LOCAL_TIME};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The session sets it, or the tables that set one agree on it.
    Chosen(Tz),
    Unset,
    Conflicting(Tz, Tz),
}

/// The zone that a table sets, if it does.
pub fn zone_of(metadata: &Metadata) -> Option<Tz> {
    let properties = &metadata.properties;
    properties.contains_key(keys::TIME_ZONE).then(|| Policy::from_readable_properties(properties).time_zone)
}

/// A new table takes its statement's zone, unless it sets one.
pub fn inherit(creation: &Creation, zone: Option<Tz>) -> Result<Creation> {
    let (mut creation, own) = (creation.clone(), zone_of(&creation.metadata(Schema::default())?));
    creation.properties.extend(zone.filter(|_| own.is_none()).map(|zone| (keys::TIME_ZONE.into(), zone.name().into())));
    Ok(creation)
}

impl Zone {
    pub fn new(set: Option<Tz>, tables: impl IntoIterator<Item = Tz>) -> Self {
        let mut tables = tables.into_iter();
        match (set, tables.next()) {
            (Some(zone), _) => Self::Chosen(zone),
            (None, None) => Self::Unset,
            (None, Some(first)) => {
                let other = tables.find(|other| !is_same(first, *other));
                other.map_or(Self::Chosen(first), |other| Self::Conflicting(first, other))
            }
        }
    }

    /// The zone of a query that is planned in this one, and whose own tables give `own`.
    pub fn beside(self, own: Self) -> Self {
        match own {
            Self::Chosen(zone) if !is_same(zone, self.tz()) => Self::Conflicting(self.tz(), zone),
            Self::Conflicting(..) => own,
            _ => self,
        }
    }

    pub fn chosen(self) -> Option<Tz> {
        if let Self::Chosen(zone) = self { Some(zone) } else { None }
    }

    /// The zone to plan in.
    pub fn tz(self) -> Tz {
        match self {
            Self::Chosen(zone) | Self::Conflicting(zone, _) => zone,
            Self::Unset => Tz::UTC,
        }
    }

    /// The refusal of a statement whose result depends on this zone, unless that has one reading.
    pub fn ambiguity(self) -> Option<Error> {
        let (cause, example) = match self {
            Self::Conflicting(first, other) => {
                (format!("its tables set different ones, {first} and {other}"), first.name())
            }
            Self::Unset if !machine_is_on_utc() => {
                ("none is set; Spark and Flink would take this machine's, which is not UTC".into(), "Asia/Shanghai")
            }
            _ => return None,
        };
        let error = error!(TimeZoneConflict, "the statement's result depends on the time zone, and {cause}", cause);
        Some(error.with_hint(format!("choose one, as in SET TIME ZONE '{example}'")))
    }

    pub fn check(self) -> Result<()> {
        self.ambiguity().map_or(Ok(()), Err)
    }

    /// `plan`'s types are resolved.
    pub fn check_plan(self, plan: &LogicalPlan) -> Result<()> {
        let Some(ambiguity) = self.ambiguity() else { return Ok(()) };
        // With no zone, a stored TIMESTAMP is read back in UTC, as it was written.
        let counts_stored_timestamps = self != Self::Unset;
        if depends_on_zone(plan, counts_stored_timestamps)? { Err(ambiguity) } else { Ok(()) }
    }
}

/// `Etc/UTC` and `GMT` are UTC by other names.
pub fn is_same(zone: Tz, other: Tz) -> bool {
    let is_utc = |zone| [Tz::UTC, Tz::Etc__UTC, Tz::GMT, Tz::Etc__GMT].contains(&zone);
    zone == other || (is_utc(zone) && is_utc(other))
}

/// In every season, since London's is in winter only.
fn machine_is_on_utc() -> bool {
    let mut seasons = (0..4).map(|season| (Utc::now() - TimeDelta::days(91 * season)).with_timezone(&Local));
    seasons.all(|time| time.offset().local_minus_utc() == 0)
}

/// Whether text that is read as a time says its own offset.
pub fn has_offset(value: &ScalarValue) -> bool {
    let moment = value.try_as_str().flatten().and_then(|text| IsoDateTime::parse(text.as_bytes()));
    moment.is_some_and(|it| it.offset_seconds.is_some())
}

pub fn depends_on_zone(plan: &LogicalPlan, counts_stored_timestamps: bool) -> Result<bool> {
    let mut found = false;
    let visited = plan.apply_with_subqueries(|node| {
        let analysis = ZoneAnalysis { schema: merge_schema(&node.inputs()), counts_stored_timestamps };
        for expr in node.expressions() {
            found |= analysis.depends(&expr, false)?;
        }
        Ok(TreeNodeRecursion::Continue)
    });
    visited.map(|_| found).map_err(from_datafusion)
}

fn has_instant(data_type: &Arrow) -> bool {
    match data_type {
        Arrow::Timestamp(_, zone) => zone.is_some(),
        Arrow::Struct(fields) => fields.iter().any(|field| has_instant(field.data_type())),
        Arrow::List(item) | Arrow::Map(item, _) => has_instant(item.data_type()),
        _ => false,
    }
}

fn literal(expr: &Expr) -> Option<&ScalarValue> {
    if let Expr::Literal(value, _) = expr { Some(value) } else { None }
}

struct ZoneAnalysis {
    schema: DFSchema,
    counts_stored_timestamps: bool,
}

impl ZoneAnalysis {
    /// Whether a value differs from zone to zone. With `as_local_time`, what counts of an instant is the time that it shows,
    /// so a date that becomes an instant only to be printed depends on nothing.
    fn depends(&self, expr: &Expr, as_local_time: bool) -> DataFusionResult<bool> {
        match expr {
            Expr::Alias(alias) => self.depends(&alias.expr, as_local_time),
            Expr::Cast(Cast { expr: from, field }) | Expr::TryCast(TryCast { expr: from, field }) => {
                self.cast_depends(from, field.data_type(), as_local_time)
            }
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                (name, [from]) if name.contains("cast as") => {
                    self.cast_depends(from, &self.type_of(expr), as_local_time)
                }
                ("current_date", _) => Ok(true),
                (LOCAL_TIME, _) if self.counts_stored_timestamps => Ok(true),
                ("spark_format_time", [time, pattern]) if self.is_instant(time) && !is_zoneless(pattern) => Ok(true),
                ("date_part", [_, time]) | ("spark_format_time" | "spark_to_json", [time, ..]) => {
                    self.depends(time, self.is_instant(time))
                }
                ("spark_truncate_time", [time, _]) => Ok(!as_local_time || self.depends(time, true)?),
                ("spark_parse_time" | "spark_try_parse_time", [from, pattern]) => match self.type_of(from) {
                    Arrow::Utf8 if literal(pattern).is_some() => {
                        Ok(as_local_time != is_zoneless(pattern) || self.depends(from, false)?)
                    }
                    _ => self.cast_depends(from, &self.type_of(expr), as_local_time),
                },
                _ => Ok(as_local_time || self.any_part_depends(expr)?),
            },
            // Days and months are the calendar's.
            Expr::BinaryExpr(BinaryExpr { left, right, .. }) if self.is_instant(expr) => {
                let (time, span) = if self.is_instant(left) { (left, right) } else { (right, left) };
                let is_exact = matches!(literal(span), Some(ScalarValue::IntervalMonthDayNano(Some(it))) if it.months == 0 && it.days == 0);
                Ok((!as_local_time && !is_exact) || self.depends(time, as_local_time)?)
            }
            _ => Ok(as_local_time || self.any_part_depends(expr)?),
        }
    }

    fn cast_depends(&self, from: &Expr, to: &Arrow, as_local_time: bool) -> DataFusionResult<bool> {
        let own = self.type_of(from);
        match (has_instant(&own), has_instant(to)) {
            (true, true) => self.depends(from, as_local_time),
            (true, false) => self.depends(from, !to.is_numeric()),
            (false, true) if own.is_null() => Ok(false),
            (false, true) => {
                let depends = match literal(from) {
                    _ if own.is_numeric() => as_local_time,
                    Some(value) => as_local_time == has_offset(value),
                    // Some of a column's texts may say an offset, and others not.
                    None => !as_local_time || own.is_string(),
                };
                Ok(depends || self.depends(from, false)?)
            }
            (false, false) => self.depends(from, false),
        }
    }

    fn any_part_depends(&self, expr: &Expr) -> DataFusionResult<bool> {
        let mut found = false;
        expr.apply_children(|part| {
            found |= self.depends(part, false)?;
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(found)
    }

    /// A scan's own filters and a subquery's limits have no inputs to ask.
    fn type_of(&self, expr: &Expr) -> Arrow {
        expr.get_type(&self.schema).unwrap_or(Arrow::Null)
    }

    fn is_instant(&self, expr: &Expr) -> bool {
        has_instant(&self.type_of(expr))
    }
}

/// Whether a time pattern is known to have no offset in it.
fn is_zoneless(pattern: &Expr) -> bool {
    let pattern = literal(pattern).and_then(|it| it.try_as_str().flatten());
    pattern.is_some_and(|it| !it.split('\'').step_by(2).any(|unquoted| unquoted.contains(['X', 'x', 'Z'])))
}

pub fn zone_mismatch(table: &str, zone: Tz, own: Tz) -> Error {
    error!(TimeZoneConflict, "the statement's time zone is {zone}, and {table} reads times in {own}", zone, table)
        .with_hint(format!("set the table's property 'lakegate.timeZone' = '{zone}', or SET TIME ZONE '{own}'"))
}
