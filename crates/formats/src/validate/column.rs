//! A draft compiled for speed: a tree of buffers, each knowing its fast path.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, ListArray, MapArray, StructArray},
    datatypes::{DataType as ArrowType, Fields},
    error::ArrowError,
};
use foldhash::{HashMap, HashSet};
use lakegate_rules::{
    DataType, DraftScalar, Evidence, FieldPath, IsoDateTime, MaskMethod, NameRules, Shape, TypeSource, ValueRules,
    fold, parse_date,
};
use wide::u8x16;

use super::{Location, PlainNumber, buffer::ColumnBuffer};
use crate::{Value, columns::with_type};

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
#[derive(Debug)]
pub struct KeyToken {
    start: u8x16,
    /// A bit for each byte of `start` that counts.
    mask: u32,
    bytes: Vec<u8>,
}

impl Default for KeyToken {
    fn default() -> Self {
        Self { start: u8x16::default(), mask: u32::MAX, bytes: Vec::new() }
    }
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
    /// Set while its buffer has plain values that are yet to be masked.
    pub mask: Option<MaskMethod>,
    pub names: NameRules,
}

impl KeyToken {
    pub fn new(name: &str) -> Self {
        let bytes = format!("{}:", serde_json::Value::from(name)).into_bytes();
        let start = u8x16::from_array(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
        Self { start, mask: (1 << bytes.len().min(size_of::<u8x16>())) - 1, bytes }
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
        let found = match text.first_chunk() {
            Some(block) => {
                let same = u8x16::from_array(*block).simd_eq(self.start).to_bitmask();
                same & self.mask == self.mask && (length <= block.len() || text.starts_with(&self.bytes))
            }
            None => self.is_set() && text.starts_with(&self.bytes),
        };
        found.then_some(length)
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

    /// Notes the child whose key is likely to follow that of `previous`, or to come first.
    #[inline(always)]
    pub fn expect_after(&mut self, previous: Option<usize>, child: usize) {
        *previous.map_or(&mut self.first, |previous| &mut self.children[previous].next) = child;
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
        self.push_plain_as(self.fast_path, number)
    }

    /// `fast_path` is the column's own, which a loop can give as a constant.
    #[inline(always)]
    pub fn push_plain_as(&mut self, fast_path: FastPath, number: PlainNumber) -> Option<()> {
        match fast_path {
            FastPath::Long => self.buffer.push_word(number.integer()?),
            FastPath::Double => self.buffer.push_double(number.double()?),
            FastPath::Integer => self.buffer.push_word(i32::try_from(number.integer()?).ok()?.into()),
            FastPath::Decimal { precision, scale } => self.buffer.push_decimal(number.decimal(precision, scale)?),
            _ => return None,
        }
        Some(())
    }

    /// Stores the first `length` bytes of `rest`, which are text, if the fast path takes them.
    #[inline(always)]
    pub fn push_text(&mut self, rest: &[u8], length: usize, rules: &ValueRules) -> Option<()> {
        self.push_text_as(self.fast_path, rest, length, rules)
    }

    #[inline(always)]
    pub fn push_text_as(&mut self, fast_path: FastPath, rest: &[u8], length: usize, rules: &ValueRules) -> Option<()> {
        let text = &rest[..length];
        match fast_path {
            FastPath::Text if !(self.empty_is_null && text.is_empty()) => self.buffer.push_start_of(rest, length),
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

    /// The columns that are no scalars, which have no sparse form.
    pub fn container_count(&self) -> usize {
        usize::from(!self.children.is_empty()) + self.children.iter().map(Self::container_count).sum::<usize>()
    }

    /// With `may_be_sparse`, a column of few values comes as runs, and the fields that are returned say so.
    pub fn take_fields(
        &mut self,
        rows: usize,
        fields: &Fields,
        may_be_sparse: bool,
    ) -> Result<(Fields, Vec<ArrayRef>), ArrowError> {
        let (mut arrays, mut wanted) = (Vec::with_capacity(fields.len()), fields.iter());
        for child in &mut self.children {
            match child.is_stored().then(|| wanted.next()).flatten() {
                Some(field) => arrays.push(child.take(rows, field.data_type(), may_be_sparse)?),
                None => child.truncate(0),
            }
        }
        let typed = || fields.iter().zip(&arrays).map(|(field, array)| with_type(field, array.data_type())).collect();
        Ok((if may_be_sparse { typed() } else { fields.clone() }, arrays))
    }

    pub fn take(&mut self, rows: usize, arrow_type: &ArrowType, may_be_sparse: bool) -> Result<ArrayRef, ArrowError> {
        self.buffer.pad_to(rows);
        if let ColumnKind::Scalar(DraftScalar { data_type, .. }) = &self.kind {
            let is_sparse = may_be_sparse && self.buffer.is_sparse();
            return if is_sparse { self.buffer.take_runs(data_type) } else { self.buffer.take_scalars(data_type) };
        }
        let (items, nulls) = (self.buffer.last_end(), self.buffer.take_nulls());
        Ok(match arrow_type {
            ArrowType::Struct(fields) => {
                let (fields, arrays) = self.take_fields(rows, fields, may_be_sparse)?;
                Arc::new(StructArray::try_new_with_length(fields, arrays, nulls, rows)?)
            }
            ArrowType::List(item) => {
                let values = self.children[0].take(items, item.data_type(), may_be_sparse)?;
                let offsets = self.buffer.take_offsets(nulls.as_ref());
                Arc::new(ListArray::try_new(with_type(item, values.data_type()), offsets, values, nulls)?)
            }
            ArrowType::Map(entry, sorted) if let ArrowType::Struct(fields) = entry.data_type() => {
                let (fields, arrays) = self.take_fields(items, fields, may_be_sparse)?;
                let (entry, offsets) =
                    (with_type(entry, &ArrowType::Struct(fields.clone())), self.buffer.take_offsets(nulls.as_ref()));
                Arc::new(MapArray::try_new(
                    entry,
                    offsets,
                    StructArray::try_new(fields, arrays, None)?,
                    nulls,
                    *sorted,
                )?)
            }
            _ => return Err(ArrowError::SchemaError(format!("{} is not a {arrow_type}", self.location.path))),
        })
    }
}

/// Masks values once they are in their columns.
pub trait MaskedColumns {
    /// Gives columns their [`Column::mask`], and takes the key from each that cannot be masked so.
    fn mark(&mut self, root: &mut Column);

    fn mask(&self, root: &mut Column);
}
