//! The library's sentences as this front end says them: tables by name, and options in their own spelling.

use axum::http::StatusCode;
use lakegate::{Code, Error, ErrorKind};

use serde::Serialize;
use serde_json::Value;

use crate::{
    answer::{Failure, log_cause},
    post_options::OPTIONS,
    query_string::Takes,
    warehouse::{TableName, Warehouse},
};

/// The keys under which reports have sentences. All else is users' own text, and stays as it is.
const SENTENCES: [&str; 6] = ["error", "hint", "notes", "details", "effects", "flag"];
/// Flags that are keys of a decision's body here.
const BODY_KEYS: [&str; 5] = ["ticket", "reason", "ignore", "only", "without"];
/// How the note starts that a failed auto-compaction leaves. Its cause follows a colon.
const COMPACTION_FAILED: &str = "the write is committed, but compaction failed";

#[derive(Clone)]
pub struct MessageRewriter {
    location: String,
    name: TableName,
}

impl MessageRewriter {
    pub fn new(warehouse: &Warehouse, name: &TableName) -> Self {
        Self { location: warehouse.location(name), name: name.clone() }
    }

    pub fn failure(&self, error: Error) -> Failure {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Refused | ErrorKind::Unsupported => StatusCode::CONFLICT,
            ErrorKind::Storage | ErrorKind::Unavailable => return storage_failure(&error),
        };
        Failure {
            status,
            message: self.sentence(&error.to_string()),
            hint: error.hint().map(|hint| self.sentence(&hint.to_string())),
        }
    }

    pub fn json(&self, report: &impl Serialize) -> Value {
        let mut json = serde_json::to_value(report).expect("reports are plain data");
        self.reword(&mut json, false);
        json
    }

    fn reword(&self, json: &mut Value, is_sentence: bool) {
        match json {
            Value::String(text) if is_sentence => *text = self.sentence(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.reword(item, is_sentence)),
            Value::Object(keys) => keys.iter_mut().for_each(|(key, it)| self.reword(it, SENTENCES.contains(&&**key))),
            _ => {}
        }
    }

    fn sentence(&self, text: &str) -> String {
        let Self { location, name } = self;
        if let Some((note, _)) = text.split_once(": ").filter(|_| text.starts_with(COMPACTION_FAILED)) {
            return format!("{note}; {}", log_cause(format!("{name}: {text}")));
        }
        let part = |(at, part): (usize, &str)| match part.strip_prefix("lakegate ").filter(|_| at % 2 == 1) {
            None => with_own_options(&part.replace(location, name.as_str())),
            Some(command) => match command.split_once(location).map(|(verb, _)| verb.trim()) {
                Some("proposals") => format!("GET /v1/tables/{name}/proposals"),
                Some("quarantine replay") => format!("POST /v1/tables/{name}/quarantine/replay"),
                _ => part.replace(location, &format!("WAREHOUSE/{}", name.path())),
            },
        };
        // A location may itself have a backquote, so it is replaced once more.
        text.split('`').enumerate().map(part).collect::<Vec<_>>().join("`").replace(location, name.as_str())
    }
}

pub fn storage_failure(error: &Error) -> Failure {
    let mut failure = Failure::internal(error);
    if error.kind() == ErrorKind::Unavailable {
        failure.status = StatusCode::SERVICE_UNAVAILABLE;
    }
    if error.code() == Code::CommitUnknown {
        failure.message += "; the commit may have happened, so a post is safe to repeat only with its Idempotency-Key";
    }
    failure
}

/// `--on-violation quarantine` becomes `on_violation=quarantine`.
fn with_own_options(text: &str) -> String {
    let (mut said, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("--") {
        let end = after.find(|letter: char| !letter.is_ascii_lowercase() && letter != '-').unwrap_or(after.len());
        let (flag, after) = after.split_at(end);
        let name = flag.replace('-', "_");
        let word = after.strip_prefix(' ').and_then(|next| next.split(char::is_whitespace).next()).unwrap_or_default();
        let is_placeholder = !word.is_empty() && word.trim_end_matches([',', ';']).chars().all(char::is_uppercase);
        let option = OPTIONS.iter().find(|option| option.name == name);
        said += before;
        rest = after;
        match option.map(|option| option.takes) {
            _ if !before.is_empty() && !before.ends_with([' ', '\n', '(']) => said += &format!("--{flag}"),
            Some(Takes::Switch) => said += &format!("{name}=true"),
            Some(_) if is_placeholder || is_value(word) => {
                said += &format!("{name}=");
                rest = &after[1..];
            }
            Some(_) => said += &name,
            None if BODY_KEYS.contains(&flag) => {
                said += &format!("\"{flag}\" in the body");
                rest = if is_placeholder { &after[1 + word.trim_end_matches([',', ';']).len()..] } else { after };
            }
            None => said += &format!("--{flag}"),
        }
    }
    said.replace("jsonl, csv or parquet", "jsonl or csv") + &rest.replace("jsonl, csv or parquet", "jsonl or csv")
}

/// Whether the word after a flag is its value, and not the rest of the sentence.
fn is_value(word: &str) -> bool {
    let is_choice =
        |takes: Takes| matches!(takes, Takes::OneOf(all) if all.contains(&word.trim_end_matches([',', ';'])));
    word.starts_with(|first: char| !first.is_alphabetic())
        || word.contains('=')
        || OPTIONS.iter().any(|option| is_choice(option.takes))
        || word.trim_end_matches([',', ';']).parse::<lakegate_formats::input::Encoding>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_name_no_path_and_no_flag() {
        let messages = MessageRewriter { location: "/srv/lake/dwd/orders".into(), name: "dwd.orders".parse().unwrap() };
        for (given, expected) in [
            ("1 record does not fit /srv/lake/dwd/orders; no", "1 record does not fit dwd.orders; no"),
            ("change the schema: --merge-schema", "change the schema: merge_schema=true"),
            ("hold these: --on-violation quarantine", "hold these: on_violation=quarantine"),
            ("written: --decimal . or --decimal ,", "written: decimal=. or decimal=,"),
            ("--date-format, as in --date-format '%m/%d/%y'", "date_format, as in date_format='%m/%d/%y'"),
            ("as in --encoding gbk or", "as in encoding=gbk or"),
            ("a title; --skip-rows says otherwise", "a title; skip_rows says otherwise"),
            ("say --format json, jsonl, csv or parquet", "say format=json, jsonl or csv"),
            ("give it with --ticket ID", "give it with \"ticket\" in the body"),
            ("a field x --only  É", "a field x \"only\" in the body  É"),
            ("a field a--schema or --x", "a field a--schema or --x"),
            (
                "see `lakegate proposals /srv/lake/dwd/orders 1`, then",
                "see `GET /v1/tables/dwd.orders/proposals`, then",
            ),
            ("`lakegate policy /srv/lake/dwd/orders --set a=b`", "`lakegate policy WAREHOUSE/dwd/orders --set a=b`"),
        ] {
            assert_eq!(messages.sentence(given), expected);
        }
    }
}
