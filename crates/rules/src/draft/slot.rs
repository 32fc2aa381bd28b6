//! One field of a draft, with how far its type may still move.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Shape;
use crate::{DataType, Evidence, Field, Schema, fold};

/// A struct's fields, by folded name.
pub type Slots = IndexMap<String, Slot, foldhash::fast::RandomState>;

#[derive(Debug, Clone)]
pub struct Slot {
    pub name: String,
    pub nullable: bool,
    pub origin: Source,
    pub form: Form,
    metadata: Map<String, Value>,
}

/// Where a slot's type comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Table,
    /// A hint for a field that no landed record has carried yet. It is not in the schema.
    UnusedHint,
    Hint,
    /// This write's values.
    Values,
}

#[derive(Debug, Clone)]
pub enum Form {
    Scalar(ScalarSlot),
    Struct(Slots),
    Array(Box<Slot>),
    Map {
        key: DataType,
        value: Box<Slot>,
    },
    /// Only `null`, `[]` and `{}` so far. It is not in the schema.
    Untyped(Shape),
}

#[derive(Debug, Clone)]
pub struct ScalarSlot {
    pub data_type: DataType,
    pub any_kind: bool,
    pub max_chars: Option<usize>,
    /// The type that this write found, unless it infers one.
    pub declared: Option<DataType>,
    /// The values that moved the type.
    pub evidence: Evidence,
}

impl ScalarSlot {
    /// Whether this write's values have widened the type that it found.
    pub fn is_widened(&self) -> bool {
        self.declared.as_ref().is_some_and(|declared| *declared != self.data_type)
    }

    pub(super) fn inferred(evidence: Evidence) -> Self {
        let inferred = evidence.infer();
        Self { data_type: inferred.data_type, any_kind: inferred.any_kind, max_chars: None, declared: None, evidence }
    }
}

pub(super) fn slots_of(schema: &Schema, origin: Source) -> Slots {
    schema.fields.iter().map(|field| (fold(&field.name).into_owned(), Slot::of(field, origin))).collect()
}

pub(super) fn schema_of(slots: &Slots) -> Schema {
    Schema::new(slots.values().filter_map(Slot::field).collect())
}

impl Slot {
    pub(super) fn of(field: &Field, origin: Source) -> Self {
        let slot = Self::typed(&field.name, &field.data_type, field.nullable, field, origin);
        Self { metadata: field.metadata.clone(), ..slot }
    }

    fn typed(name: &str, data_type: &DataType, nullable: bool, owner: &Field, origin: Source) -> Self {
        let inner_origin = if origin == Source::UnusedHint { Source::Hint } else { origin };
        let item =
            |segment, item| Box::new(Self::typed(segment, item, data_type.has_nullable_items(), owner, inner_origin));
        let form = match data_type {
            DataType::Struct(schema) => Form::Struct(slots_of(schema, inner_origin)),
            DataType::Array { element, .. } => Form::Array(item(crate::ELEMENT, element)),
            DataType::Map { key, value, .. } => {
                Form::Map { key: (**key).clone(), value: item(crate::MAP_VALUE, value) }
            }
            scalar => Form::Scalar(ScalarSlot {
                data_type: scalar.clone(),
                any_kind: owner.takes_any_kind() && *scalar == DataType::String,
                max_chars: owner.max_chars(),
                declared: Some(scalar.clone()),
                evidence: Evidence::default(),
            }),
        };
        Self { name: name.to_owned(), nullable, origin, form, metadata: Map::new() }
    }

    pub(super) fn untyped(name: &str) -> Self {
        let form = Form::Untyped(Shape::default());
        Self { name: name.to_owned(), nullable: true, origin: Source::Values, form, metadata: Map::new() }
    }

    /// The slot's type, if it is in the schema.
    pub fn data_type(&self) -> Option<DataType> {
        self.form_type().filter(|_| self.origin != Source::UnusedHint)
    }

    fn form_type(&self) -> Option<DataType> {
        Some(match &self.form {
            Form::Scalar(scalar) => scalar.data_type.clone(),
            Form::Struct(slots) => DataType::Struct(schema_of(slots)),
            Form::Array(item) => DataType::Array { element: Box::new(item.data_type()?), contains_null: item.nullable },
            Form::Map { key, value } => DataType::Map {
                key: Box::new(key.clone()),
                value: Box::new(value.data_type()?),
                contains_null: value.nullable,
            },
            Form::Untyped(_) => return None,
        })
    }

    pub fn leaf_count(&self) -> usize {
        self.form_type().map_or(0, |data_type| data_type.leaf_count())
    }

    pub fn item(&self) -> Option<&Slot> {
        match &self.form {
            Form::Array(item) | Form::Map { value: item, .. } => Some(item),
            _ => None,
        }
    }

    fn takes_any_kind(&self) -> bool {
        matches!(&self.form, Form::Scalar(scalar) if scalar.any_kind) || self.item().is_some_and(Self::takes_any_kind)
    }

    fn field(&self) -> Option<Field> {
        let (name, metadata) = (self.name.clone(), self.metadata.clone());
        let mut field = Field { name, data_type: self.data_type()?, nullable: self.nullable, metadata };
        if self.takes_any_kind() {
            field.set_takes_any_kind(true);
        }
        Some(field)
    }

    /// The fields of this struct, or of the struct inside this array or map.
    pub(super) fn slots_mut(&mut self) -> Option<&mut Slots> {
        match &mut self.form {
            Form::Struct(slots) => Some(slots),
            Form::Array(item) | Form::Map { value: item, .. } => item.slots_mut(),
            _ => None,
        }
    }
}
