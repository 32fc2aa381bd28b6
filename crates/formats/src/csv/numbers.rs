//! Numbers as people write them: with either decimal mark, and with grouped digits.

use super::DecimalMark;

/// A number taken apart under one decimal mark.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number<'a> {
    cell: &'a str,
    sign: &'a str,
    /// The digits before the decimal mark, with whatever groups them.
    whole: &'a str,
    group_mark: Option<char>,
    fraction: &'a str,
    exponent: &'a str,
    mark: DecimalMark,
}

impl<'a> Number<'a> {
    pub(super) fn parse(cell: &'a str, mark: DecimalMark) -> Option<Self> {
        let unsigned = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
        let sign = &cell[..cell.len() - unsigned.len()];
        let (decimal, other) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let (leading, mut rest) = split_digits(unsigned);
        // Leading zeros make a code, such as a postcode, and a number would lose them.
        if leading.len() > 1 && leading.starts_with('0') {
            return None;
        }
        let group_mark = rest.chars().next().filter(|&next| next == other || groups_only(next));
        if let Some(group_mark) = group_mark {
            rest = skip_groups(leading, rest, group_mark)?;
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let mut fraction = "";
        if let Some(after_mark) = rest.strip_prefix(decimal) {
            (fraction, rest) = split_digits(after_mark);
            if fraction.is_empty() {
                return None;
            }
        }
        let has_digits = !whole.is_empty() || !fraction.is_empty();
        let ends_well = rest.is_empty() || (group_mark.is_none() && is_exponent(rest));
        (has_digits && ends_well).then_some(Self { cell, sign, whole, group_mark, fraction, exponent: rest, mark })
    }

    pub(super) fn negated_if(self, is_negative: bool) -> Self {
        if is_negative { Self { sign: "\u{2212}", ..self } } else { self }
    }

    pub(super) fn has_plus(&self) -> bool {
        self.sign == "+"
    }

    /// Whether it contains a point or a comma, and so would mean something else or nothing under the other mark.
    pub(super) fn depends_on_mark(&self) -> bool {
        !self.fraction.is_empty() || matches!(self.group_mark, Some('.' | ','))
    }

    pub(super) fn is_grouped_by_commas(&self) -> bool {
        self.group_mark == Some(',')
    }

    /// `192.168.100.200` is well grouped, but only a column known to group by points makes it a number.
    pub(super) fn looks_like_an_address(&self) -> bool {
        self.group_mark == Some('.') && self.cell.parse::<std::net::Ipv4Addr>().is_ok()
    }

    /// The number as a JSON literal, with all its digits.
    pub(super) fn literal(&self, scratch: &'a mut String) -> &'a str {
        let plain_fraction = self.fraction.is_empty() || self.mark == DecimalMark::Point;
        if matches!(self.sign, "" | "-") && self.group_mark.is_none() && !self.whole.is_empty() && plain_fraction {
            return self.cell;
        }
        scratch.clear();
        if !matches!(self.sign, "" | "+") {
            scratch.push('-');
        }
        if self.whole.is_empty() {
            scratch.push('0');
        }
        scratch.extend(self.whole.chars().filter(char::is_ascii_digit));
        if !self.fraction.is_empty() {
            scratch.push('.');
            scratch.push_str(self.fraction);
        }
        scratch.push_str(self.exponent);
        scratch
    }
}

/// NaN and the infinities, as Python, R, Java and JavaScript print them.
pub(super) fn non_finite(cell: &str) -> Option<f64> {
    let word = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
    // `Nan` is somebody's name.
    if matches!(word, "NaN" | "nan" | "NAN") {
        return Some(f64::NAN);
    }
    let infinity = if cell.starts_with(['-', '\u{2212}']) { f64::NEG_INFINITY } else { f64::INFINITY };
    (word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("infinity")).then_some(infinity)
}

/// Whether a number literal is as a spreadsheet shows one of twelve digits or more, such as `3.30106E+17`.
/// It saves only the digits that it shows.
pub(super) fn is_cut_short(literal: &str) -> bool {
    literal.split_once("E+").is_some_and(|(shown, exponent)| {
        let digits = shown.bytes().filter(u8::is_ascii_digit).count();
        exponent.parse().is_ok_and(|exponent: usize| exponent >= 11 && exponent >= digits)
    })
}

/// The leading ASCII digits, and what follows them.
#[inline]
pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Spaces and apostrophes, which group digits under either decimal mark.
fn groups_only(mark: char) -> bool {
    matches!(mark, ' ' | '\u{A0}' | '\u{202F}' | '\u{2009}' | '\'' | '\u{2019}')
}

/// What follows the groups after the `leading` digits, if they are threes, or Indian twos and a final three.
fn skip_groups<'a>(leading: &str, mut rest: &'a str, mark: char) -> Option<&'a str> {
    if !(1..=3).contains(&leading.len()) || leading == "0" {
        return None;
    }
    let (mut twos, mut threes) = (0, 0);
    while let Some(after_mark) = rest.strip_prefix(mark) {
        let (group, after_group) = split_digits(after_mark);
        match group.len() {
            2 if threes == 0 => twos += 1,
            3 => threes += 1,
            _ => return None,
        }
        rest = after_group;
    }
    (twos == 0 || (threes == 1 && mark == ',' && leading.len() <= 2)).then_some(rest)
}

fn is_exponent(text: &str) -> bool {
    text.strip_prefix(['e', 'E']).is_some_and(|signed| {
        let (digits, rest) = split_digits(signed.strip_prefix(['-', '+']).unwrap_or(signed));
        !digits.is_empty() && rest.is_empty()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_reads_under_each_mark() {
        let cases = [
            ("-12", Some("-12"), Some("-12")),
            ("1.50", Some("1.50"), None),
            ("1,50", None, Some("1.50")),
            ("6,718", Some("6718"), Some("6.718")),
            ("1.234", Some("1.234"), Some("1234")),
            ("0,123", None, Some("0.123")),
            ("1,234,567.8", Some("1234567.8"), None),
            ("1.234.567,8", None, Some("1234567.8")),
            ("12,34,567", Some("1234567"), None),
            ("1\u{A0}234,5", None, Some("1234.5")),
            ("1'234.5", Some("1234.5"), None),
            ("1 234", Some("1234"), Some("1234")),
            ("\u{2212}.5", Some("-0.5"), None),
            ("+1,5E-07", None, Some("1.5E-07")),
        ];
        for (cell, point, comma) in cases {
            for (mark, expected) in [(DecimalMark::Point, point), (DecimalMark::Comma, comma)] {
                let mut scratch = String::new();
                let found = Number::parse(cell, mark).map(|number| number.literal(&mut scratch));
                assert_eq!(found, expected, "{cell} {mark:?}");
            }
        }
    }

    #[test]
    fn codes_and_fragments_are_not_numbers() {
        for cell in ["01234", "-", ".", "5.", "1e", "e5", "1.2.3", "1,23,4", "1.23.456", "1 23", "1,234 567", "12 kg"] {
            for mark in [DecimalMark::Point, DecimalMark::Comma] {
                assert!(Number::parse(cell, mark).is_none(), "{cell} {mark:?}");
            }
        }
    }
}
