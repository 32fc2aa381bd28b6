//! JSON tokens, pulled one at a time.
//!
//! A general tokenizer cannot do the two things that make validation fast: compare the next bytes with the key that is
//! expected, and step back to take a value exactly as it was written.

use std::borrow::Cow;

use lakegate_rules::{JsonProblem, Number, Scalar};
use wide::u8x16;

use super::PlainNumber;

/// Why a record cannot be read at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadError {
    Syntax(JsonProblem),
    NotAnObject,
    TooDeep,
    NulInName,
    /// It has not been masked, and has more in it than masking its columns would cover.
    Unmasked,
}

pub type Parsed<T> = Result<T, ReadError>;

#[derive(Clone)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

/// A scalar token. Its text is borrowed unless it has escapes.
pub enum Token<'a> {
    Bool(bool),
    Number(Number<'a>),
    /// `NaN` or an infinity, which JSON lacks and Python writes all the same.
    NonFinite(f64),
    Text(Cow<'a, str>),
}

impl Token<'_> {
    pub fn scalar(&self) -> Scalar<'_> {
        match self {
            Self::Bool(truth) => Scalar::Bool(*truth),
            Self::Number(number) => Scalar::Number(*number),
            Self::NonFinite(value) => Scalar::NonFinite(*value),
            Self::Text(text) => Scalar::Text(text),
        }
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text, at }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.bytes().get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                _ => return 0,
            }
        }
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    #[cold]
    pub fn expected(&self, what: JsonProblem) -> ReadError {
        ReadError::Syntax(if self.at >= self.text.len() { JsonProblem::EndsTooSoon } else { what })
    }

    #[inline(always)]
    pub fn eat(&mut self, word: &[u8]) -> bool {
        let found = self.bytes().get(self.at..self.at + word.len()) == Some(word);
        self.at += if found { word.len() } else { 0 };
        found
    }

    /// Steps into the container that starts here, and says whether it has a member.
    #[inline(always)]
    pub fn open(&mut self, closer: u8) -> bool {
        self.at += 1;
        let empty = self.peek() == closer;
        self.at += usize::from(empty);
        !empty
    }

    /// After a member, says whether another follows.
    #[inline(always)]
    pub fn more(&mut self, closer: u8) -> Parsed<bool> {
        let byte = self.peek();
        if byte != b',' && byte != closer {
            return Err(self.expected(if closer == b'}' {
                JsonProblem::ExpectedObjectEnd
            } else {
                JsonProblem::ExpectedArrayEnd
            }));
        }
        self.at += 1;
        Ok(byte == b',')
    }

    /// The offset of the first quote, backslash or control character from `at` on.
    #[inline(always)]
    fn plain_end(&self, mut at: usize) -> usize {
        let bytes = self.bytes();
        while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let (block, all) = (u8x16::from_array(*block), u8x16::splat);
            let controls = block.min(all(b' ' - 1)).simd_eq(block);
            let stops = (controls | block.simd_eq(all(b'"')) | block.simd_eq(all(b'\\'))).to_bitmask();
            if stops != 0 {
                return at + stops.trailing_zeros() as usize;
            }
            at += size_of::<u8x16>();
        }
        while bytes.get(at).is_some_and(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
            at += 1;
        }
        at
    }

    /// The content of the string that starts here, unless it has escapes. The caller steps past it with `len() + 2`.
    #[inline(always)]
    pub fn plain_string(&self) -> Option<&'a [u8]> {
        let end = self.plain_end(self.at + 1);
        (self.bytes().get(end) == Some(&b'"')).then(|| &self.bytes()[self.at + 1..end])
    }

    /// Reads the string that starts here, piece by piece.
    pub fn string_pieces(&mut self, mut take: impl FnMut(&str)) -> Parsed<()> {
        self.at += 1;
        loop {
            let start = self.at;
            self.at = self.plain_end(start);
            take(self.since(start));
            if self.eat(b"\"") {
                return Ok(());
            }
            if !self.eat(b"\\") {
                return Err(self.expected(JsonProblem::ControlCharacter));
            }
            take(self.escape().ok_or(ReadError::Syntax(JsonProblem::BadEscape))?.encode_utf8(&mut [0; 4]));
        }
    }

    fn escape(&mut self) -> Option<char> {
        let letter = *self.bytes().get(self.at).filter(|byte| byte.is_ascii())?;
        self.at += 1;
        Some(match letter {
            b'"' | b'\\' | b'/' => letter.into(),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let first = self.code_unit()?;
                match char::from_u32(first.into()) {
                    Some(alone) => alone,
                    None => char::decode_utf16([first, self.eat(b"\\u").then(|| self.code_unit())??]).next()?.ok()?,
                }
            }
            _ => return None,
        })
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.bytes().get(self.at..self.at + 4)?;
        let unit = digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))?;
        self.at += 4;
        Some(unit as u16)
    }

    #[inline]
    pub fn string(&mut self) -> Parsed<Cow<'a, str>> {
        if let Some(plain) = self.plain_string() {
            self.at += plain.len() + 2;
            return Ok(Cow::Borrowed(&self.text[self.at - 1 - plain.len()..self.at - 1]));
        }
        let mut text = String::new();
        self.string_pieces(|piece| text.push_str(piece))?;
        Ok(Cow::Owned(text))
    }

    /// Reads a key and its colon.
    #[inline]
    pub fn key(&mut self) -> Parsed<Cow<'a, str>> {
        if self.peek() != b'"' {
            return Err(self.expected(JsonProblem::ExpectedKey));
        }
        let key = self.string()?;
        if self.peek() != b':' {
            return Err(self.expected(JsonProblem::ExpectedColon));
        }
        self.at += 1;
        Ok(key)
    }

    pub fn token(&mut self) -> Parsed<Token<'a>> {
        match self.peek() {
            b'"' => self.string().map(Token::Text),
            b't' if self.eat(b"true") => Ok(Token::Bool(true)),
            b'f' if self.eat(b"false") => Ok(Token::Bool(false)),
            b'N' if self.eat(b"NaN") => Ok(Token::NonFinite(f64::NAN)),
            b'I' if self.eat(b"Infinity") => Ok(Token::NonFinite(f64::INFINITY)),
            b'-' if self.eat(b"-Infinity") => Ok(Token::NonFinite(f64::NEG_INFINITY)),
            b'-' | b'0'..=b'9' => {
                let rest = &self.text[self.at..];
                let length =
                    rest.bytes().take_while(|b| matches!(b, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')).count();
                let number = Number::parse(&rest[..length]).ok_or(ReadError::Syntax(JsonProblem::BadNumber))?;
                self.at += length;
                Ok(Token::Number(number))
            }
            b'N' => Err(ReadError::Syntax(JsonProblem::PythonNone)),
            _ => Err(self.expected(JsonProblem::ExpectedValue)),
        }
    }

    /// Checks and steps over one value, which may open `depth` more containers. Returns it as written.
    pub fn skip(&mut self, depth: usize) -> Parsed<&'a str> {
        let first = self.peek();
        let start = self.at;
        match first {
            b'{' | b'[' => {
                let depth = depth.checked_sub(1).ok_or(ReadError::TooDeep)?;
                let closer = if first == b'{' { b'}' } else { b']' };
                let mut more = self.open(closer);
                while more {
                    if first == b'{' {
                        self.key()?;
                    }
                    self.skip(depth)?;
                    more = self.more(closer)?;
                }
            }
            b'"' => self.string_pieces(|_| ())?,
            _ if self.eat(b"null") => {}
            _ if let Some(length) = plain_number_length(&self.bytes()[start..]) => self.at += length,
            _ => drop(self.token()?),
        }
        Ok(self.since(start))
    }
}

