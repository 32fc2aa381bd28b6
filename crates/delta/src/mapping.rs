//! Column mapping: fields that files and the log know by a physical name and an id, not by the name that people see.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::RecordBatch,
    datatypes::{DataType as Arrow, Field as ArrowField, Fields, Schema as ArrowSchema, SchemaRef},
    error::ArrowError,
};
use lakegate_formats::relabel_to;
use lakegate_rules::{DataType, Field, FieldPath, MAPPING_PREFIX, Schema, fold};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use uuid::Builder;

use crate::Metadata;

pub const MODE: &str = "delta.columnMapping.mode";
pub const MAX_ID: &str = "delta.columnMapping.maxColumnId";
const ID: &str = "delta.columnMapping.id";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
/// No field has a NUL in its name, so a stored column that is labelled so fills none.
const UNUSED: &str = "\0";

/// How a field is found in a data file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mapping {
    None,
    Name,
    Id,
}

impl Mapping {
    pub fn of(metadata: &Metadata) -> Self {
        match metadata.property(MODE).map(str::to_ascii_lowercase).as_deref() {
            Some("name") => Self::Name,
            Some("id") => Self::Id,
            _ => Self::None,
        }
    }

    /// The field's name in files, statistics and partition values.
    pub fn name(self, field: &Field) -> &str {
        let physical = field.metadata.get(PHYSICAL_NAME).and_then(|name| name.as_str());
        physical.filter(|_| self != Self::None).unwrap_or(&field.name)
    }

    /// For each of a file's fields, the one of `schema` that it fills.
    pub fn resolve<'a>(self, stored: &Fields, schema: &'a Schema) -> Vec<Option<&'a Field>> {
        let (mut by_id, mut by_name) = (HashMap::new(), HashMap::new());
        for field in &schema.fields {
            match column_id(field).filter(|_| self == Self::Id) {
                Some(id) => by_id.insert(id, field),
                None => by_name.insert(fold(self.name(field)), field),
            };
        }
        let find = |stored: &Arc<ArrowField>| {
            stored_id(stored).and_then(|id| by_id.get(&id)).or_else(|| by_name.get(&fold(stored.name()))).copied()
        };
        stored.iter().map(find).collect()
    }

    /// A file's fields under the names that they have in `schema`.
    pub fn logical(self, stored: &Fields, schema: &Schema) -> SchemaRef {
        let label = |stored: &ArrowField, field: Option<&Field>| {
            stored.clone().with_name(field.map_or(UNUSED, |field| &field.name))
        };
        let fields = relabelled(stored, schema, &|stored, schema| self.resolve(stored, schema), &label);
        Arc::new(ArrowSchema::new(fields))
    }

    /// A batch in the shape of `schema`, under the names and ids that a file must have.
    pub fn physical(self, batch: RecordBatch, schema: &Schema) -> Result<RecordBatch, ArrowError> {
        if self == Self::None {
            return Ok(batch);
        }
        let label = |column: &ArrowField, field: Option<&Field>| {
            let id = field.and_then(column_id).map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
            let name = field.map_or(UNUSED, |field| self.name(field));
            column.clone().with_name(name).with_metadata(HashMap::from_iter(id))
        };
        let in_order: Pairing<'_> = &|_, schema| schema.fields.iter().map(Some).collect();
        let fields = relabelled(batch.schema_ref().fields(), schema, in_order, &label);
        relabel_to(&batch, &Arc::new(ArrowSchema::new(fields)))
    }

    /// The fields along a path of physical names.
    pub fn fields_along<'a>(self, mut schema: &'a Schema, path: &FieldPath) -> Option<Vec<&'a Field>> {
        let mut fields = Vec::<&Field>::new();
        for name in path.segments() {
            if let Some(parent) = fields.last() {
                let DataType::Struct(nested) = &parent.data_type else { return None };
                schema = nested;
            }
            fields.push(schema.fields.iter().find(|field| fold(self.name(field)) == fold(name))?);
        }
        Some(fields)
    }
}

type Pairing<'f> = &'f dyn for<'a> Fn(&Fields, &'a Schema) -> Vec<Option<&'a Field>>;
type Label<'f> = &'f dyn Fn(&ArrowField, Option<&Field>) -> ArrowField;

fn relabelled(columns: &Fields, schema: &Schema, pair: Pairing<'_>, label: Label<'_>) -> Fields {
    let relabel = |(column, field): (&Arc<ArrowField>, Option<&Field>)| match field {
        Some(field) => inside(&label(column, Some(field)), &field.data_type, pair, label),
        None => label(column, None),
    };
    columns.iter().zip(pair(columns, schema)).map(relabel).collect()
}

