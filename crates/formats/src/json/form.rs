//! Telling JSON's three forms apart.

use serde::{Deserialize, Serialize};

use crate::json_text::Cursor;

/// Deeper than any table, so that depth does not decide the form.
const SNIFF_DEPTH: usize = 128;
const SNIFFED_RECORDS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonForm {
    /// One record a line.
    Lines,
    /// Objects one after another, whatever the line breaks.
    Sequence,
    /// The elements of one array.
    Array,
    /// Lines that were made from a program's own values, in which NaN and the infinities are spelt as text.
    Values,
}

impl JsonForm {
    /// `named_lines` says that the file's name, or the user, called it JSON Lines. Its content can still overrule that.
    /// `is_cut` says that the file goes on after the sample.
    pub(crate) fn sniff(sample: &str, is_cut: bool, named_lines: bool) -> Self {
        let text = sample.trim_ascii();
        let first_line = text.lines().next().unwrap_or_default();
        if let Some(inside) = text.strip_prefix('[') {
            let next_line = text[first_line.len()..].trim_ascii_start();
            let line_of_its_own = next_line.starts_with('{') && !first_line.trim_ascii_end().ends_with(['[', ',']);
            let holds_records = inside.trim_ascii_start().starts_with(['{', ']']);
            return if line_of_its_own || (named_lines && !holds_records) { Self::Lines } else { Self::Array };
        }
        let mut cursor = Cursor::new(text, 0);
        for _ in 0..if named_lines { 1 } else { SNIFFED_RECORDS } {
            if cursor.peek() != b'{' {
                break;
            }
            let start = cursor.at;
            let whole = cursor.skip(SNIFF_DEPTH).is_ok();
            let spans_lines = cursor.since(start).contains('\n');
            let rest_of_line = text[cursor.at..].lines().next().unwrap_or_default().trim_ascii_start();
            let outruns_sample = is_cut && start == 0 && !text[cursor.at..].contains('\n');
            if (spans_lines && (whole || outruns_sample)) || (whole && rest_of_line.starts_with(['{', ','])) {
                return Self::Sequence;
            }
            if !whole {
                // A line that was cut short is followed by another record; a pretty-printed one, by its members.
                let second_line = text[start..].lines().nth(1).unwrap_or_default();
                let is_pretty = start == 0 && second_line.trim_ascii_start().starts_with('"');
                return if is_pretty { Self::Sequence } else { Self::Lines };
            }
        }
        Self::Lines
    }
}

#[cfg(test)]
mod tests {
    use super::JsonForm::{self, *};

    #[test]
    fn content_decides_the_form() {
        for (text, as_json, as_lines) in [
            ("{\"a\":1}\n{\"a\":2}\n", Lines, Lines),
            ("{\"a\":\n{\"a\":2}\n{\"a\":3}\n", Lines, Lines),
            ("[1, 2]\n{\"a\":2}\n", Lines, Lines),
            ("[1, 2]", Array, Lines),
            ("[{\"a\":1}]", Array, Array),
            ("[\n{\"a\":1},\n{\"a\":2}\n]", Array, Array),
            ("{\n  \"a\": 1\n}\n", Sequence, Sequence),
            ("{\n  \"a\": oops\n}\n", Sequence, Sequence),
            ("{\"a\":1}{\"a\":2}", Sequence, Sequence),
            ("{\"a\":1},\n{\"a\":2}", Sequence, Sequence),
            ("{\"a\":1}\r{\"a\":2}\r", Sequence, Sequence),
            ("{\"a\":1}\n{\n\"a\":2}", Sequence, Lines),
        ] {
            let forms = [false, true].map(|named_lines| JsonForm::sniff(text, false, named_lines));
            assert_eq!(forms, [as_json, as_lines], "{text}");
        }
    }
}
