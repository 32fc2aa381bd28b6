//! Reading parts of files, and the bounds by which files are skipped.

use arrow::{
    array::{Array, AsArray, Int64Array},
    datatypes::Int64Type,
    util::display::array_value_to_string,
};
use lakegate_store::Store;
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};
use roaring::{RoaringBitmap, RoaringTreemap};
use serde_json::json;

use super::*;

fn inline(mut bytes: Vec<u8>, cardinality: usize) -> Option<DeletionVector> {
    let size = bytes.len();
    bytes.resize(size.next_multiple_of(4), 0);
    let text = z85::encode(bytes);
    serde_json::from_value(
        json!({"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": size, "cardinality": cardinality}),
    )
    .unwrap()
}

/// The ids 0 to 9 in row groups of 4, in the partition `mon`.
fn ten_rows(store: &DeltaLog, deletion_vector: Option<DeletionVector>) -> (Snapshot, AddFile) {
    let mut metadata = metadata(&[("day", DataType::String), ("id", DataType::Long), ("later", DataType::Long)]);
    metadata.partition_columns.push("day".into());
    let rows = batch(&schema(&[("id", DataType::Long)]), vec![Arc::new(Int64Array::from_iter_values(0..10))]);
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(4)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(&rows).unwrap();
    store.put("a.parquet", writer.into_inner().unwrap().into()).unwrap();
    let partition_values = [("day".into(), Some("mon".into()))].into();
    let file = AddFile { path: "a.parquet".into(), partition_values, deletion_vector, ..AddFile::default() };
    (create(store, &metadata, vec![file.clone()]), file)
}

fn ids(batches: FileBatches) -> Vec<i64> {
    batches.flat_map(|batch| batch.unwrap()["id"].as_primitive::<Int64Type>().values().to_vec()).collect()
}

#[test]
fn each_part_of_a_file_leaves_out_its_own_deleted_rows() {
    let (_folder, store) = temporary();
    let mut bytes = 1_681_511_377_u32.to_le_bytes().to_vec();
    RoaringTreemap::from_iter([0, 5, 8, 9]).serialize_into(&mut bytes).unwrap();
    let (snapshot, file) = ten_rows(&store, inline(bytes, 4));
    let scan = |columns: &[usize], part| snapshot.scan_file(&file, columns, part).unwrap();

    let parts = snapshot.split_file(&file, 1).unwrap().into_iter().map(|part| ids(scan(&[1], Some(part))));
    assert_eq!(Vec::from_iter(parts), [vec![1, 2, 3], vec![4, 6, 7], vec![]]);
    assert_eq!(snapshot.split_file(&file, 1 << 20).unwrap().len(), 1);
    for columns in [&[][..], &[0], &[2]] {
        assert_eq!(scan(columns, None).map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 6);
    }
    let reordered = scan(&[2, 0], None).next().unwrap().unwrap();
    assert!(reordered.column(0).is_null(0) && reordered.column(1).as_string::<i32>().value(0) == "mon");
    assert_eq!(snapshot.count_rows(&file).unwrap(), 6);
}

#[test]
fn the_older_format_of_deletion_vectors_is_read() {
    for encode in [u32::to_le_bytes, u32::to_be_bytes] {
        let (_folder, store) = temporary();
        let deleted = RoaringBitmap::from_iter(1..9);
        let mut bytes = [1_681_511_376, 1, deleted.serialized_size() as u32].map(encode).concat();
        deleted.serialize_into(&mut bytes).unwrap();
        let (snapshot, file) = ten_rows(&store, inline(bytes, 8));
        assert_eq!(ids(snapshot.read_file(&file).unwrap()), [0, 9]);
    }
}

#[test]
fn bounds_hold_however_their_writer_cut_them() {
    let decimal = DataType::Decimal { precision: 20, scale: 0 };
    for (data_type, logged, min, max) in [
        (DataType::Long, json!(i64::MAX), "9223372036854775807", "9223372036854775807"),
        (DataType::Long, json!("odd"), "", ""),
        (DataType::Boolean, json!(true), "true", "true"),
        (DataType::Date, json!("2026-01-05"), "2026-01-05", "2026-01-05"),
        (DataType::String, json!("ab\u{FFFD}"), "ab", "ab\u{10FFFF}\u{10FFFF}"),
        (DataType::Double, json!(2.0), "1.9999998807907104", ""),
        (decimal, json!(1e17), "99999999999999008", "100000000000000992"),
        (
            DataType::Timestamp,
            json!("2026-01-05T08:00:00.001+08:00"),
            "2026-01-05T00:00:00.000001Z",
            "2026-01-05T00:00:00.001999Z",
        ),
    ] {
        let (_folder, store) = temporary();
        let mut metadata = metadata(&[("v", data_type)]);
        metadata.properties.insert("delta.columnMapping.mode".into(), "name".into());
        let snapshot = create(&store, &metadata, Vec::new());
        let name = snapshot.mapping().name(&snapshot.metadata().schema.fields[0]);
        let stats = json!({"minValues": {name: logged}, "maxValues": {name: logged}, "nullCount": {name: 2, "v": 0}});
        let files = [AddFile { stats: Some(stats.to_string()), ..AddFile::default() }, AddFile::default()];

        let bounds = snapshot.column_bounds(&files, "V").unwrap();

        assert_eq!([&bounds.min, &bounds.max].map(|bound| array_value_to_string(bound, 0).unwrap()), [min, max]);
        assert_eq!(Vec::from_iter(&bounds.null_counts), [Some(2), None]);
        assert!(bounds.min.is_null(1) && bounds.max.is_null(1));
    }
}

#[test]
fn a_table_in_a_bucket_cannot_name_a_local_file() {
    let bucket = Store::over(
        &lakegate_store::Storage::default(),
        Arc::new(object_store::memory::InMemory::new()),
        "s3://lake/t",
    );
    let (folder, _) = temporary();
    let uri = format!("file://{}/a.parquet", folder.path().display());
    assert!(locate(&bucket, &uri).unwrap_err().to_string().contains("another kind of storage"));
}
