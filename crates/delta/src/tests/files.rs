use arrow::{
    array::{Int64Array, UInt32Array},
    compute::{sort_to_indices, take, take_record_batch},
};
use parquet::file::metadata::ParquetMetaDataReader;
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;

fn sorted_by_first_column(batch: &RecordBatch) -> RecordBatch {
    take_record_batch(batch, &sort_to_indices(batch.column(0), None, None).unwrap()).unwrap()
}

#[test]
fn partition_values_of_every_type_come_back_from_one_file_each() {
    let long = format!(r#""{}""#, "长/".repeat(300));
    let cases = [
        (DataType::String, vec![r#""..""#, r#""a/b=%41 +#\u0000""#, r#""__HIVE_DEFAULT_PARTITION__""#, &long]),
        (DataType::Boolean, vec!["true", "false"]),
        (DataType::Long, vec!["-9223372036854775808", "0"]),
        (DataType::Float, vec!["0.1", "-0.0", r#""NaN""#]),
        (DataType::Double, vec!["1e300", r#""inf""#, r#""-inf""#]),
        (DataType::Decimal { precision: 38, scale: 2 }, vec!["-0.05", "123456789012345678901234567890123456.78"]),
        (DataType::Binary, vec![r#""0041""#]),
        (DataType::Date, vec![r#""0001-01-01""#, r#""9999-12-31""#]),
        (DataType::Timestamp, vec![r#""1969-12-31T23:59:59.999999Z""#, r#""9999-12-31T00:00:00Z""#]),
        (DataType::TimestampNtz, vec![r#""2026-01-05T01:02:03.000004""#]),
    ];
    let mut random = StdRng::seed_from_u64(1);
    for (data_type, mut values) in cases {
        values.push("null");
        let (_folder, store) = temporary();
        let mut metadata = metadata(&[("id", DataType::Long), ("p", data_type), ("n", DataType::Long)]);
        metadata.partition_columns.push("p".into());
        let lines: String = values.iter().map(|value| format!(r#"{{"p":{value}}}"#)).collect();
        let picks = UInt32Array::from_iter_values((0..200).map(|_| random.random_range(0..values.len() as u32)));
        let keys = take(from_json(&metadata.schema, &lines).column(1), &picks, None).unwrap();
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..200));
        let rows = batch(&metadata.schema, vec![ids.clone(), keys, ids]);

        // There is memory for some of the writers' rows, and the rest go to disk.
        let (sink, schema) = (FileSink::with_memory(&store, &metadata, 10_000), Arc::new(metadata.schema.clone()));
        for start in (0..200).step_by(50) {
            let mut writer = sink.writer();
            writer.write(&schema, rows.slice(start, 20)).unwrap();
            writer.write(&schema, rows.slice(start + 20, 30)).unwrap();
            writer.finish().unwrap();
        }
        let files = sink.finish(&schema, 2).unwrap();

        assert_eq!(files.len(), values.len());
        assert_eq!(sorted_by_first_column(&read_all(&create(&store, &metadata, files))), rows);
    }
}

#[test]
fn the_schema_may_grow_while_files_are_written() {
    let nested = |fields: &[(&str, DataType)]| DataType::array(DataType::Struct(schema(fields)));
    let before = schema(&[("p", DataType::Long), ("items", nested(&[("a", DataType::Long)]))]);
    let items = nested(&[("a", DataType::Long), ("b", DataType::String)]);
    let mut metadata = metadata(&[("p", DataType::Long), ("items", items), ("new", DataType::Boolean)]);
    let (old, new) = (r#"{"p":1,"items":[{"a":1}]}"#, r#"{"p":1,"items":[{"b":"x"}],"new":true}"#);
    for (partition_columns, file_count) in [(vec![], 2), (vec!["p".into()], 1)] {
        let (_folder, store) = temporary();
        metadata.partition_columns = partition_columns;
        let sink = FileSink::new(&store, &metadata, false);
        let mut writer = sink.writer();
        writer.write(&Arc::new(before.clone()), from_json(&before, old)).unwrap();
        writer.write(&Arc::new(metadata.schema.clone()), from_json(&metadata.schema, new)).unwrap();
        writer.finish().unwrap();
        let files = sink.finish(&metadata.schema, 1).unwrap();

        assert_eq!(files.len(), file_count);
        assert_eq!(read_all(&create(&store, &metadata, files)), from_json(&metadata.schema, &[old, new].concat()));
    }
}

#[test]
fn a_file_whose_spelling_is_not_the_tables_is_written_again() {
    let (_folder, store) = temporary();
    let (written, metadata) = (schema(&[("ID", DataType::Integer)]), metadata(&[("id", DataType::Long)]));
    let sink = FileSink::new(&store, &metadata, false);
    let mut writer = sink.writer();
    writer.write(&Arc::new(written.clone()), from_json(&written, r#"{"ID":7}"#)).unwrap();
    writer.finish().unwrap();
    let files = sink.finish(&metadata.schema, 1).unwrap();
    assert_eq!((files.len(), store.list("").unwrap().len()), (1, 1));
    assert!(files[0].stats.as_ref().unwrap().contains(r#""minValues":{"id":7}"#));
}

#[test]
fn a_wide_table_comes_back_whole() {
    let (_folder, store) = temporary();
    let pair =
        DataType::Struct(schema(&[("a", DataType::Long), ("b", DataType::map(DataType::String, DataType::Long))]));
    let names: Vec<_> = (0..40).map(|column| format!("c{column}")).collect();
    let metadata = metadata(&Vec::from_iter(names.iter().map(|name| (name.as_str(), pair.clone()))));
    let lines: String = (0..40).map(|n| format!(r#"{{"c{n}":{{"a":{n},"b":{{"k":-{n}}}}}}}"#)).collect();
    let rows = from_json(&metadata.schema, &lines);
    let files = write_files(&store, &metadata, &[rows.slice(0, 15), rows.slice(15, 25)]);
    assert_eq!(read_all(&create(&store, &metadata, files)), rows);
}

#[test]
fn a_sink_with_an_unfinished_writer_fails_and_leaves_nothing() {
    let (folder, store) = temporary();
    let metadata = metadata(&[("id", DataType::Long)]);
    let (sink, schema) = (FileSink::new(&store, &metadata, false), Arc::new(metadata.schema.clone()));
    let (mut finished, mut abandoned) = (sink.writer(), sink.writer());
    finished.write(&schema, from_json(&schema, r#"{"id":1}"#)).unwrap();
    abandoned.write(&schema, from_json(&schema, r#"{"id":2}"#)).unwrap();
    finished.finish().unwrap();
    drop(abandoned);

    assert!(sink.finish(&schema, 1).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_nested_not_null_field_is_required_in_the_file() {
    let (_folder, store) = temporary();
    let point = DataType::Struct(Schema::new(vec![Field { nullable: false, ..Field::new("x", DataType::Long) }]));
    let (list, map) = (DataType::array(point.clone()), DataType::map(DataType::String, point.clone()));
    let metadata = metadata(&[("one", point), ("list", list), ("map", map)]);
    let rows = from_json(&metadata.schema, r#"{"one":{"x":1},"list":[{"x":2},null],"map":{"k":{"x":3}}} {}"#);
    let files = write_files(&store, &metadata, std::slice::from_ref(&rows));

    let footer = ParquetMetaDataReader::new().parse_and_finish(&store.reader(&files[0].path).unwrap()).unwrap();
    let leaves = footer.file_metadata().schema_descr().columns();
    assert!(leaves.iter().all(|leaf| !leaf.self_type().is_optional()));
    assert_eq!(read_all(&create(&store, &metadata, files)), rows);
}
