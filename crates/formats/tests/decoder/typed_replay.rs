//! Arrow rows reach the validator as typed values, and are quarantined as JSON. Both must come to the same.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int8Array,
        Int32Array, Int64Array, ListArray, MapArray, RecordBatch, StringArray, StructArray, TimestampMicrosecondArray,
    },
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::DataType as ArrowType,
};
use lakegate_formats::{
    Body, Chunk, Declared, Input, JsonForm, Syntax, Typing,
    columns::{arrow_type, declared_schema},
};
use lakegate_rules::{DataType, Field, Policy, Schema, parse_columns, parse_type};
use rand::prelude::*;

use crate::{from_quarantine, load, policy};

const ROWS: usize = 8;
const SCALARS: &str = "BOOLEAN TINYINT INT BIGINT FLOAT DOUBLE DECIMAL(6,2) DECIMAL(30,0) DECIMAL(38,4) STRING BINARY \
    DATE TIMESTAMP TIMESTAMP_NTZ";
const INTEGERS: [i64; 8] = [0, -1, 127, 128, 999_999, 1 << 31, (1 << 53) + 1, i64::MIN];
const DOUBLES: [f64; 10] = [0.0, -0.0, 0.1, 3.0, -12.25, 1e16, 1e300, 5e-324, f64::NAN, f64::NEG_INFINITY];
const TEXTS: [&str; 9] = ["", "a", "北京 \"x\"\n", "12", "1.50", "true", "NaN", "aGk=", "2026-01-05"];
const BYTES: [&[u8]; 4] = [b"", b"hi", b"7", b"\xff\x00"];
const DAYS: [i32; 6] = [0, 20_458, -719_162, -719_163, 2_932_897, i32::MAX];
/// Berlin's clocks skipped the third, and showed the fourth twice.
const MICROS: [i64; 7] =
    [0, -1, 1_774_751_400_000_000, 1_792_895_400_000_000, -62_135_596_800_000_000, 1 << 58, i64::MAX];

fn scalar(rng: &mut StdRng) -> DataType {
    parse_type(SCALARS.split(' ').choose(rng).unwrap()).unwrap()
}

fn data_type(rng: &mut StdRng, depth: usize) -> DataType {
    match rng.random_range(0..10) {
        0 if depth > 0 => DataType::array(data_type(rng, depth - 1)),
        1 if depth > 0 => DataType::map(scalar(rng), data_type(rng, depth - 1)),
        2 if depth > 0 => DataType::Struct(schema(rng, depth - 1)),
        _ => scalar(rng),
    }
}

fn schema(rng: &mut StdRng, depth: usize) -> Schema {
    Schema::new(["a", "b"].map(|name| Field::new(name, data_type(rng, depth))).into())
}

/// Mostly the same type, as a table's and its input's are.
fn drifted(rng: &mut StdRng, sent: &DataType) -> DataType {
    match sent {
        _ if rng.random_bool(0.25) => data_type(rng, 1),
        DataType::Array { element, .. } => DataType::array(drifted(rng, element)),
        DataType::Map { key, value, .. } => DataType::map(DataType::clone(key), drifted(rng, value)),
        DataType::Struct(schema) => DataType::Struct(drifted_schema(rng, schema)),
        _ => (0..4).map(|_| scalar(rng)).find(|wider| sent.is_assignable_to(wider)).unwrap_or(sent.clone()),
    }
}

fn drifted_schema(rng: &mut StdRng, sent: &Schema) -> Schema {
    let field = |field: &Field| {
        let name = if rng.random_bool(0.9) { field.name.clone() } else { format!("other_{}", field.name) };
        let mut field = Field { nullable: rng.random_bool(0.9), ..Field::new(name, drifted(rng, &field.data_type)) };
        field.set_takes_any_kind(rng.random_bool(0.2));
        field
    };
    Schema::new(sent.fields.iter().map(field).collect())
}

fn picks<T: Copy>(rng: &mut StdRng, values: &[T], nulls: &NullBuffer) -> Vec<Option<T>> {
    nulls.iter().map(|is_valid| values.choose(rng).copied().filter(|_| is_valid)).collect()
}

