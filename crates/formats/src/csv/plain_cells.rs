//! The cells that a column takes with no further thought.

use lakegate_rules::{TypeSource, ValueRules};

use super::{
    Cell, CsvSyntax, cell::Heading, cell_value::read_boolean, collisions::may_collide, column_format::PlainFractions,
};
use crate::{
    DecodeError,
    validate::{Column, FastPath, PlainNumber, Restriction},
};

/// What decides on one column's cells, gathered so that a loop over them keeps it in registers.
#[derive(Clone, Copy)]
pub(super) struct PlainCells<'s> {
    syntax: &'s CsvSyntax,
    /// Whether a cell that starts with neither a backslash nor `#` can be a null or a sheet's error.
    has_own_nulls: bool,
    has_plain_dates: bool,
    /// Whether the column's type is still open. Quotes or spellings may then say that a number is text.
    is_new: bool,
    has_collisions: bool,
    fractions: PlainFractions,
    padded_scale: Option<usize>,
}

impl<'s> PlainCells<'s> {
    pub fn new(syntax: &'s CsvSyntax, heading: &Heading, column: &Column) -> Self {
        Self {
            syntax,
            has_own_nulls: !syntax.options.nulls.is_empty(),
            has_plain_dates: syntax.options.date_formats.is_empty(),
            is_new: column.type_source == TypeSource::Values,
            has_collisions: heading.column_format.has_collisions,
            fractions: heading.plain_fractions,
            padded_scale: heading.padded_scale,
        }
    }

    /// Stores the cells as the rows from `row` on, up to the first that needs the validator, and says how many it took.
    pub fn push_all<'c>(
        self,
        column: &mut Column,
        row: usize,
        cells: impl Iterator<Item = &'c Cell>,
        text: &str,
        scratch: &mut String,
        rules: &ValueRules,
    ) -> usize {
        // Each call is compiled to a loop for one type.
        macro_rules! push_all {
            ($fast_path:expr) => {{
                let mut taken = 0;
                for cell in cells {
                    let is_taken = (column.nullable || !cell.is_empty())
                        && self.push_as($fast_path, column, row + taken, cell, text, scratch, rules).unwrap_or(false);
                    if !is_taken {
                        break;
                    }
                    taken += 1;
                }
                taken
            }};
        }
        match column.fast_path {
            FastPath::Text => push_all!(FastPath::Text),
            FastPath::Long => push_all!(FastPath::Long),
            FastPath::Double => push_all!(FastPath::Double),
            FastPath::Boolean => push_all!(FastPath::Boolean),
            FastPath::Timestamp => push_all!(FastPath::Timestamp),
            FastPath::Date => push_all!(FastPath::Date),
            other => push_all!(other),
        }
    }

    /// Stores the cell as row `row` and returns true, unless it needs the validator. `fast_path` is the column's own.
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "it is inlined")]
    pub fn push_as(
        self,
        fast_path: FastPath,
        column: &mut Column,
        row: usize,
        cell: &Cell,
        text: &str,
        scratch: &mut String,
        rules: &ValueRules,
    ) -> Result<bool, DecodeError> {
        if cell.is_empty() {
            let may_be_text = cell.is_quoted() && matches!(fast_path, FastPath::Text | FastPath::None);
            if column.restriction != Restriction::UnusedHint && !may_be_text {
                return Ok(true);
            }
        }
        column.buffer.pad_to(row);
        let (rest, length) = cell.value_and_rest(text, scratch);
        let value = &rest[..length];
        // A cell's length is hard to predict, and its first byte is not.
        if self.has_own_nulls || matches!(cell.bytes(text).first(), Some(b'\\' | b'#')) {
            let is_null = !cell.is_quoted() && self.syntax.options.is_null(cell.bytes(text));
            if is_null || (self.syntax.is_sheet && value.starts_with(b"#")) {
                return Ok(false);
            }
        }
        let stored = match fast_path {
            FastPath::Text => column.push_text_as(fast_path, rest, length, rules),
            FastPath::Date | FastPath::Timestamp if self.has_plain_dates => {
                column.push_text_as(fast_path, rest, length, rules)
            }
            FastPath::Boolean => {
                let truth = plain_boolean(value).or_else(|| read_boolean(value).filter(|_| !self.is_new));
                truth.map(|truth| column.buffer.push_word(truth.into()))
            }
            FastPath::Double | FastPath::Decimal { .. }
                if self.is_new
                    && self.syntax.column_formats.is_none()
                    && may_collide(value.trim_ascii(), self.padded_scale) =>
            {
                return Err(DecodeError::NeedsScan);
            }
            _ => self.number(cell, rest, length).and_then(|number| column.push_plain_as(fast_path, number)),
        };
        Ok(stored.is_some())
    }

    #[inline(always)]
    fn number(self, cell: &Cell, rest: &[u8], length: usize) -> Option<PlainNumber> {
        // A date format can claim digits too.
        let may_be_text =
            self.has_collisions || !self.has_plain_dates || (cell.is_quoted() && self.syntax.quotes_mark_text);
        let number =
            PlainNumber::parse(rest).filter(|number| number.length == length && !(self.is_new && may_be_text))?;
        let is_plain = match self.fractions {
            PlainFractions::All => true,
            PlainFractions::UnlessThreeDigits => !matches!(rest[..length], [.., b'.', _, _, _]),
            PlainFractions::None => number.integer().is_some(),
        };
        is_plain.then_some(number)
    }
}

/// Which of the two a cell is cannot be predicted, so no branch hangs on that.
#[inline(always)]
fn plain_boolean(value: &[u8]) -> Option<bool> {
    let (start, last) = (value.first_chunk::<4>()?, value[value.len() - 1]);
    let is = |word: &[u8]| (value.len() == word.len()) & (start[..] == word[..4]) & (last == word[word.len() - 1]);
    let is_true = is(b"true") | is(b"TRUE") | is(b"True");
    (is_true | is(b"false") | is(b"FALSE") | is(b"False")).then_some(is_true)
}
