//! Flink's functions of strings.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Int32Array, ListBuilder, StringArray, StringBuilder},
    datatypes::{
        DataType::{self, Int64, Utf8},
        Int64Type,
    },
};
use datafusion::{error::Result, logical_expr::ScalarUDF};
use serde_json::value::RawValue;

use super::row_udf::{per_row, unsupported_value};
use crate::spark::native::{
    json_path,
    regexes::regex,
    udf::{ReturnType, native, with_pattern},
};

/// Flink's limit is that of a Java string, which would take gigabytes to reach.
const MAX_PADDING: usize = 1 << 24;

pub fn functions() -> Vec<ScalarUDF> {
    vec![
        per_row!("flink_substring", |text: &str, position: i64, length: i64| -> StringArray {
            // A position counts from 1, or back from the end.
            let start = if position < 0 { text.chars().count() as i64 + position } else { (position - 1).max(0) };
            let cut = |count| usize::try_from(start).map_or("", |start| characters(text, start, count));
            Ok(usize::try_from(length).ok().map(cut))
        }),
        per_row!("flink_pad", |text: &str, length: i64, filler: &str, is_left: bool| -> StringArray {
            let Some(length) = usize::try_from(length).ok().filter(|_| !filler.is_empty()) else { return Ok(None) };
            if length > MAX_PADDING {
                return Err(unsupported_value(format!("{length} characters are too many")));
            }
            let kept = without_surrogates(characters(text, 0, length))?;
            let padding: String =
                without_surrogates(filler)?.chars().cycle().take(length - kept.chars().count()).collect();
            Ok(Some(if is_left { padding + kept } else { kept.to_owned() + &padding }))
        }),
        per_row!("flink_replace", |text: &str, old: &str, new: &str| -> StringArray {
            Ok(Some(if old.is_empty() { without_surrogates(text)? } else { text }.replace(old, new)))
        }),
        per_row!("flink_split_index", |text: &str, separator: &str, index: i64| -> StringArray {
            if separator.is_empty() {
                return Err(unsupported_value("SPLIT_INDEX has an empty separator"));
            }
            Ok(usize::try_from(index).ok().filter(|_| !text.is_empty()).and_then(|at| text.split(separator).nth(at)))
        }),
        per_row!("flink_ascii", |text: &str| -> Int32Array {
            Ok(Some(text.bytes().next().map_or(0, |byte| i32::from(byte as i8))))
        }),
        // Java's `$` also matches before a last line end.
        per_row!("flink_no_trailing_newline", |text: &str| -> StringArray {
            match text.ends_with(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
                true => Err(unsupported_value("a regular expression has a $, and its text ends with a line end")),
                false => Ok(Some(text)),
            }
        }),
        native("flink_split", |_| Ok(vec![Utf8, Utf8]), ReturnType::Fixed(DataType::new_list(Utf8, true)), split),
        native("flink_regexp_extract", |_| Ok(vec![Utf8, Utf8, Int64]), ReturnType::Fixed(Utf8), extract),
        native("flink_json_value", |_| Ok(vec![Utf8, Utf8]), ReturnType::Fixed(Utf8), json_values),
    ]
}

/// At most `count` characters, from the one at index `start`.
fn characters(text: &str, start: usize, count: usize) -> &str {
    let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset);
    &text[offset(start)..offset(start + count)]
}

/// Text for a function that would take a character such as an emoji for two.
fn without_surrogates(text: &str) -> Result<&str> {
    match text.chars().find(|it| it.len_utf16() > 1) {
        Some(wide) => Err(unsupported_value(format!("{wide} is two characters in Java"))),
        None => Ok(text),
    }
}

fn split(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for (text, separator) in args[0].as_string::<i32>().iter().zip(args[1].as_string::<i32>()) {
        match text.zip(separator) {
            Some(("", _)) => lists.append(true),
            Some((text, "")) => lists.append_value(without_surrogates(text)?.split_inclusive(|_| true).map(Some)),
            Some((text, separator)) => lists.append_value(text.split(separator).map(Some)),
            None => lists.append_null(),
        }
    }
    Ok(Arc::new(lists.finish()))
}

fn extract(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let groups = args[2].as_primitive::<Int64Type>().iter().map(|group| usize::try_from(group?).ok());
    let values = args[0].as_string::<i32>().iter().zip(groups).map(|(text, group)| text.zip(group));
    let found = with_pattern(values, &args[1], regex, |(text, group), regex| {
        Ok(regex.captures(text).and_then(|it| it.get(group)).map(|it| it.as_str()))
    });
    Ok(Arc::new(found?.into_iter().map(Option::flatten).collect::<StringArray>()))
}

/// An object or an array is null. What follows the first value is not read.
fn json_values(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let found = with_pattern(args[0].as_string::<i32>().iter(), &args[1], json_path::steps, |json, steps| {
        let first = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>().next().and_then(|it| it.ok());
        let Some(value) = first.and_then(|root| json_path::find(root, steps)).map(RawValue::get) else {
            return Ok(None);
        };
        match value.as_bytes()[0] {
            b'{' | b'[' | b'n' => Ok(None),
            b'"' => serde_json::from_str(value).map_err(unsupported_value),
            b'-' | b'0'..=b'9' if prints_differently_in_java(value) => {
                Err(unsupported_value(format!("Java spells {value} in a way of its own")))
            }
            _ => Ok(Some(value.to_owned())),
        }
    });
    Ok(Arc::new(found?.into_iter().map(Option::flatten).collect::<StringArray>()))
}

/// Java prints a tiny decimal with an exponent, and has no negative zero.
fn prints_differently_in_java(number: &str) -> bool {
    let is_negative_zero = number.starts_with('-') && number.trim_matches(['-', '0', '.']).is_empty();
    let is_tiny = number.trim_start_matches('-').strip_prefix("0.000000").is_some_and(|rest| !rest.is_empty());
    number.contains(['e', 'E']) || is_negative_zero || is_tiny
}
