//! What the log adds up to at one version.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use lakegate_error::Result;
use lakegate_store::Store;

use crate::{
    Metadata, Protocol,
    actions::{Domain, TableAction, Txn},
    domains,
    log::Segment,
    stored_metadata::StoredMetadata,
};

/// All but the files, which an append never needs.
#[derive(Debug, Clone)]
pub(crate) struct State {
    pub(crate) version: u64,
    pub(crate) segment: Segment,
    pub(crate) metadata: Metadata,
    pub(crate) protocol: Protocol,
    pub(crate) txns: BTreeMap<String, Txn>,
    pub(crate) domains: BTreeMap<String, Domain>,
    /// These two are of this version's commit, if the log has it.
    pub(crate) commit_hash: Option<u64>,
    pub(crate) in_commit_timestamp: Option<i64>,
    pub(crate) files_added: u64,
    pub(crate) file_actions_since_checkpoint: u64,
    pub(crate) reminders: Arc<Mutex<Reminders>>,
}

/// What spares a long-running writer from looking for maintenance at every commit. A snapshot shares it with those that
/// follow from it, and one that is loaded afresh knows nothing.
#[derive(Debug, Default)]
pub struct Reminders {
    /// The value of [`Snapshot::files_added`] from which compaction may have work.
    pub compact_at: Option<u64>,
    /// Milliseconds since 1970.
    pub(crate) log_cleaned_at: i64,
    /// When a watcher last asked the log for news, and how often one has.
    pub(crate) polled: (Option<std::time::Instant>, u32),
}

impl State {
    /// Takes in one file of the log. Its metadata is handed back unread, as only the last must have a known schema.
    pub(crate) fn apply(
        &mut self,
        actions: impl Iterator<Item = Result<TableAction>>,
    ) -> Result<Option<StoredMetadata>> {
        let mut metadata = None;
        self.in_commit_timestamp = None;
        for action in actions {
            let action = action?;
            metadata = action.meta_data.or(metadata);
            if let Some(protocol) = action.protocol {
                self.protocol = protocol;
            }
            if let Some(info) = action.commit_info {
                self.in_commit_timestamp = info["inCommitTimestamp"].as_i64();
            }
            self.txns.extend(action.txn.map(|txn| (txn.app_id.clone(), txn)));
            self.domains.extend(action.domain_metadata.map(|domain| (domain.domain.clone(), domain)));
            self.files_added += u64::from(action.add.is_some());
            self.file_actions_since_checkpoint += u64::from(action.add.or(action.remove).is_some());
        }
        self.domains.retain(|_, domain| !domain.removed);
        Ok(metadata)
    }

    pub(crate) fn update_metadata(&mut self, stored: Option<StoredMetadata>, store: &Store) -> Result<()> {
        if let Some(stored) = stored {
            self.metadata = Metadata::from_stored(stored, store.location())?;
        }
        self.metadata.clustering_columns = domains::clustering_columns(&self.domains);
        Ok(())
    }
}
