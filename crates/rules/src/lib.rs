//! lakegate's rules: schemas, policies, what a change is and whether a value fits. No I/O.

mod ddl;
mod path;
mod policy;
mod schema;
mod schema_json;

pub use ddl::{Addition, DdlError, Position, parse_addition, parse_columns, parse_retyping, parse_type, to_ddl, type_ddl};
pub use path::{FieldPath, PathError, fold, quote_name, take_name};
pub use policy::{
    Alias, Environment, EpochUnit, Evolution, Layer, MaxBad, OnViolation, Origin, Policy, PolicyError, Properties,
    Setting, TicketError, Validation, ValueError, edit_properties, join_names, keys, loosenings, parse_interval,
    parse_names, parse_size, parse_time_zone,
};
pub use schema::{
    DECLARED_TEXT_KEY, DataType, ELEMENT, Field, MAP_VALUE, MAX_DECIMAL_DIGITS, RESCUED_COLUMN, Schema,
};
