//! What a change asks of Spark's streaming readers. `tests/matrix/test_streaming_readers.py` tries each case.

use lakegate_delta::Metadata;
use lakegate_rules::{Action, Change, RESCUED_COLUMN, keys};
use serde::{Deserialize, Serialize};

use crate::{
    Text,
    ledger::{Proposal, Request},
};

/// What a Spark job that streams from the table needs after a change, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StreamRemedy {
    #[default]
    None,
    /// It fails once, and then carries on from its checkpoint.
    Restart,
    /// It fails at every start, at a commit that changes stored rows.
    SkipChangeCommits,
    /// It fails at every start, since its checkpoint is from under a schema that it can no longer read.
    NewCheckpoint,
}

impl StreamRemedy {
    pub fn for_changes(changes: &[Change], changes_rows: bool) -> Self {
        let of_change = |change: &Change| match change.action {
            Action::Move { .. } | Action::Describe { .. } | Action::ForbidNull => Self::None,
            Action::Add { .. } | Action::AllowNull => Self::Restart,
            Action::Widen { .. } | Action::Retype { .. } | Action::Drop { .. } | Action::Rename { .. } => {
                Self::NewCheckpoint
            }
        };
        changes.iter().map(of_change).fold(if changes_rows { Self::SkipChangeCommits } else { Self::None }, Self::max)
    }

    pub(crate) fn for_request(request: &Request, moves_rescued: bool) -> Self {
        Self::for_changes(request.changes(), moves_rescued || matches!(request, Request::Restore { .. }))
    }

    /// `request` is what the proposal comes to today, and `rescued` the rows that wait for it.
    pub(crate) fn for_proposal(metadata: &Metadata, proposal: &Proposal, request: &Request, rescued: u64) -> Self {
        // Nobody has counted the rescued values that a person's change would let in.
        let may_let_in = match request {
            Request::Alter { changes } => proposal.author.is_some() && changes.iter().any(|it| it.new_type().is_some()),
            Request::Properties { set, .. } => set.iter().any(|(key, _)| key.eq_ignore_ascii_case(keys::ALIASES)),
            Request::Rollback { .. } | Request::Restore { .. } => false,
        };
        let moves_rescued = rescued > 0 || (may_let_in && metadata.schema.field(RESCUED_COLUMN).is_some());
        Self::for_request(request, moves_rescued && !metadata.append_only())
    }

    pub fn consequence(self) -> &'static str {
        match self {
            Self::None => "Spark's streaming readers keep running",
            Self::Restart => "Spark's streaming readers fail once, and must restart",
            Self::SkipChangeCommits => "Spark's streaming readers stop where stored rows change, even after a restart",
            Self::NewCheckpoint => "Spark's streaming readers stop for good",
        }
    }

    /// What their owners must do, if a restart is not enough.
    pub fn advice(self) -> Option<&'static str> {
        match self {
            Self::None | Self::Restart => None,
            Self::SkipChangeCommits => {
                Some("restart each with skipChangeCommits=true; it will not see the changes to stored rows")
            }
            Self::NewCheckpoint => Some(
                "start each with a new checkpoint, which reads every row again unless startingVersion is after the change",
            ),
        }
    }

    /// Both of those as a note, if a restart is not enough.
    pub fn warning(self) -> Option<Text> {
        self.advice().map(|advice| format!("{}: {advice}", self.consequence()).into())
    }
}
