//! Column lists in Spark's or Flink's spelling.

mod error;
mod grammar;
mod print;
mod scalars;
#[cfg(test)]
mod tests;
mod tokens;

use std::fmt;

pub use error::DdlError;
use grammar::{Place, Seen};
use print::parenthesized;
pub use print::{quote_string, to_ddl, type_ddl};
pub use tokens::TimeType;
use tokens::Tokens;

use crate::{ColumnPosition, DataType, Field, FieldPath, Schema, join_names, keys, path::quote_identifier};

/// A field to add to the struct at `parent`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Addition {
    pub parent: FieldPath,
    pub field: Field,
    pub position: ColumnPosition,
}

/// All that a column list can say. It prints as text that [`ColumnList::parse`] reads back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnList {
    pub schema: Schema,
    /// Each CHECK constraint's name and expression.
    pub constraints: Vec<(String, String)>,
    /// The columns of `PRIMARY KEY`.
    pub key: Vec<FieldPath>,
}

impl ColumnList {
    pub fn parse(text: &str) -> Result<Self, DdlError> {
        let (mut list, mut seen, mut seen_constraints) = (Self::default(), Seen::default(), Seen::default());
        grammar::whole_list(text, |tokens| {
            let start = tokens.offset();
            let key = if let Some(constraint) = grammar::constraint(tokens, &mut seen_constraints)? {
                list.constraints.push(constraint);
                None
            } else if let Some(key) = grammar::primary_key(tokens)? {
                Some(key)
            } else {
                let field = list.schema.fields.push_mut(grammar::field(tokens, Place::TABLE_COLUMN, &mut seen)?);
                grammar::key_marker(tokens, field)?.then(|| vec![FieldPath::of(&field.name)])
            };
            match key {
                Some(_) if !list.key.is_empty() => Err(tokens.error_at(start, "a table has only one PRIMARY KEY")),
                key => {
                    list.key.extend(key.into_iter().flatten());
                    Ok(())
                }
            }
        })?;
        match list.schema.fields.is_empty() {
            true => Err(DdlError::at(text, 0, "expected a column, and found only constraints".into())),
            false => Ok(list),
        }
    }

    /// Its key as a table property.
    pub fn key_property(&self) -> Option<(String, String)> {
        (!self.key.is_empty()).then(|| (keys::KEY.into(), join_names(&self.key)))
    }
}

impl fmt::Display for ColumnList {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&to_ddl(&self.schema))?;
        let constraint = |(name, sql): &(String, String)| {
            write!(out, ",\nCONSTRAINT {} CHECK {}", quote_identifier(name), parenthesized(sql))
        };
        self.constraints.iter().try_for_each(constraint)?;
        let key = Vec::from_iter(self.key.iter().map(|column| quote_identifier(column.name())));
        if key.is_empty() { Ok(()) } else { write!(out, ",\nPRIMARY KEY ({})", key.join(", ")) }
    }
}

/// Reads `id BIGINT NOT NULL, geo STRUCT<lat: DOUBLE>`. Constraints are the table's, and no part of a schema.
pub fn parse_columns(text: &str) -> Result<Schema, DdlError> {
    ColumnList::parse(text).map(|list| list.schema)
}

/// Reads `PRIMARY KEY (a, b)`, with or without the name of a constraint.
pub fn parse_primary_key(text: &str) -> Result<Vec<FieldPath>, DdlError> {
    let mut tokens = Tokens::new(text)?;
    let key = grammar::primary_key(&mut tokens)?.ok_or_else(|| tokens.expected("PRIMARY KEY"))?;
    grammar::finish(&mut tokens).map(|()| key)
}

/// What follows a column's name, and how each timestamp in it was written, in order.
pub fn parse_definition(text: &str) -> Result<(Field, Vec<TimeType>), DdlError> {
    let mut tokens = Tokens::new(text)?;
    let field = grammar::definition(&mut tokens, String::new(), Place::COLUMN)?;
    grammar::finish(&mut tokens).map(|()| (field, tokens.times))
}

/// Reads one type. `VARCHAR(n)` is a plain string here, since a length belongs to a field.
pub fn parse_type(text: &str) -> Result<DataType, DdlError> {
    let mut tokens = Tokens::new(text)?;
    let declared = grammar::data_type(&mut tokens, Place::COLUMN)?;
    grammar::finish(&mut tokens).map(|()| declared.data_type)
}

/// Reads `s.a STRING COMMENT 'x' FIRST, x INT AFTER y`.
pub fn parse_addition(text: &str) -> Result<Vec<Addition>, DdlError> {
    let mut seen = Seen::default();
    grammar::whole_list(text, |tokens| {
        let path = grammar::path(tokens, &mut seen)?;
        tokens.eat(':');
        let field = grammar::definition(tokens, path.name().to_owned(), Place::of(&path))?;
        let position = if tokens.eat_words("FIRST") {
            ColumnPosition::First
        } else if tokens.eat_words("AFTER") {
            ColumnPosition::After(grammar::name(tokens)?)
        } else {
            ColumnPosition::Last
        };
        Ok(Addition { parent: path.parent(), field, position })
    })
}

/// Reads `n BIGINT, s.x TYPE DOUBLE`.
pub fn parse_retyping(text: &str) -> Result<Vec<(FieldPath, DataType)>, DdlError> {
    let mut seen = Seen::default();
    grammar::whole_list(text, |tokens| {
        let path = grammar::path(tokens, &mut seen)?;
        _ = tokens.eat_words("TYPE") || tokens.eat_words("SET DATA TYPE") || tokens.eat(':');
        let start = tokens.offset();
        let declared = grammar::data_type(tokens, Place::of(&path))?;
        match declared.limited_text {
            Some(_) => Err(tokens.error_at(start, "a change of type cannot set a length; use STRING")),
            None => Ok((path, declared.data_type)),
        }
    })
}
