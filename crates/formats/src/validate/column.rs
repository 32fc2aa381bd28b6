//! A draft compiled for speed: a tree of buffers, each knowing its fast path.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, ListArray, MapArray, StructArray},
    datatypes::{DataType as ArrowType, Fields},
    error::ArrowError,
};
use foldhash::{HashMap, HashSet};
use lakegate_rules::{
    DataType, DraftScalar, Evidence, FieldPath, IsoDateTime, NameRules, Shape, TypeSource, ValueRules, fold, parse_date,
};

use super::{Location, PlainNumber, buffer::ColumnBuffer};
use crate::Value;

/// The values that a column takes with no further thought. All others go to the validator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FastPath {
    Text,
    Long,
    Integer,
    Double,
    Decimal { precision: u8, scale: u8 },
    Boolean,
    Timestamp,
    Date,
    Struct,
    List,
    None,
}

#[derive(Debug)]
pub enum ColumnKind {
    Scalar(DraftScalar),
    Struct,
    List,
    /// Its children are the keys and the values.
    Map,
    Untyped(Shape),
}

/// What stands between a value and its column, besides the column's type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Restriction {
    None,
    /// The first valid record with this field adds it to the schema.
    UnusedHint,
    /// A hinted field that the column limit has no room for.
    PastColumnLimit,
    /// The writer's schema lacks this column.
    Undeclared,
    /// The writer declared a narrower type.
    Narrower(DataType),
    /// The writer declared a type that the column does not take.
    Mismatched(DataType),
    RescuedData,
}

/// What the values that come to a scalar column were.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceType {
    /// They are what their JSON says.
    Json,
    Tagged,
    Text,
    Bytes {
        is_uuid: bool,
    },
    Time,
    Float,
    Double,
    Decimal,
}

impl SourceType {
    #[inline(always)]
    pub fn of(value: &Value<'_>) -> Self {
        match value {
            Value::Null | Value::Boolean(_) | Value::Integer(_) => Self::Json,
            Value::Float(_) => Self::Float,
            Value::Double(_) => Self::Double,
            Value::Decimal { .. } => Self::Decimal,
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes { is_uuid: false },
            Value::Uuid(_) => Self::Bytes { is_uuid: true },
            Value::Date(_) | Value::Timestamp(_) | Value::TimestampNtz(_) => Self::Time,
        }
    }
}

/// A key as compact JSON writes it, colon included.
#[derive(Debug, Default)]
pub struct KeyToken {
    word: u128,
    mask: u128,
    bytes: Vec<u8>,
}

#[derive(Debug)]
pub struct Column {
    pub fast_path: FastPath,
    /// Whether a typed value that the column's type stores exactly needs no other check.
    pub takes_typed_values: bool,
    /// Whether some record had a key for it.
    pub present: bool,
    pub buffer: ColumnBuffer,
    pub key: KeyToken,
    /// The sibling whose key came next last time.
    pub next: usize,
    /// The child whose key came first last time.
    pub first: usize,
    pub children: Vec<Column>,
    pub required: Vec<usize>,
    pub by_key: HashMap<String, usize>,
    pub by_folded_name: HashMap<String, usize>,
    pub location: Location,
    pub kind: ColumnKind,
    pub restriction: Restriction,
    pub type_source: TypeSource,
    pub source_type: SourceType,
    pub nullable: bool,
    /// Delta reads an empty partition value as null.
    pub empty_is_null: bool,
    pub in_map: bool,
    pub names: NameRules,
}

impl KeyToken {
    pub fn new(name: &str) -> Self {
        let bytes = format!("{}:", serde_json::Value::from(name)).into_bytes();
        let (mut word, mut mask, short) = ([0; 16], [0; 16], bytes.len().min(16));
        word[..short].copy_from_slice(&bytes[..short]);
        mask[..short].fill(0xff);
        Self { word: u128::from_le_bytes(word), mask: u128::from_le_bytes(mask), bytes }
    }

    /// It is not for a column whose own name is ignored or is an alias.
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        !self.bytes.is_empty()
    }

    /// The token's length, if `text` starts with it. The default token matches nothing.
    #[inline(always)]
    pub fn starts(&self, text: &[u8]) -> Option<usize> {
        let length = self.bytes.len();
        let found = match text.first_chunk::<16>() {
            Some(word) if length <= 16 => u128::from_le_bytes(*word) & self.mask == self.word,
            _ => text.starts_with(&self.bytes),
        };
        (found && length > 0).then_some(length)
    }
}

impl Column {
    pub fn name(&self) -> &str {
        self.location.path.name()
    }

