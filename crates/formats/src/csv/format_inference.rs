//! Learning a column's format from its cells.

use super::{
    CellValue, ColumnFormat, CsvOptions, DateOrder, DecimalMark,
    cell_value::{comma_number, parse_word, starts_like_a_number},
    column_format::Proof,
    dates::Date,
    money::Amount,
    numbers::Number,
};
use crate::date_format;

/// What a column's cells have shown so far.
#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    column_format: ColumnFormat,
    /// It has a [`Clue::PointBeforeThreeDigits`].
    may_group: bool,
    has_commas: bool,
    has_words: bool,
}

/// Gathers each column's format from all its cells. Their order does not matter.
#[derive(Clone, Debug)]
pub(super) struct FormatInference<'a> {
    columns: Vec<Seen>,
    options: &'a CsvOptions,
}

impl<'a> FormatInference<'a> {
    pub fn new(columns: usize, options: &'a CsvOptions) -> Self {
        Self {
            columns: vec![Seen { column_format: ColumnFormat::given(options), ..Seen::default() }; columns],
            options,
        }
    }

    /// Counts one cell. A column past the last is ignored.
    #[inline]
    pub fn observe(&mut self, column: usize, cell: &str) {
        let (cell, options) = (without_signs(cell), self.options);
        let Some(seen) = self.columns.get_mut(column) else { return };
        let clue = starts_like_a_number(cell).then(|| clue(cell, options)).flatten();
        match clue {
            Some(Clue::PlainPoint) => seen.column_format.decimal.add(DecimalMark::Point),
            Some(Clue::PointBeforeThreeDigits) => seen.may_group = true,
            Some(Clue::Decimal(Some(mark))) => seen.column_format.decimal.add(mark),
            Some(Clue::Decimal(None)) => seen.column_format.beside_commas = true,
            Some(Clue::Order(Some(order))) => seen.column_format.order.add(order),
            _ => {}
        }
        seen.column_format.needs_quotes |= clue.is_some() && cell.contains(',');
        seen.has_commas |= matches!(clue, Some(Clue::Decimal(_)));
        if !seen.has_words && matches!(clue, None | Some(Clue::Order(_))) {
            let is_null = || cell.is_empty() || options.is_null(cell.as_bytes());
            seen.has_words = clue.is_some() || (!is_null() && parse_word(cell) == CellValue::Text);
        }
    }

    /// Whether the column is one of numbers with decimal commas.
    pub fn has_decimal_commas(&self, column: usize) -> bool {
        let Seen { column_format, has_commas, has_words, .. } = self.columns[column];
        has_commas && column_format.decimal == Proof::Known(DecimalMark::Comma) && !has_words
    }

    /// Whether the column is one of numbers such as `1,250`, whose commas may be decimal ones.
    pub fn has_unproven_commas(&self, column: usize) -> bool {
        let Seen { column_format, has_commas, has_words, .. } = self.columns[column];
        has_commas && column_format.decimal == Proof::Unknown && !has_words
    }

    /// Whether the column has a cell such as `1.200`, and none that shows what the point is.
    pub fn has_unproven_points(&self, column: usize) -> bool {
        self.columns[column].may_group && self.columns[column].column_format.decimal == Proof::Unknown
    }

    pub fn of(&self, column: usize) -> ColumnFormat {
        let Seen { column_format, has_commas, has_words, .. } = self.columns[column];
        ColumnFormat { only_points: !has_commas && !has_words, ..column_format }
    }
}

/// The cell without white space, or an amount's signs.
fn without_signs(cell: &str) -> &str {
    let cell = cell.trim();
    Amount::parse(cell).map_or(cell, |amount| amount.digits)
}

/// Whether this cell's meaning hangs on the rest of its column, or could change the meaning of another cell.
#[inline]
pub fn needs_whole_column(cell: &str, options: &CsvOptions) -> bool {
    let cell = without_signs(cell);
    starts_like_a_number(cell) && matches!(clue(cell, options), Some(Clue::Decimal(_) | Clue::Order(_)))
}

/// What a cell adds to a question that the user left open. `None` inside asks the question without answering it.
#[derive(Clone, Copy)]
enum Clue {
    /// A number that answers no question.
    Number,
    /// A number such as `1.5`, which only confirms what is assumed anyway.
    PlainPoint,
    /// A number such as `1.200`, which either mark can read.
    PointBeforeThreeDigits,
    Decimal(Option<DecimalMark>),
    Order(Option<DateOrder>),
}

fn clue(cell: &str, options: &CsvOptions) -> Option<Clue> {
    let point = Number::parse(cell, DecimalMark::Point);
    if point.is_some_and(|number| !number.depends_on_mark()) {
        return Some(Clue::Number);
    }
    let clue = match (point, comma_number(cell)) {
        (None, None) => return order_clue(cell, options),
        (None, Some(_)) => Clue::Decimal(Some(DecimalMark::Comma)),
        (Some(number), None) if number.is_grouped_by_commas() => Clue::Decimal(Some(DecimalMark::Point)),
        (Some(number), Some(_)) if number.is_grouped_by_commas() => Clue::Decimal(None),
        (Some(_), None) => Clue::PlainPoint,
        (Some(_), Some(_)) => Clue::PointBeforeThreeDigits,
    };
    Some(if options.decimal.is_none() { clue } else { Clue::Number })
}

fn order_clue(cell: &str, options: &CsvOptions) -> Option<Clue> {
    // Only a date that starts with one or two digits has an order, which spares parsing ISO dates here.
    if options.date_order.is_some() || cell.bytes().take(3).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let date = Date::parse(cell).filter(|date| matches!(date, Date::ByOrder { .. }))?;
    date_format::first_match(cell, &options.date_formats).is_none().then(|| Clue::Order(date.proven_order()))
}

