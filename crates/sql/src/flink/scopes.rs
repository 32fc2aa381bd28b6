//! The tables and columns that are in scope while a query is translated.

use std::collections::HashMap;

use lakegate::Result;
use lakegate_rules::{Field, Schema, fold};

use super::types::Type;
use crate::{errors::no_column, script::Definitions};

/// By their folded names, in order.
pub type Columns = Vec<(String, Type)>;

pub struct Translator {
    /// By the keys that `Names` gave them.
    pub(super) tables: HashMap<String, Columns>,
    /// The tables in scope, for each query that is open.
    pub(super) scopes: Vec<Vec<Relation>>,
    /// How many expressions are open.
    pub(super) depth: usize,
}

pub struct Relation {
    pub(super) name: Option<String>,
    pub(super) columns: Columns,
}

impl Translator {
    pub fn new<'a>(tables: impl Iterator<Item = (&'a String, &'a Schema, Option<&'a Definitions>)>) -> Self {
        let table = |(key, schema, definitions): (&String, &Schema, Option<&Definitions>)| {
            let column = |field: &Field| {
                let name = fold(&field.name).into_owned();
                let data_type = Type::of_column(&field.data_type, definitions.and_then(|all| all.get(&name)));
                (name, data_type)
            };
            (key.clone(), schema.fields.iter().map(column).collect())
        };
        Self { tables: tables.map(table).collect(), scopes: Vec::new(), depth: 0 }
    }

    pub(super) fn innermost(&mut self) -> &mut Vec<Relation> {
        self.scopes.last_mut().expect("a query is open")
    }

    /// The type of the column that a dotted name starts with, and the names of the fields that follow it.
    pub(super) fn column<'a>(&self, parts: &'a [String]) -> Result<(Type, &'a [String])> {
        for scope in self.scopes.iter().rev() {
            // A table's name, and its database's, may come first.
            for at in [1_usize, 2, 0] {
                let Some(name) = parts.get(at) else { continue };
                let named = scope.iter().filter(|it| at == 0 || it.name.as_ref() == Some(&parts[at - 1]));
                if let Some((_, data_type)) = named.flat_map(|it| &it.columns).find(|(own, _)| own == name) {
                    return Ok((data_type.clone(), &parts[at + 1..]));
                }
            }
        }
        let names = self.scopes.iter().flatten().flat_map(|it| &it.columns).map(|(name, _)| name);
        Err(no_column(&parts.join("."), names))
    }
}
