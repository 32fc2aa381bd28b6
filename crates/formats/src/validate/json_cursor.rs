//! JSON tokens straight into columns, with no value tree.

use std::borrow::Cow;

use lakegate_rules::{Scalar, ValueRules};

use super::{
    Column, FastPath, PlainNumber, RawInput, Restriction,
    column::SourceType,
    cursor::{FastOutcome, ValueCursor},
};
use crate::{
    json_text::{Cursor, Parsed},
    value::Container,
};

impl<'t> ValueCursor<'t> for Cursor<'t> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn peek_container(&mut self) -> Option<Container> {
        match self.peek() {
            b'{' => Some(Container::Object),
            b'[' => Some(Container::List),
            _ => None,
        }
    }

    #[inline(always)]
    fn open(&mut self, container: Container) -> bool {
        Cursor::open(self, container.brackets()[1])
    }

    #[inline(always)]
    fn more(&mut self, container: Container) -> Parsed<bool> {
        Cursor::more(self, container.brackets()[1])
    }

    #[inline(always)]
    fn eat_key(&mut self, column: &Column) -> bool {
        self.peek();
        let Some(length) = column.key.starts(&self.bytes()[self.at..]) else { return false };
        self.at += length;
        true
    }

    #[inline(always)]
    fn key(&mut self) -> Parsed<Cow<'t, str>> {
        Cursor::key(self)
    }

    #[inline(always)]
    fn eat_null(&mut self) -> bool {
        self.peek() == b'n' && self.eat(b"null")
    }

    #[inline(always)]
    fn try_fast_path(&mut self, column: &mut Column, rules: &ValueRules) -> Parsed<FastOutcome> {
        match (self.peek(), column.fast_path) {
            (b'"', _) => match self.plain_string() {
                Some(text) if column.push_text(&self.bytes()[self.at + 1..], text.len(), rules).is_some() => {
                    self.at += text.len() + 2;
                }
                None if column.fast_path == FastPath::Text && !column.empty_is_null => push_escaped_text(self, column)?,
                _ => return Ok(FastOutcome::NotTaken),
            },
            (b'-' | b'0'..=b'9', _) => match PlainNumber::parse(&self.bytes()[self.at..]) {
                Some(number) if column.push_plain(number).is_some() => self.at += number.length,
                Some(number) if column.mask.is_some() => {
                    column.buffer.push_start_of(&self.bytes()[self.at..], number.length);
                    self.at += number.length;
                }
                _ => return Ok(FastOutcome::NotTaken),
            },
            (b'{', FastPath::Struct) => return Ok(FastOutcome::Struct),
            (b'[', FastPath::List) => return Ok(FastOutcome::List),
            (first @ (b't' | b'f'), FastPath::Boolean) if self.eat(b"true") || self.eat(b"false") => {
                column.buffer.push_word((first == b't').into());
            }
            (b'n', _) if column.restriction != Restriction::UnusedHint && self.eat(b"null") => {
                return Ok(FastOutcome::Null);
            }
            _ => return Ok(FastOutcome::NotTaken),
        }
        Ok(FastOutcome::Stored)
    }

    #[inline]
    fn scalar(&mut self, labelled: SourceType, take: impl FnOnce(Scalar<'_>, SourceType, RawInput<'_>)) -> Parsed<()> {
        self.peek();
        let (start, token) = (self.at, self.token()?);
        take(token.scalar(), labelled, RawInput::Json(self.since(start)));
        Ok(())
    }

    #[inline]
    fn skip(&mut self, depth: usize) -> Parsed<()> {
        Cursor::skip(self, depth).map(drop)
    }

    #[inline]
    fn json(&mut self, depth: usize) -> Parsed<Cow<'t, str>> {
        Cursor::skip(self, depth).map(Cow::Borrowed)
    }
}

#[inline(never)]
fn push_escaped_text(cursor: &mut Cursor<'_>, column: &mut Column) -> Parsed<()> {
    cursor.string_pieces(|piece| column.buffer.bytes.extend_from_slice(piece.as_bytes()))?;
    column.buffer.push_end(column.buffer.bytes.len());
    Ok(())
}
