//! A change that waits for a person.

use chrono::{DateTime, Utc};
use lakegate_rules::{Change, Detail, Example, FieldPath};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Actor;

pub(crate) const ALTER_OPERATION: &str = "ALTER";
pub(crate) const APPROVE_OPERATION: &str = "APPROVE";

/// What a person, or the data, asks of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Alter {
        changes: Vec<Change>,
    },
    Rollback {
        to: u64,
        changes: Vec<Change>,
        dropped_values: DroppedValues,
        /// Whether rows that do not fit are quarantined. Otherwise one of them refuses the rollback.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        quarantines: bool,
    },
    /// `changes` are those that it makes to the schema.
    Restore {
        to: u64,
        changes: Vec<Change>,
    },
    Properties {
        set: Vec<(String, String)>,
        unset: Vec<String>,
    },
}

/// What becomes of the values in a dropped field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DroppedValues {
    /// There were none when it was asked for, so nobody has agreed to lose any.
    Absent,
    Lost,
    Rescued,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProposalState {
    Open,
    Approved,
    Rejected,
    /// The table has moved on, and the change no longer applies.
    Outdated,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// From 1 in each table; 0 until the ledger has it.
    pub id: u64,
    pub state: ProposalState,
    pub request: Request,
    /// What its approval changed, if that is less than `request`: the table had taken care of the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<Request>,
    /// None when data raised it.
    pub author: Option<Actor>,
    pub raised_at: DateTime<Utc>,
    pub examples: Vec<ProposalExample>,
    /// What its author was told that it would do to the stored values.
    #[serde(flatten, with = "lakegate_rules::effects_keys")]
    pub effects: Vec<Detail>,
    /// The consumers that its author agreed to break.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub breaks: Vec<String>,
    pub closing: Option<Closing>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProposalExample {
    pub path: FieldPath,
    #[serde(flatten)]
    pub example: Example,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Closing {
    #[serde(flatten)]
    pub actor: Actor,
    pub time: DateTime<Utc>,
    pub version: u64,
}

impl Request {
    pub fn changes(&self) -> &[Change] {
        match self {
            Self::Alter { changes } | Self::Rollback { changes, .. } | Self::Restore { changes, .. } => changes,
            Self::Properties { .. } => &[],
        }
    }

    /// The name of the commit that carries it out.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Alter { .. } => ALTER_OPERATION,
            Self::Rollback { .. } => "ROLLBACK",
            Self::Restore { .. } => "RESTORE",
            Self::Properties { .. } => "SET TBLPROPERTIES",
        }
    }

    /// What it does besides changing the schema.
    pub fn details(&self) -> Vec<Detail> {
        match self {
            Self::Alter { .. } => Vec::new(),
            Self::Rollback { to, quarantines, .. } => [Detail::Rollback { version: *to }]
                .into_iter()
                .chain(quarantines.then_some(Detail::QuarantinesMisfits {}))
                .collect(),
            Self::Restore { to, .. } => vec![Detail::Restore { version: *to }],
            Self::Properties { set, unset } => {
                let set = set.iter().cloned().map(|(key, value)| Detail::SetProperty { key, value });
                set.chain(unset.iter().cloned().map(|key| Detail::UnsetProperty { key })).collect()
            }
        }
    }
}

impl Proposal {
    pub fn new(request: Request, author: Option<Actor>) -> Self {
        let (state, raised_at) = (ProposalState::Open, Utc::now());
        let (examples, effects, breaks) = Default::default();
        Self { id: 0, state, request, applied: None, author, raised_at, examples, effects, breaks, closing: None }
    }
}

impl ProposalState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Outdated => "outdated",
        }
    }
}
