//! `VALUES` as JSON records, so that each literal is validated by what it says.

use std::sync::Arc;

use arrow::{
    array::{Array, RecordBatch},
    datatypes::{DataType as Arrow, Field as ArrowField, Schema as ArrowSchema},
};
use datafusion::sql::sqlparser::ast::{Expr, Query, SetExpr, UnaryOperator, Value};
use lakegate::{Code, Error, Result, error};
use lakegate_formats::{
    Records, RowRenderer,
    columns::{declared_schema, reshape},
    relabel_to,
};
use lakegate_rules::{DataType, Field, FieldPath, Schema};

use super::projection::{needs_zone, with_field_names};
use crate::{
    output::printable,
    planner::Planner,
    query::{constant, is_instant},
    script::Dialect,
    spark::native::casts::cast,
    zone::Zone,
};

pub struct ValuesReader {
    pub planner: Planner,
    pub zone: Zone,
    /// Whether the target reads times in the statement's zone.
    pub is_targets_zone: bool,
    pub dialect: Dialect,
}

pub struct Literals {
    pub records: Records,
    /// The types that the statement gave new columns, as with a cast.
    pub hints: Schema,
}

/// The rows of a query that is nothing but `VALUES`.
pub fn rows_of(query: &Query) -> Option<Vec<&[Expr]>> {
    let is_bare =
        query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
    match &*query.body {
        SetExpr::Values(values) if is_bare => Some(values.rows.iter().map(|row| &row.content[..]).collect()),
        SetExpr::Query(inner) if is_bare => rows_of(inner),
        _ => None,
    }
}

/// SQL also writes `.5`, `5.` and `007`.
fn json_number(digits: &str) -> String {
    let (mantissa, exponent) = digits.split_at(digits.find(['e', 'E']).unwrap_or(digits.len()));
    let mantissa = mantissa.trim_start_matches('0').trim_end_matches('.');
    let zero = if mantissa.is_empty() || mantissa.starts_with('.') { "0" } else { "" };
    format!("{zero}{mantissa}{exponent}")
}

fn plain_literal(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Value(literal) => match &literal.value {
            Value::Number(digits, _) => Some(json_number(digits)),
            Value::SingleQuotedString(text) => Some(serde_json::Value::from(text.as_str()).to_string()),
            Value::Boolean(truth) => Some(truth.to_string()),
            Value::Null => Some("null".into()),
            _ => None,
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if let Expr::Value(it) = &**expr
                && let Value::Number(digits, _) = &it.value =>
        {
            Some(format!("-{}", json_number(digits)))
        }
        _ => None,
    }
}

impl ValuesReader {
    /// None if JSON would change a value, as it would NaN or bytes. The rows are then validated as a query's are.
    pub fn read(&self, rows: &[Vec<&Expr>], names: &[String], target: &Schema) -> Result<Option<Literals>> {
        let mut literals = Literals { records: Records::default(), hints: Schema::default() };
        let leaves_times_to_target =
            self.is_targets_zone && (self.dialect == Dialect::Flink || self.zone.ambiguity().is_none());
        let keys: Vec<_> =
            names.iter().map(|name| (serde_json::Value::from(name.as_str()), target.field(name))).collect();
        for (row, line) in rows.iter().zip(1..) {
            if row.len() != names.len() {
                return Err(error!(
                    QueryFailed,
                    "row {line} of VALUES has {count} values, and the first has {expected}",
                    count = row.len(),
                    expected = names.len()
                ));
            }
            let mut members = Vec::new();
            for ((expr, name), (key, column)) in row.iter().zip(names).zip(&keys) {
                let column = column.map(|field| &field.data_type);
                let plain = plain_literal(expr).filter(|json| match column {
                    Some(DataType::Binary) => json == "null",
                    Some(DataType::Timestamp) => leaves_times_to_target || !json.starts_with('"'),
                    _ => true,
                });
                let json = match plain {
                    Some(json) => json,
                    None => match self.computed(expr, name, column, &mut literals.hints)? {
                        Some(json) => json,
                        None => return Ok(None),
                    },
                };
                members.push(format!("{key}:{json}"));
            }
            literals.records.push(line, format!("{{{}}}", members.join(",")).as_bytes());
        }
        Ok(Some(literals))
    }

    fn computed(
        &self,
        expr: &Expr,
        name: &str,
        column: Option<&DataType>,
        hints: &mut Schema,
    ) -> Result<Option<String>> {
        let mut value = constant(&self.planner, self.zone, self.dialect, expr.clone())?;
        let mut own = with_field_names(value.data_type(), column, &FieldPath::of(name))?;
        let is_local =
            column.is_some_and(|it| needs_zone(&own, it) && (*it != DataType::Timestamp || !is_instant(&value)));
        if is_local && value.is_valid(0) && self.dialect == Dialect::Spark {
            self.zone.check()?;
        }
        match (column, &own) {
            (Some(to @ DataType::String), Arrow::Timestamp(..)) => own = self.planner.arrow_type(to),
            (Some(to @ DataType::Timestamp), _) if is_local && !self.is_targets_zone => {
                own = self.planner.arrow_type(to)
            }
            (_, nested) if is_local && nested.is_nested() => return Ok(None),
            _ => {}
        }
        if !own.is_nested() {
            value = cast(&value, &own).map_err(Error::coded(Code::QueryFailed))?;
        }
        let labelled = ArrowField::new(name, own, true);
        let row = RecordBatch::try_from_iter([(name, value)])
            .and_then(|row| relabel_to(&row, &Arc::new(ArrowSchema::new(vec![labelled]))));
        let row = row.map_err(Error::coded(Code::QueryFailed))?;
        let schema = declared_schema(row.schema_ref()).map_err(Error::coded(Code::QueryFailed))?;
        let Some(Field { data_type, .. }) = schema.fields.first() else {
            let shown = printable(row.column(0))?;
            return Ok(Some(RowRenderer::of_column(&shown).to_string(0)));
        };
        let row = reshape(&row, &schema).map_err(Error::coded(Code::QueryFailed))?;
        let json = RowRenderer::of_column(row.column(0)).to_string(0);
        let has_real = data_type.contains(&|it| matches!(it, DataType::Float | DataType::Double));
        let has_no_json = has_real && (json.contains("\"NaN\"") || json.contains("Infinity\""));
        let has_bytes = [Some(data_type), column].iter().flatten().any(|it| it.contains(&|it| *it == DataType::Binary));
        if has_no_json || (has_bytes && json != "null") {
            return Ok(None);
        }
        if column.is_none() && hints.field(name).is_none() {
            hints.fields.push(Field::new(name, data_type.clone()));
        }
        Ok(Some(json))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() {
        assert_eq!(
            ["007", ".50", "5.", "0", "0.0", "1.e3", "100"].map(json_number),
            ["7", "0.50", "5", "0", "0.0", "1e3", "100"]
        );
    }
}
