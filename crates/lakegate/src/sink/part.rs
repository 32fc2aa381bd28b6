//! What a writer hands to the committer.

use serde::{Deserialize, Serialize};

use super::source::Feed;
use crate::write::{Job, Part};

/// One writer's input between two checkpoints. It is stored in the checkpoint, so later releases must read it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SinkPart {
    pub(super) spool: String,
    pub(super) feed: Feed,
    /// The JSON of its job and its files, if the writer staged any. What cannot be read is staged again.
    pub(super) staged: Option<String>,
}

impl SinkPart {
    pub(super) fn staged(&self) -> Option<(Job, Part)> {
        serde_json::from_str(self.staged.as_ref()?).ok()
    }
}
