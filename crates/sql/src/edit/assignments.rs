//! From a clause's assignments to an expression for each column of its new rows.

use arrow::datatypes::DataType as Arrow;
use lakegate::{Error, Result, error, words::listed};
use lakegate_formats::{KAFKA_COLUMNS, LINEAGE_COLUMNS};
use lakegate_rules::{DataType, Field, FieldPath, GENERATION_KEY, Schema, fold, is_own_column, quote_string};

use super::queries::Queries;
use crate::script::{Action, Assignment, Clause, Verb, When, quoted};

impl Queries<'_> {
    fn evolves(&self) -> bool {
        self.edit.verb == Verb::Merge && self.target.options.merge_schema
    }

    /// With `*` spelt out, and each path from the row's root.
    pub fn assignments(&self, clause: &Clause) -> Result<Vec<Assignment>> {
        let all = match &clause.action {
            Action::Delete => Vec::new(),
            Action::CopyAll => self.copies(clause.when)?,
            Action::Assign(given) => given.iter().map(|it| self.resolved(it)).collect::<Result<_>>()?,
        };
        for (at, Assignment { path, .. }) in all.iter().enumerate() {
            if all[..at].iter().any(|earlier| earlier.path.overlaps(path)) {
                return Err(error!(ColumnMismatch, "{path} is given more than one value", path));
            }
        }
        Ok(all)
    }

    fn resolved(&self, Assignment { path, value }: &Assignment) -> Result<Assignment> {
        let (columns, names) = (&self.target.columns, path.segments());
        let is_qualified = names.len() > 1
            && fold(&names[0]) == fold(&self.edit.alias)
            && (columns.field(&names[1]).is_some() || columns.field(&names[0]).is_none());
        let path: FieldPath = names[usize::from(is_qualified)..].iter().cloned().collect();
        let mut parent = Some(columns);
        for name in path.segments() {
            let field = parent.and_then(|parent| parent.field(name));
            if field.is_none() && !(self.evolves() && parent.is_some() && name == path.name()) {
                let hint = (self.edit.verb == Verb::Merge && !self.evolves())
                    .then_some("to add it, say MERGE WITH SCHEMA EVOLUTION");
                return Err(error!(NoSuchField, "there is no column {path}", path).with_hint_if(hint));
            }
            parent = field.and_then(struct_fields);
        }
        Ok(Assignment { path, value: value.clone() })
    }

    fn copies(&self, when: When) -> Result<Vec<Assignment>> {
        let (columns, mut copies) = (&self.target.columns, Vec::new());
        for (name, field) in self.source.iter().flat_map(|source| source.columns()) {
            let value = format!("{}.{}", self.source_alias(), quoted(field.name()));
            if columns.field(name).is_some() || (self.evolves() && !is_own_column(name)) {
                self.copy(Assignment { path: FieldPath::of(name), value }, field.data_type(), when, &mut copies)?;
            }
        }
        let is_lacking = |field: &&Field| {
            !is_filled_by_itself(field) && assigned_in(&copies, &FieldPath::of(&field.name)).next().is_none()
        };
        match columns.fields.iter().find(is_lacking).filter(|_| !self.evolves()) {
            Some(field) => Err(lacking(&FieldPath::of(&field.name))),
            None => Ok(copies),
        }
    }

    /// A struct that lacks some of the target's fields updates only those that it has.
    fn copy(&self, whole: Assignment, given: &Arrow, when: When, copies: &mut Vec<Assignment>) -> Result<()> {
        match (given, lacking_field(&self.target.columns, &whole.path, given)) {
            (_, Some(path)) if !self.evolves() => return Err(lacking(&path)),
            (Arrow::Struct(fields), Some(_)) if when == When::Matched => {
                for field in fields {
                    let (path, value) =
                        (whole.path.child(field.name()), format!("{}.{}", whole.value, quoted(field.name())));
                    self.copy(Assignment { path, value }, field.data_type(), when, copies)?;
                }
            }
            _ => copies.push(whole),
        }
        Ok(())
    }

    /// As in Delta, `*` takes only the target's columns unless the schema evolves.
    pub fn left_out_note(&self) -> Option<String> {
        let copies = self.edit.clauses.iter().any(|clause| matches!(clause.action, Action::CopyAll));
        let names = self.source.iter().flat_map(|source| source.columns()).map(|(name, _)| name);
        let extra =
            Vec::from_iter(names.filter(|name| self.target.columns.field(name).is_none() && !is_own_column(name)));
        (copies && !self.evolves() && !extra.is_empty()).then(|| {
            format!("* left out {}, which the table lacks; MERGE WITH SCHEMA EVOLUTION adds columns", listed(&extra))
        })
    }

    /// The name and the expression of each column. A generated one is left for the write path to compute.
    pub fn new_row(&self, when: When, assignments: &[Assignment]) -> Vec<(String, String)> {
        let (columns, old) = (&self.target.columns, (when != When::NotMatched).then(|| self.target_alias()));
        members(columns, &FieldPath::root(), old.as_deref(), assignments)
    }
}