#[cfg(test)]
mod tests {
    use lakegate_rules::Ambiguity;

    use rand::prelude::*;

    use super::super::{column_format::PlainFractions, read_cell, read_number, testing::random_text};
    use super::CellValue::{Bool, DateTime, NonFinite, NullWord, Number, SignedNumber, Text};
    use super::*;

    const WHICH_MARK: CellValue = CellValue::WHICH_MARK;
    const WHICH_ORDER: CellValue = CellValue::Ambiguous(Ambiguity::DateOrder);

    fn format_of<'a>(cells: impl IntoIterator<Item = &'a str>, options: &CsvOptions) -> ColumnFormat {
        let mut column_formats = FormatInference::new(1, options);
        cells.into_iter().for_each(|cell| column_formats.observe(0, cell));
        column_formats.of(0)
    }

    fn assert_column(column: &[(&str, CellValue)], options: &CsvOptions) {
        let column_format = format_of(column.iter().map(|(cell, _)| *cell), options);
        for (cell, expected) in column {
            assert_eq!(read_cell(cell, column_format, options, &mut String::new()), *expected, "{cell} in {column:?}");
        }
    }

    #[test]
    fn the_whole_column_decides() {
        let columns: &[&[(&str, CellValue)]] = &[
            &[("6,718", WHICH_MARK), ("12", Number("12")), ("1.234", WHICH_MARK)],
            &[("6,718", Number("6718")), ("1,478,026", Number("1478026"))],
            &[("6,718", Number("6718")), ("1.5", Number("1.5"))],
            &[("6,718", Number("6.718")), ("1,5", Number("1.5")), ("1.234", Number("1234"))],
            &[("1.5", Number("1.5")), ("1,5", WHICH_MARK), ("1,234.5", WHICH_MARK), ("1.234", WHICH_MARK)],
            &[("192.168.100.200", Text), ("1.234", Number("1.234"))],
            &[("1.100.100.100", Number("1100100100")), ("1.234.567", Number("1234567"))],
            &[("03/02/2026", WHICH_ORDER), ("05/05/2026", DateTime("2026-05-05"))],
            &[("03.02.2026", DateTime("2026-02-03")), ("25.01.2026", DateTime("2026-01-25"))],
            &[("2/1/2020", DateTime("2020-02-01")), ("1/22/2020 17:00", DateTime("2020-01-22T17:00:00"))],
            &[("25/1/2026", WHICH_ORDER), ("1/25/2026", WHICH_ORDER), ("2026/1/5", DateTime("2026-01-05"))],
            &[("3/22/20", CellValue::Ambiguous(Ambiguity::DateFormat))],
            &[("+49", SignedNumber("49")), ("01234", Text), ("TRUE", Bool(true)), ("N/A", NullWord), ("Na", Text)],
            &[("-Infinity", NonFinite(f64::NEG_INFINITY)), ("inf", NonFinite(f64::INFINITY)), ("Nan", Text)],
        ];
        columns.iter().for_each(|column| assert_column(column, &CsvOptions::default()));
    }

    #[test]
    fn flags_beat_the_column() {
        let options = CsvOptions {
            decimal: Some(DecimalMark::Comma),
            date_order: Some(DateOrder::Dmy),
            date_formats: vec!["%Y%m%d".into()],
            ..CsvOptions::default()
        };
        assert_column(&[("1,250", Number("1.250")), ("1.5", Text)], &options);
        assert_column(&[("03/02/2026", DateTime("2026-02-03")), ("1/22/2020", Text)], &options);
        assert_column(&[("20260105", DateTime("2026-01-05"))], &options);
        let column_format = ColumnFormat::given(&options);
        assert_eq!(read_number("20260105", column_format, &options, &mut String::new()), Number("20260105"));
        assert!(
            column_format.plain_fractions(&options) == PlainFractions::None && !needs_whole_column("1,5", &options)
        );
    }

    #[test]
    fn only_unusual_spellings_need_the_whole_column() {
        for cell in ["1,5", "6,718", "1.234.567", "25.01.2026", "03/02/2026"] {
            assert!(needs_whole_column(cell, &CsvOptions::default()), "{cell}");
        }
        for cell in ["1.5", "1.234", "12", "2026-01-05", "05/05/2026", "192.168.100.200", "a, b", ""] {
            assert!(!needs_whole_column(cell, &CsvOptions::default()), "{cell}");
        }
    }

    #[test]
    fn skipping_the_scan_changes_no_cell_and_numbers_are_json() {
        let pieces =
            ["1", "0", "25", "234", "2026", ".", ".", ",", "/", "-", "+", " ", "e", ":", "年", "Jan", "\u{2212}"];
        let (mut rng, options) = (StdRng::seed_from_u64(2), CsvOptions::default());
        for _ in 0..20_000 {
            let column = [(); 3].map(|()| random_text(&mut rng, &pieces, 7));
            let cells = column.each_ref().map(|cell| cell.trim());
            let column_format = format_of(cells, &options);
            let skips_scan = !cells.iter().any(|cell| needs_whole_column(cell, &options));
            for cell in cells {
                let (mut scratch, mut other) = (String::new(), String::new());
                let cell_value = read_cell(cell, column_format, &options, &mut scratch);
                if let Number(literal) | SignedNumber(literal) = cell_value {
                    assert!(serde_json::from_str::<&serde_json::value::RawValue>(literal).is_ok(), "{cell}");
                }
                if skips_scan {
                    assert_eq!(
                        cell_value,
                        read_cell(cell, ColumnFormat::given(&options), &options, &mut other),
                        "{cells:?}"
                    );
                }
            }
        }
    }
}
