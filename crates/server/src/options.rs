//! A query string or a JSON body, as a request of the library.

use lakegate::{
    Acknowledge, CountQuarantine, Discard, HistoryPage, Key, Load, OptionMap, QuarantinePage, Reject, ReplayRequest,
    Request, Result, Review, Takes, check_known, error, text,
};
use serde_json::Value;

const FORMATS: &[&str] = &["json", "jsonl", "csv", "debezium-json", "canal-json", "maxwell-json"];

/// A request that a route takes.
pub trait Offered: Request {
    /// The options that a client may give. Any other could name a file of the server, a URL or another person, so an
    /// option that the library gains is refused until it is listed here.
    const OPTIONS: &[&str];

    fn offered_keys() -> Vec<Key> {
        let offered = Self::keys().into_iter().filter(|key| Self::OPTIONS.contains(&key.name));
        let as_offered = |key: Key| match key.name {
            "format" => Key { takes: Takes::OneOf(FORMATS), ..key },
            name => Key { name: http_name(name), ..key },
        };
        offered.map(as_offered).collect()
    }
}

macro_rules! offered {
    ($($request:ty: $($option:ident)+;)+) => {
        $(impl Offered for $request {
            const OPTIONS: &[&str] = &[$(stringify!($option)),+];
        })+
    };
}

offered! {
    Load: format encoding merge_schema on_violation max_bad schema hint lineage layer env partition_by set
        key sequence delete_where source_table
        delimiter quote escape backslash_quotes null header no_header skip_rows skip_after_header skip_footer totals
        decimal date_order date_format;
    HistoryPage: limit decisions skip;
    QuarantinePage: limit after newest_first kind path source proposal;
    CountQuarantine: last_batch;
    Review: ticket reason only expect break;
    Reject: ticket reason only expect ignore;
    ReplayRequest: ticket reason id without;
    Discard: ticket reason id;
    Acknowledge: ticket reason through;
}

pub fn http_name(option: &str) -> &str {
    if option == "id" { "ids" } else { option }
}

/// Whether routes take this option in a JSON body, and not in the query string.
pub fn is_body_key(option: &str) -> bool {
    [Review::OPTIONS, Reject::OPTIONS, ReplayRequest::OPTIONS, Acknowledge::OPTIONS]
        .iter()
        .any(|keys| keys.contains(&option))
}

/// `merge_schema`, `mergeSchema` and `merge-schema` are one name. A switch is also turned on by 1, or by no value.
pub fn from_query<R: Offered>(query: &str) -> Result<R> {
    let (keys, mut options) = (R::keys(), OptionMap::new());
    for (given, value) in url::form_urlencoded::parse(query.as_bytes()) {
        let plain = given.replace(['_', '-'], "");
        let key = keys.iter().find(|key| key.name.replace('_', "").eq_ignore_ascii_case(&plain));
        let value = match (key.map(|key| key.takes), &*value) {
            (Some(Takes::Switch), "" | "1") => true.into(),
            (Some(Takes::Switch), "0") => false.into(),
            (_, text) => text.into(),
        };
        match options.entry(key.map_or(&*given, |key| key.name)).or_insert(Value::Null) {
            first @ Value::Null => *first = value,
            Value::Array(values) => values.push(value),
            second => *second = [second.take(), value].into(),
        }
    }
    R::from_options_among(&options, R::OPTIONS)
}

/// For a route that has no query options: a misspelled one must not be silently ignored.
pub fn check_no_query(query: &str) -> Result<()> {
    let first = url::form_urlencoded::parse(query.as_bytes()).next();
    check_known(first.iter().map(|(name, _)| &**name), &[])
}

pub fn from_body<R: Offered>(body: &[u8]) -> Result<R> {
    let names: Vec<_> = R::OPTIONS.iter().map(|option| http_name(option)).collect();
    let json = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let mut given: OptionMap = serde_json::from_slice(json).map_err(|cause: serde_json::Error| {
        error!(InvalidOption, "the body cannot be read: {cause}", cause)
            .with_hint(text!("send a JSON object; its keys are {keys}", keys = names.join(", ")))
    })?;
    check_known(given.keys().map(String::as_str), &names)?;
    let options = R::OPTIONS.iter().filter_map(|option| Some((option.to_string(), given.remove(http_name(option))?)));
    R::from_options(&options.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_string_has_the_spellings_of_a_url() {
        let load: Load = from_query("mergeSchema&lineage=1&no-header=0&null=a&null=b&null=&partition_by=x,y").unwrap();
        assert!(load.merge_schema && load.lineage && !load.file.csv.no_header);
        assert_eq!(load.file.csv.nulls, ["a", "b", ""]);
        assert_eq!(load.creation.partition_by, ["x", "y"]);
        assert!(from_query::<Load>("format=csv&format=json").is_err());
    }
}
