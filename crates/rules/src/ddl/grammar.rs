//! Lists, fields and nested types.

use std::collections::HashSet;

use super::{
    DdlError,
    scalars::{Declared, is_type_name, scalar},
    tokens::{Token, Tokens},
};
use crate::{DECLARED_TEXT_KEY, DataType, Field, FieldPath, GENERATION_KEY, Schema, fold, keys::DEEPEST_NESTING};

/// What other dialects put in a column list and a table's schema cannot store.
const UNSUPPORTED: [&str; 16] = [
    "AUTO_INCREMENT",
    "CHECK",
    "CLUSTER BY",
    "COLLATE",
    "CONSTRAINT",
    "CREATE TABLE",
    "DEFAULT",
    "FOREIGN KEY",
    "GENERATED",
    "METADATA",
    "PARTITIONED BY",
    "PRIMARY KEY",
    "REFERENCES",
    "TBLPROPERTIES",
    "UNIQUE",
    "WATERMARK",
];

/// Where a type stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The levels around it, the record included.
    depth: usize,
    in_collection: bool,
    may_be_generated: bool,
}

impl Place {
    pub const COLUMN: Self = Self { depth: 1, in_collection: false, may_be_generated: false };
    /// A column in the list of all that a table has.
    pub const TABLE_COLUMN: Self = Self { may_be_generated: true, ..Self::COLUMN };

    pub fn of(path: &FieldPath) -> Self {
        Self { depth: path.segments().len(), ..Self::COLUMN }
    }

    fn in_struct(self) -> Self {
        Self { depth: self.depth + 1, may_be_generated: false, ..self }
    }

    fn in_collection(self) -> Self {
        Self { in_collection: true, ..self.in_struct() }
    }
}

/// Reads all of `text` as one list, with or without parentheses around it and a semicolon after it.
pub(super) fn whole_list<T>(
    text: &str,
    item: impl FnMut(&mut Tokens) -> Result<T, DdlError>,
) -> Result<Vec<T>, DdlError> {
    let mut tokens = Tokens::new(text)?;
    let close = tokens.eat('(').then_some(')');
    let items = list(&mut tokens, close, item)?;
    finish(&mut tokens).map(|()| items)
}

pub(super) fn finish(tokens: &mut Tokens) -> Result<(), DdlError> {
    tokens.eat(';');
    if *tokens.peek() == Token::End { Ok(()) } else { Err(unexpected(tokens, "the end")) }
}

/// One or more items up to `close`, or else up to the end of the statement. A comma may trail.
fn list<T>(
    tokens: &mut Tokens,
    close: Option<char>,
    mut item: impl FnMut(&mut Tokens) -> Result<T, DdlError>,
) -> Result<Vec<T>, DdlError> {
    let mut items = Vec::new();
    loop {
        items.push(item(tokens)?);
        let separated = tokens.eat(',');
        let closed = match close {
            Some(symbol) => tokens.eat(symbol),
            None => matches!(tokens.peek(), Token::End | Token::Symbol(';')),
        };
        if closed {
            return Ok(items);
        }
        if !separated {
            let wanted = close.map_or("',' or the end".to_owned(), |symbol| format!("',' or '{symbol}'"));
            return Err(unexpected(tokens, &wanted));
        }
    }
}

fn unsupported_clause(keyword: &str) -> Option<String> {
    let clause = UNSUPPORTED.into_iter().find(|clause| clause.split(' ').next() == Some(keyword))?;
    Some(match clause {
        "GENERATED" => "GENERATED is not supported here; a new table's column takes GENERATED ALWAYS AS (…)".into(),
        "PRIMARY KEY" => "PRIMARY KEY is not supported here; only a table's own column list has one".into(),
        "CHECK" | "CONSTRAINT" => format!("{clause} is not supported here; a table takes CONSTRAINT name CHECK (…)"),
        _ => format!("{clause} is not supported in a column list; give only names, types, NOT NULL and COMMENT"),
    })
}

fn unexpected(tokens: &Tokens, wanted: &str) -> DdlError {
    let clause = tokens.keyword().and_then(|keyword| unsupported_clause(&keyword));
    clause.map_or_else(|| tokens.expected(wanted), |problem| tokens.error(problem))
}

pub(super) fn name(tokens: &mut Tokens) -> Result<String, DdlError> {
    let name = match tokens.peek() {
        Token::Word(word) => (*word).to_owned(),
        Token::Name(name) | Token::DoubleQuoted(name) => name.clone(),
        _ => return Err(tokens.expected("a column name")),
    };
    if name.contains('\0') {
        return Err(tokens.error("a name cannot contain NUL, since readers could not open the table"));
    }
    tokens.advance();
    Ok(name)
}

