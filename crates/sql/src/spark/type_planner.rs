//! SQL's types as Arrow's.

use std::sync::Arc;

use arrow::datatypes::{DataType as Arrow, Field, FieldRef};
use chrono_tz::Tz;
use datafusion::{common::not_impl_err, error::Result, logical_expr::planner::TypePlanner, sql::sqlparser::ast};
use lakegate_formats::columns::arrow_type;
use lakegate_rules::parse_type;

/// Tells the casts of a query from those that DataFusion adds.
pub const EXPLICIT_CAST: &str = "explicit";

/// A cast names its type as a column list does.
#[derive(Debug)]
pub struct SparkTypePlanner(pub Tz);

impl TypePlanner for SparkTypePlanner {
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        match parse_type(&written.to_string()) {
            Ok(data_type) => {
                Ok(Some(Arc::new(Field::new(EXPLICIT_CAST, in_zone(arrow_type(&data_type), self.0), true))))
            }
            Err(error) => not_impl_err!("a cast to {written}: {}", error.problem),
        }
    }
}

/// Arrow takes an instant's date and hour in the zone that its type names.
pub fn in_zone(data_type: Arrow, zone: Tz) -> Arrow {
    let field =
        |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(in_zone(field.data_type().clone(), zone)));
    match data_type {
        Arrow::Timestamp(unit, Some(_)) => Arrow::Timestamp(unit, Some(zone.name().into())),
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(field).collect()),
        Arrow::List(item) => Arrow::List(field(&item)),
        Arrow::Map(entries, sorted) => Arrow::Map(field(&entries), sorted),
        other => other,
    }
}
