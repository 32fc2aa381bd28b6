//! Steps through one statement's tokens.

use datafusion::sql::sqlparser::{
    ast::{Expr, Query},
    parser::{Parser, ParserError},
    tokenizer::{Location, Token},
};
use lakegate::{Code, Error, Result};
use lakegate_rules::{DdlError, FieldPath};

use super::{
    depth::too_deep_at,
    table_name::TableName,
    tokens::{Dialect, Lexeme, for_parser, located},
};

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    script: &'a str,
    rest: &'a [Lexeme],
    /// Where the last token ends.
    end: Location,
    /// Whether errors must not show what they found, as among options that may be secrets.
    hides_values: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(script: &'a str, lexemes: &'a [Lexeme]) -> Self {
        let end = lexemes.last().map_or(Location::new(1, 1), |last| last.token.span.end);
        Self { script, rest: lexemes, end, hides_values: false }
    }

    pub fn hide_values(&mut self) {
        self.hides_values = true;
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rest.len()
    }

    /// The whole script that these tokens are from.
    pub fn script(&self) -> &'a str {
        self.script
    }

    pub fn dialect(&self) -> Dialect {
        self.rest.first().map_or(Dialect::Spark, |first| first.dialect)
    }

    pub fn place(&self) -> Location {
        self.rest.first().map_or(self.end, |next| next.token.span.start)
    }

    /// What is left, as it was typed.
    pub fn text(&self) -> &'a str {
        self.rest
            .first()
            .zip(self.rest.last())
            .map_or("", |(first, last)| &self.script[first.bytes.start..last.bytes.end])
    }

    pub fn peek(&self, ahead: usize) -> Option<&'a Token> {
        self.rest.get(ahead).map(|lexeme| &lexeme.token.token)
    }

    pub fn keyword(&self, ahead: usize) -> Option<String> {
        self.rest.get(ahead)?.keyword()
    }

    /// Takes the next `count` tokens, as a cursor of their own.
    pub fn take(&mut self, count: usize) -> Self {
        let (taken, rest) = self.rest.split_at(count);
        let end = rest.first().map_or(self.end, |next| next.token.span.start);
        self.rest = rest;
        Self { rest: taken, end, ..*self }
    }

    pub fn is_at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.keyword(ahead).as_deref() == Some(word))
    }

    /// Takes all the words of `phrase`, or none.
    pub fn words(&mut self, phrase: &str) -> bool {
        self.is_at(phrase).then(|| self.take(phrase.split(' ').count())).is_some()
    }

    pub fn eat(&mut self, symbol: &Token) -> bool {
        (self.peek(0) == Some(symbol)).then(|| self.take(1)).is_some()
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.words(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        located(self.place(), problem)
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.error(format!("{what} is not supported")).with_code(Code::UnsupportedSql)
    }

    pub fn expected(&self, wanted: &str) -> Error {
        self.error(match self.rest.first() {
            None => format!("expected {wanted}"),
            Some(next) if self.hides_values || next.quoted().is_some() => format!("expected {wanted}"),
            Some(next) => format!("expected {wanted}, found {}", &self.script[next.bytes.clone()]),
        })
    }

    /// Whatever is left is a clause that nothing here reads.
    pub fn finish(&self) -> Result<()> {
        let words: Vec<_> = self.rest.iter().map_while(Lexeme::keyword).take(2).collect();
        match words.is_empty() || self.hides_values {
            _ if self.is_done() => Ok(()),
            true => Err(self.expected("the end of the clause")),
            false => {
                Err(self.unsupported(words.join(" ")).with_hint("if another statement starts there, put a ; before it"))
            }
        }
    }

    pub fn name(&mut self) -> Result<String> {
        let Some(Token::Word(word)) = self.peek(0) else { return Err(self.expected("a name")) };
        self.take(1);
        Ok(word.value.clone())
    }

    fn dotted(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.name()?];
        while self.eat(&Token::Period) {
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    pub fn path(&mut self) -> Result<FieldPath> {
        Ok(self.dotted()?.into_iter().collect())
    }

    pub fn table(&mut self) -> Result<TableName> {
        let (is_quoted, place) = (self.keyword(2).is_none(), self.place());
        if self.peek(0).is_some_and(|_| self.rest[0].quoted().is_some()) {
            return self.string().map(TableName::Path);
        }
        TableName::of(self.dotted()?, is_quoted)
            .map_err(|error| located(place, &error).with_hint_if(error.hint().cloned()))
    }

    pub fn string(&mut self) -> Result<String> {
        let text = self.rest.first().and_then(Lexeme::string).ok_or_else(|| self.expected("a string in quotes"))?;
        self.take(1);
        text
    }

    /// A string as Flink reads it, in which a backslash is itself.
    pub fn plain_string(&mut self) -> Result<String> {
        let text = self.rest.first().and_then(Lexeme::plain_string);
        text.ok_or_else(|| self.expected("a string in quotes")).inspect(|_| _ = self.take(1))
    }

    /// A string, or bare text up to an `=`, as a property's key or value may be.
    pub fn setting(&mut self) -> Result<String> {
        match self.rest.first() {
            Some(next) if next.quoted().is_some() => self.string(),
            _ => match self.rest.iter().take_while(|it| it.token.token != Token::Eq && it.quoted().is_none()).count() {
                0 => Err(self.expected("a key or a value")),
                count => Ok(self.take(count).text().to_owned()),
            },
        }
    }

    /// Each token's position, if no bracket is open around it.
    fn outermost(&self) -> impl Iterator<Item = usize> + 'a {
        let (mut depth, rest) = (0, self.rest);
        (0..rest.len()).filter(move |&at| {
            let (before, token) = (depth, &rest[at].token.token);
            depth += i32::from(matches!(token, Token::LParen | Token::LBracket));
            depth -= i32::from(matches!(token, Token::RParen | Token::RBracket));
            before.min(depth) == 0
        })
    }

    /// Takes the tokens before the first of these words outside brackets, or all.
    pub fn until(&mut self, words: &[&str]) -> Self {
        let found = self.outermost().find(|&at| self.keyword(at).is_some_and(|word| words.contains(&word.as_str())));
        self.take(found.unwrap_or(self.len()))
    }

    /// The same for `WHEN` or `THEN`, where it belongs to no `CASE`.
    pub fn until_outside_case(&mut self, word: &str) -> Self {
        let mut open_cases = 0_usize;
        let mut keywords = self.outermost().filter(|&at| at == 0 || self.peek(at - 1) != Some(&Token::Period));
        let found = keywords.find(|&at| {
            let keyword = self.keyword(at).unwrap_or_default();
            open_cases = (open_cases + usize::from(keyword == "CASE")).saturating_sub(usize::from(keyword == "END"));
            open_cases == 0 && keyword == word
        });
        self.take(found.unwrap_or(self.len()))
    }

    /// Cuts at every comma outside brackets, for a list in which `<` only compares.
    pub fn expressions(mut self) -> Vec<Self> {
        let mut items = Vec::new();
        loop {
            let comma = self.outermost().find(|&at| self.peek(at) == Some(&Token::Comma));
            items.push(self.take(comma.unwrap_or(self.len())));
            if !self.eat(&Token::Comma) {
                return items;
            }
        }
    }

    /// Takes a pair of parentheses, and returns what is between them.
    pub fn group(&mut self) -> Result<Self> {
        if self.peek(0) != Some(&Token::LParen) {
            return Err(self.expected("'('"));
        }
        let close = self.outermost().nth(1).ok_or_else(|| self.error("this parenthesis is never closed"))?;
        self.take(1);
        let inside = self.take(close - 1);
        self.take(1);
        Ok(inside)
    }

    /// Takes the rest as a list, in parentheses or not.
    pub fn list(&mut self) -> Result<Vec<Self>> {
        Ok(if self.peek(0) == Some(&Token::LParen) { self.group()? } else { self.take(self.len()) }.items())
    }

    /// Cuts at the commas that are outside brackets and types.
    pub fn items(mut self) -> Vec<Self> {
        let (mut items, mut angles, mut taken, whole) = (Vec::new(), 0, 0, self);
        for at in whole.outermost() {
            match whole.peek(at) {
                Some(Token::Lt) => angles += 1,
                Some(Token::Gt) => angles -= 1,
                Some(Token::ShiftRight) => angles -= 2,
                Some(Token::Comma) if angles <= 0 => {
                    items.push(self.take(at - taken));
                    self.take(1);
                    taken = at + 1;
                }
                _ => {}
            }
        }
        items.extend((!self.is_done()).then_some(self));
        items
    }

    /// Reads each item in parentheses to its end.
    pub fn each<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let whole = |mut item: Self| read(&mut item).and_then(|found| item.finish().map(|()| found));
        self.group()?.items().into_iter().map(whole).collect()
    }

    /// Reads the rest with one of the column list parsers.
    pub fn ddl<T>(&mut self, parse: impl Fn(&str) -> Result<T, DdlError>) -> Result<T> {
        let (start, text) = (self.place(), self.take(self.len()).text());
        parse(text).map_err(|DdlError { line, column, problem }| {
            let column = column as u64 + if line == 1 { start.column - 1 } else { 0 };
            located(Location::new(start.line + line as u64 - 1, column), problem)
        })
    }

    fn parse<T>(&mut self, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
        let all = self.take(self.len());
        let tokens = for_parser(all.rest)?;
        if let Some(place) = too_deep_at(&tokens) {
            return Err(located(place, "the statement is nested or chained too deeply")
                .with_hint("write many ORs as IN (…) and many UNIONs as VALUES, or group the terms in parentheses"));
        }
        let mut parser = Parser::new(&Dialect::Spark).with_tokens_with_locations(tokens);
        let found = read(&mut parser).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => all.error("the statement is nested too deeply"),
            ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => parser_error(&cause, all.end),
        })?;
        let next = parser.peek_token();
        let read = all.rest.iter().take_while(|it| next.token == Token::EOF || it.token.span.start < next.span.start);
        Self { rest: &all.rest[read.count()..], ..all }.finish().map(|()| found)
    }

    pub fn query(&mut self) -> Result<Query> {
        // The parser does not know Flink's windows, and would only fail somewhere inside one.
        for at in (1..self.len()).filter(|&at| self.peek(at) == Some(&Token::LParen)) {
            let Some(name) = self.keyword(at - 1) else { continue };
            let stem = name.split('_').next().unwrap_or_default();
            if ["TUMBLE", "HOP", "CUMULATE", "SESSION"].contains(&stem) || name == "MATCH_RECOGNIZE" {
                self.take(at - 1);
                return Err(self.unsupported(format!("the window function {name}")));
            }
        }
        self.parse(|parser| parser.parse_query().map(|query| *query))
    }

    pub fn expression(&mut self) -> Result<Expr> {
        self.parse(|parser| parser.parse_expr())
    }
}

/// The parser ends its messages with `at Line: 1, Column: 5`.
fn parser_error(cause: &str, end: Location) -> Error {
    let placed = || {
        let (problem, place) = cause.rsplit_once(" at Line: ")?;
        let (line, column) = place.split_once(", Column: ")?;
        Some((problem, Location::new(line.parse().ok()?, column.parse().ok()?)))
    };
    let (problem, place) = placed().unwrap_or((cause, end));
    located(
        place,
        problem.replace("Expected:", "expected").replace("found: EOF", "found the end").replace("found:", "found"),
    )
}
