//! Rows as JSON that reads back as the same values.

use std::io::Write;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch},
    datatypes::{
        DataType, Date32Type, Decimal128Type, Fields, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
        Int64Type, TimestampMicrosecondType,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, NaiveDate};

/// Whether a null field gets a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    Shown,
    Omitted,
}

type Render<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Renders the rows of a batch whose columns have the types of [`crate::columns::arrow_type`].
pub struct RowRenderer<'a>(Render<'a>);

impl<'a> RowRenderer<'a> {
    pub fn new(batch: &'a RecordBatch, nulls: Nulls) -> Self {
        Self(object(batch.schema_ref().fields(), batch.columns(), nulls))
    }

    /// Renders the values of one column.
    pub fn of_column(column: &'a ArrayRef) -> Self {
        Self(nullable(column, Nulls::Shown))
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }

    pub fn to_string(&self, row: usize) -> String {
        let mut out = Vec::new();
        self.write(row, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}

pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any bytes");
}

macro_rules! put {
    ($out:expr, $($format:tt)*) => { write!($out, $($format)*).expect("a Vec takes any bytes") };
}

fn object<'a>(fields: &Fields, columns: &'a [ArrayRef], nulls: Nulls) -> Render<'a> {
    let member = |(field, column): (&arrow::datatypes::FieldRef, &'a ArrayRef)| {
        (format!("{}:", serde_json::Value::from(field.name().as_str())), column.nulls(), nullable(column, nulls))
    };
    let members: Vec<_> = fields.iter().zip(columns).map(member).collect();
    Box::new(move |row, out| {
        let shown = members.iter().filter(|(_, mask, _)| nulls == Nulls::Shown || mask.is_none_or(|m| m.is_valid(row)));
        joined(*b"{}", shown, out, |(key, _, value), out| {
            out.extend_from_slice(key.as_bytes());
            value(row, out);
        });
    })
}

fn joined<T>(brackets: [u8; 2], items: impl Iterator<Item = T>, out: &mut Vec<u8>, write: impl Fn(T, &mut Vec<u8>)) {
    out.push(brackets[0]);
    for (position, item) in items.enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

fn nullable(array: &ArrayRef, nulls: Nulls) -> Render<'_> {
    let value = value(array, nulls);
    let Some(mask) = array.nulls() else { return value };
    Box::new(move |row, out| if mask.is_null(row) { out.extend_from_slice(b"null") } else { value(row, out) })
}

fn float<F: ryu::Float + Into<f64>>(value: F, out: &mut Vec<u8>) {
    match value.into() {
        wide if wide.is_nan() => put!(out, "\"NaN\""),
        wide if wide.is_infinite() => put!(out, "\"{}Infinity\"", if wide < 0.0 { "-" } else { "" }),
        _ => out.extend_from_slice(ryu::Buffer::new().format_finite(value).as_bytes()),
    }
}

fn value(array: &ArrayRef, nulls: Nulls) -> Render<'_> {
    macro_rules! each {
        ($typed:expr, |$value:ident, $out:ident| $write:expr) => {{
            let typed = $typed;
            Box::new(move |row, $out| {
                let $value = typed.value(row);
                $write
            })
        }};
    }
    match array.data_type() {
        DataType::Boolean => each!(array.as_boolean(), |truth, out| put!(out, "{truth}")),
        DataType::Int8 => each!(array.as_primitive::<Int8Type>(), |number, out| put!(out, "{number}")),
        DataType::Int16 => each!(array.as_primitive::<Int16Type>(), |number, out| put!(out, "{number}")),
        DataType::Int32 => each!(array.as_primitive::<Int32Type>(), |number, out| put!(out, "{number}")),
        DataType::Int64 => each!(array.as_primitive::<Int64Type>(), |number, out| put!(out, "{number}")),
        DataType::Float32 => each!(array.as_primitive::<Float32Type>(), |number, out| float(number, out)),
        DataType::Float64 => each!(array.as_primitive::<Float64Type>(), |number, out| float(number, out)),
        DataType::Utf8 => each!(array.as_string::<i32>(), |text, out| write_json_string(text, out)),
        DataType::Binary => {
            each!(array.as_binary::<i32>(), |bytes, out| put!(out, "\"{}\"", BASE64_STANDARD.encode(bytes)))
        }
        DataType::Decimal128(..) => {
            let decimals = array.as_primitive::<Decimal128Type>();
            Box::new(move |row, out| out.extend_from_slice(decimals.value_as_string(row).as_bytes()))
        }
        DataType::Date32 => {
            each!(array.as_primitive::<Date32Type>(), |days, out| match NaiveDate::from_epoch_days(days) {
                Some(date) => put!(out, "\"{date}\""),
                None => put!(out, "\"{days} days from 1970\""),
            })
        }
        DataType::Timestamp(_, zone) => {
            let suffix = if zone.is_some() { "Z" } else { "" };
            each!(array.as_primitive::<TimestampMicrosecondType>(), |micros, out| {
                match DateTime::from_timestamp_micros(micros) {
                    Some(moment) => put!(out, "\"{:?}{suffix}\"", moment.naive_utc()),
                    None => put!(out, "\"{micros} microseconds from 1970\""),
                }
            })
        }
        DataType::Struct(fields) => object(fields, array.as_struct().columns(), nulls),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let item = nullable(list.values(), nulls);
            Box::new(move |row, out| joined(*b"[]", span(list.offsets(), row), out, &item))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key, item) = (value(map.keys(), nulls), nullable(map.values(), nulls));
            Box::new(move |row, out| {
                joined(*b"{}", span(map.offsets(), row), out, |entry, out| {
                    let start = out.len();
                    key(entry, out);
                    if out[start] != b'"' {
                        let bare = out.split_off(start);
                        write_json_string(&String::from_utf8_lossy(&bare), out);
                    }
                    out.push(b':');
                    item(entry, out);
                });
            })
        }
        other => unreachable!("{other} is not the Arrow type of any column"),
    }
}

fn span(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}
