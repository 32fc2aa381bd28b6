//! Chooses how each column of a data file is encoded.

use std::{collections::HashSet, hash::Hash};

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    datatypes::DataType as Arrow,
};
use lakegate_formats::footer::SPARK_VERSION_KEY;
use parquet::{
    basic::{Compression, Encoding, ZstdLevel},
    file::{
        metadata::KeyValue,
        properties::{EnabledStatistics, WriterProperties},
    },
    schema::types::SchemaDescriptor,
};

const SAMPLE_SIZE: usize = 1024;
/// Fewer values say nothing, and a dictionary that turns out wrong is given up once it is full.
const MIN_SAMPLE_SIZE: usize = 32;
const PAGE_BYTES: usize = 256 << 10;

/// The footer's keys. Spark 3 fails on a date before 1582, or a time before 1900, unless this one vouches for its calendar.
pub(crate) fn footer_keys() -> Option<Vec<KeyValue>> {
    Some(vec![KeyValue::new(SPARK_VERSION_KEY.into(), "3.3.0".to_owned())])
}

pub(crate) fn properties(schema: &SchemaDescriptor, first: &RecordBatch, bound_bytes: usize) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(Some(bound_bytes))
        .set_key_value_metadata(footer_keys())
        .set_offset_index_disabled(true)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_dictionary_page_size_limit(PAGE_BYTES);
    let mut leaves = Vec::new();
    first.columns().iter().for_each(|column| collect_leaves(column, &mut leaves));
    for (leaf, column) in leaves.into_iter().zip(schema.columns()) {
        if repeats_values(leaf) {
            continue;
        }
        builder = builder.set_column_dictionary_enabled(column.path().clone(), false);
        // Ids and times lie close together, so packing their differences leaves zstd little to do. Text stays plain:
        // Spark 3.5.6 and 4.0.0 read DELTA_LENGTH_BYTE_ARRAY as garbage (SPARK-52240).
        if matches!(leaf.data_type(), Arrow::Int32 | Arrow::Int64 | Arrow::Timestamp(..)) {
            builder = builder.set_column_encoding(column.path().clone(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    builder.build()
}

/// In the order of Parquet's columns.
fn collect_leaves<'a>(array: &'a ArrayRef, leaves: &mut Vec<&'a ArrayRef>) {
    let children = match array.data_type() {
        Arrow::Struct(_) => array.as_struct().columns(),
        Arrow::List(_) => std::slice::from_ref(array.as_list::<i32>().values()),
        Arrow::Map(..) => array.as_map().entries().columns(),
        _ => return leaves.push(array),
    };
    children.iter().for_each(|child| collect_leaves(child, leaves));
}

fn repeats_values(leaf: &ArrayRef) -> bool {
    let rows = (0..leaf.len()).filter(|&row| leaf.is_valid(row)).take(SAMPLE_SIZE);
    match (leaf.data_type(), leaf.data_type().primitive_width()) {
        (Arrow::Utf8, _) => repeats(rows.map(|row| leaf.as_string::<i32>().value(row))),
        (Arrow::Binary, _) => repeats(rows.map(|row| leaf.as_binary::<i32>().value(row))),
        (_, Some(width)) => {
            let data = leaf.to_data();
            let bytes = &data.buffers()[0][data.offset() * width..];
            repeats(rows.map(|row| &bytes[row * width..][..width]))
        }
        (_, None) => false,
    }
}

fn repeats<T: Hash + Eq>(sample: impl Iterator<Item = T>) -> bool {
    let mut count = 0;
    let distinct: HashSet<T> = sample.inspect(|_| count += 1).collect();
    count < MIN_SAMPLE_SIZE || distinct.len() * 4 <= count * 3
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringArray};
    use parquet::arrow::ArrowSchemaConverter;

    use super::*;

    #[test]
    fn only_columns_that_repeat_get_a_dictionary() {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..500));
        let kinds: ArrayRef = Arc::new(StringArray::from_iter_values((0..500).map(|row| (row % 9).to_string())));
        let batch = RecordBatch::try_from_iter([("id", ids), ("kind", kinds)]).unwrap();
        let chosen = properties(&ArrowSchemaConverter::new().convert(batch.schema_ref()).unwrap(), &batch, 64);
        assert!(!chosen.dictionary_enabled(&"id".into()) && chosen.dictionary_enabled(&"kind".into()));
    }
}
