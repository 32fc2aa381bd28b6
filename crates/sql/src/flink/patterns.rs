//! The patterns of `LIKE`, regular expressions, times and JSON paths, as far as they mean the same here and in Java.

use std::sync::LazyLock;

use lakegate::Result;
use regex::Regex;

use super::{
    types::Type,
    value::{Value, unsupported},
};
use crate::spark::native::regexes::regex;

/// What a `.` matches in Java.
const NOT_A_LINE_END: &str = r"[^\n\r\x{85}\x{2028}\x{2029}]";

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

fn literal<'a>(pattern: &'a Value, kind: &str) -> Result<&'a str> {
    pattern.as_text().ok_or_else(|| unsupported(format!("{kind} that is not a literal")))
}

/// Without `ESCAPE`, a backslash is itself.
pub fn like(text: Value, pattern: &Value, escape: Option<&Value>) -> Result<Value> {
    let escape = escape.map(|it| literal(it, "an ESCAPE")).transpose()?;
    let pattern = literal(pattern, "a LIKE pattern")?;
    let refusal = || unsupported(format!("{} LIKE '{pattern}'", text.data_type));
    if text.data_type != Type::Text || escape.is_some_and(|it| it.chars().count() != 1) {
        return Err(refusal());
    }
    let (mut chars, mut translated) = (pattern.chars(), String::from("^"));
    let is_escape = |mark: char| escape.is_some_and(|it| it.starts_with(mark));
    while let Some(next) = chars.next() {
        translated += &match next {
            _ if is_escape(next) => {
                let escaped = chars.next().filter(|&it| "%_".contains(it) || is_escape(it));
                regex::escape(&escaped.ok_or_else(refusal)?.to_string())
            }
            '%' => "(?s:.*)".into(),
            '_' => NOT_A_LINE_END.into(),
            _ => regex::escape(&next.to_string()),
        };
    }
    Value::new(Type::Boolean, "spark_regexp_like($1, $2)", &[text, Value::text(translated + "$")])
}

/// The text to search and the expression to search it for.
pub fn regular_expression(text: Value, pattern: &Value) -> Result<[Value; 2]> {
    static DIFFERS_FROM_JAVA: LazyLock<Regex> =
        LazyLock::new(|| fixed(r"\\[^dDsSwWtnrfux\W]|\(\?[^:]|[*+?}]\+|\[\[|\[\^?\]|&&|--|~~"));
    static ESCAPED_MARK: LazyLock<Regex> = LazyLock::new(|| fixed(r"\\[[:punct:]]"));
    let pattern = literal(pattern, "a regular expression")?;
    if pattern.is_empty() {
        return Err(unsupported("an empty regular expression"));
    }
    if let Some(found) = DIFFERS_FROM_JAVA.find(&ESCAPED_MARK.replace_all(pattern, "_")) {
        return Err(unsupported(format!("{} in a regular expression", found.as_str())));
    }
    let (mut chars, mut translated, mut classes, mut has_end) = (pattern.chars(), String::new(), 0, false);
    while let Some(next) = chars.next() {
        match next {
            '\\' => translated.extend(std::iter::once(next).chain(chars.next())),
            '.' if classes == 0 => translated += NOT_A_LINE_END,
            _ => translated.push(next),
        }
        classes = (classes + i32::from(next == '[') - i32::from(next == ']')).max(0);
        has_end |= next == '$' && classes == 0;
    }
    regex(&translated).map_err(|_| unsupported(format!("the regular expression {pattern}")))?;
    Ok([if has_end { text.map(Type::Text, "flink_no_trailing_newline($1)")? } else { text }, Value::text(translated)])
}

/// `letters` are the runs that the pattern may have, apart from those that every time function takes.
pub fn check_time_pattern(pattern: &Value, letters: &str) -> Result<()> {
    let pattern = literal(pattern, "a time pattern")?;
    let is_known = |run: &[u8]| {
        "yyyy M MM d dd H HH m mm s ss SSS".split(' ').chain(letters.split(' ')).any(|it| it.as_bytes() == run)
    };
    let is_special = |run: &&[u8]| run[0].is_ascii_alphabetic() || b"[]{}#".contains(&run[0]);
    let pieces: Vec<_> = pattern.split('\'').collect();
    let mut runs = pieces.iter().step_by(2).flat_map(|unquoted| unquoted.as_bytes().chunk_by(u8::eq));
    // Java reads two quotes inside quoted text as one.
    let has_odd_quote = pieces.len() % 2 == 0 || pattern.contains("''");
    match has_odd_quote || runs.any(|run| is_special(&run) && !is_known(run)) {
        true => Err(unsupported(format!("the time pattern {pattern}"))),
        false => Ok(()),
    }
}

pub fn check_json_path(path: &Value) -> Result<()> {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| fixed(r"^\$(\.\w+|\[[0-9]+\]|\['[^'\\,*]+'\])+$"));
    let path = literal(path, "a JSON path")?;
    if PLAIN.is_match(path) { Ok(()) } else { Err(unsupported(format!("the JSON path {path}"))) }
}
