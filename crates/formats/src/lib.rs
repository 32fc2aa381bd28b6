//! The hot path. Bytes or Arrow go in. Valid batches, quarantined records and required schema changes come out.
//!
//! A [`Chunk`] is a piece of an [`Input`] that has whole records. The input's [`Decoder`] hands those records to a
//! [`BatchBuilder`], which validates every format by the same rules. A [`BatchValidator`] drives the two.

mod arrow_values;
mod batch_validator;
pub mod binary;
mod body;
pub mod changes;
mod chunk;
pub mod columns;
pub mod csv;
mod date_format;
pub mod footer;
pub mod input;
mod input_error;
mod json;
mod json_text;
mod kafka;
pub mod mask;
mod rescued;
mod revalidate;
mod row_change;
mod syntax;
mod text;
mod typed_batch;
mod validate;
mod value;

pub use arrow_values::{Nulls, RowRenderer};
pub use batch_validator::{Attempt, BatchValidator, ChunkOffset, ValidatedBatch, ValidationError};
pub use body::{Body, KafkaMetadata, Records};
pub use chunk::{Chunk, Input, InputId, Query};
pub use columns::{relabel, relabel_to};
pub use json::JsonForm;
pub use json_text::compact;
pub use rescued::{move_rescued, rescued_paths, rescued_waiting, with_rescued_from, without_rescued};
pub use revalidate::{Revalidated, revalidate};
pub use row_change::{RowChange, Truncate};
pub use syntax::Syntax;
pub use text::escape_invalid;
use text::valid_prefix;
pub use validate::{
    BY_VALUE_KEY, BatchBuilder, CheckedRows, Declared, DecodeError, Decoder, Folders, InvalidRecord, KAFKA_COLUMNS,
    KafkaPartition, LINEAGE_COLUMNS, RecordBytes, RowChecks, RowContext, SchemaState, Typing, ValidationRules,
    uuid_text,
};
pub use value::{Record, Value, ValueWriter};
