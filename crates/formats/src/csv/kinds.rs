//! What kind of value a cell or a column contains, as far as the first rows show.

use lakegate_rules::Ambiguity;

use super::{CellValue, ColumnFormat, CsvOptions, header::Line, money::Amount, read_cell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CellKind {
    Number,
    DateTime,
    Boolean,
    /// Text that names no column: a time of day, an address, a UUID, a key such as `K-42`.
    Code,
    Word,
}

impl CellKind {
    /// None for a null.
    pub(super) fn of(cell: &str, options: &CsvOptions) -> Option<Self> {
        let cell = Amount::parse(cell).map_or(cell, |amount| amount.digits);
        let digits = cell.strip_suffix('%').unwrap_or(cell);
        let is_figure = digits.starts_with(|first: char| first.is_ascii_digit());
        let is_uuid = cell.len() >= 32 && cell.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let is_key = cell.bytes().filter(u8::is_ascii_digit).count() >= 2
            && cell.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_lowercase());
        let is_mail = cell.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
        Some(match read_cell(digits, ColumnFormat::default(), options, &mut String::new()) {
            _ if cell.is_empty() || options.is_null(cell.as_bytes()) => return None,
            CellValue::NullWord | CellValue::NonFinite(_) => return None,
            CellValue::Bool(_) => Self::Boolean,
            CellValue::DateTime(_) | CellValue::Ambiguous(Ambiguity::DateOrder | Ambiguity::DateFormat) => {
                Self::DateTime
            }
            CellValue::Text if is_figure && digits.bytes().all(|byte| byte.is_ascii_digit()) => Self::Number,
            CellValue::Text if is_figure && !digits.contains(char::is_alphabetic) => Self::Code,
            CellValue::Text if is_uuid || is_key || is_mail || cell.contains("://") => Self::Code,
            CellValue::Text => Self::Word,
            _ => Self::Number,
        })
    }

    /// The kind of most of the column's values, or else words. None if it has only nulls.
    pub(super) fn of_column(rows: &[Line], column: usize, options: &CsvOptions) -> Option<Self> {
        let kinds: Vec<_> = rows.iter().filter_map(|row| Self::of(row.content(column), options)).collect();
        let is_usual = |kind: &Self| kinds.iter().filter(|other| *other == kind).count() * 2 > kinds.len();
        let usual = [Self::Number, Self::DateTime, Self::Boolean, Self::Code].into_iter().find(is_usual);
        (!kinds.is_empty()).then_some(usual.unwrap_or(Self::Word))
    }
}