/// The paths that a list has named so far, ignoring case.
#[derive(Default)]
pub(super) struct Seen(HashSet<String>);

impl Seen {
    fn add(&mut self, path: &FieldPath, tokens: &Tokens, start: usize) -> Result<(), DdlError> {
        if self.0.insert(fold(&path.to_string()).into_owned()) {
            return Ok(());
        }
        Err(tokens.error_at(start, format!("{path} is named twice; names match ignoring case")))
    }
}

/// Dotted names that the list has not yet had.
pub(super) fn path(tokens: &mut Tokens, seen: &mut Seen) -> Result<FieldPath, DdlError> {
    let start = tokens.offset();
    let mut names = vec![name(tokens)?];
    while tokens.eat('.') {
        names.push(name(tokens)?);
    }
    let path = names.into_iter().collect();
    seen.add(&path, tokens, start).map(|()| path)
}

pub(super) fn field(tokens: &mut Tokens, place: Place, seen: &mut Seen) -> Result<Field, DdlError> {
    let (start, keyword) = (tokens.offset(), tokens.keyword());
    let name = name(tokens)?;
    // No word is reserved: `check INT` is a column, and `CHECK (n > 0)` is a clause.
    let has_type = tokens.eat(':') || tokens.keyword().is_some_and(|word| is_type_name(&word));
    if !has_type {
        if let Some(problem) = keyword.and_then(|keyword| unsupported_clause(&keyword)) {
            return Err(tokens.error_at(start, problem));
        }
        if tokens.keyword().as_deref() == Some("AS") {
            return Err(tokens.error("a computed column (AS) is not supported in a column list"));
        }
        if let Token::Symbol(mark @ ('.' | '-' | '/')) = tokens.peek() {
            return Err(tokens.error(format!("expected a type, found '{mark}'; put a name that has one in backquotes")));
        }
    }
    seen.add(&FieldPath::of(&name), tokens, start)?;
    definition(tokens, name, place)
}

/// `CONSTRAINT name CHECK (…)`, if that is next.
pub(super) fn constraint(tokens: &mut Tokens, seen: &mut Seen) -> Result<Option<(String, String)>, DdlError> {
    if !tokens.is_word(2, "CHECK") || !tokens.eat_words("CONSTRAINT") {
        return Ok(None);
    }
    let (start, name) = (tokens.offset(), name(tokens)?);
    seen.add(&FieldPath::of(&name), tokens, start)?;
    tokens.advance();
    Ok(Some((name, tokens.parenthesized()?.to_owned())))
}

/// `[CONSTRAINT name] PRIMARY KEY (…)`, if that is next.
pub(super) fn primary_key(tokens: &mut Tokens) -> Result<Option<Vec<FieldPath>>, DdlError> {
    if tokens.is_word(2, "PRIMARY") && tokens.eat_words("CONSTRAINT") {
        name(tokens)?;
    }
    if !tokens.eat_words("PRIMARY KEY") {
        return Ok(None);
    }
    tokens.expect('(')?;
    let mut seen = Seen::default();
    let key = list(tokens, Some(')'), |tokens| path(tokens, &mut seen))?;
    // Flink asks for these words. They mean that it does not check the key, and lakegate does.
    tokens.eat_words("NOT ENFORCED");
    Ok(Some(key))
}

/// Reads `PRIMARY KEY` after a column, if that is next, and what can follow it.
pub(super) fn key_marker(tokens: &mut Tokens, field: &mut Field) -> Result<bool, DdlError> {
    if !tokens.eat_words("PRIMARY KEY") {
        return Ok(false);
    }
    tokens.eat_words("NOT ENFORCED");
    field.nullable &= !tokens.eat_words("NOT NULL");
    field.metadata.extend(comment(tokens)?.map(|text| ("comment".to_owned(), text.into())));
    Ok(true)
}

/// What follows a field's name: its type, then `NOT NULL`, a comment and its expression in any order.
pub(super) fn definition(tokens: &mut Tokens, name: String, place: Place) -> Result<Field, DdlError> {
    let declared = data_type(tokens, place)?;
    let mut field = Field::new(name, declared.data_type);
    let (mut remark, mut generation, mut may_be_null) = (None, None, None);
    loop {
        let start = tokens.offset();
        if remark.is_none() {
            remark = comment(tokens)?;
        }
        if may_be_null.is_none() && (tokens.is_word(0, "NOT") || tokens.is_word(0, "NULL")) {
            may_be_null = Some(nullable(tokens, place)?);
        }
        let has_expression = place.may_be_generated && generation.is_none() && !tokens.is_word(3, "IDENTITY");
        if has_expression && tokens.eat_words("GENERATED ALWAYS AS") {
            generation = Some(tokens.parenthesized()?.to_owned());
        }
        if tokens.offset() == start {
            break;
        }
    }
    field.nullable = may_be_null.unwrap_or(true);
    let metadata = [(DECLARED_TEXT_KEY, declared.limited_text), ("comment", remark), (GENERATION_KEY, generation)];
    field.metadata.extend(metadata.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.into()))));
    Ok(field)
}

