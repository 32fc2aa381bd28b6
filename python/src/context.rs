//! The contexts that calls share, so that each finds the connections and snapshots of the last.

use std::sync::Mutex;

use lakegate::{Context, StorageOptions, threads::lock};

/// Each has threads of its own, and a program that renews its keys makes ever new ones.
const MOST_CONTEXTS: usize = 8;

/// The one for the environment as it is now, since a Python program may set its variables at any time.
pub fn current_context() -> Context {
    /// The one used last is at the end.
    static CONTEXTS: Mutex<Vec<(StorageOptions, Context)>> = Mutex::new(Vec::new());
    let (options, mut contexts) = (StorageOptions::from_env(), lock(&CONTEXTS));
    let known = contexts.iter().position(|(known, _)| *known == options).map(|at| contexts.remove(at).1);
    let context = known.unwrap_or_else(|| lakegate_cli::new_context(options.clone()));
    if contexts.len() == MOST_CONTEXTS {
        contexts.remove(0);
    }
    contexts.push((options, context.clone()));
    context
}