    /// The position of the child with this name, ignoring case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_folded_name.get(fold(name).as_ref()).copied()
    }

    /// Whether the column is in the draft's schema.
    pub fn is_stored(&self) -> bool {
        self.type_source != TypeSource::UnusedHint && !matches!(self.kind, ColumnKind::Untyped(_))
    }

    /// Whether its type is being inferred, and would change with this evidence.
    #[inline]
    pub fn is_moved_by(&self, evidence: Evidence) -> bool {
        let outcome = |evidence: Evidence| (evidence.infer(), evidence.has_values(), evidence.is_certainly_text());
        match &self.kind {
            _ if self.type_source != TypeSource::Values => false,
            ColumnKind::Scalar(DraftScalar { evidence: known, .. }) => {
                known.with(evidence) != *known && outcome(known.with(evidence)) != outcome(*known)
            }
            _ => evidence.has_values(),
        }
    }

    /// Stores a number if the fast path takes it.
    #[inline(always)]
    pub fn push_plain(&mut self, number: PlainNumber) -> Option<()> {
        match self.fast_path {
            FastPath::Long => self.buffer.push_word(number.integer()?),
            FastPath::Double => self.buffer.push_double(number.double()?),
            FastPath::Integer => self.buffer.push_word(i32::try_from(number.integer()?).ok()?.into()),
            FastPath::Decimal { precision, scale } => self.buffer.push_decimal(number.decimal(precision, scale)?),
            _ => return None,
        }
        Some(())
    }

    /// Stores text if the fast path takes it.
    #[inline(always)]
    pub fn push_text(&mut self, text: &[u8], rules: &ValueRules) -> Option<()> {
        match self.fast_path {
            FastPath::Text if !(self.empty_is_null && text.is_empty()) => self.buffer.push_bytes(text),
            FastPath::Timestamp => {
                let (micros, false) =
                    IsoDateTime::parse(text).filter(|date_time| !date_time.rounded)?.instant(rules.zone)?
                else {
                    return None;
                };
                self.buffer.push_word(micros);
            }
            FastPath::Date => self.buffer.push_word(parse_date(text)?.into()),
            _ => return None,
        }
        Some(())
    }

    /// Takes back every row from `len` on, half-read ones included.
    pub fn truncate(&mut self, len: usize) {
        self.buffer.truncate(len);
        let child_len = if matches!(self.kind, ColumnKind::Struct) { len } else { self.buffer.last_end() };
        self.children.iter_mut().for_each(|child| child.truncate(child_len));
    }

    /// Typed input has every column that it declares, even one with no values.
    pub fn mark_declared_present(&mut self) {
        for child in self.children.iter_mut().filter(|child| child.restriction != Restriction::Undeclared) {
            child.present = true;
            child.mark_declared_present();
        }
    }

    /// Collects the columns below this one that a record had a key for.
    pub fn collect_present(&mut self, present: &mut HashSet<Arc<FieldPath>>) {
        for child in &mut self.children {
            if std::mem::take(&mut child.present) {
                present.insert(child.location.path.clone());
            }
            child.collect_present(present);
        }
    }

    pub fn take_fields(&mut self, rows: usize, fields: &Fields) -> Result<Vec<ArrayRef>, ArrowError> {
        let (mut arrays, mut fields) = (Vec::with_capacity(fields.len()), fields.iter());
        for child in &mut self.children {
            match child.is_stored().then(|| fields.next()).flatten() {
                Some(field) => arrays.push(child.take(rows, field.data_type())?),
                None => child.truncate(0),
            }
        }
        Ok(arrays)
    }

    pub fn take(&mut self, rows: usize, arrow_type: &ArrowType) -> Result<ArrayRef, ArrowError> {
        self.buffer.pad_to(rows);
        let items = self.buffer.last_end();
        Ok(match (&self.kind, arrow_type) {
            (ColumnKind::Scalar(scalar), _) => self.buffer.take_scalars(&scalar.data_type)?,
            (_, ArrowType::Struct(fields)) => {
                let arrays = self.take_fields(rows, fields)?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), arrays, self.buffer.take_nulls(), rows)?)
            }
            (_, ArrowType::List(item)) => {
                let values = self.children[0].take(items, item.data_type())?;
                Arc::new(ListArray::try_new(
                    item.clone(),
                    self.buffer.take_offsets(),
                    values,
                    self.buffer.take_nulls(),
                )?)
            }
            (_, ArrowType::Map(entry, sorted)) if let ArrowType::Struct(fields) = entry.data_type() => {
                let entries = StructArray::try_new(fields.clone(), self.take_fields(items, fields)?, None)?;
                let (offsets, nulls) = (self.buffer.take_offsets(), self.buffer.take_nulls());
                Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted)?)
            }
            _ => return Err(ArrowError::SchemaError(format!("{} is not a {arrow_type}", self.location.path))),
        })
    }
}
