//! A request's predicate, as it applies to one table.

use std::sync::LazyLock;

use lakegate_formats::mask::MaskKey;
use lakegate_rules::{DataType, FieldPath, MaskMethod, MaskRules, RESCUED_COLUMN, parse_names};
use regex::{Captures, Regex, bytes};

use crate::{Code, Result, Table, Text, error, masks, text};

const STRING: &str = r#"'[^'\\]*'|"[^"\\]*""#;
/// A shorter value turns up in other people's records too easily.
const SHORTEST_SOUGHT: usize = 4;

static LITERAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"{STRING}|\b\d+\b")).expect("it is valid"));
static OTHER_TESTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)[<>!]|\b(not|between|r?like|and)\b").expect("it is valid"));
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        format!(r"(?i)((?:[\w.]|`[^`]*`)+)(?:\s*==?\s*({STRING})|\s+IN\s*\(((?:\s*(?:{STRING})\s*,?)+)\))|{STRING}");
    Regex::new(&pattern).expect("it is valid")
});

pub struct Predicate {
    /// It meets hashed and rescued values too.
    pub sql: String,
    /// The values that it names, and their hashes.
    pub values: Vec<String>,
    /// Finds those in a record that cannot be judged.
    sought: Option<bytes::Regex>,
    /// Set if the field is no column, so that only rescued values and quarantined records can have it.
    pub stray_field: Option<FieldPath>,
    pub reads_key: bool,
    pub notes: Vec<Text>,
}

fn literals(sql: &str) -> impl Iterator<Item = &str> {
    LITERAL.find_iter(sql).map(|found| found.as_str().trim_matches(['\'', '"']))
}

/// `phone = '1'` becomes `phone IN ('1', its hash)`. Also gives the fields that it did this for.
fn with_hashes(sql: &str, table: &Table, key: &MaskKey) -> (String, Vec<FieldPath>) {
    let mut fields = Vec::new();
    let rewritten = COMPARISON.replace_all(sql, |found: &Captures<'_>| {
        let path = found.get(1).and_then(|name| table.schema().resolve(&parse_names(name.as_str()).ok()?.pop()?));
        let (Some(path), Some(values)) =
            (path.filter(|it| table.schema().type_at(it) == Some(&DataType::String)), found.get(2).or(found.get(3)))
        else {
            return found[0].to_owned();
        };
        fields.push(path);
        let hashes = String::from_iter(literals(values.as_str()).map(|value| format!(", '{}'", key.hash(value))));
        format!("{} IN ({}{hashes})", &found[1], values.as_str())
    });
    (rewritten.into_owned(), fields)
}

/// The one field that a predicate of values compares, whether or not a table has it.
fn only_field(given: &str) -> Option<FieldPath> {
    let mut names = COMPARISON.captures_iter(given).filter_map(|found| parse_names(found.get(1)?.as_str()).ok()?.pop());
    names.next().filter(|first| names.all(|other| other.same_as(first)))
}

impl Predicate {
    /// None if the table lacks a column of it, and it is not about the values of one field.
    pub fn on(table: &Table, given: &str) -> Result<Option<Self>> {
        let (policy, schema) = (table.policy()?, table.schema());
        // In any other predicate, a literal is a bound or an exception, and not the value to erase.
        let names_values = !OTHER_TESTS.is_match(&LITERAL.replace_all(given, ""));
        let (reads, stray_field) = match table.engine().require("a predicate")?.expression(
            given,
            schema,
            &DataType::Boolean,
            policy.time_zone,
        ) {
            Err(error) if error.code() == Code::NoSuchField => match only_field(given).filter(|_| names_values) {
                Some(field) => (Vec::new(), Some(field)),
                None => return Ok(None),
            },
            expression => (expression?.fields().to_vec(), None),
        };
        let rules = MaskRules::of_masks(&policy, schema);
        // A table with no masks of its own may have copied hashes from one that has.
        let key = if rules.is_some() && stray_field.is_none() {
            Some(masks::key_for(Some(table))?)
        } else {
            masks::any_key()
        };
        let (mut sql, hashed) = match &key {
            _ if stray_field.is_some() => ("false".into(), Vec::new()),
            Some(key) => with_hashes(given, table, key),
            None => (given.to_owned(), Vec::new()),
        };
        let mut notes = Vec::new();
        for path in &reads {
            match rules.as_ref().and_then(|rules| rules.method_of(schema, path)) {
                Some(MaskMethod::Hash) if !hashed.contains(path) => {
                    return Err(error!(
                        QueryFailed,
                        "{path} is hashed, so only {path} = '…' and {path} IN ('…') can find a value", path
                    ));
                }
                Some(MaskMethod::Hash) | None => {}
                Some(_) => {
                    notes.push(text!("{path} is masked for good, so it finds only values from before its mask", path))
                }
            }
        }
        let with_hash = |value: &str| [value.to_owned()].into_iter().chain(key.as_ref().map(|key| key.hash(value)));
        let values = Vec::from_iter(literals(given).filter(|_| names_values).flat_map(with_hash));
        let sought = Vec::from_iter(values.iter().filter(|it| it.len() >= SHORTEST_SOUGHT).map(|it| regex::escape(it)))
            .join("|");
        let field = stray_field.as_ref().or(reads.first().filter(|_| reads.len() == 1));
        if let Some(path) = field.filter(|_| schema.field(RESCUED_COLUMN).is_some() && !sought.is_empty()) {
            let pattern = format!(r#"(?i)"{}":\[?"?({sought})["\],}}]"#, regex::escape(&path.to_string()));
            sql = format!(
                "({sql}\n) OR coalesce(regexp_like({RESCUED_COLUMN}, {}), false)",
                lakegate_rules::quote_string(&pattern)
            );
        }
        let word = format!(r"(?-u:^|[^0-9A-Za-z])(?:{sought})(?-u:$|[^0-9A-Za-z])");
        let sought = bytes::Regex::new(&word).ok().filter(|_| !sought.is_empty());
        let reads_key = reads.iter().any(|path| policy.key.iter().any(|key| key.same_as(path)));
        Ok(Some(Self { sql, values, sought, stray_field, reads_key, notes }))
    }

    /// Whether the bytes have one of its values, as a whole word.
    pub fn is_named_in(&self, bytes: &[u8]) -> bool {
        self.sought.as_ref().is_some_and(|sought| sought.is_match(bytes))
    }
}
