//! What Debezium writes in place of a PostgreSQL value that is stored apart (TOAST) and that an update did not change.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem::Finder;

use super::raw_json::members;
use crate::json_text::compact;

const TEXT: &str = "__debezium_unavailable_value";
/// The name-based UUID of that text.
const UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

struct Placeholders {
    /// As compact JSON, for each kind of column.
    values: Vec<String>,
    /// Each of those has one of these.
    traces: Vec<Finder<'static>>,
}

static PLACEHOLDERS: LazyLock<Placeholders> = LazyLock::new(|| {
    let each_byte = |spell: fn(u8) -> String, between| Vec::from_iter(TEXT.bytes().map(spell)).join(between);
    let texts = [TEXT.into(), BASE64_STANDARD.encode(TEXT), each_byte(|it| format!("{it:02x}"), ""), UUID.into()];
    let mut values: Vec<_> = texts.iter().flat_map(|text| [format!(r#""{text}""#), format!(r#"["{text}"]"#)]).collect();
    let numbers = [each_byte(|it| it.to_string(), ","), each_byte(|it| format!("{it}.0"), ",")];
    values.extend(numbers.map(|numbers| format!("[{numbers}]")));
    let hstore = format!(r#"{{"{TEXT}":"{TEXT}"}}"#);
    values.extend([serde_json::Value::from(&*hstore).to_string(), hstore]);
    let traces = texts.iter().map(String::as_str).chain(["[95"]);
    Placeholders { values, traces: traces.map(|trace| Finder::new(trace).into_owned()).collect() }
});

/// The names of the row's columns that have a placeholder.
pub fn columns(row: &str) -> Vec<String> {
    let Placeholders { values, traces } = &*PLACEHOLDERS;
    if traces.iter().all(|trace| trace.find(row.as_bytes()).is_none()) {
        return Vec::new();
    }
    let is_placeholder = |json: &str| values.iter().any(|value| *value == json);
    members(row).filter(|(_, json)| is_placeholder(&compact(json))).map(|(name, _)| name.into_owned()).collect()
}
