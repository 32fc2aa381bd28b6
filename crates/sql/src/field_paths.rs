//! The fields that expressions name.

use datafusion::{common::ScalarValue, logical_expr::Expr};
use lakegate_rules::{DataType, FieldPath, Schema};

/// The path that an expression names, if it is a column or a field of one.
pub fn path_of(expr: &Expr, schema: &Schema) -> Option<FieldPath> {
    match expr {
        Expr::Column(column) => schema.field(&column.name).map(|field| FieldPath::of(&field.name)),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            call.args[1..].iter().try_fold(path_of(&call.args[0], schema)?, |parent, name| {
                match (schema.type_at(&parent)?, name) {
                    (DataType::Struct(fields), Expr::Literal(ScalarValue::Utf8(Some(name)), _)) => {
                        Some(parent.child(&fields.field(name)?.name))
                    }
                    _ => None,
                }
            })
        }
        _ => None,
    }
}
