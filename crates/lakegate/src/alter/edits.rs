//! From what a person types to a list of changes.

use lakegate_rules::{
    Action, Addition, Change, DECLARED_TEXT_KEY, DataType, Field, FieldPath, OWN_COLUMNS, Schema, apply_all, diff,
};

use super::{
    ChangeOptions, ChangeReport,
    submit::{Planned, submit},
};
use crate::{Call, Code, Command, Error, OptionName, Result, Table, TableHandle, Text, error, ledger::Request, text};

/// They are made in the order of these fields, so each may name what the ones before it left.
#[derive(Debug, Clone, Default)]
pub struct Edits {
    pub rename: Vec<(FieldPath, String)>,
    /// Each field, and the sibling that takes its values.
    pub merge: Vec<(FieldPath, String)>,
    pub drop: Vec<FieldPath>,
    pub retype: Vec<(FieldPath, DataType)>,
    /// The expression that converts the values, if one field is retyped.
    pub using: Option<String>,
    pub add: Vec<Addition>,
    /// Each field, and whether it may be null.
    pub nullable: Vec<(FieldPath, bool)>,
    pub comment: Vec<(FieldPath, String)>,
}

pub fn alter(handle: &TableHandle, edits: &Edits, options: &ChangeOptions) -> Result<ChangeReport> {
    submit(handle, options, |table| Ok(Request::Alter { changes: edits.changes(table.schema())? }.into()))
}

/// Makes the table's schema match `wanted`.
pub fn apply(handle: &TableHandle, wanted: &Schema, options: &ChangeOptions) -> Result<ChangeReport> {
    apply_with(handle, |_| wanted.clone(), options)
}

/// The same, for a schema that depends on the table as it is when the change is made.
pub fn apply_with(
    handle: &TableHandle,
    wanted: impl Fn(&Table) -> Schema,
    options: &ChangeOptions,
) -> Result<ChangeReport> {
    submit(handle, options, |table| {
        let mut wanted =
            with_current_metadata(&wanted(table), table.schema(), &|key| key == "comment" || key == DECLARED_TEXT_KEY);
        with_own_columns(&mut wanted, table.schema(), &OWN_COLUMNS);
        let changes = diff(table.schema(), &wanted);
        changes.iter().try_for_each(|change| check_nullability(change, &wanted))?;
        Ok(Planned { notes: rename_warnings(&changes), ..Request::Alter { changes }.into() })
    })
}

/// A schema file cannot say that a field was renamed, and taking it at its word drops the values.
fn rename_warnings(changes: &[Change]) -> Vec<Text> {
    let warning = |drop: &Change| {
        let Action::Drop { from, .. } = &drop.action else { return None };
        let takes_its_place = |add: &&Change| {
            matches!(&add.action, Action::Add { field, .. } if field.data_type == *from)
                && add.path.parent() == drop.path.parent()
        };
        let (old, new) = (&drop.path, &changes.iter().find(takes_its_place)?.path);
        let rename = Call::from(Command::Alter).with(OptionName::Rename.is(format!("{old}={new}")));
        Some(text!("if {new} is {old} renamed, keep its values with {rename} first", rename))
    };
    changes.iter().filter_map(warning).collect()
}

pub fn set_properties(
    handle: &TableHandle,
    set: &[(String, String)],
    unset: &[String],
    options: &ChangeOptions,
) -> Result<ChangeReport> {
    submit(handle, options, |_| Ok(Request::Properties { set: set.to_vec(), unset: unset.to_vec() }.into()))
}

/// `wanted`, in which each field that `current` has too keeps its metadata, but for the keys that `wanted` decides.
pub(super) fn with_current_metadata(wanted: &Schema, current: &Schema, decides: &dyn Fn(&str) -> bool) -> Schema {
    let mut merged = wanted.clone();
    for (path, field) in current.walk() {
        let Some((target, _)) = merged.field_at_mut(&path).filter(|(_, inner)| inner.is_root()) else { continue };
        let own = std::mem::replace(&mut target.metadata, field.metadata.clone());
        target.metadata.retain(|key, _| !decides(key));
        target.metadata.extend(own.into_iter().filter(|(key, _)| decides(key)));
    }
    merged
}

fn check_nullability(change: &Change, schema: &Schema) -> Result<()> {
    let path = &change.path;
    match &change.action {
        Action::Add { field, .. } if !field.nullable => Err(error!(
            ImpossibleChange,
            "cannot add {path} as NOT NULL: the rows already there have no value for it", path
        )),
        Action::ForbidNull if schema.is_inside_items(path) => {
            Err(error!(ImpossibleChange, "{path} cannot be NOT NULL, as it is inside an array or a map", path))
        }
        _ => Ok(()),
    }
}

struct Editor {
    schema: Schema,
    changes: Vec<Change>,
}

impl Editor {
    fn find(&self, path: &FieldPath) -> Result<(FieldPath, &Field)> {
        let found = self.schema.resolve(path).and_then(|path| self.schema.field_at(&path).map(|field| (path, field)));
        found.ok_or_else(|| no_field(path))
    }

