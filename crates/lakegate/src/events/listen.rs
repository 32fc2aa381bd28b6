//! Listening to what a context does to any table, through any front end.

use std::sync::{Arc, PoisonError, RwLock};

use super::Activity;
use crate::Store;

type Listener = Arc<dyn Fn(&Store, &Activity) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Listeners(Arc<RwLock<Vec<Listener>>>);

/// Stops the listening when dropped.
#[must_use]
pub struct Listening {
    listener: Listener,
    all: Listeners,
}

impl Listeners {
    pub fn add(&self, listener: Listener) -> Listening {
        self.0.write().unwrap_or_else(PoisonError::into_inner).push(listener.clone());
        Listening { listener, all: self.clone() }
    }

    pub fn notify(&self, store: &Store, activity: &Activity) {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().for_each(|listener| listener(store, activity));
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.all.0.write().unwrap_or_else(PoisonError::into_inner).retain(|other| !Arc::ptr_eq(other, &self.listener));
    }
}
