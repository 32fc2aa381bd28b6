//! What a stream wrote lately, against which a share of bad records is judged.

use lakegate_rules::{Findings, MaxBad};

use super::Report;

const REMEMBERED_RECORDS: u64 = 10_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Recent {
    read: u64,
    bad: u64,
}

impl Recent {
    pub fn add(&mut self, batch: &Report) {
        let (read, bad) = (self.read + batch.read, self.bad + batch.quarantined + batch.rescued);
        let kept = read.min(REMEMBERED_RECORDS);
        *self = Self { read: kept, bad: (bad * kept).div_ceil(read.max(1)) };
    }

    /// In a quiet second, one bad record is all of its batch. That alone must not stop a stream.
    pub(super) fn excuses(self, batch: &Findings, limit: &MaxBad) -> bool {
        !limit.exceeded(self.bad + batch.quarantined + batch.rescued, self.read + batch.read)
    }
}
