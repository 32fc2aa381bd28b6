//! `get_json_object`.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, StringArray},
    datatypes::DataType::Utf8,
};
use datafusion::{common::not_impl_datafusion_err, error::Result, logical_expr::ScalarUDF};
use serde_json::value::RawValue;

use super::udf::{ReturnType, native, with_pattern};

pub fn function() -> ScalarUDF {
    native("spark_json_path", |_| Ok(vec![Utf8, Utf8]), ReturnType::Fixed(Utf8), |args, _| json_values(args, steps))
}

/// One column of `json_tuple`.
pub fn member() -> ScalarUDF {
    native(
        "spark_json_member",
        |_| Ok(vec![Utf8, Utf8]),
        ReturnType::Fixed(Utf8),
        |args, _| json_values(args, |key| Ok(vec![Step::Key(key.into())])),
    )
}

pub enum Step {
    Key(String),
    Index(usize),
}

/// Reads `$.a[0]['b.c']`.
fn json_path(path: &str) -> Option<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), path.strip_prefix('$').filter(|_| !path.contains('*'))?);
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(key, after)| (Step::Key(key.into()), after))?
        } else if let Some((index, after)) = rest.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
            (Step::Index(index.parse().ok()?), after)
        } else {
            let named = rest.strip_prefix('.')?;
            let (key, after) = named.split_at(named.find(['.', '[']).unwrap_or(named.len()));
            (Step::Key(key.into()), after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

pub fn steps(path: &str) -> Result<Vec<Step>> {
    json_path(path).ok_or_else(|| not_impl_datafusion_err!("the JSON path {path}"))
}

pub fn find<'a>(root: &'a RawValue, steps: &[Step]) -> Option<&'a RawValue> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Key(key) => serde_json::from_str::<HashMap<String, &RawValue>>(value.get()).ok()?.remove(key),
        Step::Index(index) => serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?.get(*index).copied(),
    })
}

/// A string loses its quotes, and any other value stays as it was written.
pub fn as_text(found: &RawValue) -> Option<String> {
    serde_json::from_str(found.get()).unwrap_or_else(|_| Some(found.get().to_owned()))
}

fn json_value(json: &str, steps: &[Step]) -> Option<String> {
    as_text(find(serde_json::from_str(json).ok()?, steps)?)
}

fn json_values(args: &[ArrayRef], steps: fn(&str) -> Result<Vec<Step>>) -> Result<ArrayRef> {
    let values =
        with_pattern(args[0].as_string::<i32>().iter(), &args[1], steps, |json, steps| Ok(json_value(json, steps)));
    Ok(Arc::new(values?.into_iter().map(Option::flatten).collect::<StringArray>()))
}
