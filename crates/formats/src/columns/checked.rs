//! Whether a table can have the columns that typed input declares.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::Schema as ArrowSchema};
use lakegate_error::text;
use lakegate_rules::{Schema, fold};

use super::{declared_schema, decode_extensions};
use crate::input_error::InputError;

/// The types that Arrow input declares, if a table can have such columns.
pub fn checked_schema(arrow_schema: &ArrowSchema) -> Result<Schema, InputError> {
    let no_rows = decode_extensions(&RecordBatch::new_empty(Arc::new(arrow_schema.clone())))
        .map_err(|cause| InputError::Unreadable(cause.to_string().into()))?;
    let schema = declared_schema(no_rows.schema_ref()).map_err(|why| InputError::Unreadable(why.into()))?;
    let mut seen = foldhash::HashSet::default();
    for (path, _) in schema.walk() {
        if path.name().contains('\0') {
            return Err(InputError::Unreadable("a column has a NUL in its name, which no table can".into()));
        }
        if !seen.insert(fold(&path.to_string()).into_owned()) {
            return Err(InputError::Unreadable(text!(
                "two of its columns are named {path}, ignoring case; rename one"
            )));
        }
    }
    Ok(schema)
}
