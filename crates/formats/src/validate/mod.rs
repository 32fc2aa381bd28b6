//! Values into columns, by the same rules for every format.

mod bare_debezium;
mod buffer;
mod builder;
mod column;
mod compile;
mod context;
mod cursor;
mod decoder;
mod folders;
mod ignored;
mod json_cursor;
mod location;
mod observe;
mod record_cursor;
mod record_source;
mod record_state;
mod rescued_json;
mod row_checks;
mod rules;
mod scalars;
mod source_types;
mod typed_fast_path;
mod typed_values;
mod validator;
mod walk;

pub use builder::{BatchBuilder, InvalidRecord, RecordBytes};
pub use column::{Column, ColumnKind, FastPath, MaskedColumns, Restriction};
pub use compile::CompiledDraft;
pub use context::{BY_VALUE_KEY, Declared, Folders, InputContext, KAFKA_COLUMNS, KafkaPartition, LINEAGE_COLUMNS};
pub use decoder::{DecodeError, Decoder};
pub use folders::{FolderField, fill as fill_from_folders};
pub use location::{Location, PathStep, parse_value_key};
pub use record_source::RecordSource;
pub use record_state::RawInput;
pub use row_checks::{CheckedRows, RecordRef, RowChecks, RowContext, RowTracker, SchemaState};
pub use rules::ValidationRules;
pub use source_types::{Typing, has_bytes_for_object, tagged_json, uuid_text};
pub use validator::{Validator, fault};

pub use crate::json_text::PlainNumber;
