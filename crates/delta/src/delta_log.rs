//! Where a table is, and the last version of it that was seen.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, Mutex},
};

use indexmap::IndexMap;
use lakegate_error::threads::lock;
use lakegate_store::Store;

use crate::table_state::State;

const MOST_TABLES: usize = 4096;

/// The last version seen of each table, by location, the one used last at the end. It is only a head start: the log is
/// asked before each use. Clones share it.
#[derive(Clone, Default)]
pub struct SnapshotCache(Arc<Mutex<IndexMap<String, Arc<State>>>>);

/// A table's store, with the cache that its snapshots start from. There need be no table yet.
#[derive(Clone)]
pub struct DeltaLog {
    store: Store,
    cache: SnapshotCache,
}

impl DeltaLog {
    pub fn new(store: Store, cache: &SnapshotCache) -> Self {
        Self { store, cache: cache.clone() }
    }

    pub(crate) fn cached(&self) -> Option<Arc<State>> {
        lock(&self.cache.0).get(self.location()).cloned()
    }

    pub(crate) fn cache(&self, state: Arc<State>) {
        let mut states = lock(&self.cache.0);
        states.shift_remove(self.location());
        if states.len() == MOST_TABLES {
            states.shift_remove_index(0);
        }
        states.insert(self.location().to_owned(), state);
    }
}

impl Deref for DeltaLog {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl fmt::Debug for DeltaLog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(formatter)
    }
}
