//! Making a change, if its preconditions are met.

use super::{Action, Change};
use crate::{ColumnPosition, DECLARED_TEXT_KEY, DataType, Field, FieldPath, Schema};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("there is no field {0}")]
    NoSuchField(FieldPath),
    #[error("{0} is not a struct, so it has no fields")]
    NotAStruct(FieldPath),
    #[error("{0} already exists")]
    Exists(FieldPath),
    #[error("{path} is {actual}, not {expected}")]
    OtherType { path: FieldPath, expected: String, actual: String },
    #[error("{0} is the last field of its table or struct")]
    LastField(FieldPath),
}

/// The schema after `changes`, made in order.
pub fn apply_all(schema: &Schema, changes: &[Change]) -> Result<Schema, ChangeError> {
    let mut root = DataType::Struct(schema.clone());
    changes.iter().try_for_each(|change| apply(&mut root, change))?;
    let DataType::Struct(schema) = root else { unreachable!("no change has the root as its path") };
    Ok(schema)
}

fn apply(root: &mut DataType, Change { path, action }: &Change) -> Result<(), ChangeError> {
    match action {
        Action::Add { field, position } => {
            let siblings = siblings(root, path)?;
            if siblings.field(&field.name).is_some() {
                return Err(ChangeError::Exists(path.clone()));
            }
            insert(siblings, field.clone(), position, path)?;
        }
        Action::Widen { from, to } => retype(root, path, from, to)?,
        Action::Retype { from, to, any_kind, .. } => {
            retype(root, path, from, to)?;
            let field = enclosing_field(root, path)?;
            field.set_takes_any_kind(*any_kind);
            field.metadata.shift_remove(DECLARED_TEXT_KEY);
        }
        Action::Drop { into, .. } => {
            let siblings = siblings(root, path)?;
            into.iter().try_for_each(|name| position_in(siblings, &path.parent().child(name)).map(drop))?;
            siblings.fields.remove(position_in(siblings, path)?);
            if siblings.fields.is_empty() {
                return Err(ChangeError::LastField(path.clone()));
            }
        }
        Action::Rename { to } => {
            let siblings = siblings(root, path)?;
            let at = position_in(siblings, path)?;
            if siblings.position(to).is_some_and(|other| other != at) {
                return Err(ChangeError::Exists(path.parent().child(to)));
            }
            siblings.fields[at].name.clone_from(to);
        }
        Action::Move { position } => {
            let siblings = siblings(root, path)?;
            let field = siblings.fields.remove(position_in(siblings, path)?);
            insert(siblings, field, position, path)?;
        }
        Action::AllowNull | Action::ForbidNull => {
            let nullable = *action == Action::AllowNull;
            match type_at(root, &path.parent())? {
                DataType::Array { contains_null, .. } | DataType::Map { contains_null, .. } => {
                    *contains_null = nullable
                }
                _ => enclosing_field(root, path)?.nullable = nullable,
            }
        }
        Action::Describe { metadata } => enclosing_field(root, path)?.describe(metadata.clone()),
    }
    Ok(())
}

fn type_at<'a>(root: &'a mut DataType, path: &FieldPath) -> Result<&'a mut DataType, ChangeError> {
    let step = |data_type: &'a mut DataType, segment: &String| match data_type {
        DataType::Struct(schema) => schema.position(segment).map(|at| &mut schema.fields[at].data_type),
        other => other.child(segment).is_some().then(|| other.item_mut())?,
    };
    path.segments().iter().try_fold(root, step).ok_or_else(|| ChangeError::NoSuchField(path.clone()))
}

fn siblings<'a>(root: &'a mut DataType, path: &FieldPath) -> Result<&'a mut Schema, ChangeError> {
    match type_at(root, &path.parent())? {
        DataType::Struct(schema) => Ok(schema),
        _ => Err(ChangeError::NotAStruct(path.parent())),
    }
}

fn position_in(siblings: &Schema, path: &FieldPath) -> Result<usize, ChangeError> {
    siblings.position(path.name()).ok_or_else(|| ChangeError::NoSuchField(path.clone()))
}

/// The field at `path`, or the one whose items are there.
fn enclosing_field<'a>(root: &'a mut DataType, path: &FieldPath) -> Result<&'a mut Field, ChangeError> {
    if type_at(root, &path.parent())?.item().is_some() {
        return enclosing_field(root, &path.parent());
    }
    let siblings = siblings(root, path)?;
    let at = position_in(siblings, path)?;
    Ok(&mut siblings.fields[at])
}

fn insert(siblings: &mut Schema, field: Field, position: &ColumnPosition, path: &FieldPath) -> Result<(), ChangeError> {
    let at = match position {
        ColumnPosition::First => 0,
        ColumnPosition::Last => siblings.fields.len(),
        ColumnPosition::After(name) => position_in(siblings, &path.parent().child(name))? + 1,
    };
    siblings.fields.insert(at, field);
    Ok(())
}

fn retype(root: &mut DataType, path: &FieldPath, from: &DataType, to: &DataType) -> Result<(), ChangeError> {
    let current = type_at(root, path)?;
    if current != from {
        let (expected, actual) = (from.to_string(), current.to_string());
        return Err(ChangeError::OtherType { path: path.clone(), expected, actual });
    }
    *current = to.clone();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_columns;

    #[test]
    fn a_change_whose_precondition_fails_is_refused() {
        let schema = parse_columns("id BIGINT, s STRUCT<a: INT>").unwrap();
        let path = |text: &str| text.parse::<FieldPath>().unwrap();
        let change = |at, action| Change { path: path(at), action };
        for (change, expected) in [
            (Change::add(&FieldPath::root(), Field::new("ID", DataType::Long)), ChangeError::Exists(path("ID"))),
            (change("s.a", Action::Drop { from: DataType::Integer, into: None }), ChangeError::LastField(path("s.a"))),
            (change("s", Action::Rename { to: "Id".into() }), ChangeError::Exists(path("Id"))),
            (
                change("id", Action::Widen { from: DataType::Byte, to: DataType::Short }),
                ChangeError::OtherType { path: path("id"), expected: "byte".into(), actual: "long".into() },
            ),
            (change("id.x", Action::AllowNull), ChangeError::NotAStruct(path("id"))),
        ] {
            assert_eq!(apply_all(&schema, &[change]).unwrap_err(), expected);
        }
    }
}
