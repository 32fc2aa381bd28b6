//! lakegate's rules: schemas, policies, what a change is and whether a value fits. No I/O.

mod path;
mod schema;
mod schema_json;

pub use path::{FieldPath, PathError, fold, quote_name, take_name};
pub use schema::{
    DECLARED_TEXT_KEY, DataType, ELEMENT, Field, MAP_VALUE, MAX_DECIMAL_DIGITS, RESCUED_COLUMN, Schema,
};
