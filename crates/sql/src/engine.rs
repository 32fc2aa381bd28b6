//! What the statements and the expressions of one context share.

use std::{
    any::Any,
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, Mutex},
};

use chrono_tz::Tz;
use datafusion::execution::SessionState;
use lakegate::{
    Context, Result,
    threads::{available_threads, lock},
};
use lakegate_store::Runtime;

use crate::{
    errors::from_datafusion,
    planner::{Planner, session_state},
};

/// The SQL engine for [`Context::with_expressions`]. It owns DataFusion's state and threads, and makes them on first use.
pub struct Engine {
    /// A stream plans for every commit, and registering the functions takes longer than planning.
    states: Mutex<HashMap<Tz, SessionState>>,
    pub(crate) runtime: Runtime,
}

impl Engine {
    pub fn new() -> Self {
        Self { states: Mutex::default(), runtime: Runtime::new("query", available_threads()) }
    }

    /// The context's engine, or a new one if it has none of this type.
    pub(crate) fn of(context: &Context) -> Arc<Self> {
        let own = context.expressions().and_then(|engine| (engine as Arc<dyn Any + Send + Sync>).downcast().ok());
        own.unwrap_or_default()
    }

    pub(crate) fn planner(&self, zone: Tz) -> Result<Planner> {
        let mut state = match lock(&self.states).entry(zone) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(session_state(zone).map_err(from_datafusion)?).clone(),
        };
        state.mark_start_execution();
        Ok(Planner { state, zone })
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context() -> Context {
        Context::from_env().with_expressions(Arc::new(Engine::new()))
    }

    #[test]
    fn only_clones_of_a_context_share_its_engine() {
        let (first, second) = (context(), context());
        Engine::of(&first.clone()).planner(Tz::UTC).unwrap();
        assert_eq!([&first, &second].map(|context| lock(&Engine::of(context).states).len()), [1, 0]);
    }

    #[tokio::test]
    async fn a_context_whose_engine_has_threads_can_be_dropped_in_async_code() {
        let context = context();
        let engine = Arc::downgrade(&Engine::of(&context));
        assert_eq!(Engine::of(&context).runtime.wait(async { tokio::spawn(async { 7 }).await.unwrap() }), 7);
        drop(context);
        assert_eq!(engine.strong_count(), 0);
    }
}