    /// Gives both fields one type, and then drops the first into the second.
    fn merge(&mut self, path: &FieldPath, into: &str) -> Result<()> {
        let (path, from) = self.find(path).map(|(path, field)| (path, field.data_type.clone()))?;
        let (into, to) = self.find(&path.parent().child(into)).map(|(path, field)| (path, field.data_type.clone()))?;
        if path == into {
            return Err(error!(ImpossibleChange, "cannot merge {path} into itself", path));
        }
        // Each struct first gains the fields that only the other has.
        let widest = |own: &DataType, at: &FieldPath, other: &DataType| {
            let mut needs = lakegate_rules::Reconciled::default();
            needs.types(at, own, other);
            needs.changes
        };
        self.make([widest(&to, &into, &from), widest(&from, &path, &to)].concat())?;
        let (from, to) = (self.find(&path)?.1.data_type.clone(), self.find(&into)?.1.data_type.clone());
        let retyped = apply_all(&self.schema, &[Change::of_type(path.clone(), &from, &to)]);
        self.make(diff(&self.schema, &retyped.map_err(Error::coded(Code::ImpossibleChange))?))?;
        self.make([Change { path, action: Action::Drop { from: to, into: Some(into.name().to_owned()) } }])
    }

    fn make(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<()> {
        for change in changes {
            check_nullability(&change, &self.schema)?;
            self.schema = apply_all(&self.schema, std::slice::from_ref(&change))
                .map_err(|cause| error!(ImpossibleChange, "cannot {change}: {cause}", change, cause))?;
            self.changes.push(change);
        }
        Ok(())
    }
}

fn no_field(path: &FieldPath) -> Error {
    error!(NoSuchField, "the table has no field {path}", path)
        .with_hint(text!("{schema} lists its fields", schema = Command::Schema))
}

impl Edits {
    fn changes(&self, schema: &Schema) -> Result<Vec<Change>> {
        let mut editor = Editor { schema: schema.clone(), changes: Vec::new() };
        for (path, to) in &self.rename {
            let (path, _) = editor.find(path)?;
            editor.make((path.name() != to).then(|| Change { path, action: Action::Rename { to: to.clone() } }))?;
        }
        for (path, into) in &self.merge {
            editor.merge(path, into)?;
        }
        for path in &self.drop {
            let (path, field) = editor.find(path)?;
            editor.make([Change::drop(path, &field.data_type)])?;
        }
        for (path, to) in &self.retype {
            let (path, _) = editor.find(path)?;
            let from = editor.schema.type_at(&path).ok_or_else(|| no_field(&path))?;
            if self.using.is_some() {
                if editor.schema.is_inside_items(&path) {
                    return Err(error!(
                        ImpossibleChange,
                        "an expression cannot convert {path}, inside an array or a map", path
                    )
                    .with_hint("convert the whole array with transform(…)"));
                }
                let (from, to, using) = (from.clone(), to.clone(), self.using.clone());
                editor.make([Change { path, action: Action::Retype { from, to, any_kind: false, using } }])?;
                continue;
            }
            // A struct's new type may differ in several fields, and each is a change of its own.
            let retyped = apply_all(&editor.schema, &[Change::of_type(path, from, to)])
                .map_err(Error::coded(Code::ImpossibleChange))?;
            let is_varchar = |key: &str| key == DECLARED_TEXT_KEY;
            editor.make(diff(&editor.schema, &with_current_metadata(&retyped, &editor.schema, &is_varchar)))?;
        }
        for Addition { parent, field, position } in &self.add {
            let parent = editor.schema.resolve_parent(parent).ok_or_else(|| no_field(parent))?;
            let action = Action::Add { field: field.clone(), position: position.clone() };
            editor.make([Change { path: parent.child(&field.name), action }])?;
        }
        for (path, nullable) in &self.nullable {
            let (path, field) = editor.find(path)?;
            let action = if *nullable { Action::AllowNull } else { Action::ForbidNull };
            editor.make((field.nullable != *nullable).then_some(Change { path, action }))?;
        }
        for (path, comment) in &self.comment {
            let (path, field) = editor.find(path)?;
            let mut metadata = field.description();
            metadata.insert("comment".into(), comment.as_str().into());
            editor.make(
                (metadata != field.description()).then_some(Change { path, action: Action::Describe { metadata } }),
            )?;
        }
        Ok(editor.changes)
    }
}

/// lakegate adds these columns by itself, so a schema file or an earlier version need not know of them.
pub(super) fn with_own_columns(wanted: &mut Schema, current: &Schema, names: &[&str]) {
    for (at, own) in current.fields.iter().enumerate().filter(|(_, field)| names.contains(&field.name.as_str())) {
        if wanted.field(&own.name).is_none() {
            let before = current.fields[..at].iter().rev().find_map(|field| wanted.position(&field.name));
            wanted.fields.insert(before.map_or(0, |before| before + 1), own.clone());
        }
    }
}
