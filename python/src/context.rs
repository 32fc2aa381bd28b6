//! The contexts that calls share, so that each finds the connections and snapshots of the last.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use lakegate::{Context, Result, StorageOptions, TableHandle, threads::lock};
use pyo3::prelude::*;

/// Each has threads of its own, and a program that renews its keys makes ever new ones.
const MOST_CONTEXTS: usize = 8;

pub type StorageSettings = BTreeMap<String, String>;

/// A table or a folder, and the caller's storage options for it.
#[derive(FromPyObject)]
pub struct Target {
    pub location: String,
    storage_options: StorageSettings,
}

impl Target {
    pub fn context(&self) -> Context {
        context_with(&self.storage_options)
    }

    pub fn table(&self) -> Result<TableHandle> {
        self.context().table(&self.location)
    }
}

/// The settings go over the environment as it is now, since a Python program may set its variables at any time.
pub fn context_with(settings: &StorageSettings) -> Context {
    /// The one used last is at the end.
    static CONTEXTS: Mutex<Vec<(StorageOptions, Context)>> = Mutex::new(Vec::new());
    let (options, mut contexts) = (StorageOptions::from_env().with(settings), lock(&CONTEXTS));
    let known = contexts.iter().position(|(known, _)| *known == options).map(|at| contexts.remove(at).1);
    let context =
        known.unwrap_or_else(|| Context::new(options.clone()).with_expressions(Arc::new(lakegate_sql::Engine::new())));
    if contexts.len() == MOST_CONTEXTS {
        contexts.remove(0);
    }
    contexts.push((options, context.clone()));
    context
}
