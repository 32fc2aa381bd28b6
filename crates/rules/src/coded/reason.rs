//! Why a record or a value is invalid.

use std::fmt::{self, Display};

use lakegate_error::{OptionName, Spell, Spelling, Text, text};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::FieldPath;

const IN_ZONE_ADVICE: &str = "(lakegate.timeZone); give it an offset such as Z, or use a TIMESTAMP_NTZ column";

coded! {
    /// Its sentence goes on from the field's path, or from "the record".
    Reason {
        NoColumn {} => ("is not a column of the table"),
        NotDeclared {} => ("is not in the declared schema"),
        LineageColumn {} => ("is asked for, to say where each row came from"),
        PastColumnLimit {} => ("is past the table's column limit"),
        DuplicateKey {} => ("two keys name this column"),
        MissingValue {} => ("is NOT NULL, and has no value"),

        /// `expected` is a scalar type, `array` or `object`.
        ExpectedType { expected: String } => ("expected {}{expected}", article(expected)),
        ExpectedDeclaredType { declared: String } => ("expected {declared}, as declared"),
        OtherInputType { expected: String, declared: String } =>
            ("expected {}{expected}, and the input's type is {declared}", article(expected)),
        OtherDeclaredType { column: String, declared: String } =>
            ("is {column} in the table, and declared as {declared}"),
        InvalidMapKey {} => ("has a key that is not of the map's key type"),
        BytesNotText {} => ("has bytes that are not UTF-8 text, which only a binary column takes"),
        Ambiguous { option: Ambiguity } => ("can be read in two ways"),
        DigitsLost {} => ("has lost its last digits in a spreadsheet; save the column as text"),
        YearOutOfRange {} => ("is outside the years 1 to 9999 in UTC; end it with Z instead"),
        YearOutOfRangeInZone { zone: String } =>
            ("falls outside the years 1 to 9999 in UTC when it is read in {zone} {IN_ZONE_ADVICE}"),
        SkippedTime { zone: String } => ("is a time that the clocks skipped in {zone} {IN_ZONE_ADVICE}"),

        TooLarge { limit: u64 } => ("is larger than {limit} bytes (lakegate.maxRecordSize)"),
        FarTooLarge {} => ("is far past lakegate.maxRecordSize"),
        TooDeep { limit: u64 } => ("is nested deeper than {limit} levels (lakegate.maxDepth)"),

        NulInName {} => ("has a NUL in a name"),
        NotOneStruct {} => ("was not decoded to one whole struct"),
        NotUtf8 { advice: Option<ReadAdvice> } => ("is not UTF-8{}", after("; ", advice)),
        NotJson { problem: JsonProblem, character: usize } => ("is not JSON: {problem}, at character {character}"),
        NotAnObject {} => ("is not a JSON object"),
        TextAfterObject {} => ("has more text after its object"),
        RegistryHeader { schema_id: u32 } =>
            ("starts with a Schema Registry header (schema id {schema_id}), so the stream needs a registry"),
        NoSchema { cause: String } => ("has no schema to be read by: {cause}"),
        NotAsItsSchema { cause: String } => ("is not as its schema says: {cause}"),
        Sealed {} => ("cannot be read, so it cannot be masked, and is stored encrypted"),
        ErrorCell {} => ("is an error in the workbook"),
        NotCsv { problem: QuoteProblem, advice: Option<ReadAdvice> } =>
            ("is not CSV: {problem}{}", after("; ", advice)),
        CellCount { cells: usize, columns: usize, advice: Option<ReadAdvice> } => (
            "has {cells} {} where the header has {columns}{}",
            if *cells == 1 { "cell" } else { "cells" },
            after("; ", advice)
        ),
        RepeatsHeader {} => ("repeats the header"),

        NotAnEvent { format: String, member: String } =>
            ("is not a {format} event: its \"{member}\" is missing, or has an unknown value"),
        RowNotAnObject {} => ("is an event whose row is not a JSON object"),
        TruncatesShard { table: String } =>
            ("truncates {table}, which is only one of the source tables; delete its rows with SQL"),
        DecimalWithoutSchema {} =>
            ("may be a decimal in base64, which needs the event's schema; enable schemas, or set decimal.format=NUMERIC"),
        UnavailableValue {} => ("was left out of the event as unchanged, and the query needs its value"),

        TooLong { limit: usize } => ("is longer than {limit} characters"),
        /// A `cause` is the SQL engine's own complaint about the row.
        BreaksConstraint { name: String, sql: String, cause: Option<String> } =>
            ("breaks the constraint {name} ({sql}){}", after(": ", cause)),
        BreaksInvariant { path: FieldPath, sql: String, cause: Option<String> } =>
            ("breaks the invariant of {path} ({sql}){}", after(": ", cause)),
        OutsidePredicate { sql: String, cause: Option<String> } =>
            ("does not meet the predicate {sql}{}", after(": ", cause)),
        QueryFailed { cause: Option<String> } => ("makes the query fail{}", after(": ", cause)),
        GenerationFailed { sql: String, cause: Option<String> } =>
            ("cannot be generated as {sql}{}", after(": ", cause)),
        GeneratedDiffers { sql: String } => ("is generated as {sql}, and differs from that"),
        GeneratedNull { sql: String } => ("is NOT NULL, and {sql} is null"),
        GeneratedTooLong { limit: usize } => ("is generated longer than {limit} characters"),
    }
}