/// Flink writes the comment of a `ROW`'s field with no keyword.
fn comment(tokens: &mut Tokens) -> Result<Option<String>, DdlError> {
    let comment = match (tokens.eat_words("COMMENT"), tokens.peek()) {
        (_, Token::Text(text)) | (true, Token::DoubleQuoted(text)) => text.clone(),
        (true, _) => return Err(tokens.expected("a comment in single quotes")),
        (false, _) => return Ok(None),
    };
    tokens.advance();
    Ok(Some(comment))
}

fn nullable(tokens: &mut Tokens, place: Place) -> Result<bool, DdlError> {
    let start = tokens.offset();
    let required = tokens.eat_words("NOT");
    match (required, tokens.eat_words("NULL")) {
        (true, false) => Err(tokens.expected("NULL")),
        (true, true) if place.in_collection => Err(not_null_in_collection(tokens, start)),
        _ => Ok(!required),
    }
}

fn not_null_in_collection(tokens: &Tokens, offset: usize) -> DdlError {
    tokens.error_at(offset, "NOT NULL is not allowed inside an array or a map, where Delta does not enforce it")
}

fn check_depth(tokens: &Tokens, depth: usize) -> Result<(), DdlError> {
    if depth <= DEEPEST_NESTING {
        return Ok(());
    }
    Err(tokens.error(format!("types nest more than {DEEPEST_NESTING} levels deep, which readers cannot open")))
}

pub(super) fn data_type(tokens: &mut Tokens, place: Place) -> Result<Declared, DdlError> {
    check_depth(tokens, place.depth)?;
    let mut declared = if tokens.eat_words("STRUCT") || tokens.eat_words("ROW") {
        DataType::Struct(struct_fields(tokens, place.in_struct())?).into()
    } else if tokens.eat_words("ARRAY") {
        tokens.expect('<')?;
        let element = item(tokens, place)?;
        tokens.expect('>')?;
        array_of(element)
    } else if tokens.eat_words("MAP") {
        map(tokens, place)?
    } else {
        scalar(tokens)?
    };
    loop {
        let start = tokens.offset();
        let required = tokens.eat_words("NOT NULL ARRAY");
        if !required && !tokens.eat_words("ARRAY") {
            return Ok(declared);
        }
        if required || declared.data_type.contains(&DataType::has_required_field) {
            return Err(not_null_in_collection(tokens, start));
        }
        declared = array_of(declared);
        check_depth(tokens, place.depth + declared.data_type.depth())?;
    }
}

fn struct_fields(tokens: &mut Tokens, place: Place) -> Result<Schema, DdlError> {
    let close = if tokens.eat('(') { ')' } else { tokens.expect('<').map(|()| '>')? };
    if *tokens.peek() == Token::Symbol(close) {
        return Err(tokens.error("a struct needs at least one field, since Parquet cannot store an empty one"));
    }
    let mut seen = Seen::default();
    list(tokens, Some(close), |tokens| field(tokens, place, &mut seen)).map(Schema::new)
}

/// The type of an array's elements or of a map's values.
fn item(tokens: &mut Tokens, collection: Place) -> Result<Declared, DdlError> {
    let declared = data_type(tokens, collection.in_collection())?;
    nullable(tokens, collection.in_collection()).map(|_| declared)
}

fn array_of(element: Declared) -> Declared {
    let limited_text = element.limited_text.map(|text| format!("array<{text}>"));
    Declared { data_type: DataType::array(element.data_type), limited_text }
}

fn map(tokens: &mut Tokens, place: Place) -> Result<Declared, DdlError> {
    tokens.expect('<')?;
    let start = tokens.offset();
    let key = data_type(tokens, place.in_collection())?;
    if !key.data_type.is_scalar() {
        return Err(tokens.error_at(start, "a map's key must be a scalar type such as STRING"));
    }
    if key.limited_text.is_some() {
        return Err(tokens.error_at(start, "the length of a map's keys cannot be limited; use STRING"));
    }
    // Keys are never null, so Flink's saying so changes nothing.
    tokens.eat_words("NOT NULL");
    tokens.expect(',')?;
    let value = item(tokens, place)?;
    tokens.expect('>')?;
    let key_text = super::print::type_ddl(&key.data_type).to_ascii_lowercase();
    let limited_text = value.limited_text.map(|text| format!("map<{key_text},{text}>"));
    Ok(Declared { data_type: DataType::map(key.data_type, value.data_type), limited_text })
}
