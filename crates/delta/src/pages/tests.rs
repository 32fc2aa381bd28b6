//! The `parquet` crate must read what is encoded here as it was given, and would have written the same statistics.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, MapArray,
        RecordBatch, StringArray, StructArray, make_array,
    },
    buffer::{NullBuffer, OffsetBuffer},
    compute::{cast, concat_batches},
    datatypes::{DataType as Arrow, Field},
};
use bytes::Bytes;
use lakegate_formats::columns::arrow_type;
use lakegate_rules::{DataType, parse_type};
use parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
    basic::Encoding,
    file::metadata::ParquetMetaData,
};
use rand::prelude::*;

use crate::{
    Metadata,
    data_file::{DataFile, Limits},
    testing::temporary,
};

const SCALARS: &str = "BOOLEAN TINYINT SMALLINT INT BIGINT FLOAT DOUBLE DECIMAL(1,0) DECIMAL(6,2) DECIMAL(18,0) \
    DECIMAL(19,0) DECIMAL(38,4) STRING BINARY DATE TIMESTAMP TIMESTAMP_NTZ";

fn type_name(rng: &mut StdRng, depth: usize) -> String {
    match rng.random_range(0..6) {
        0 if depth > 0 => format!("ARRAY<{}>", type_name(rng, depth - 1)),
        1 if depth > 0 => format!("MAP<STRING, {}>", type_name(rng, depth - 1)),
        2 if depth > 0 => format!("STRUCT<a: {}, b: {}>", type_name(rng, depth - 1), type_name(rng, depth - 1)),
        _ => SCALARS.split(' ').choose(rng).unwrap().into(),
    }
}

/// Few or many distinct ones, with runs, and up to the ends of their range.
fn numbers(rng: &mut StdRng, rows: usize) -> Vec<i64> {
    let (spare_bits, changes, mut last) = (rng.random_range(0..64), *[1.0, 0.5, 0.02].choose(rng).unwrap(), 0);
    Vec::from_iter((0..rows).map(|_| {
        last = if rng.random_bool(changes) { rng.random::<i64>() >> spare_bits } else { last };
        last
    }))
}

fn text(number: i64) -> String {
    let letters = ["", "\0", "a", "北京", "\u{7f}", "\u{10ffff}", "a text of some length "];
    letters[number as u64 as usize % letters.len()].repeat(number as u64 as usize % 5) + &format!("{number:x}")[1..]
}

fn scalars(rng: &mut StdRng, data_type: &DataType, rows: usize) -> ArrayRef {
    let (numbers, target) = (numbers(rng, rows).into_iter(), arrow_type(data_type));
    let narrow = |bits: u32| Int64Array::from_iter_values(numbers.clone().map(|it| it << (64 - bits) >> (64 - bits)));
    let wide: ArrayRef = match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(numbers.map(|it| Some(it & 1 == 1)))),
        DataType::Float | DataType::Double => {
            Arc::new(Float64Array::from_iter_values(numbers.map(|it| it as f64 / 8.0 + 0.01)))
        }
        DataType::String => Arc::new(StringArray::from_iter_values(numbers.map(text))),
        DataType::Binary => {
            Arc::new(BinaryArray::from_iter_values(numbers.map(|it| it.to_be_bytes().repeat(it as usize % 11))))
        }
        DataType::Decimal { precision, .. } => {
            let unscaled = numbers.map(|it| i128::from(it) * i128::from(it).abs() % 10i128.pow((*precision).into()));
            Arc::new(Decimal128Array::from_iter_values(unscaled).with_data_type(target.clone()))
        }
        DataType::Date => cast(&narrow(32), &Arrow::Int32).unwrap(),
        _ => Arc::new(narrow(8 * target.primitive_width().unwrap() as u32)),
    };
    cast(&wide, &target).unwrap()
}

