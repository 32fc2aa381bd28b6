//! The Arrow form of a table's columns.

mod checked;
mod extensions;
mod nanoseconds;
mod periods;
mod relabel;
mod reshape;
mod sparse;
mod types;

pub use checked::checked_schema;
pub use extensions::decode_extensions;
pub use nanoseconds::count_lost_nanoseconds;
pub(crate) use relabel::with_children;
pub use relabel::{relabel, relabel_to};
pub use reshape::{reshape, reshape_array, reshape_to};
pub use sparse::dense_fields;
pub(crate) use sparse::with_type;
pub use types::{arrow_schema, arrow_type, declared_schema, declared_schema_for};
pub(crate) use types::{as_uuid, child_fields, is_uuid, list_item, with_child_fields};
