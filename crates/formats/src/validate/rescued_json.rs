//! Writing a row's `_rescued_data`.

use indexmap::IndexMap;
use lakegate_rules::RESCUED_COLUMN;
use serde_json::value::RawValue;

use crate::json_text::write_json_string;

/// A key that repeats gains `#2`, `#3` and so on, so that no value is lost.
pub fn rescued_json(earlier: Option<String>, rescued: &[(String, String)]) -> Option<Vec<u8>> {
    if rescued.is_empty() {
        return earlier.map(String::into_bytes);
    }
    let earlier = earlier.map(|text| match serde_json::from_str::<IndexMap<String, &RawValue>>(&text) {
        Ok(entries) => entries.into_iter().map(|(key, value)| (key, value.get().to_owned())).collect(),
        Err(_) => vec![(RESCUED_COLUMN.to_owned(), serde_json::Value::from(text.as_str()).to_string())],
    });
    let earlier: Vec<(String, String)> = earlier.unwrap_or_default();
    let mut uses = foldhash::HashMap::<&str, usize>::default();
    let keys = std::cell::LazyCell::new(|| {
        rescued.iter().chain(&earlier).map(|(key, _)| key.as_str()).collect::<foldhash::HashSet<_>>()
    });
    let mut json = Vec::new();
    // The record's own value comes first and keeps the plain key, by which it can move back into a column.
    for (key, value) in rescued.iter().chain(&earlier) {
        json.push(if json.is_empty() { b'{' } else { b',' });
        let count = uses.entry(key).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 {
            write_json_string(key, &mut json);
        } else {
            while keys.contains(format!("{key}#{count}").as_str()) {
                *count += 1;
            }
            write_json_string(&format!("{key}#{count}"), &mut json);
        }
        json.push(b':');
        json.extend_from_slice(value.as_bytes());
    }
    json.push(b'}');
    Some(json)
}
