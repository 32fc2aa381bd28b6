//! How a query's operators share the memory limit.

use std::fmt;

use datafusion::{
    error::Result,
    execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation},
};

/// Room for a few batches.
const LEAST_SHARE: usize = 8 << 20;

/// A fair pool that starves no operator. In DataFusion's own, a sort that is merging can take all that is free, and
/// then another sort fails, since it has nothing to spill.
#[derive(Debug)]
pub struct Shares(FairSpillPool);

impl Shares {
    pub fn of(limit: usize) -> Self {
        Self(FairSpillPool::new(limit))
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl MemoryPool for Shares {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.0.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.0.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.0.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.0.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let has_nothing_to_spill = reservation.consumer().can_spill() && reservation.size() == 0;
        if has_nothing_to_spill || reservation.size() + additional <= LEAST_SHARE {
            self.0.grow(reservation, additional);
            return Ok(());
        }
        self.0.try_grow(reservation, additional)
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}
