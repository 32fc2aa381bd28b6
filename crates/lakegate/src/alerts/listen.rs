//! Hearing of what this process does to any table, through whichever door.

use std::sync::{Arc, PoisonError, RwLock};

use super::Activity;
use crate::Store;

type Listener = Arc<dyn Fn(&Store, &Activity) + Send + Sync>;

static LISTENERS: RwLock<Vec<Listener>> = RwLock::new(Vec::new());

/// Stops the listening when dropped.
#[must_use]
pub struct Listening(Listener);

/// `listener` runs on the writer's thread after each commit and each refused write, so it must not wait.
pub fn listen(listener: impl Fn(&Store, &Activity) + Send + Sync + 'static) -> Listening {
    let listener: Listener = Arc::new(listener);
    LISTENERS.write().unwrap_or_else(PoisonError::into_inner).push(listener.clone());
    Listening(listener)
}

impl Drop for Listening {
    fn drop(&mut self) {
        LISTENERS.write().unwrap_or_else(PoisonError::into_inner).retain(|other| !Arc::ptr_eq(other, &self.0));
    }
}

pub fn announce(store: &Store, activity: &Activity) {
    LISTENERS.read().unwrap_or_else(PoisonError::into_inner).iter().for_each(|listener| listener(store, activity));
}