/// The fields of the struct at `parent`. Those that are not assigned are the ones of `old`, if there is an old row.
fn members(
    schema: &Schema,
    parent: &FieldPath,
    old: Option<&str>,
    assignments: &[Assignment],
) -> Vec<(String, String)> {
    let member = |field: &Field| {
        let (path, old) = (parent.child(&field.name), old.map(|old| format!("{old}.{}", quoted(&field.name))));
        let value = match (assigned_in(assignments, &path).next(), struct_fields(field)) {
            (Some(whole), _) if whole.path.same_as(&path) => format!("({})", whole.value),
            (Some(_), Some(fields)) => {
                let pair = |(name, value): (String, String)| format!("{}, {value}", quote_string(&name));
                let pairs = members(fields, &path, old.as_deref(), assignments).into_iter().map(pair);
                format!("named_struct({})", Vec::from_iter(pairs).join(", "))
            }
            _ => old.filter(|_| !field.metadata.contains_key(GENERATION_KEY))?,
        };
        Some((field.name.clone(), value))
    };
    let added =
        assignments.iter().filter(|it| it.path.parent().same_as(parent) && schema.field(it.path.name()).is_none());
    let added = added.map(|it| (it.path.name().to_owned(), format!("({})", it.value)));
    schema.fields.iter().filter_map(member).chain(added).collect()
}

fn assigned_in<'a>(assignments: &'a [Assignment], path: &'a FieldPath) -> impl Iterator<Item = &'a Assignment> {
    assignments.iter().filter(|it| it.path.overlaps(path))
}

fn struct_fields(field: &Field) -> Option<&Schema> {
    if let DataType::Struct(fields) = &field.data_type { Some(fields) } else { None }
}

fn is_filled_by_itself(field: &Field) -> bool {
    let mut lineage = LINEAGE_COLUMNS.into_iter().chain(KAFKA_COLUMNS);
    is_own_column(&field.name)
        || field.metadata.contains_key(GENERATION_KEY)
        || lineage.any(|(name, _)| name == field.name)
}

/// A field of the target's struct at `path` that the given struct does not have.
fn lacking_field(columns: &Schema, path: &FieldPath, given: &Arrow) -> Option<FieldPath> {
    let (Some(DataType::Struct(own)), Arrow::Struct(given)) = (columns.type_at(path), given) else { return None };
    own.fields.iter().find_map(|field| match given.iter().find(|it| fold(it.name()) == fold(&field.name)) {
        Some(inner) => lacking_field(columns, &path.child(&field.name), inner.data_type()),
        None => Some(path.child(&field.name)),
    })
}

fn lacking(path: &FieldPath) -> Error {
    error!(ColumnMismatch, "* needs {path}, which the source lacks", path)
        .with_hint("list the columns, or say MERGE WITH SCHEMA EVOLUTION, under which an update keeps it and an insert leaves it null")
}
