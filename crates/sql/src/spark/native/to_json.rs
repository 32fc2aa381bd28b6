//! `to_json`, to the byte as Spark prints it, since its text is often hashed or compared.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray},
    datatypes::{
        DataType::{self, Utf8},
        TimeUnit, TimestampMicrosecondType,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::SecondsFormat;
use datafusion::{
    common::{not_impl_err, plan_err},
    error::Result,
    logical_expr::ScalarUDF,
};

use super::{
    casts::cast,
    udf::{ReturnType, native},
    zones::{instant, zone_of},
};

/// The JSON of each row that is not null.
type Column = Vec<Option<String>>;

pub fn function() -> ScalarUDF {
    let nested = |types: &[DataType]| match types[0].is_nested() {
        true => Ok(types.to_vec()),
        false => plan_err!("to_json takes a struct, an array or a map, not {}", types[0]),
    };
    native("spark_to_json", nested, ReturnType::Fixed(Utf8), |args, _| Ok(Arc::new(StringArray::from(json(&args[0])?))))
}

fn json(values: &ArrayRef) -> Result<Column> {
    let rows =
        |row: &dyn Fn(usize) -> String| (0..values.len()).map(|at| values.is_valid(at).then(|| row(at))).collect();
    let texts = |format: fn(&str) -> String| -> Result<Column> {
        Ok(cast(values, &Utf8)?.as_string::<i32>().iter().map(|text| text.map(format)).collect())
    };
    Ok(match values.data_type() {
        DataType::Null => vec![None; values.len()],
        DataType::Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| quoted(field.name())).collect();
            let columns = values.as_struct().columns().iter().map(json).collect::<Result<Vec<_>>>()?;
            rows(&|row| {
                let member = |(name, column): (_, &Column)| Some(format!("{name}:{}", column[row].as_ref()?));
                format!("{{{}}}", names.iter().zip(&columns).filter_map(member).collect::<Vec<_>>().join(","))
            })
        }
        DataType::List(_) => {
            let (lists, offsets) = (values.as_list::<i32>(), values.as_list::<i32>().value_offsets());
            let items = or_null(json(&used(lists.values(), offsets))?);
            rows(&|row| format!("[{}]", joined(&items, offsets, row)))
        }
        DataType::Map(..) => {
            let (maps, offsets) = (values.as_map(), values.as_map().value_offsets());
            if !(maps.key_type().is_string() || maps.key_type().is_integer()) {
                return not_impl_err!("to_json of a map whose keys are {}", maps.key_type());
            }
            let keys = json(&cast(&used(maps.keys(), offsets), &Utf8)?)?;
            let pairs = or_null(keys).into_iter().zip(or_null(json(&used(maps.values(), offsets))?));
            let entries: Vec<_> = pairs.map(|(key, value)| format!("{key}:{value}")).collect();
            rows(&|row| format!("{{{}}}", joined(&entries, offsets, row)))
        }
        DataType::Timestamp(_, name) => {
            let (times, zone) = (
                cast(values, &DataType::Timestamp(TimeUnit::Microsecond, name.clone()))?,
                zone_of(values.data_type())?,
            );
            let format = |micros| {
                let text = instant(micros, zone)?.to_rfc3339_opts(SecondsFormat::Millis, true);
                Ok(quoted(if name.is_some() { &text } else { text.trim_end_matches('Z') }))
            };
            let times = times.as_primitive::<TimestampMicrosecondType>().iter();
            times.map(|micros| micros.map(format).transpose()).collect::<Result<_>>()?
        }
        DataType::Binary => rows(&|row| quoted(&BASE64_STANDARD.encode(values.as_binary::<i32>().value(row)))),
        DataType::Boolean => texts(str::to_owned)?,
        DataType::Date32 => texts(quoted)?,
        text if text.is_string() => texts(quoted)?,
        decimal if decimal.is_decimal() => texts(decimal_text)?,
        number if number.is_numeric() => {
            texts(|text| if text.ends_with(|it: char| it.is_ascii_digit()) { text.into() } else { quoted(text) })?
        }
        other => return not_impl_err!("to_json of {other}"),
    })
}

/// The elements of these rows, without those of the batch that they were cut from.
fn used(elements: &ArrayRef, offsets: &[i32]) -> ArrayRef {
    elements.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize)
}

fn joined(used: &[String], offsets: &[i32], row: usize) -> String {
    used[(offsets[row] - offsets[0]) as usize..(offsets[row + 1] - offsets[0]) as usize].join(",")
}

fn or_null(column: Column) -> Vec<String> {
    column.into_iter().map(|json| json.unwrap_or_else(|| "null".into())).collect()
}

/// serde_json would spell `\u001F` in lower case.
fn quoted(text: &str) -> String {
    let mut json = String::with_capacity(text.len() + 2);
    json.push('"');
    for next in text.chars() {
        match next {
            '"' | '\\' => json.extend(['\\', next]),
            '\u{8}' => json += "\\b",
            '\t' => json += "\\t",
            '\n' => json += "\\n",
            '\u{c}' => json += "\\f",
            '\r' => json += "\\r",
            ..' ' => json += &format!("\\u{:04X}", u32::from(next)),
            _ => json.push(next),
        }
    }
    json + "\""
}

/// Java prints a decimal below a millionth with an exponent: `1.50E-7`.
fn decimal_text(plain: &str) -> String {
    let Some((sign @ ("" | "-"), fraction)) = plain.split_once("0.") else { return plain.into() };
    let zeros = (fraction.len() - fraction.trim_start_matches('0').len()).min(fraction.len() - 1);
    let (first, rest) = fraction[zeros..].split_at(1);
    match zeros {
        ..6 => plain.into(),
        _ => format!("{sign}{first}{}{rest}E-{}", if rest.is_empty() { "" } else { "." }, zeros + 1),
    }
}
