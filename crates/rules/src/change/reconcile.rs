//! What a table must become to store input of a declared schema.

use super::Change;
use crate::{DataType, Field, FieldPath, Schema, fold};

/// A declared type that its column neither stores nor widens to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    pub path: FieldPath,
    pub column: DataType,
    pub declared: DataType,
}

/// What it takes for a table to store input of a declared schema.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reconciled {
    /// Additions and widenings.
    pub changes: Vec<Change>,
    pub mismatches: Vec<Mismatch>,
}

pub fn reconcile(table: &Schema, declared: &Schema) -> Reconciled {
    let mut found = Reconciled::default();
    found.fields(&FieldPath::root(), table, declared);
    found
}

impl Reconciled {
    fn fields(&mut self, parent: &FieldPath, table: &Schema, declared: &Schema) {
        let columns = table.by_folded_name();
        for field in &declared.fields {
            match columns.get(&fold(&field.name)) {
                Some(column) => self.types(&parent.child(&column.name), &column.data_type, &field.data_type),
                None => {
                    let added = Field { nullable: true, data_type: stored_type(&field.data_type), ..field.clone() };
                    self.changes.push(Change::add(parent, added));
                }
            }
        }
    }

    /// Compares the type at `path` with one that is declared for it.
    pub fn types(&mut self, path: &FieldPath, column: &DataType, declared: &DataType) {
        match (column, declared) {
            (DataType::Struct(column), DataType::Struct(declared)) => self.fields(path, column, declared),
            (DataType::Map { key, value, .. }, DataType::Map { key: given_key, value: given, .. })
                if given_key.is_assignable_to(key) =>
            {
                self.types(&path.child(crate::MAP_VALUE), value, given);
            }
            (DataType::Array { element, .. }, DataType::Array { element: given, .. }) => {
                self.types(&path.child(crate::ELEMENT), element, given);
            }
            _ if declared.is_assignable_to(column) => {}
            _ => match column.widened_for(declared) {
                Some(wider) => self.changes.push(Change::of_type(path.clone(), column, &wider)),
                None => {
                    let (path, column, declared) = (path.clone(), column.clone(), declared.clone());
                    self.mismatches.push(Mismatch { path, column, declared });
                }
            },
        }
    }
}

/// The type of a column that a write adds: nullable throughout, and with no type that needs a table feature.
pub fn stored_type(declared: &DataType) -> DataType {
    relaxed(declared, &DataType::Timestamp)
}

/// The type of a column that a hint adds: nullable throughout. A person who names a type asks for its table feature.
pub fn hinted_type(hint: &DataType) -> DataType {
    relaxed(hint, &DataType::TimestampNtz)
}

fn relaxed(data_type: &DataType, zoneless: &DataType) -> DataType {
    let inner = |data_type: &DataType| relaxed(data_type, zoneless);
    match data_type {
        DataType::TimestampNtz => zoneless.clone(),
        DataType::Array { element, .. } => DataType::array(inner(element)),
        DataType::Map { key, value, .. } => DataType::map(inner(key), inner(value)),
        DataType::Struct(schema) => {
            let relax = |field: &Field| Field { nullable: true, data_type: inner(&field.data_type), ..field.clone() };
            DataType::Struct(Schema::new(schema.fields.iter().map(relax).collect()))
        }
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_columns;

    #[test]
    fn narrower_input_is_valid_and_wider_input_requires_a_change() {
        let table = parse_columns("a BIGINT, b INT, c STRING, s ARRAY<STRUCT<x: INT>>").unwrap();
        let declared = parse_columns("A INT, b BIGINT, c INT, s ARRAY<STRUCT<t: TIMESTAMP_NTZ>>").unwrap();
        let found = reconcile(&table, &declared);
        let changes: Vec<_> = found.changes.iter().map(Change::to_string).collect();
        assert_eq!(changes, ["widen b long (was integer)", "add s.element.t timestamp"]);
        assert_eq!(found.mismatches.iter().map(|mismatch| mismatch.path.name()).collect::<Vec<_>>(), ["c"]);
    }
}
