//! One field of a draft, with how far its type may still move.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Shape;
use crate::{DataType, Evidence, Field, Schema, fold};

/// A struct's fields, by folded name.
pub type DraftFields = IndexMap<String, DraftField, foldhash::fast::RandomState>;

#[derive(Debug, Clone)]
pub struct DraftField {
    pub name: String,
    pub nullable: bool,
    pub type_source: TypeSource,
    pub draft_type: DraftType,
    metadata: Map<String, Value>,
}

/// Where a field's type comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeSource {
    Table,
    /// A hint for a field that no valid record has had yet. It is not in the schema.
    UnusedHint,
    Hint,
    /// This write's values.
    Values,
}

#[derive(Debug, Clone)]
pub enum DraftType {
    Scalar(DraftScalar),
    Struct(DraftFields),
    Array(Box<DraftField>),
    Map {
        key: DataType,
        value: Box<DraftField>,
    },
    /// Only `null`, `[]` and `{}` so far. It is not in the schema.
    Untyped(Shape),
}

#[derive(Debug, Clone)]
pub struct DraftScalar {
    pub data_type: DataType,
    pub any_kind: bool,
    pub max_chars: Option<usize>,
    /// The type that this write found, unless it infers one.
    pub declared: Option<DataType>,
    /// The values that moved the type.
    pub evidence: Evidence,
}

impl DraftScalar {
    /// Whether this write's values have widened the type that it found.
    pub fn is_widened(&self) -> bool {
        self.declared.as_ref().is_some_and(|declared| *declared != self.data_type)
    }

    pub(super) fn inferred(evidence: Evidence) -> Self {
        let inferred = evidence.infer();
        Self { data_type: inferred.data_type, any_kind: inferred.any_kind, max_chars: None, declared: None, evidence }
    }
}

pub(super) fn draft_fields_of(schema: &Schema, type_source: TypeSource) -> DraftFields {
    schema.fields.iter().map(|field| (fold(&field.name).into_owned(), DraftField::of(field, type_source))).collect()
}

pub(super) fn schema_of(draft_fields: &DraftFields) -> Schema {
    Schema::new(draft_fields.values().filter_map(DraftField::field).collect())
}

impl DraftField {
    pub(super) fn of(field: &Field, type_source: TypeSource) -> Self {
        let draft_field = Self::typed(&field.name, &field.data_type, field.nullable, field, type_source);
        Self { metadata: field.metadata.clone(), ..draft_field }
    }

    fn typed(name: &str, data_type: &DataType, nullable: bool, owner: &Field, type_source: TypeSource) -> Self {
        let inner_source = if type_source == TypeSource::UnusedHint { TypeSource::Hint } else { type_source };
        let item =
            |segment, item| Box::new(Self::typed(segment, item, data_type.has_nullable_items(), owner, inner_source));
        let draft_type = match data_type {
            DataType::Struct(schema) => DraftType::Struct(draft_fields_of(schema, inner_source)),
            DataType::Array { element, .. } => DraftType::Array(item(crate::ELEMENT, element)),
            DataType::Map { key, value, .. } => {
                DraftType::Map { key: (**key).clone(), value: item(crate::MAP_VALUE, value) }
            }
            scalar => DraftType::Scalar(DraftScalar {
                data_type: scalar.clone(),
                any_kind: owner.takes_any_kind() && *scalar == DataType::String,
                max_chars: owner.max_chars(),
                declared: Some(scalar.clone()),
                evidence: Evidence::default(),
            }),
        };
        Self { name: name.to_owned(), nullable, type_source, draft_type, metadata: Map::new() }
    }

    pub(super) fn untyped(name: &str) -> Self {
        let draft_type = DraftType::Untyped(Shape::default());
        Self {
            name: name.to_owned(),
            nullable: true,
            type_source: TypeSource::Values,
            draft_type,
            metadata: Map::new(),
        }
    }

    /// The field's type, if it is in the schema.
    pub fn data_type(&self) -> Option<DataType> {
        self.own_type().filter(|_| self.type_source != TypeSource::UnusedHint)
    }

    fn own_type(&self) -> Option<DataType> {
        Some(match &self.draft_type {
            DraftType::Scalar(scalar) => scalar.data_type.clone(),
            DraftType::Struct(draft_fields) => DataType::Struct(schema_of(draft_fields)),
            DraftType::Array(item) => {
                DataType::Array { element: Box::new(item.data_type()?), contains_null: item.nullable }
            }
            DraftType::Map { key, value } => DataType::Map {
                key: Box::new(key.clone()),
                value: Box::new(value.data_type()?),
                contains_null: value.nullable,
            },
            DraftType::Untyped(_) => return None,
        })
    }

    pub fn leaf_count(&self) -> usize {
        self.own_type().map_or(0, |data_type| data_type.leaf_count())
    }

    pub fn item(&self) -> Option<&DraftField> {
        match &self.draft_type {
            DraftType::Array(item) | DraftType::Map { value: item, .. } => Some(item),
            _ => None,
        }
    }

    fn takes_any_kind(&self) -> bool {
        matches!(&self.draft_type, DraftType::Scalar(scalar) if scalar.any_kind)
            || self.item().is_some_and(Self::takes_any_kind)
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
    pub(super) fn fields_mut(&mut self) -> Option<&mut DraftFields> {
        match &mut self.draft_type {
            DraftType::Struct(draft_fields) => Some(draft_fields),
            DraftType::Array(item) | DraftType::Map { value: item, .. } => item.fields_mut(),
            _ => None,
        }
    }
}