/// A null list may have items, and a null struct values.
fn array(rng: &mut StdRng, data_type: &DataType, rows: usize) -> ArrayRef {
    let null_share = *[0.0, 0.0, 0.3, 0.97, 1.0].choose(rng).unwrap();
    let nulls = Some(NullBuffer::from_iter((0..rows).map(|_| !rng.random_bool(null_share))));
    let least = rng.random_range(0..2);
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| rng.random_range(least..3)));
    let items = offsets[rows] as usize;
    match (data_type, arrow_type(data_type)) {
        (DataType::Struct(schema), Arrow::Struct(fields)) => {
            let arrays = schema.fields.iter().map(|field| array(rng, &field.data_type, rows)).collect();
            Arc::new(StructArray::new(fields, arrays, nulls))
        }
        (DataType::Array { element, .. }, Arrow::List(item)) => {
            Arc::new(ListArray::new(item, offsets, array(rng, element, items), nulls))
        }
        (DataType::Map { key, value, .. }, Arrow::Map(entry, _)) => {
            let Arrow::Struct(fields) = entry.data_type().clone() else { unreachable!() };
            let entries = StructArray::new(fields, vec![scalars(rng, key, items), array(rng, value, items)], None);
            Arc::new(MapArray::new(entry, offsets, entries, nulls, false))
        }
        _ => make_array(scalars(rng, data_type, rows).to_data().into_builder().nulls(nulls).build().unwrap()),
    }
}

fn batch(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("v", array, true)]).unwrap()
}

fn read(bytes: Vec<u8>) -> (RecordBatch, Arc<ParquetMetaData>) {
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes)).unwrap();
    let (schema, footer) = (reader.schema().clone(), reader.metadata().clone());
    (concat_batches(&schema, &Vec::from_iter(reader.build().unwrap().map(Result::unwrap))).unwrap(), footer)
}

fn written(batches: &[RecordBatch]) -> (RecordBatch, Arc<ParquetMetaData>) {
    let (_folder, store) = temporary();
    let limits = Limits::of(&Metadata::new(Default::default(), Vec::new(), Default::default()));
    let mut file = DataFile::create(&store, "", batches[0].schema_ref().fields(), limits).unwrap();
    batches.iter().for_each(|batch| file.write(batch).unwrap());
    let file = file.end(|_| String::new()).unwrap();
    file.upload.finish().unwrap();
    read(store.get(&file.path).unwrap().unwrap().into())
}

fn assert_like_the_library(batches: &[RecordBatch]) -> Arc<ParquetMetaData> {
    let mut library = ArrowWriter::try_new(Vec::new(), batches[0].schema(), None).unwrap();
    batches.iter().for_each(|batch| library.write(batch).unwrap());
    let ((rows, footer), (_, expected)) = (written(batches), read(library.into_inner().unwrap()));
    let given = concat_batches(batches[0].schema_ref(), batches).unwrap();
    assert!(rows.columns() == given.columns(), "{}", given.schema());
    let facts = |footer: &ParquetMetaData| {
        Vec::from_iter(footer.row_group(0).columns().iter().map(|column| {
            let statistics = column.statistics().unwrap();
            let bounds = [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|it| it.map(<[u8]>::to_vec));
            (column.num_values(), statistics.null_count_opt(), bounds)
        }))
    };
    assert_eq!(facts(&footer), facts(&expected), "{}", given.schema());
    footer
}

#[test]
fn any_nesting_of_any_types_reads_back() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..400 {
        let data_type = parse_type(&type_name(&mut rng, 3)).unwrap();
        let batches = Vec::from_iter((0..rng.random_range(1..4)).map(|_| {
            let (before, rows) = (rng.random_range(0..10), *[1, 7, 33, 129, 300].choose(&mut rng).unwrap());
            batch(array(&mut rng, &data_type, before + rows + 3).slice(before, rows))
        }));
        assert_like_the_library(&batches);
    }
}