coded! {
    /// What is wrong with a record's JSON.
    JsonProblem {
        EndsTooSoon => "the record ends too soon",
        ExpectedKey => "expected a key in double quotes",
        ExpectedColon => "expected : after a key",
        ExpectedValue => "expected a value",
        ExpectedObjectEnd => "expected , or }",
        ExpectedArrayEnd => "expected , or ]",
        ControlCharacter => "a string contains a line break or another control character",
        BadEscape => "a string has a bad escape",
        BadNumber => "a number is not as JSON writes it",
        PythonNone => "expected a value; JSON has no None",
    }
}

coded! {
    /// What is wrong with the quotes of a CSV row.
    QuoteProblem {
        UnclosedQuote => "a quote never closes",
        TextAfterQuote => "text follows a closing quote",
    }
}

/// What must be known to read a cell that has two readings. In JSON it is the name of the option that says it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ambiguity {
    DateFormat,
    DateOrder,
    Decimal,
}

impl Ambiguity {
    pub fn option(self) -> OptionName {
        match self {
            Self::DateFormat => OptionName::DateFormat,
            Self::DateOrder => OptionName::DateOrder,
            Self::Decimal => OptionName::Decimal,
        }
    }
}

/// The option with which a malformed record might be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadAdvice {
    Encoding,
    BackslashQuotes,
    NoQuote,
    BackslashEscape,
    SkipFooter,
}

impl ReadAdvice {
    fn text(self) -> Text {
        match self {
            Self::Encoding => text!("name another encoding with {option}", option = OptionName::Encoding),
            Self::BackslashQuotes => {
                text!("if a backslash escapes a quote, use {option}", option = OptionName::BackslashQuotes.on())
            }
            Self::NoQuote => {
                text!("if quotes are text in this file, use {option}", option = OptionName::Quote.is("none"))
            }
            Self::BackslashEscape => {
                text!("if a backslash escapes a separator, use {option}", option = OptionName::Escape.is("backslash"))
            }
            Self::SkipFooter => text!("{option} leaves out lines at the end", option = OptionName::SkipFooter),
        }
    }
}

impl Display for ReadAdvice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(out)
    }
}

fn article(expected: &str) -> &'static str {
    if matches!(expected, "array" | "object") { "an " } else { "" }
}

fn after(separator: &'static str, sequel: &Option<impl Display>) -> impl Display {
    fmt::from_fn(move |out| sequel.iter().try_for_each(|sequel| write!(out, "{separator}{sequel}")))
}

impl Reason {
    /// The sentence without a parser's or a query's own complaint, which can quote the value.
    fn without_cause(mut self) -> String {
        match &mut self {
            Self::NotJson { .. } => return "is not JSON".into(),
            Self::NotCsv { .. } => return "is not CSV".into(),
            Self::BreaksConstraint { cause, .. }
            | Self::BreaksInvariant { cause, .. }
            | Self::OutsidePredicate { cause, .. }
            | Self::QueryFailed { cause }
            | Self::GenerationFailed { cause, .. } => *cause = None,
            _ => {}
        }
        self.to_string()
    }

    fn take_advice(&mut self) -> Option<ReadAdvice> {
        match self {
            Self::NotUtf8 { advice } | Self::NotCsv { advice, .. } | Self::CellCount { advice, .. } => advice.take(),
            _ => None,
        }
    }
}

/// A reason as reports and quarantine files have it, under the keys `reason`, `code` and `fields`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StatedReason {
    #[serde(rename = "reason")]
    sentence: String,
    /// None if another release stored it with no code, or with one that this release does not know.
    #[serde(flatten)]
    #[schema(value_type = Reason)]
    pub coded: Option<Reason>,
}

impl StatedReason {
    /// A sentence that quotes nothing of the record, for those who may not see its values.
    pub fn without_cause(&self) -> Option<String> {
        self.coded.clone().map(Reason::without_cause)
    }
}

impl From<Reason> for StatedReason {
    fn from(reason: Reason) -> Self {
        Self { sentence: reason.to_string(), coded: Some(reason) }
    }
}

impl Display for StatedReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.sentence)
    }
}

impl Spell for StatedReason {
    fn spell(&mut self, spelling: &dyn Spelling) {
        if let Some(mut reason) = self.coded.clone()
            && let Some(advice) = reason.take_advice()
        {
            self.sentence = format!("{reason}; {}", advice.text().spelled(spelling));
        }
    }
}

#[cfg(test)]
mod tests {
    use lakegate_error::Setting;
    use serde_json::{from_value, json};

    use super::*;

    fn short_row() -> StatedReason {
        Reason::CellCount { cells: 1, columns: 3, advice: Some(ReadAdvice::SkipFooter) }.into()
    }

    #[test]
    fn json_has_the_sentence_beside_its_code_and_fields() {
        let stored = json!({
            "reason": "has 1 cell where the header has 3; --skip-footer leaves out lines at the end",
            "code": "cell_count",
            "fields": {"cells": 1, "columns": 3, "advice": "skip_footer"},
        });
        assert_eq!(json!(short_row()), stored);
        assert_eq!(from_value::<StatedReason>(stored).unwrap(), short_row());
    }

    #[test]
    fn another_releases_reason_keeps_its_sentence() {
        for stored in [json!({"reason": "is odd"}), json!({"reason": "is odd", "code": "odd", "fields": {"n": 1}})] {
            assert_eq!(json!(from_value::<StatedReason>(stored).unwrap()), json!({"reason": "is odd"}));
        }
    }

    #[test]
    fn a_front_end_spells_the_option() {
        struct Keywords;
        impl Spelling for Keywords {
            fn setting(&self, setting: &Setting) -> String {
                format!("{}=", setting.option.name())
            }
        }
        assert!(short_row().spelled(&Keywords).to_string().contains("has 3; skip_footer= "));
    }
}