fn inside(column: &ArrowField, data_type: &DataType, pair: Pairing<'_>, label: Label<'_>) -> ArrowField {
    let within = |column: &ArrowField, data_type: &DataType| inside(column, data_type, pair, label);
    column.clone().with_data_type(match (column.data_type(), data_type) {
        (Arrow::Struct(columns), DataType::Struct(schema)) => Arrow::Struct(relabelled(columns, schema, pair, label)),
        (Arrow::List(item), DataType::Array { element, .. }) => Arrow::List(within(item, element).into()),
        (Arrow::Map(entries, sorted), DataType::Map { .. }) => Arrow::Map(within(entries, data_type).into(), *sorted),
        (Arrow::Struct(entry), DataType::Map { key, value, .. }) => {
            Arrow::Struct(entry.iter().zip([key, value]).map(|(half, data_type)| within(half, data_type)).collect())
        }
        (other, _) => other.clone(),
    })
}

/// The id that column mapping gave the field, which it keeps when it is renamed.
pub fn column_id(field: &Field) -> Option<i64> {
    field.metadata.get(ID)?.as_i64()
}

pub(crate) fn stored_id(field: &ArrowField) -> Option<i64> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

/// A column that data files hold beside the table's own, under this name in every mode.
pub(crate) fn unmapped_field(name: &str, data_type: DataType) -> Field {
    let mut field = Field::new(name, data_type);
    field.metadata.insert(PHYSICAL_NAME.into(), name.into());
    field
}

/// Makes a field new again, so that it cannot bring back what files still hold of a dropped one.
pub fn forget_mapping(field: &mut Field) {
    let mut forget = |field: &mut Field, _: &str| field.metadata.retain(|key, _| !key.starts_with(MAPPING_PREFIX));
    forget(field, "");
    each_field_inside(&mut field.data_type, "", &mut forget);
}

/// Gives new fields their ids and physical names. These follow from the table and the schema alone, so files can be
/// written before the commit that adds their columns, by any thread or process.
pub(crate) struct Assigner {
    table_id: String,
    last_id: i64,
}

impl Assigner {
    pub fn of(metadata: &Metadata) -> Self {
        let mut last_id = metadata.property(MAX_ID).and_then(|id| id.parse().ok()).unwrap_or(0);
        each_field(&mut metadata.schema.clone(), "", &mut |field, _| {
            last_id = last_id.max(column_id(field).unwrap_or(0));
        });
        Self { table_id: metadata.id.clone(), last_id }
    }

    /// Returns the highest id that the table has then used.
    pub fn assign(&self, schema: &mut Schema) -> i64 {
        self.assign_with(schema, |_, path, id| {
            let hash = xxhash_rust::xxh3::xxh3_128(format!("{}/{id}{path}", self.table_id).as_bytes());
            format!("col-{}", Builder::from_random_bytes(hash.to_be_bytes()).into_uuid())
        })
    }

    /// For fields that files already hold under their own names.
    pub fn assign_in_place(&self, schema: &mut Schema) -> i64 {
        self.assign_with(schema, |field, _, _| field.name.clone())
    }

    fn assign_with(&self, schema: &mut Schema, physical_name: impl Fn(&Field, &str, i64) -> String) -> i64 {
        let mut id = self.last_id;
        each_field(schema, "", &mut |field, path| {
            if !field.metadata.contains_key(PHYSICAL_NAME) {
                id += 1;
                let name = physical_name(field, path, id);
                field.metadata.extend([(ID.to_owned(), id.into()), (PHYSICAL_NAME.to_owned(), name.into())]);
            }
        });
        id
    }
}

fn each_field(schema: &mut Schema, parent: &str, visit: &mut dyn FnMut(&mut Field, &str)) {
    for field in &mut schema.fields {
        let path = format!("{parent}/{}", field.name);
        visit(field, &path);
        each_field_inside(&mut field.data_type, &path, visit);
    }
}

fn each_field_inside(data_type: &mut DataType, path: &str, visit: &mut dyn FnMut(&mut Field, &str)) {
    match data_type {
        DataType::Struct(schema) => each_field(schema, path, visit),
        DataType::Array { element, .. } => each_field_inside(element, path, visit),
        DataType::Map { key, value, .. } => {
            each_field_inside(key, path, visit);
            each_field_inside(value, path, visit);
        }
        _ => {}
    }
}