fn array(rng: &mut StdRng, data_type: &DataType, rows: usize, null_share: f64) -> ArrayRef {
    let nulls: NullBuffer = (0..rows).map(|_| !rng.random_bool(null_share)).collect();
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| rng.random_range(0..3)));
    let items = offsets[rows] as usize;
    match (data_type, arrow_type(data_type)) {
        (DataType::Boolean, _) => Arc::new(BooleanArray::from(picks(rng, &[true, false], &nulls))),
        (DataType::Byte, _) => Arc::new(Int8Array::from(picks(rng, &INTEGERS.map(|it| it as i8), &nulls))),
        (DataType::Integer, _) => Arc::new(Int32Array::from(picks(rng, &INTEGERS.map(|it| it as i32), &nulls))),
        (DataType::Long, _) => Arc::new(Int64Array::from(picks(rng, &INTEGERS, &nulls))),
        (DataType::Float, _) => Arc::new(Float32Array::from(picks(rng, &DOUBLES.map(|it| it as f32), &nulls))),
        (DataType::Double, _) => Arc::new(Float64Array::from(picks(rng, &DOUBLES, &nulls))),
        (DataType::Decimal { precision, .. }, arrow) => {
            let unscaled = INTEGERS.map(|it| i128::from(it) % 10i128.pow((*precision).into()));
            Arc::new(Decimal128Array::from(picks(rng, &unscaled, &nulls)).with_data_type(arrow))
        }
        (DataType::String, _) => Arc::new(StringArray::from(picks(rng, &TEXTS, &nulls))),
        (DataType::Binary, _) => Arc::new(BinaryArray::from(picks(rng, &BYTES, &nulls))),
        (DataType::Date, _) => Arc::new(Date32Array::from(picks(rng, &DAYS, &nulls))),
        (DataType::Struct(schema), ArrowType::Struct(fields)) => {
            let columns = schema.fields.iter().map(|field| array(rng, &field.data_type, rows, 0.2));
            Arc::new(StructArray::new(fields, columns.collect(), Some(nulls)))
        }
        (DataType::Array { element, .. }, ArrowType::List(item)) => {
            Arc::new(ListArray::new(item, offsets, array(rng, element, items, 0.2), Some(nulls)))
        }
        (DataType::Map { key, value, .. }, ArrowType::Map(entry, _)) => {
            let ArrowType::Struct(pair) = entry.data_type().clone() else { panic!("an entry is a struct") };
            let entries =
                StructArray::new(pair, vec![array(rng, key, items, 0.0), array(rng, value, items, 0.2)], None);
            Arc::new(MapArray::new(entry, offsets, entries, Some(nulls), false))
        }
        (_, arrow) => Arc::new(TimestampMicrosecondArray::from(picks(rng, &MICROS, &nulls)).with_data_type(arrow)),
    }
}

/// Its ignored column keeps the batch from being cast whole.
fn chunk(rng: &mut StdRng, sent: &Schema) -> Chunk {
    let mut columns = vec![("ignored", array(rng, &DataType::Long, ROWS, 0.0))];
    columns.extend(sent.fields.iter().map(|field| (field.name.as_str(), array(rng, &field.data_type, ROWS, 0.2))));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let own = declared_schema(batch.schema_ref()).unwrap();
    let schema = if rng.random_bool(0.8) { own.clone() } else { drifted_schema(rng, sent) };
    let input = Input::new("rows".into(), Syntax::Json(JsonForm::Lines), Some(Declared { schema, typed: true }));
    Chunk {
        input: Arc::new(Input { typing: Some(Typing::Schema(Arc::new(own))), ..input }),
        body: Body::batch(batch, 1),
    }
}

fn random_policy(rng: &mut StdRng) -> Policy {
    let mut either = |key, values: &[&'static str]| (key, *values.choose(rng).unwrap());
    policy(&[
        either("ignore", &["ignored", "ignored", "ignored, a.b"]),
        either("validation", &["strict", "lenient"]),
        either("timeZone", &["UTC", "Europe/Berlin"]),
        either("maxRecordSize", &["80", "1MiB", "1MiB", "1MiB"]),
        either("maxDepth", &["2", "32", "32", "32"]),
    ])
}

#[test]
fn a_batch_validated_directly_equals_its_replay_from_the_quarantine() {
    let (takes_nothing, mut counts) = (parse_columns("absent INT NOT NULL").unwrap(), [0; 3]);
    for seed in 0..600 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let sent = schema(rng, 2);
        let (chunk, table, policy) = (chunk(rng, &sent), drifted_schema(rng, &sent), random_policy(rng));
        let all_quarantined = load(&chunk, &takes_nothing, &policy);
        assert_eq!(all_quarantined.quarantined.len(), ROWS, "seed {seed}");

        let direct = load(&chunk, &table, &policy);
        assert_eq!(direct, load(&from_quarantine(&chunk.input, &all_quarantined), &table, &policy), "seed {seed}");
        let rescued = direct.rows.iter().filter(|row| row.contains("_rescued_data")).count();
        counts = [counts[0] + direct.rows.len() - rescued, counts[1] + rescued, counts[2] + direct.quarantined.len()];
    }
    assert!(counts.iter().all(|count| *count > 200), "{counts:?}");
}
