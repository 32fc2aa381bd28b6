//! The limit on all the bodies that are in memory at once.

use std::sync::{Arc, atomic::AtomicU64};

/// What a post costs besides its bytes. It bounds the queue that clients who hang up can leave behind.
pub(crate) const OVERHEAD_BYTES: u64 = 16 << 10;

/// The room that is left for bodies.
pub struct Budget(pub Arc<AtomicU64>);

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self(Arc::new(AtomicU64::new(bytes.saturating_add(2 * OVERHEAD_BYTES))))
    }
}
