//! Functions that take one of Java's regular expressions.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, ListBuilder, StringArray, StringBuilder},
    datatypes::{
        DataType::{self, Boolean, Int64, Utf8},
        Int64Type,
    },
};
use datafusion::{
    common::{exec_datafusion_err, exec_err, not_impl_err},
    error::Result,
    logical_expr::ScalarUDF,
};
use regex::{Captures, Regex};

use super::udf::{ReturnType, native, with_pattern};

pub fn functions() -> Vec<ScalarUDF> {
    vec![
        native("spark_regexp_like", |_| Ok(vec![Utf8, Utf8]), ReturnType::Fixed(Boolean), matches),
        native("spark_regexp_extract", |_| Ok(vec![Utf8, Utf8, Int64]), ReturnType::Fixed(Utf8), extract),
        native("spark_regexp_replace", |_| Ok(vec![Utf8, Utf8, Utf8]), ReturnType::Fixed(Utf8), replace),
        native(
            "spark_split",
            |_| Ok(vec![Utf8, Utf8, Int64]),
            ReturnType::Fixed(DataType::new_list(Utf8, true)),
            split,
        ),
    ]
}

/// In Java, `\d`, `\s` and `\w` stay within ASCII.
pub fn regex(pattern: &str) -> Result<Regex> {
    let (mut ours, mut chars) = (String::new(), pattern.chars());
    while let Some(next) = chars.next() {
        let escaped = if next == '\\' { chars.next() } else { None };
        match escaped {
            Some('d') => ours += "[0-9]",
            Some('D') => ours += "[^0-9]",
            Some('s') => ours += "[[:space:]]",
            Some('S') => ours += "[[:^space:]]",
            Some('w') => ours += "[[:word:]]",
            Some('W') => ours += "[[:^word:]]",
            // These would be the edges of a word.
            Some(mark @ ('<' | '>')) => ours.push(mark),
            _ => ours.extend(std::iter::once(next).chain(escaped)),
        }
    }
    Regex::new(&ours).map_err(|_| exec_datafusion_err!("{pattern} is not a regular expression that lakegate reads"))
}

fn matches(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let found = with_pattern(args[0].as_string::<i32>().iter(), &args[1], regex, |text, it| Ok(it.is_match(text)));
    Ok(Arc::new(BooleanArray::from(found?)))
}

fn extract(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let groups = args[2].as_primitive::<Int64Type>();
    let values = args[0].as_string::<i32>().iter().zip(groups).map(|(text, group)| text.zip(group));
    let found = with_pattern(values, &args[1], regex, |(text, group), regex| match usize::try_from(group) {
        Ok(group) if group < regex.captures_len() => {
            Ok(regex.captures(text).and_then(|it| it.get(group)).map_or("", |it| it.as_str()))
        }
        _ => exec_err!("the regular expression has no group {group}"),
    });
    Ok(Arc::new(StringArray::from(found?)))
}

fn replace(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let values = args[0].as_string::<i32>().iter().zip(args[2].as_string::<i32>()).map(|(text, by)| text.zip(by));
    let replaced = with_pattern(values, &args[1], regex, |(text, replacement), regex| {
        // Unlike `replace_all`, Java also takes an empty match that starts where another ends.
        let (mut result, mut copied, mut next) = (String::new(), 0, Some(0));
        while let Some(groups) = next.and_then(|start| regex.captures_at(text, start)) {
            let found = groups.get_match();
            result += &text[copied..found.start()];
            expand(replacement, regex, &groups, &mut result)?;
            copied = found.end();
            next = match found.is_empty() {
                true => text[copied..].chars().next().map(|it| copied + it.len_utf8()),
                false => Some(copied),
            };
        }
        Ok(result + &text[copied..])
    });
    Ok(Arc::new(StringArray::from(replaced?)))
}

/// A `$` takes as many digits as still name a group, and a backslash quotes the next character.
fn expand(replacement: &str, regex: &Regex, groups: &Captures<'_>, result: &mut String) -> Result<()> {
    let invalid = || exec_datafusion_err!("in the replacement {replacement}, a $ needs a group and a \\ a character");
    let mut chars = replacement.chars().peekable();
    while let Some(next) = chars.next() {
        match next {
            '\\' => result.push(chars.next().ok_or_else(invalid)?),
            '$' if chars.next_if_eq(&'{').is_some() => {
                let name: String = chars.by_ref().take_while(|it| *it != '}').collect();
                if regex.capture_names().all(|own| own != Some(&name)) {
                    return Err(invalid());
                }
                result.extend(groups.name(&name).map(|it| it.as_str()));
            }
            '$' => {
                let mut group = None;
                while let Some(longer) =
                    chars.peek().and_then(|it| it.to_digit(10)).map(|digit| group.unwrap_or(0) * 10 + digit as usize)
                    && longer < groups.len()
                {
                    group = Some(longer);
                    chars.next();
                }
                result.extend(groups.get(group.ok_or_else(invalid)?).map(|it| it.as_str()));
            }
            other => result.push(other),
        }
    }
    Ok(())
}

/// A limit above 0 is the most pieces.
fn split(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let limits = args[2].as_primitive::<Int64Type>();
    let values = args[0].as_string::<i32>().iter().zip(limits).map(|(text, limit)| text.zip(limit));
    let compile = |pattern: &str| match regex(pattern)? {
        empty if empty.is_match("") => not_impl_err!("split at a pattern that matches nothing"),
        regex => Ok(regex),
    };
    let pieces = with_pattern(values, &args[1], compile, |(text, limit), regex| {
        Ok(match usize::try_from(limit) {
            Ok(most @ 1..) => regex.splitn(text, most.min(text.len() + 1)).map(Some).collect::<Vec<_>>(),
            _ => regex.split(text).map(Some).collect(),
        })
    });
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(pieces?);
    Ok(Arc::new(lists.finish()))
}
