//! What one cell means in its column's format.

use lakegate_rules::Ambiguity;

use super::{
    ColumnFormat, CsvOptions, DateOrder, DecimalMark,
    column_format::{PlainFractions, Proof},
    dates::Date,
    money::Amount,
    numbers::{Number, non_finite},
};
use crate::date_format;

/// What a cell's text spells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellValue<'x> {
    /// A JSON number literal with all the cell's digits.
    Number(&'x str),
    /// The same without its leading `+`. A number column takes it, but may be a phone number.
    SignedNumber(&'x str),
    /// The same without a currency sign or brackets. Only a declared number column reads it so.
    Amount(&'x str),
    NonFinite(f64),
    Bool(bool),
    /// `YYYY-MM-DD`, perhaps with `THH:MM:SS`, a fraction and `±HH:MM`. The month may not have that day.
    DateTime(&'x str),
    /// `NULL`, `null`, `\N`, `NA` or `N/A`.
    NullWord,
    /// A number or date with several meanings, and the option that chooses one.
    Ambiguous(Ambiguity),
    Text,
}

impl CellValue<'_> {
    pub(super) const WHICH_MARK: Self = Self::Ambiguous(Ambiguity::Decimal);
}

/// Reads a trimmed cell. The user's date formats come first, so under `%Y%m%d` eight digits are a date.
pub fn read_cell<'x>(
    cell: &'x str,
    column_format: ColumnFormat,
    options: &CsvOptions,
    scratch: &'x mut String,
) -> CellValue<'x> {
    if let Some(matched) = date_format::first_match(cell, &options.date_formats) {
        return CellValue::DateTime(matched.iso(scratch));
    }
    if let Some(number) = find_number(cell, column_format, options) {
        return number_value(number, scratch);
    }
    match Date::parse(cell) {
        Some(date) => date_value(date, column_format.order.unless_given(options.date_order), scratch),
        None => parse_word(cell),
    }
}

/// Reads a trimmed cell of a number column: as [`read_cell`], but never as a date, and perhaps as money.
pub fn read_number<'x>(
    cell: &'x str,
    column_format: ColumnFormat,
    options: &CsvOptions,
    scratch: &'x mut String,
) -> CellValue<'x> {
    match find_number(cell, column_format, options) {
        Some(number) => number_value(number, scratch),
        None => match Amount::parse(cell).and_then(|it| Some((find_number(it.digits, column_format, options)?, it))) {
            Some((Found::Certain(number), it)) => CellValue::Amount(number.negated_if(it.is_negative).literal(scratch)),
            Some((Found::Ambiguous, _)) => CellValue::WHICH_MARK,
            None => parse_word(cell),
        },
    }
}

/// Reads a trimmed cell of a column that is declared boolean, as PostgreSQL, MySQL and Spark do.
#[inline]
pub(super) fn read_boolean(cell: &[u8]) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell));
    let truth = is_one_of(["t", "1", "true", "y", "yes"]);
    (truth || is_one_of(["f", "0", "false", "n", "no"])).then_some(truth)
}

enum Found<'x> {
    Certain(Number<'x>),
    Ambiguous,
}

fn find_number<'x>(cell: &'x str, column_format: ColumnFormat, options: &CsvOptions) -> Option<Found<'x>> {
    if !starts_like_a_number(cell) {
        return None;
    }
    let decimal = column_format.decimal.unless_given(options.decimal);
    if let Proof::Known(mark) = decimal {
        return Number::parse(cell, mark).map(Found::Certain);
    }
    let point = Number::parse(cell, DecimalMark::Point);
    if let Some(plain) = point.filter(|number| !number.is_grouped_by_commas()) {
        let may_group = column_format.plain_fractions(options) != PlainFractions::All
            && plain.depends_on_mark()
            && comma_number(cell).is_some();
        return Some(if may_group { Found::Ambiguous } else { Found::Certain(plain) });
    }
    match (point, comma_number(cell)) {
        (None, None) => None,
        (Some(only), None) | (None, Some(only)) if decimal == Proof::Unknown => Some(Found::Certain(only)),
        _ => Some(Found::Ambiguous),
    }
}

fn number_value<'x>(found: Found<'x>, scratch: &'x mut String) -> CellValue<'x> {
    match found {
        Found::Certain(number) if number.has_plus() => CellValue::SignedNumber(number.literal(scratch)),
        Found::Certain(number) => CellValue::Number(number.literal(scratch)),
        Found::Ambiguous => CellValue::WHICH_MARK,
    }
}

fn date_value<'x>(date: Date<'_>, order: Proof<DateOrder>, scratch: &'x mut String) -> CellValue<'x> {
    let date_time = match (date, order) {
        (Date::Certain(date_time), _) => Some(date_time),
        (Date::TwoDigitYear, _) => return CellValue::Ambiguous(Ambiguity::DateFormat),
        (Date::ByOrder { dmy, .. }, Proof::Known(DateOrder::Dmy)) => dmy,
        (Date::ByOrder { mdy, .. }, Proof::Known(DateOrder::Mdy)) => mdy,
        (Date::ByOrder { dmy, mdy }, Proof::Unknown) if date.proven_order().is_some() => dmy.or(mdy),
        (Date::ByOrder { .. }, _) => return CellValue::Ambiguous(Ambiguity::DateOrder),
    };
    date_time.map_or(CellValue::Text, |date_time| CellValue::DateTime(date_time.iso(scratch)))
}

pub(super) fn parse_word(cell: &str) -> CellValue<'static> {
    match cell {
        "NULL" | "null" | "\\N" | "NA" | "N/A" => CellValue::NullWord,
        _ if cell.eq_ignore_ascii_case("true") => CellValue::Bool(true),
        _ if cell.eq_ignore_ascii_case("false") => CellValue::Bool(false),
        _ => non_finite(cell).map_or(CellValue::Text, CellValue::NonFinite),
    }
}

#[inline]
pub(super) fn starts_like_a_number(cell: &str) -> bool {
    matches!(cell.as_bytes().first(), Some(b'0'..=b'9' | b'-' | b'+' | b'.' | b',')) || cell.starts_with('\u{2212}')
}

/// The cell under a decimal comma that nothing has established yet.
pub(super) fn comma_number(cell: &str) -> Option<Number<'_>> {
    Number::parse(cell, DecimalMark::Comma).filter(|number| !number.looks_like_an_address())
}
