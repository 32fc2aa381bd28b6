//! Schema changes as data.

mod apply;
mod diff;
mod reconcile;
mod rename;
mod widen;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub use apply::{ChangeError, apply_all};
pub use diff::diff;
pub use reconcile::{Mismatch, Reconciled, hinted_type, reconcile, stored_type};
pub use rename::likely_renames;

use crate::{DataType, Field, FieldPath, Schema};

/// Where a new field goes among its siblings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ColumnPosition {
    #[default]
    Last,
    First,
    After(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: FieldPath,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Add {
        field: Field,
        position: ColumnPosition,
    },
    Widen {
        from: DataType,
        to: DataType,
    },
    /// Any other change of type. `any_kind` marks a string that goes on taking the values it used to.
    Retype {
        from: DataType,
        to: DataType,
        any_kind: bool,
        /// An expression that gives each value that is not null its new one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        using: Option<String>,
    },
    Drop {
        from: DataType,
        /// A sibling that takes its values, and of which its name becomes an alias.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        into: Option<String>,
    },
    Rename {
        to: String,
    },
    Move {
        position: ColumnPosition,
    },
    AllowNull,
    ForbidNull,
    /// New field metadata, such as a comment.
    Describe {
        metadata: Map<String, Value>,
    },
}

/// A change as reports show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChangeSummary {
    pub kind: String,
    pub path: String,
    #[serde(rename = "type")]
    pub data_type: Option<String>,
    /// What was there before, or else what the change does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// These three are the detail as data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<ColumnPosition>,
}

impl Change {
    /// Adds `field` at the end of the struct at `parent`.
    pub fn add(parent: &FieldPath, field: Field) -> Self {
        Self { path: parent.child(&field.name), action: Action::Add { field, position: ColumnPosition::Last } }
    }

    pub fn drop(path: FieldPath, from: &DataType) -> Self {
        Self { path, action: Action::Drop { from: from.clone(), into: None } }
    }

    /// The field that takes the values of the one that this drops.
    pub fn merges_into(&self) -> Option<FieldPath> {
        if let Action::Drop { into: Some(name), .. } = &self.action {
            Some(self.path.parent().child(name))
        } else {
            None
        }
    }

    /// Whether it computes new values for the stored rows.
    pub fn is_repair(&self) -> bool {
        matches!(self.action, Action::Drop { into: Some(_), .. } | Action::Retype { using: Some(_), .. })
    }

    /// Whether it asks for a map in place of a struct.
    pub fn makes_map(&self) -> bool {
        matches!(self.action, Action::Retype { from: DataType::Struct(_), to: DataType::Map { .. }, .. })
    }

    pub fn of_type(path: FieldPath, from: &DataType, to: &DataType) -> Self {
        let (from, to) = (from.clone(), to.clone());
        let action = if from.widens_to(&to) {
            Action::Widen { from, to }
        } else {
            Action::Retype { from, to, any_kind: false, using: None }
        };
        Self { path, action }
    }

    /// The type at the path once the change is made, if it sets one.
    pub fn new_type(&self) -> Option<&DataType> {
        match &self.action {
            Action::Add { field, .. } => Some(&field.data_type),
            Action::Widen { to, .. } | Action::Retype { to, .. } => Some(to),
            _ => None,
        }
    }

    /// Whether it changes or removes what readers already see, so that a person must ask for the rewrite.
    pub fn is_breaking(&self) -> bool {
        matches!(self.action, Action::Retype { .. } | Action::Drop { .. } | Action::Rename { .. })
    }

    /// Whether the files written under `schema` must be written again for every reader to open the result.
    pub fn needs_rewrite(&self, schema: &Schema, type_widening: bool) -> bool {
        match self.action {
            Action::Widen { .. } => !type_widening,
            // delta-rs cannot read a map whose values lack a field.
            Action::Add { .. } | Action::Move { .. } => schema.is_inside_map(&self.path),
            // delta-rs wants a nested NOT NULL field to be required in the files too.
            Action::ForbidNull => self.path.segments().len() > 1,
            _ => self.is_breaking(),
        }
    }

    pub fn summary(&self) -> ChangeSummary {
        let (mut old_type, mut new_name, mut position) = (None, None, None);
        let mut was = |from: &DataType| Some(format!("was {}", old_type.insert(from.to_string())));
        let mut place = |place: &ColumnPosition| {
            position = (*place != ColumnPosition::Last).then(|| place.clone());
            match place {
                ColumnPosition::Last => None,
                ColumnPosition::First => Some("first".to_owned()),
                ColumnPosition::After(name) => Some(format!("after {name}")),
            }
        };
        let (kind, detail) = match &self.action {
            Action::Add { position, .. } => ("add", place(position)),
            Action::Widen { from, .. } => ("widen", was(from)),
            Action::Retype { from, using: Some(sql), .. } => {
                ("retype", was(from).map(|was| format!("{was}, using {sql}")))
            }
            Action::Retype { from, .. } => ("retype", was(from)),
            Action::Drop { into: Some(to), .. } => ("merge", Some(format!("into {}", new_name.insert(to.clone())))),
            Action::Drop { from, .. } => ("drop", was(from)),
            Action::Rename { to } => ("rename", Some(format!("to {}", new_name.insert(to.clone())))),
            Action::Move { position } => ("move", place(position)),
            Action::AllowNull => ("allow_null", None),
            Action::ForbidNull => ("forbid_null", None),
            Action::Describe { metadata } => ("describe", Some(Value::Object(metadata.clone()).to_string())),
        };
        let (path, data_type) = (self.path.to_string(), self.new_type().map(DataType::to_string));
        ChangeSummary { kind: kind.into(), path, data_type, detail, old_type, new_name, position }
    }
}

impl fmt::Display for ChangeSummary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind.replace('_', " "), self.path)?;
        self.data_type.iter().try_for_each(|data_type| write!(out, " {data_type}"))?;
        self.detail.iter().try_for_each(|detail| write!(out, " ({detail})"))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(out)
    }
}