fn encodings(footer: &ParquetMetaData) -> Vec<Encoding> {
    footer.row_group(0).column(0).encodings().filter(|it| *it != Encoding::RLE).collect()
}

#[test]
fn only_values_that_repeat_get_a_dictionary_and_only_until_it_is_full() {
    use Encoding::{DELTA_BINARY_PACKED, PLAIN, RLE_DICTIONARY};
    let mut rng = StdRng::seed_from_u64(2);
    let mut drawn =
        |distinct: i64, rows| Int64Array::from_iter_values((0..rows).map(|_| rng.random_range(0..distinct)));
    let (few, some, many) = (drawn(9, 5000), drawn(20_000, 5000), drawn(1 << 40, 80_000));
    for (arrays, data_type, expected) in [
        (vec![&few], Arrow::Int64, vec![PLAIN, RLE_DICTIONARY]),
        (vec![&some], Arrow::Int64, vec![DELTA_BINARY_PACKED]),
        (vec![&some], Arrow::Utf8, vec![PLAIN, RLE_DICTIONARY]),
        (vec![&many], Arrow::Utf8, vec![PLAIN]),
        (vec![&few, &many, &few], Arrow::Int64, vec![PLAIN, DELTA_BINARY_PACKED, RLE_DICTIONARY]),
        (vec![&few, &many, &few], Arrow::Utf8, vec![PLAIN, RLE_DICTIONARY]),
    ] {
        let batches = Vec::from_iter(arrays.into_iter().map(|array| batch(cast(array, &data_type).unwrap())));
        assert_eq!(encodings(&assert_like_the_library(&batches)), expected, "{data_type}");
    }
}

#[test]
fn a_column_of_runs_is_stored_as_its_values() {
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..40 {
        let dense = array(&mut rng, &DataType::String, 200);
        let [ends, values] = [("run_ends", Arrow::Int32, false), ("values", Arrow::Utf8, true)]
            .map(|(name, data_type, is_nullable)| Arc::new(Field::new(name, data_type, is_nullable)));
        let runs = cast(&dense, &Arrow::RunEndEncoded(ends, values)).unwrap();
        let (rows, _) = written(&[batch(runs.slice(0, 90)), batch(dense.slice(90, 20)), batch(runs.slice(110, 90))]);
        assert_eq!(rows.column(0), &dense);
    }
}

#[test]
fn a_bound_of_zero_holds_both_zeros_and_nan_leaves_no_bounds() {
    let bounds = |values: Vec<f64>| {
        let (_, footer) = written(&[batch(Arc::new(Float64Array::from(values)))]);
        let statistics = footer.row_group(0).column(0).statistics().unwrap();
        [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(|it| it.map(<[u8]>::to_vec))
    };
    let zeros = [-0.0f64, 0.0].map(|zero| Some(zero.to_le_bytes().to_vec()));
    assert_eq!([bounds(vec![0.0]), bounds(vec![-0.0])], [zeros.clone(), zeros]);
    assert_eq!([bounds(vec![f64::NAN, 1.0]), bounds(vec![1.0, f64::NAN])], [[None, None], [None, None]]);
}

#[test]
fn text_that_turns_repetitive_is_searched_for_matches_again() {
    let mut rng = StdRng::seed_from_u64(4);
    let tokens =
        batch(Arc::new(StringArray::from_iter_values((0..5000).map(|_| format!("{:032x}", rng.random::<u128>())))));
    let line = |number| format!("GET /orders/{number} HTTP/1.1 200 Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0");
    let lines = Vec::from_iter(
        (0..10).map(|page| batch(Arc::new(StringArray::from_iter_values((page * 2000..).take(2000).map(line))))),
    );
    let size = |batches: &[RecordBatch]| written(batches).1.row_group(0).compressed_size();
    let first = [tokens.clone(), tokens];
    assert!(size(&[&first[..], &lines].concat()) < (size(&first) + size(&lines)) * 11 / 10);
}
