//! A query's rows as the write path is to see them: under the target's names, and with the types to validate them by.
//!
//! A stored column or a cast is validated by its type, as Parquet is. A literal is validated by its value, as JSON is, and so
//! is a computed number, whose type is only what the engine chose to compute in.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch},
    datatypes::{DataType as Arrow, Field as ArrowField, FieldRef, Schema as ArrowSchema, SchemaRef},
};
use chrono_tz::Tz;
use datafusion::{
    common::{Column, ScalarValue},
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, lit},
};
use lakegate::{Code, Error, Result, error};
use lakegate_formats::{BY_VALUE_KEY, columns::arrow_type, input::checked_schema, relabel_to};
use lakegate_rules::{DataType, FieldPath, Number, Policy, Scalar, Schema, Stored, ValueRules, fold};

use crate::{
    errors::from_datafusion,
    planner::Planner,
    spark::native::casts::{OnFailure, arrow_cast, replacement},
    zone::{has_offset, is_same, zone_mismatch},
};

/// A double gives back any decimal of this many digits.
const DOUBLE_SAFE_DIGITS: u8 = 15;

pub struct TargetProjection {
    pub plan: LogicalPlan,
    /// The plan's columns, under the names that they are written under.
    pub labels: SchemaRef,
    /// What the write path is told that they are.
    pub declared: Schema,
    /// Whether a value becomes an instant, or an instant text, on the way into its column.
    pub depends_on_zone: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum Lineage {
    Typed,
    Computed,
    Literal(ScalarValue),
}

/// Where a plan's column comes from.
fn lineage(plan: &LogicalPlan, index: usize) -> Lineage {
    let inputs = plan.inputs();
    let below = |column: &Column| {
        let found = inputs.iter().find_map(|input| Some(lineage(input, input.schema().maybe_index_of_column(column)?)));
        found.unwrap_or(Lineage::Computed)
    };
    match plan {
        // A merge's source keeps the lineage that it had before it was read into memory.
        LogicalPlan::TableScan(_) if plan.schema().field(index).metadata().contains_key(BY_VALUE_KEY) => {
            Lineage::Computed
        }
        LogicalPlan::TableScan(_) => Lineage::Typed,
        LogicalPlan::SubqueryAlias(alias) => lineage(&alias.input, index),
        LogicalPlan::Union(_) if inputs.iter().all(|input| lineage(input, index) == Lineage::Typed) => Lineage::Typed,
        LogicalPlan::Union(_) => Lineage::Computed,
        LogicalPlan::Projection(projection) => match projection.expr[index].clone().unalias_nested().data {
            Expr::Column(column) => below(&column),
            Expr::Literal(value, _) => Lineage::Literal(value),
            Expr::Cast(_) | Expr::TryCast(_) => Lineage::Typed,
            Expr::ScalarFunction(call) if call.name().contains("cast as") => Lineage::Typed,
            _ => Lineage::Computed,
        },
        _ => match below(&plan.schema().qualified_field(index).into()) {
            // An outer join or a rollup may have made it null.
            Lineage::Literal(_)
                if matches!(plan, LogicalPlan::Join(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Unnest(_)) =>
            {
                Lineage::Computed
            }
            same => same,
        },
    }
}

/// Whether a plan's column is validated by its type.
pub fn is_typed(plan: &LogicalPlan, index: usize) -> bool {
    lineage(plan, index) == Lineage::Typed
}

/// The literal in its column's type, if that changes nothing of it.
fn literal_in_column_type(value: &ScalarValue, column: &DataType, planner: &Planner) -> Option<ScalarValue> {
    let text = match value {
        ScalarValue::Utf8(Some(text)) if *column == DataType::Binary => {
            return Some(ScalarValue::Binary(Some(text.clone().into())));
        }
        _ if value.is_null() => return None,
        _ => value.cast_to(&Arrow::Utf8).ok()?.to_string(),
    };
    let scalar = match value.data_type() {
        Arrow::Utf8 if column.is_scalar() && *column != DataType::String => Scalar::Text(&text),
        number if number.is_numeric() => Scalar::Number(Number::parse(&text)?),
        _ => return None,
    };
    let rules = ValueRules::of(&Policy { time_zone: planner.zone, ..Policy::default() });
    let target = planner.arrow_type(column);
    match (rules.validate(column, scalar).filter(|validated| validated.conversion.is_none())?.value, &target) {
        (Stored::Integer(days), Arrow::Date32) => Some(ScalarValue::Date32(Some(days.try_into().ok()?))),
        (Stored::Integer(micros), Arrow::Timestamp(_, zone)) => {
            Some(ScalarValue::TimestampMicrosecond(Some(micros), zone.clone()))
        }
        (Stored::Integer(word), _) => ScalarValue::from(word).cast_to(&target).ok(),
        (Stored::Float(real), _) => ScalarValue::from(real).cast_to(&target).ok(),
        (Stored::Decimal(unscaled), Arrow::Decimal128(precision, scale)) => {
            Some(ScalarValue::Decimal128(Some(unscaled), *precision, *scale))
        }
        _ => None,
    }
}

/// A fraction with no column, or with one for integers, requires a double.
fn as_in_json(value: &ScalarValue, column: Option<&DataType>) -> Option<ScalarValue> {
    let is_fraction = matches!(value, ScalarValue::Decimal128(_, ..=DOUBLE_SAFE_DIGITS, _));
    (is_fraction && column.is_none_or(DataType::is_integer)).then(|| value.cast_to(&Arrow::Float64).ok())?
}

/// The same type, in which the fields of a `ROW(a, b)` have the names of those that they fill.
pub fn with_field_names(own: &Arrow, column: Option<&DataType>, path: &FieldPath) -> Result<Arrow> {
    let inner = |field: &FieldRef, name: &str, column: Option<&DataType>| -> Result<FieldRef> {
        let data_type = with_field_names(field.data_type(), column, &path.child(name))?;
        Ok(Arc::new(ArrowField::new(name, data_type, field.is_nullable())))
    };
    Ok(match (own, column) {
        (Arrow::Struct(fields), Some(DataType::Struct(target))) => {
            let is_unnamed = |(at, field): (usize, &FieldRef)| {
                [format!("c{at}"), format!("col{}", at + 1)].contains(field.name())
                    && target.field(field.name()).is_none()
            };
            let by_position = fields.iter().enumerate().all(is_unnamed);
            if by_position && fields.len() != target.fields.len() {
                let (given, has) = (fields.len(), target.fields.len());
                return Err(error!(ColumnMismatch, "{path} has {has} fields, and the row for it gives {given}", path)
                    .with_hint("name the fields with named_struct('a', 1, 'b', 2)"));
            }
            let field = |(at, field): (usize, &FieldRef)| {
                let name = if by_position { &target.fields[at].name } else { field.name() };
                inner(field, name, target.field(name).map(|it| &it.data_type))
            };
            Arrow::Struct(fields.iter().enumerate().map(field).collect::<Result<_>>()?)
        }
        (Arrow::List(item), Some(DataType::Array { element, .. })) => {
            Arrow::List(inner(item, item.name(), Some(element))?)
        }
        (Arrow::Map(entry, sorted), Some(DataType::Map { value, .. }))
            if let Arrow::Struct(pair) = entry.data_type() =>
        {
            let pair = vec![pair[0].clone(), inner(&pair[1], pair[1].name(), Some(value))?];
            Arrow::Map(Arc::new(ArrowField::clone(entry).with_data_type(Arrow::Struct(pair.into()))), *sorted)
        }
        _ => own.clone(),
    })
}

/// Whether a column of this type needs a time zone to take the value.
pub fn needs_zone(own: &Arrow, column: &DataType) -> bool {
    match (own, column) {
        (Arrow::Utf8 | Arrow::Date32 | Arrow::Timestamp(_, None), DataType::Timestamp) => true,
        (Arrow::Timestamp(_, Some(_)), DataType::String) => true,
        (Arrow::Struct(fields), DataType::Struct(target)) => fields
            .iter()
            .any(|own| target.field(own.name()).is_some_and(|it| needs_zone(own.data_type(), &it.data_type))),
        (Arrow::List(item), DataType::Array { element, .. }) => needs_zone(item.data_type(), element),
        (Arrow::Map(entry, _), DataType::Map { key, value, .. }) if let Arrow::Struct(pair) = entry.data_type() => {
            needs_zone(pair[0].data_type(), key) || needs_zone(pair[1].data_type(), value)
        }
        _ => false,
    }
}

/// Declares a computed value to be of its column's type, wherever the value alone can say if it fits.
fn declare_as_column_type(own: &mut DataType, column: &DataType) {
    use DataType::*;
    match (&mut *own, column) {
        (Struct(fields), Struct(target)) => {
            for field in &mut fields.fields {
                target
                    .field(&field.name)
                    .into_iter()
                    .for_each(|it| declare_as_column_type(&mut field.data_type, &it.data_type));
            }
        }
        (Array { element, .. }, Array { element: column, .. }) => declare_as_column_type(element, column),
        (Map { key, value, .. }, Map { key: key_column, value: column, .. }) => {
            declare_as_column_type(key, key_column);
            declare_as_column_type(value, column);
        }
        (given, _) if given.is_assignable_to(column) => {}
        (Double, Float) => {}
        (String | Date, Date | Timestamp | TimestampNtz) => own.clone_from(column),
        (given, _) if given.is_number() && column.is_number() => own.clone_from(column),
        _ => {}
    }
}

impl TargetProjection {
    /// `names` has an entry for each of the plan's columns. The target reads a time that names no zone in `zone`.
    pub fn new(planner: &Planner, plan: LogicalPlan, names: &[String], target: &Schema, zone: Tz) -> Result<Self> {
        if names.len() != plan.schema().fields().len() {
            return Err(error!(
                ColumnMismatch,
                "the query no longer gives the columns that it gave when it was stored"
            ));
        }
        let (mut exprs, mut by_value, mut depends_on_zone) = (Vec::new(), Vec::new(), false);
        for (index, name) in names.iter().enumerate() {
            let (column, lineage) = (target.field(name).map(|field| &field.data_type), lineage(&plan, index));
            let literal = match &lineage {
                Lineage::Literal(value) => column
                    .and_then(|it| literal_in_column_type(value, it, planner))
                    .or_else(|| as_in_json(value, column)),
                _ => None,
            };
            // A literal that does not fit requires a wider column. One that only loses digits is counted, not refused.
            let may_round = matches!(
                column,
                Some(DataType::Float | DataType::Double | DataType::Timestamp | DataType::TimestampNtz)
            );
            by_value.push(lineage == Lineage::Computed || (lineage != Lineage::Typed && may_round));
            let own = with_field_names(plan.schema().field(index).data_type(), column, &FieldPath::of(name))?;
            let says_offset = matches!(&lineage, Lineage::Literal(value) if has_offset(value));
            let is_local = !says_offset && column.is_some_and(|it| needs_zone(&own, it));
            depends_on_zone |= is_local;
            let (value, is_stored_text) =
                (Expr::from(plan.schema().qualified_field(index)), own.is_string() && lineage == Lineage::Typed);
            let value = match (literal, column) {
                (Some(literal), _) => lit(literal),
                (_, Some(DataType::Binary)) if own.is_string() && !is_stored_text => cast(value, Arrow::Binary),
                _ if !is_local || is_same(planner.zone, zone) => value,
                (_, Some(to @ DataType::Timestamp))
                    if !is_stored_text
                        && let Some(cast) =
                            replacement(&own, &planner.arrow_type(to), OnFailure::Fail).map_err(from_datafusion)? =>
                {
                    cast.call(vec![value])
                }
                _ => return Err(zone_mismatch(&format!("the table's column {name}"), planner.zone, zone)),
            };
            exprs.push(value.alias(format!("#{index}")));
        }
        let plan = LogicalPlanBuilder::from(plan)
            .project(exprs)
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)?;
        let label = |(name, field): (&String, &FieldRef)| {
            let column = target.field(name).map(|field| &field.data_type);
            Ok(ArrowField::new(name, with_field_names(field.data_type(), column, &FieldPath::of(name))?, true))
        };
        let labels = Arc::new(ArrowSchema::new(
            names.iter().zip(plan.schema().fields()).map(label).collect::<Result<Vec<_>>>()?,
        ));
        let mut declared = checked_schema(&labels)
            .map_err(|cause| error!(ColumnMismatch, "the query cannot be stored: {cause}", cause))?;
        for (name, _) in names.iter().zip(by_value).filter(|(_, by_value)| *by_value) {
            let own = declared.fields.iter_mut().find(|field| fold(&field.name) == fold(name));
            let Some((own, column)) = own.zip(target.field(name)) else { continue };
            let computed = own.data_type.clone();
            declare_as_column_type(&mut own.data_type, &column.data_type);
            own.metadata.extend((own.data_type != computed).then(|| (BY_VALUE_KEY.to_owned(), true.into())));
        }
        Ok(Self { plan, labels, declared, depends_on_zone })
    }

    /// One of the plan's batches, for the write path.
    pub fn label(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let batch = relabel_to(batch, &self.labels).map_err(Error::coded(Code::ColumnMismatch))?;
        let columns = self.labels.fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, values)| {
            (field.name(), self.narrowed(field.name(), values).unwrap_or_else(|| values.clone()), true)
        });
        RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::coded(Code::ColumnMismatch))
    }

    /// Exact numbers in their declared type, if all of them fit it. That spares validating each.
    fn narrowed(&self, name: &str, values: &ArrayRef) -> Option<ArrayRef> {
        let scale = |data_type: &Arrow| match data_type {
            Arrow::Decimal128(_, scale) => Some(*scale),
            other => other.is_integer().then_some(0),
        };
        let (own, declared) = (scale(values.data_type())?, arrow_type(&self.declared.field(name)?.data_type));
        (own <= scale(&declared)?).then(|| arrow_cast(values, &declared).ok())?
    }
}
