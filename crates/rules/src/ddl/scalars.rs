//! The names of scalar types, with their lengths and precisions.

use std::ops::RangeInclusive;

use super::{
    DdlError,
    tokens::{TimeType, Token, Tokens},
};
use crate::{DataType, MAX_DECIMAL_DIGITS, policy::nearest};

/// A type as it was written.
pub(super) struct Declared {
    pub data_type: DataType,
    /// Spark's text for the type, where it limits the length of strings: `array<varchar(8)>`.
    pub limited_text: Option<String>,
}

impl From<DataType> for Declared {
    fn from(data_type: DataType) -> Self {
        Self { data_type, limited_text: None }
    }
}

/// Flink's `STRING` is a `VARCHAR` of this length.
const UNLIMITED: u32 = i32::MAX as u32;

const NAMES: &str = "STRING INT BIGINT DOUBLE BOOLEAN TIMESTAMP DATE DECIMAL FLOAT SMALLINT TINYINT BINARY STRUCT \
    ARRAY MAP ROW INTEGER LONG SHORT BYTE BYTES VARBINARY VARCHAR CHAR CHARACTER REAL NUMERIC DEC BOOL \
    TIMESTAMP_LTZ TIMESTAMP_NTZ";

pub(super) fn is_type_name(keyword: &str) -> bool {
    NAMES.split(' ').any(|name| name == keyword)
}

pub(super) fn scalar(tokens: &mut Tokens) -> Result<Declared, DdlError> {
    let &Token::Word(word) = tokens.peek() else { return Err(tokens.expected("a type such as STRING or BIGINT")) };
    let start = tokens.offset();
    tokens.advance();
    let data_type = match word.to_ascii_uppercase().as_str() {
        "BOOLEAN" | "BOOL" => DataType::Boolean,
        "TINYINT" | "BYTE" => DataType::Byte,
        "SMALLINT" | "SHORT" => DataType::Short,
        "INT" | "INTEGER" => DataType::Integer,
        "BIGINT" | "LONG" => DataType::Long,
        "FLOAT" | "REAL" => DataType::Float,
        "DOUBLE" => {
            tokens.eat_words("PRECISION");
            DataType::Double
        }
        "DECIMAL" | "DEC" | "NUMERIC" => decimal(tokens)?,
        "STRING" => DataType::String,
        "VARCHAR" => return text(tokens, "varchar", UNLIMITED),
        "CHAR" | "CHARACTER" if tokens.eat_words("VARYING") => return text(tokens, "varchar", UNLIMITED),
        "CHAR" | "CHARACTER" => return text(tokens, "char", 1),
        "BYTES" => DataType::Binary,
        // Delta has nowhere to keep a binary length.
        "BINARY" | "VARBINARY" => argument(tokens, "a length", 1..=UNLIMITED).map(|_| DataType::Binary)?,
        "DATE" => DataType::Date,
        keyword @ ("TIMESTAMP" | "TIMESTAMP_LTZ" | "TIMESTAMP_NTZ") => timestamp(tokens, keyword)?,
        unknown => return Err(tokens.error_at(start, unknown_type(word, unknown))),
    };
    Ok(data_type.into())
}

fn unknown_type(written: &str, keyword: &str) -> String {
    let substitute = match keyword {
        "TIME" | "INTERVAL" | "VARIANT" | "JSON" | "TEXT" | "UUID" | "RAW" | "VOID" => "STRING",
        "DATETIME" | "TIMESTAMPTZ" => "TIMESTAMP",
        "MULTISET" | "LIST" => "ARRAY",
        "BLOB" => "BINARY",
        "NOT" | "NULL" | "COMMENT" | "FIRST" | "AFTER" => return format!("expected a type before '{written}'"),
        _ => {
            return format!("expected a type, found '{written}'; did you mean {}?", nearest(keyword, NAMES.split(' ')));
        }
    };
    format!("the type {keyword} is not supported; use {substitute}")
}

fn number(tokens: &mut Tokens, what: &str, range: RangeInclusive<u32>) -> Result<u32, DdlError> {
    let number = tokens.keyword().and_then(|word| word.parse().ok()).filter(|number| range.contains(number));
    let number = number.ok_or_else(|| tokens.expected(&format!("{what} from {} to {}", range.start(), range.end())))?;
    tokens.advance();
    Ok(number)
}

/// An optional `(n)`.
fn argument(tokens: &mut Tokens, what: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, DdlError> {
    if !tokens.eat('(') {
        return Ok(None);
    }
    let number = number(tokens, what, range)?;
    tokens.expect(')').map(|()| Some(number))
}

fn decimal(tokens: &mut Tokens) -> Result<DataType, DdlError> {
    if !tokens.eat('(') {
        return Ok(DataType::Decimal { precision: 10, scale: 0 });
    }
    let precision = number(tokens, "a precision", 1..=MAX_DECIMAL_DIGITS.into())?;
    let scale = if tokens.eat(',') { number(tokens, "a scale", 0..=precision)? } else { 0 };
    tokens.expect(')').map(|()| DataType::Decimal { precision: precision as u8, scale: scale as u8 })
}

fn text(tokens: &mut Tokens, kind: &str, default_length: u32) -> Result<Declared, DdlError> {
    let length = argument(tokens, "a length", 1..=UNLIMITED)?.unwrap_or(default_length);
    Ok(Declared {
        data_type: DataType::String,
        limited_text: (length < UNLIMITED).then(|| format!("{kind}({length})")),
    })
}

/// Delta keeps microseconds, whatever precision is declared.
fn timestamp(tokens: &mut Tokens, keyword: &str) -> Result<DataType, DdlError> {
    let digits = argument(tokens, "a precision", 0..=9)?.unwrap_or(6);
    let mut says = |phrase| keyword == "TIMESTAMP" && tokens.eat_words(phrase);
    let is_zoneless = keyword == "TIMESTAMP_NTZ" || says("WITHOUT TIME ZONE");
    let is_instant =
        !is_zoneless && (keyword == "TIMESTAMP_LTZ" || says("WITH LOCAL TIME ZONE") || says("WITH TIME ZONE"));
    tokens.times.push(TimeType { is_instant, digits });
    Ok(if is_zoneless { DataType::TimestampNtz } else { DataType::Timestamp })
}
