//! `${name}`, which is replaced before a script is read.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use datafusion::sql::sqlparser::tokenizer::Token;
use lakegate::{Result, error};
use regex::Regex;

use super::{
    Dialect,
    cursor::Cursor,
    tokens::{Lexeme, lex},
};

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\$\{(?:hivevar:|var:)?([\w.]+)\}").expect("it is a valid pattern"));

/// The script with each variable's value in its place. A `SET` of a name that the script refers to defines that
/// variable from there on, and is left out.
pub fn with_variables<'a>(script: &'a str, given: &BTreeMap<String, String>) -> Result<Cow<'a, str>> {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    if !REFERENCE.is_match(script) {
        return Ok(script.into());
    }
    // The names are masked, so that only strings and comments matter to the tokenizer.
    let masked = REFERENCE.replace_all(script, |found: &regex::Captures<'_>| "x".repeat(found[0].len()));
    let lexemes = lex(&masked, Dialect::Spark).or_else(|error| lex(&masked, Dialect::Flink).map_err(|_| error))?;
    let is_used = |name: &str| REFERENCE.captures_iter(script).any(|found| found[2] == *name);
    let (mut variables, mut filled, mut at) = (given.clone(), String::new(), 0);
    for statement in lexemes.split(|it| it.token.token == Token::SemiColon) {
        let Some((first, last)) = statement.first().zip(statement.last()) else { continue };
        filled += &script[at..first.bytes.start];
        let start = filled.len();
        at = first.bytes.start;
        for lexeme in statement {
            filled += &script[at..lexeme.bytes.start];
            filled += &fill(&script[lexeme.bytes.clone()], lexeme, &variables)?;
            at = lexeme.bytes.end;
        }
        if let Some((name, value)) = assignment(&filled[start..]).filter(|(name, _)| is_used(name)) {
            variables.insert(name, value);
            filled.truncate(start);
            filled.extend(script[first.bytes.start..last.bytes.end].matches('\n'));
        }
    }
    Ok((filled + &script[at..]).into())
}

/// As in Spark, the value is all the text after the `=`, with any quotes.
fn assignment(statement: &str) -> Option<(String, String)> {
    let lexemes = lex(statement, Dialect::Spark).ok()?;
    let mut cursor = Cursor::new(statement, &lexemes);
    let (name, value) = cursor.words("SET").then(|| cursor.text().split_once('='))??;
    let name = name.trim();
    Some((name.strip_prefix("hivevar:").or(name.strip_prefix("var:")).unwrap_or(name).into(), value.trim().into()))
}

/// Inside quotes a value stays text.
fn fill(text: &str, lexeme: &Lexeme, variables: &BTreeMap<String, String>) -> Result<String> {
    let (mut filled, mut at) = (String::new(), 0);
    for found in REFERENCE.captures_iter(text) {
        let (whole, name) = (found.get_match(), &found[2]);
        filled += &text[at..whole.start()];
        at = whole.end();
        if !found[1].is_empty() {
            filled += &whole.as_str()[1..];
            continue;
        }
        let undefined = || {
            error!(
                InvalidStatement,
                "line {line}: the variable {name} has no value",
                line = lexeme.token.span.start.line,
                name
            )
            .with_hint(format!("define it, as with SET {name} = VALUE; $${{{name}}} stands for the text ${{{name}}}"))
        };
        let value = variables.get(name).ok_or_else(undefined)?;
        filled += &match (lexeme.quoted(), text.starts_with('`')) {
            (Some((_, quote)), _) => value.replace('\\', r"\\").replace(quote, &format!("{quote}{quote}")),
            (_, true) => value.replace('`', "``"),
            _ if lex(value, Dialect::Spark)?.iter().any(|it| it.token.token == Token::SemiColon) => {
                return Err(error!(InvalidStatement, "the value of the variable {name} would end the statement", name));
            }
            _ => value.clone(),
        };
    }
    Ok(filled + &text[at..])
}
