//! Statistics and partition values in the table's own types, as `delta.checkpoint.writeStatsAsStruct` asks for them.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StructArray, new_null_array},
    compute::concat,
    datatypes::{DataType as Arrow, Field as ArrowField},
    json::{LineDelimitedWriter, ReaderBuilder},
};
use lakegate_error::Result;
use lakegate_formats::columns::{arrow_schema, arrow_type, reshape_array};
use lakegate_rules::{DataType, Field, Schema};

use crate::{AddFile, Metadata, mapping::Mapping, partition, statistics::Indexed};

pub(crate) const STATISTICS: &str = "stats_parsed";

pub(crate) type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

fn statistics_schema(metadata: &Metadata) -> Schema {
    let mut stored = metadata.schema.clone();
    stored.fields.retain(|field| !partition::is_among(field, &metadata.partition_columns));
    let indexed = Indexed::of(metadata).select(&stored);
    let bounds = with_leaves(&indexed, &|leaf| (leaf.is_scalar() && *leaf != DataType::Binary).then(|| leaf.clone()));
    let members = [
        ("numRecords", Some(DataType::Long)),
        ("minValues", bounds.clone()),
        ("maxValues", bounds),
        ("nullCount", with_leaves(&indexed, &|_| Some(DataType::Long))),
        ("tightBounds", Some(DataType::Boolean)),
    ];
    Schema::new(members.into_iter().filter_map(|(name, data_type)| Some(Field::new(name, data_type?))).collect())
}

/// Parquet has no empty struct, so one that is left with no field is left out.
fn with_leaves(schema: &Schema, leaf: &dyn Fn(&DataType) -> Option<DataType>) -> Option<DataType> {
    let fields = schema.fields.iter().filter_map(|field| {
        let data_type = match &field.data_type {
            DataType::Struct(nested) => with_leaves(nested, leaf),
            other => leaf(other),
        };
        Some(Field::new(&field.name, data_type?))
    });
    Some(Schema::new(fields.collect())).filter(|schema| !schema.fields.is_empty()).map(DataType::Struct)
}

/// The `stats` that say the same as each row of `stats_parsed`.
pub(crate) fn statistics_as_json(metadata: &Metadata, parsed: &ArrayRef) -> Fallible<Vec<Option<String>>> {
    // The table's types tell a time with a zone from one without, which Spark's INT96 does not.
    let typed = reshape_array(parsed, &DataType::Struct(statistics_schema(metadata)))?;
    let (fields, columns, _) = typed.as_struct().clone().into_parts();
    let mut writer = LineDelimitedWriter::new(Vec::new());
    writer.write(&StructArray::try_new(fields, columns, None)?.into())?;
    let lines = String::from_utf8(writer.into_inner())?;
    Ok(lines.lines().enumerate().map(|(row, json)| parsed.is_valid(row).then(|| json.to_owned())).collect())
}

/// `batch` with the parsed forms in its `add` column. `files` has an entry for each row.
pub(crate) fn extend_with_parsed(
    metadata: &Metadata,
    mapping: Mapping,
    batch: &RecordBatch,
    files: &[Option<&AddFile>],
) -> Fallible<RecordBatch> {
    let add = batch.column_by_name("add").ok_or("a checkpoint has no add column")?;
    let (fields, columns, nulls) = add.as_struct().clone().into_parts();
    let mut members: Vec<_> = fields.iter().map(|field| field.name().as_str()).zip(columns).collect();
    members.retain(|(name, _)| *name != "stats" || !metadata.is_disabled("delta.checkpoint.writeStatsAsJson"));
    members.push((STATISTICS, statistics(&statistics_schema(metadata), files)?));
    if !metadata.partition_columns.is_empty() {
        members.push(("partitionValues_parsed", partition_values(metadata, mapping, files)?));
    }
    let (fields, columns): (Vec<_>, _) = members.into_iter().map(|(name, array)| nullable(name, array)).unzip();
    with_add(batch, StructArray::try_new(fields.into(), columns, nulls)?)
}

fn nullable(name: &str, array: ArrayRef) -> (ArrowField, ArrayRef) {
    (ArrowField::new(name, array.data_type().clone(), true), array)
}

pub(crate) fn with_add(batch: &RecordBatch, add: StructArray) -> Fallible<RecordBatch> {
    let add: ArrayRef = Arc::new(add);
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns =
        columns.map(|(field, column)| (field.name(), if field.name() == "add" { &add } else { column }.clone(), true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn statistics(schema: &Schema, files: &[Option<&AddFile>]) -> Fallible<ArrayRef> {
    let parse = |files: &[Option<&AddFile>]| -> Fallible<ArrayRef> {
        let builder = ReaderBuilder::new(arrow_schema(schema)).with_batch_size(files.len());
        let mut decoder = builder.with_ignore_type_conflicts(true).build_decoder()?;
        for file in files {
            decoder.decode(file.and_then(|file| file.stats.as_deref()).unwrap_or("{}").as_bytes())?;
        }
        let batch = decoder.flush()?.filter(|batch| batch.num_rows() == files.len());
        Ok(Arc::new(StructArray::from(batch.ok_or("a file's statistics are not one object")?)))
    };
    parse(files).or_else(|_| {
        // Statistics that cannot be read are left out for their own file alone.
        let unknown: Arrow = arrow_type(&DataType::Struct(schema.clone()));
        let rows: Vec<_> =
            files.chunks(1).map(|file| parse(file).unwrap_or_else(|_| new_null_array(&unknown, 1))).collect();
        Ok(concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    })
}

fn partition_values(metadata: &Metadata, mapping: Mapping, files: &[Option<&AddFile>]) -> Fallible<ArrayRef> {
    let mut members = Vec::new();
    for field in metadata.partition_columns.iter().filter_map(|name| metadata.schema.field(name)) {
        let name = mapping.name(field);
        let texts = StringArray::from_iter(files.iter().map(|file| (*file)?.partition_value(name)));
        members.push(nullable(name, partition::parse_values(texts, &field.data_type)?));
    }
    let (fields, columns): (Vec<_>, _) = members.into_iter().unzip();
    Ok(Arc::new(StructArray::try_new(fields.into(), columns, None)?))
}
