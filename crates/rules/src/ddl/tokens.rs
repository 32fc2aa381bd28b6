//! Cuts DDL text into tokens, and steps through them.

use super::DdlError;

/// What Flink makes of a timestamp's type, and Delta does not keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeType {
    /// Whether it was written with a zone, as `TIMESTAMP_LTZ` is.
    pub is_instant: bool,
    /// Of a second's fraction.
    pub digits: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword, a number or a bare name.
    Word(&'a str),
    /// In backquotes.
    Name(String),
    /// A name in standard SQL, and a string in Spark.
    DoubleQuoted(String),
    /// In single quotes.
    Text(String),
    Symbol(char),
    End,
}

pub(super) struct Tokens<'a> {
    text: &'a str,
    /// Each token with its byte offset. The last is always `End`.
    tokens: Vec<(usize, Token<'a>)>,
    next: usize,
    /// The timestamp types that have been read so far.
    pub times: Vec<TimeType>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, DdlError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
        while let Some(first) = rest.chars().next() {
            let offset = text.len() - rest.len();
            let unclosed = |what: &str| DdlError::at(text, offset, format!("this {what} is never closed"));
            if rest.starts_with("--") {
                rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
            } else if let Some(comment) = rest.strip_prefix("/*") {
                rest = comment.split_once("*/").ok_or_else(|| unclosed("comment"))?.1;
            } else {
                let (token, after) = take_token(first, rest).ok_or_else(|| unclosed("quote"))?;
                tokens.push((offset, token));
                rest = after;
            }
            rest = rest.trim_start();
        }
        tokens.push((text.trim_end().len(), Token::End));
        Ok(Self { text, tokens, next: 0, times: Vec::new() })
    }

    pub fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next].1
    }

    /// The next token in upper case, if it is a word.
    pub fn keyword(&self) -> Option<String> {
        match self.peek() {
            Token::Word(word) => Some(word.to_ascii_uppercase()),
            _ => None,
        }
    }

    pub fn offset(&self) -> usize {
        self.tokens[self.next].0
    }

    pub fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    pub fn eat(&mut self, symbol: char) -> bool {
        let found = *self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    pub fn is_word(&self, ahead: usize, wanted: &str) -> bool {
        matches!(self.tokens.get(self.next + ahead), Some((_, Token::Word(word))) if word.eq_ignore_ascii_case(wanted))
    }

    /// Takes a pair of parentheses, and returns the text between them.
    pub fn parenthesized(&mut self) -> Result<&'a str, DdlError> {
        let (open, mut depth) = (self.offset(), 1);
        self.expect('(')?;
        loop {
            match self.peek() {
                Token::End => return Err(self.error_at(open, "this parenthesis is never closed")),
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') => depth -= 1,
                _ => {}
            }
            let end = self.offset();
            self.advance();
            if depth == 0 {
                return Ok(self.text[open + 1..end].trim());
            }
        }
    }

    /// Takes all the words of `phrase`, or none.
    pub fn eat_words(&mut self, phrase: &str) -> bool {
        let found = phrase.split(' ').enumerate().all(|(ahead, wanted)| self.is_word(ahead, wanted));
        if found {
            self.next += phrase.split(' ').count();
        }
        found
    }

    pub fn expect(&mut self, symbol: char) -> Result<(), DdlError> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    pub fn error_at(&self, offset: usize, problem: impl Into<String>) -> DdlError {
        DdlError::at(self.text, offset, problem.into())
    }

    pub fn error(&self, problem: impl Into<String>) -> DdlError {
        self.error_at(self.offset(), problem)
    }

    pub fn expected(&self, wanted: &str) -> DdlError {
        let found = match self.peek() {
            Token::Word(word) => format!("'{word}'"),
            Token::Name(name) | Token::DoubleQuoted(name) => format!("the name `{name}`"),
            Token::Text(text) => format!("the text '{text}'"),
            Token::Symbol(symbol) if is_full_width_mark(*symbol) => format!("the full-width '{symbol}'"),
            Token::Symbol(symbol) => format!("{symbol:?}"),
            Token::End => "the end".to_owned(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }
}

/// Punctuation that a Chinese keyboard types in place of the ASCII that was meant.
fn is_full_width_mark(c: char) -> bool {
    "，、：；（）＜＞《》‘’“”".contains(c)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !(c.is_ascii() || c.is_whitespace() || is_full_width_mark(c))
}

/// The token that starts with `first`, and what follows it. `None` for a quote that is not closed.
fn take_token(first: char, text: &str) -> Option<(Token<'_>, &str)> {
    let after_first = &text[first.len_utf8()..];
    match first {
        '`' => take_quoted(after_first, first).map(|(name, rest)| (Token::Name(name), rest)),
        '"' => take_quoted(after_first, first).map(|(name, rest)| (Token::DoubleQuoted(name), rest)),
        '\'' => take_quoted(after_first, first).map(|(text, rest)| (Token::Text(text), rest)),
        _ if is_word_char(first) => {
            let (word, rest) = text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()));
            Some((Token::Word(word), rest))
        }
        _ => Some((Token::Symbol(first), after_first)),
    }
}

/// A doubled quote stands for itself, as in Flink. Single quotes also take Spark's backslash escapes.
fn take_quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut content, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next()? {
            c if c == quote && !chars.as_str().starts_with(quote) => return Some((content, chars.as_str())),
            c if c == quote => content.push(chars.next()?),
            '\\' if quote == '\'' => match chars.next()? {
                'n' => content.push('\n'),
                'r' => content.push('\r'),
                't' => content.push('\t'),
                escaped @ ('\\' | '\'' | '"') => content.push(escaped),
                other => content.extend(['\\', other]),
            },
            c => content.push(c),
        }
    }
}
