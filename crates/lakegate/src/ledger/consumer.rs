//! Who reads a table, and whether a change breaks them.

use lakegate_rules::{Action, Change, FieldPath, fold, parse_columns};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConsumerKind {
    /// A person registered it.
    External,
    Job,
    Share,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Consumer {
    pub name: String,
    pub kind: ConsumerKind,
    /// With none, it reads every field.
    pub reads: Vec<FieldPath>,
    /// The table that a job fills, by its name in the warehouse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fills: Option<String>,
    /// The column list that a share pins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
}

impl ConsumerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::External => "external",
            Self::Job => "job",
            Self::Share => "share",
        }
    }
}

impl Consumer {
    pub fn is_broken_by(&self, Change { path, action }: &Change) -> bool {
        let pin = self.pin.as_deref().and_then(|pin| parse_columns(pin).ok());
        let breaks = match action {
            Action::Retype { to, .. } if pin.is_some_and(|pin| pin.type_at(path) == Some(to)) => false,
            // A job's rows are validated by the table that it fills, so another scalar type changes no value unseen.
            Action::Retype { from, to, .. } if self.kind == ConsumerKind::Job => !(from.is_scalar() && to.is_scalar()),
            Action::Rename { to } => fold(to) != fold(path.name()),
            action => matches!(action, Action::Retype { .. } | Action::Drop { .. }),
        };
        breaks && (self.reads.is_empty() || self.reads.iter().any(|read| read.overlaps(path)))
    }
}
