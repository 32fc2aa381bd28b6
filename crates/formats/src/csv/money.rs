//! Amounts as a spreadsheet shows them: with a currency sign, and in brackets if they are negative.

/// The letters before a dollar sign, as in `HK$`.
const MOST_COUNTRY_LETTERS: usize = 3;
const MINUS: [char; 2] = ['-', '\u{2212}'];

/// What is left of an amount without its signs. It may yet be no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Amount<'a> {
    pub digits: &'a str,
    pub is_negative: bool,
}

impl<'a> Amount<'a> {
    /// None if the cell has no currency sign, brackets or trailing minus.
    pub(super) fn parse(cell: &'a str) -> Option<Self> {
        if cell
            .as_bytes()
            .first()
            .zip(cell.as_bytes().last())
            .is_none_or(|(a, z)| a.is_ascii_digit() && z.is_ascii_digit())
        {
            return None;
        }
        let (mut digits, mut has_currency, mut is_negative) = (cell, false, false);
        // A sign may stand inside the brackets or outside them, and before the minus or after it.
        for _ in 0..2 {
            if !has_currency && let Some(rest) = without_currency(digits) {
                (digits, has_currency) = (rest.trim(), true);
            }
            if !is_negative && let Some(rest) = without_negation(digits) {
                (digits, is_negative) = (rest.trim(), true);
            }
        }
        let has_signs = has_currency || (is_negative && !cell.starts_with(MINUS));
        let is_unsigned = digits.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '.' | ','));
        (has_signs && is_unsigned).then_some(Self { digits, is_negative })
    }
}

fn without_negation(text: &str) -> Option<&str> {
    let bracketed = text.strip_prefix(['(', '（']).and_then(|rest| rest.strip_suffix([')', '）']));
    bracketed.or_else(|| text.strip_prefix(MINUS)).or_else(|| text.strip_suffix(MINUS))
}

fn without_currency(text: &str) -> Option<&str> {
    let letters = text.bytes().take(MOST_COUNTRY_LETTERS).take_while(u8::is_ascii_uppercase).count();
    text[letters..].strip_prefix(is_currency).or_else(|| text.strip_suffix(|last| is_currency(last) || last == '元'))
}

/// Cents are left out, since their sign changes the value.
fn is_currency(sign: char) -> bool {
    matches!(sign, '$' | '£' | '¥' | '฿' | '＄' | '￡' | '￥' | '￦' | '\u{20A0}'..='\u{20C0}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_and_brackets_come_off_in_any_order() {
        let read = |cell| Amount::parse(cell).map(|amount| (amount.digits, amount.is_negative));
        for cell in ["$3.5", "￥ 3.5", "3.5\u{A0}€", "HK$3.5", "3.5元"] {
            assert_eq!(read(cell), Some(("3.5", false)), "{cell}");
        }
        for cell in ["(3.5)", "($3.5)", "$ (3.5)", "-£3.5", "£-3.5", "-3.5 €", "（￥3.5）", "(3.5 €)", "3.5-"]
        {
            assert_eq!(read(cell), Some(("3.5", true)), "{cell}");
        }
        for cell in ["3.5", "-3.5", "(-3.5)", "-3.5-", "--$3", "$", "$$3", "()", "(3", "3¢", "3%"] {
            assert_eq!(read(cell), None, "{cell}");
        }
    }
}
