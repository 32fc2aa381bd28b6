use arrow::array::{Int64Array, StringArray, TimestampMicrosecondArray};
use chrono::DateTime;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::*;

fn stats_text(metadata: &Metadata, batches: &[RecordBatch]) -> String {
    let (_folder, store) = temporary();
    write_files(&store, metadata, batches).remove(0).stats.unwrap()
}

fn stats(metadata: &Metadata, batches: &[RecordBatch]) -> Value {
    serde_json::from_str(&stats_text(metadata, batches)).unwrap()
}

fn stats_of_values(data_type: DataType, values: &[&str]) -> String {
    let metadata = metadata(&[("v", data_type)]);
    let lines: String = values.iter().map(|value| format!(r#"{{"v":{value}}}"#)).collect();
    stats_text(&metadata, &[from_json(&metadata.schema, &lines)])
}

#[test]
fn text_and_time_bounds_hold_every_value() {
    let metadata = metadata(&[("text", DataType::String), ("time", DataType::Timestamp)]);
    let letters = ['\0', 'a', '"', '\u{7f}', 'é', '\u{d7ff}', '\u{ffff}', char::MAX];
    let mut random = StdRng::seed_from_u64(3);
    for _ in 0..60 {
        let start: String = (0..random.random_range(0..40)).map(|_| letters.choose(&mut random).unwrap()).collect();
        let texts: Vec<_> = (0..3).map(|_| format!("{start}{}", letters.choose(&mut random).unwrap())).collect();
        let times: Vec<i64> = (0..3).map(|_| random.random_range(-5000..5000)).collect();
        let time_column = TimestampMicrosecondArray::from(times.clone()).with_timezone("UTC");
        let columns: Vec<ArrayRef> = vec![Arc::new(StringArray::from(texts.clone())), Arc::new(time_column)];

        let stats = stats(&metadata, &[batch(&metadata.schema, columns)]);

        let bounds = |column| ["minValues", "maxValues"].map(|side| stats[side][column].as_str().unwrap());
        let [min, max] = bounds("text");
        assert!(texts.iter().all(|text| (min..=max).contains(&text.as_str())), "{texts:?} {stats}");
        let [min, max] = bounds("time").map(|time| DateTime::parse_from_rfc3339(time).unwrap().timestamp_micros());
        assert!(times.iter().all(|time| (min..=max).contains(time)), "{times:?} {stats}");
    }
}

#[test]
fn bounds_that_cannot_be_written_are_left_out() {
    for (data_type, values) in [
        (DataType::Double, ["1", r#""NaN""#]),
        (DataType::Float, ["1", r#""inf""#]),
        (DataType::Timestamp, ["0", "300000000000000000"]),
    ] {
        let expected = r#"{"numRecords":2,"nullCount":{"v":0}}"#;
        assert_eq!(stats_of_values(data_type, &values), expected);
    }
}

#[test]
fn a_maximum_rounds_up_to_the_millisecond_within_the_year_9999() {
    for (value, max) in [
        (r#""2026-01-01T00:00:00.000001Z""#, r#""2026-01-01T00:00:00.001Z""#),
        (r#""9999-12-31T23:59:59.999999Z""#, r#""9999-12-31T23:59:59.999999Z""#),
    ] {
        assert!(stats_of_values(DataType::Timestamp, &[value]).contains(&format!(r#""maxValues":{{"v":{max}}}"#)));
    }
}

#[test]
fn the_indexed_columns_are_the_first_of_the_table_not_of_the_file() {
    let (_folder, store) = temporary();
    let written = Arc::new(schema(&[("b", DataType::Long), ("a", DataType::Long)]));
    let mut metadata = metadata(&[("a", DataType::Long), ("b", DataType::Long)]);
    metadata.properties.insert("delta.dataSkippingNumIndexedCols".into(), "1".into());
    let sink = FileSink::new(&store, &metadata, false);
    let mut writer = sink.writer();
    writer.write(&written, from_json(&written, r#"{"a":1,"b":2}"#)).unwrap();
    writer.finish().unwrap();
    let files = sink.finish(&metadata.schema, 1).unwrap();
    assert!(files[0].stats.as_ref().unwrap().contains(r#""maxValues":{"a":1}"#));
}

#[test]
fn decimals_keep_every_digit() {
    for (precision, max) in [(5, "123.45"), (18, "1234567890123456.78"), (30, "1234567890123456789012345678.91")] {
        let stats = stats_of_values(DataType::Decimal { precision, scale: 2 }, &["-0.05", max]);
        assert!(stats.contains(&format!(r#""minValues":{{"v":-0.05}},"maxValues":{{"v":{max}}}"#)), "{stats}");
    }
}

#[test]
fn bounds_span_all_row_groups() {
    let metadata = metadata(&[("v", DataType::Long)]);
    let group = |value| batch(&metadata.schema, vec![Arc::new(Int64Array::from(vec![value; 1 << 20]))]);
    let stats = stats(&metadata, &[group(Some(5)), group(None), group(Some(-5))]);
    assert_eq!(["minValues", "maxValues", "nullCount"].map(|key| stats[key]["v"].clone()), [-5, 5, 1 << 20]);
}

#[test]
fn the_properties_choose_the_columns() {
    let geo = DataType::Struct(schema(&[("a.b", DataType::Long), ("c", DataType::Long)]));
    let tags = DataType::map(DataType::String, DataType::Long);
    let mut metadata = metadata(&[("tags", tags), ("geo", geo), ("n", DataType::Long)]);
    let rows = [from_json(&metadata.schema, r#"{"tags":{"k":9},"geo":{"a.b":1,"c":2},"n":3}"#)];

    metadata.properties.insert("delta.dataSkippingNumIndexedCols".into(), "3".into());
    assert_eq!(stats(&metadata, &rows)["maxValues"], json!({"geo": {"a.b": 1, "c": 2}}));
    metadata.properties.insert("delta.dataSkippingStatsColumns".into(), "N, geo.`a.b`".into());
    assert_eq!(stats(&metadata, &rows)["maxValues"], json!({"geo": {"a.b": 1}, "n": 3}));
}
