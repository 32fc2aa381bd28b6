//! A row's JSON as the typed values that its event says it has.

use std::{borrow::Cow, rc::Rc};

use arrow::datatypes::i256;
use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;
use lakegate_rules::{Evidence, IsoDateTime, MAX_DECIMAL_DIGITS, Number};

use super::raw_json::{DEEPEST_EVENT, members, text};
use crate::{
    Record, Value, ValueWriter,
    json_text::{Cursor, Parsed, Token},
    value::{Stated, time_of_day, wall_clock},
};

/// What Spark and Flink make of a database's decimal that has no size: 20 digits before the point, and 18 after.
const UNSIZED_DECIMAL: (u32, u32) = (20, 18);
const MICROS_PER_DAY: i64 = 86_400_000_000;

pub type RowTypes = IndexMap<String, ColumnType, RandomState>;

pub enum ColumnType {
    /// The evidence gives a new column its type.
    Scalar(Encoding, Evidence),
    Struct(RowTypes),
    List(Box<ColumnType>),
}

/// How a value is written. A time counts units of a second's `digits`-th decimal place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Json,
    /// A number, or its text.
    Float,
    NumberText,
    /// Base64 of a decimal's digits in two's complement.
    Unscaled {
        scale: i32,
    },
    /// The same as the `value` of an object, beside its `scale`.
    ScaledStruct,
    Base64,
    /// Each character is a byte.
    Latin1,
    Days,
    /// Since 1970, as if the clock were in UTC.
    WallClock {
        digits: u32,
    },
    TimeOfDay {
        digits: u32,
    },
    /// A date or a wall clock. A `Z` after it means nothing.
    LocalText,
    InstantText,
}

impl ColumnType {
    pub fn unsized_decimal(encoding: Encoding) -> Self {
        Self::Scalar(encoding, Evidence::of_decimal(UNSIZED_DECIMAL.0, UNSIZED_DECIMAL.1))
    }
}

/// Most events repeat the types of the one before, which are then stepped over with one comparison.
#[derive(Default)]
pub struct TypeCache<'a> {
    last: Option<(&'a str, Option<Rc<RowTypes>>)>,
    all: HashMap<&'a str, Option<Rc<RowTypes>>>,
}

impl<'a> TypeCache<'a> {
    pub fn read(
        &mut self,
        cursor: &mut Cursor<'a>,
        parse: fn(&str) -> Option<RowTypes>,
    ) -> Parsed<Option<Rc<RowTypes>>> {
        if cursor.peek() != b'{' {
            return cursor.skip(DEEPEST_EVENT).map(|_| None);
        }
        if let Some((_, types)) = self.last.as_ref().filter(|(json, _)| cursor.eat(json.as_bytes())) {
            return Ok(types.clone());
        }
        let json = cursor.skip(DEEPEST_EVENT)?;
        let types = self.all.entry(json).or_insert_with(|| parse(json).map(Rc::new)).clone();
        self.last = Some((json, types.clone()));
        Ok(types)
    }
}

/// A value that is not what its type says stays as it was written, for its column to reject.
pub fn typed_row<'a>(json: &'a str, types: &RowTypes) -> Parsed<Record<'a>> {
    let mut record = Record::with_stated_types(types.len());
    object(&mut Cursor::new(json, 0), Some(types), &mut record).map(|()| record)
}

fn object<'a>(cursor: &mut Cursor<'a>, types: Option<&RowTypes>, out: &mut Record<'a>) -> Parsed<()> {
    out.begin_struct();
    cursor.peek();
    let (mut more, mut index) = (cursor.open(b'}'), 0);
    while more {
        let name = cursor.key()?;
        let expected = types.and_then(|types| types.get_index(index)).filter(|(expected, _)| **expected == name);
        let of = expected.map(|(_, of)| of).or_else(|| types?.get(&*name));
        out.key(Value::Text(name));
        value(cursor, of, out)?;
        (more, index) = (cursor.more(b'}')?, index + 1);
    }
    out.end_struct();
    Ok(())
}

fn value<'a>(cursor: &mut Cursor<'a>, of: Option<&ColumnType>, out: &mut Record<'a>) -> Parsed<()> {
    match (cursor.peek(), of) {
        (b'n', _) => cursor.skip(0).map(|_| out.value(Value::Null))?,
        (b'{', Some(&ColumnType::Scalar(Encoding::ScaledStruct, evidence)))
            if let Some(decimal) = scaled_struct(cursor.clone().skip(DEEPEST_EVENT)?) =>
        {
            cursor.skip(DEEPEST_EVENT)?;
            let digits = Number::parse(&decimal.text()).map(|it| Evidence::of_decimal(it.whole_digits(), it.scale()));
            out.stated_value(decimal, Stated { evidence: evidence.with(digits.unwrap_or_default()), text: None });
        }
        (b'{', Some(ColumnType::Struct(types))) => object(cursor, Some(types), out)?,
        (b'{', _) => object(cursor, None, out)?,
        (b'[', _) => {
            let item = if let Some(ColumnType::List(item)) = of { Some(&**item) } else { None };
            out.begin_list();
            let mut more = cursor.open(b']');
            while more {
                value(cursor, item, out)?;
                more = cursor.more(b']')?;
            }
            out.end_list();
        }
        (_, Some(&ColumnType::Scalar(encoding, evidence))) => {
            let token = cursor.token()?;
            let is_encoded = matches!(encoding, Encoding::Unscaled { .. } | Encoding::Base64 | Encoding::Latin1);
            let text =
                if let (Token::Text(Cow::Borrowed(text)), false) = (&token, is_encoded) { Some(*text) } else { None };
            out.stated_value(decode(encoding, &token).unwrap_or_else(|| as_written(token)), Stated { evidence, text });
        }
        _ => out.value(as_written(cursor.token()?)),
    }
    Ok(())
}

