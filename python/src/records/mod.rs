//! Python's own values as a source. They become JSON Lines, so the same validator sees them and a quarantined one has bytes to keep.
//!
//! JSON cannot say bytes, NaN or an infinity. Such a value is spooled as a mark, and spelt once its column is known.

mod encode;
mod kinds;
mod source;

use lakegate_rules::{DataType, NameRules, Schema};
use serde::{Deserialize, Serialize};

pub use encode::Spool;

/// A mark is this byte, a path, this byte, a kind, a value's text and this byte again. No JSON holds it.
const MARK: u8 = 1;
const BYTES: u8 = b'b';
const NON_FINITE: u8 = b'f';

/// One level of the way to a value.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    Key(String),
    Item,
}

/// The columns that values are bound for.
#[derive(Default)]
pub struct Destination {
    /// The first that has a column gives its type.
    pub schemas: Vec<Schema>,
    pub names: NameRules,
}

impl Destination {
    pub fn type_at(&self, path: &[Step]) -> Option<&DataType> {
        self.schemas.iter().find_map(|schema| field_type(schema, &self.names, path))
    }
}

fn field_type<'a>(schema: &'a Schema, names: &NameRules, path: &[Step]) -> Option<&'a DataType> {
    let [Step::Key(key), rest @ ..] = path else { return None };
    let name = names.column_for(key)?;
    inner_type(&schema.field(name)?.data_type, names.below(name), rest)
}

fn inner_type<'a>(data_type: &'a DataType, names: &NameRules, path: &[Step]) -> Option<&'a DataType> {
    match (data_type, path) {
        (_, []) => Some(data_type),
        (DataType::Struct(schema), _) => field_type(schema, names, path),
        (_, [_, rest @ ..]) => {
            let (segment, item) = data_type.item()?;
            inner_type(item, &names.for_items(segment), rest)
        }
    }
}
