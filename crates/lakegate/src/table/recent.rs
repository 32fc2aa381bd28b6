//! The last version that this process saw of each table. It is only a head start: the log is asked before each use.

use std::sync::{Arc, LazyLock, Mutex};

use indexmap::IndexMap;

use super::snapshot::State;
use crate::{Store, threads::lock};

const MOST_TABLES: usize = 256;

/// By location, the one used last at the end.
static STATES: LazyLock<Mutex<IndexMap<String, Arc<State>>>> = LazyLock::new(Mutex::default);

pub(super) fn find(store: &Store) -> Option<Arc<State>> {
    lock(&STATES).get(store.location()).cloned()
}

pub(super) fn keep(store: &Store, state: Arc<State>) {
    let mut states = lock(&STATES);
    states.shift_remove(store.location());
    if states.len() == MOST_TABLES {
        states.shift_remove_index(0);
    }
    states.insert(store.location().to_owned(), state);
}