fn as_written(token: Token<'_>) -> Value<'_> {
    match token {
        Token::Bool(truth) => Value::Boolean(truth),
        Token::NonFinite(float) => Value::Double(float),
        Token::Text(text) => Value::Text(text),
        Token::Number(number) => exact(number).unwrap_or(Value::Text(number.text().into())),
    }
}

fn exact(number: Number<'_>) -> Option<Value<'static>> {
    if let Some(integer) = number.to_long().filter(|_| number.is_integer_literal()) {
        return Some(Value::Integer(integer));
    }
    let decimal = u8::try_from(number.scale())
        .ok()
        .filter(|scale| *scale <= MAX_DECIMAL_DIGITS)
        .and_then(|scale| Some(Value::Decimal { unscaled: number.to_decimal(MAX_DECIMAL_DIGITS, scale)?, scale }));
    decimal.or_else(|| number.to_double().filter(|(_, is_same)| *is_same).map(|(double, _)| Value::Double(double)))
}

fn decode(encoding: Encoding, token: &Token<'_>) -> Option<Value<'static>> {
    Some(match (encoding, token) {
        (Encoding::Float, Token::Number(number)) => Value::Double(number.to_double()?.0),
        (Encoding::Float, Token::Text(text)) => Value::Double(text.parse().ok()?),
        (Encoding::NumberText, Token::Text(text)) => match text.parse() {
            Ok(integer) => Value::Integer(integer),
            Err(_) => exact(Number::parse(without_zerofill(text))?)?,
        },
        (Encoding::Unscaled { scale }, Token::Text(base64)) => unscaled(base64, scale)?,
        (Encoding::Base64, Token::Text(base64)) => Value::Bytes(BASE64_STANDARD.decode(&**base64).ok()?.into()),
        (Encoding::Latin1, Token::Text(text)) => {
            Value::Bytes(text.chars().map(|it| u8::try_from(it).ok()).collect::<Option<Vec<_>>>()?.into())
        }
        (Encoding::Days, Token::Number(number)) => Value::Date(number.to_long()?.try_into().ok()?),
        (Encoding::WallClock { digits }, Token::Number(number)) => wall_clock(number.to_long()?, digits)?,
        (Encoding::TimeOfDay { digits }, Token::Number(number)) => {
            Value::Text(time_of_day(number.to_long()?, digits).into())
        }
        (Encoding::LocalText, Token::Text(text)) => {
            let text = text.strip_suffix('Z').unwrap_or(text);
            match IsoDateTime::parse(text.as_bytes()).filter(|it| it.offset_seconds.is_none())? {
                time if time.rounded => Value::Text(text.to_owned().into()),
                time if time.has_time => Value::TimestampNtz(time.local_micros),
                date => Value::Date((date.local_micros / MICROS_PER_DAY) as i32),
            }
        }
        (Encoding::InstantText, Token::Text(text)) => {
            let time = IsoDateTime::parse(text.as_bytes()).filter(|it| !it.rounded)?;
            Value::Timestamp(time.local_micros - i64::from(time.offset_seconds?) * 1_000_000)
        }
        _ => return None,
    })
}

fn without_zerofill(text: &str) -> &str {
    let zeros = text.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
    &text[zeros..]
}

fn scaled_struct(json: &str) -> Option<Value<'static>> {
    let member = |wanted| members(json).find(|(name, _)| name == wanted).map(|(_, value)| value);
    unscaled(&text(member("value")?)?, member("scale")?.parse().ok()?)
}

/// A decimal with more digits than Delta's is its exact text.
fn unscaled(base64: &str, scale: i32) -> Option<Value<'static>> {
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    let mut extended = [if *bytes.first()? > 127 { 0xff } else { 0 }; 32];
    extended[32usize.checked_sub(bytes.len())?..].copy_from_slice(&bytes);
    let digits = i256::from_be_bytes(extended);
    if let (Some(unscaled), Ok(scale)) = (digits.to_i128(), u8::try_from(scale)) {
        return Some(Value::Decimal { unscaled, scale });
    }
    let digits = digits.to_string();
    let text = match usize::try_from(scale) {
        Ok(0) => digits,
        Ok(scale) if scale < digits.trim_start_matches('-').len() => {
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            format!("{whole}.{fraction}")
        }
        _ => format!("{digits}e{}", -i64::from(scale)),
    };
    Some(Number::parse(&text).and_then(exact).unwrap_or(Value::Text(text.into())))
}