/// The length of the number that `bytes` starts with, if it has no exponent and is followed as JSON allows.
#[inline]
fn plain_number_length(bytes: &[u8]) -> Option<usize> {
    let length = PlainNumber::parse(bytes)?.length;
    (!matches!(bytes.get(length), Some(b'-' | b'+' | b'.'))).then_some(length)
}

/// Valid JSON without the white space between its tokens, so that layout does not reach a stored value.
pub fn compact(json: &str) -> Cow<'_, str> {
    if !json.starts_with(['{', '[']) || !json.contains([' ', '\n', '\r', '\t']) {
        return Cow::Borrowed(json);
    }
    let (mut in_string, mut escaped) = (false, false);
    let keeps = |&character: &char| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    Cow::Owned(json.chars().filter(keeps).collect())
}

/// The same values in JSON that any reader takes: NaN and the infinities become strings, as Spark writes them.
pub fn standard(json: &str) -> Cow<'_, str> {
    if !json.contains("NaN") && !json.contains("Infinity") {
        return Cow::Borrowed(json);
    }
    let (mut cursor, mut written) = (Cursor::new(json, 0), String::new());
    while cursor.at < json.len() {
        let start = cursor.at;
        let token = matches!(cursor.peek(), b'"' | b'-' | b'N' | b'I').then(|| cursor.token().ok()).flatten();
        cursor.at = json.ceil_char_boundary(cursor.at.max(start + 1));
        let quote = if matches!(token, Some(Token::NonFinite(_))) { "\"" } else { "" };
        written.extend([quote, cursor.since(start).trim_ascii_start(), quote]);
    }
    Cow::Owned(written)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    #[test]
    fn it_accepts_what_serde_json_accepts_and_reads_the_same_strings() {
        let pieces = [
            "\"",
            "\"",
            "\"a\"",
            "\"key\":",
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\n",
            "!#",
            "\\",
            "\\n",
            "\\u00e9",
            "\\ud83d",
            "\\ude00",
            "北京",
            "plain text",
            "0",
            "12",
            "-",
            ".5",
            "e1",
            "true",
            "null",
            "\u{1f}",
            "\u{7f}",
        ];
        let mut rng = StdRng::seed_from_u64(1);
        let mut valid = 0;
        for _ in 0..60_000 {
            let inner: String = (0..rng.random_range(1..6)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            let (before, after) = *[("", ""), ("\"", "\""), ("[", "]"), ("{\"k\":", "}")].choose(&mut rng).unwrap();
            let text = format!("{before}{inner}{after}");
            let mut cursor = Cursor::new(&text, 0);
            let accepted = cursor.skip(32).is_ok() && cursor.peek() == 0 && cursor.at == text.len();
            match serde_json::from_str::<serde_json::Value>(&text) {
                Ok(value) => {
                    assert!(accepted, "{text}");
                    assert_eq!(serde_json::from_str::<serde_json::Value>(&compact(text.trim())).unwrap(), value);
                    if let Some(string) = value.as_str() {
                        assert_eq!(Cursor::new(text.trim(), 0).string().unwrap(), string);
                    }
                    valid += 1;
                }
                Err(error) => assert!(!accepted || error.to_string().contains("out of range"), "{text}"),
            }
        }
        assert!(valid > 5_000);
    }
}
