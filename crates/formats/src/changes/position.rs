//! A place in a database's log, as one number that grows with it.

/// The low halves of the PostgreSQL positions that have one LSN. No real LSN is so small.
const SNAPSHOT: u128 = 0;
const FIRST_TRANSACTION: u128 = 1;

/// An event has the time at which its statement began, so a later one in the log can be a little older.
const LONGEST_STATEMENT_SECONDS: u64 = 60;

/// A place in a binlog, and what tells one server's log from another's after a failover. Zero is for what is not known.
#[derive(Debug, Clone, Copy, Default)]
pub struct Binlog {
    pub file: u64,
    pub offset: u64,
    pub row: u64,
    pub seconds: u64,
    pub server: u64,
}

impl Binlog {
    /// The widths of the fields in a position, below a top bit that is set.
    const BITS: [u32; 5] = [26, 36, 20, 32, 13];

    /// `file` is a name such as `mysql-bin.000012`, whose number can outgrow its padding.
    pub fn at(file: &str, offset: u64) -> Option<Self> {
        Some(Self { file: file.rsplit_once('.')?.1.parse().ok()?, offset, ..Self::default() })
    }

    /// None if the place is past what a position can hold.
    pub fn position(self) -> Option<u128> {
        let server = self.server.checked_sub(1).map_or(0, |id| id % ((1 << Self::BITS[4]) - 1) + 1);
        let seconds = u32::try_from(self.seconds).unwrap_or(0).into();
        let mut fields = [self.file, self.offset, self.row, seconds, server].into_iter().zip(Self::BITS);
        fields.try_fold(1, |high, (field, bits)| (field >> bits == 0).then_some(high << bits | u128::from(field)))
    }

    fn of_position(mut position: u128) -> Option<Self> {
        let mut fields = [0; 5];
        for (field, bits) in fields.iter_mut().zip(Self::BITS).rev() {
            (*field, position) = ((position & ((1 << bits) - 1)) as u64, position >> bits);
        }
        let [file, offset, row, seconds, server] = fields;
        (position == 1).then_some(Self { file, offset, row, seconds, server })
    }

    /// Whether it comes before a place with a greater position.
    fn precedes(self, next: Self) -> bool {
        let is_same_place = (self.file, self.offset, self.row) == (next.file, next.offset, next.row);
        let is_other_server = self.server != next.server && self.server.min(next.server) > 0;
        let has_restarted =
            self.file != next.file && next.seconds > 0 && self.seconds > next.seconds + LONGEST_STATEMENT_SECONDS;
        !(is_same_place || is_other_server || has_restarted)
    }
}

/// Transactions interleave in the write-ahead log, so the commit before a change counts first, and then its own LSN.
/// Debezium knows no earlier commit in a snapshot, or in the first transaction that it streams.
pub fn of_wal(last_commit: Option<u64>, lsn: Option<u64>, is_snapshot: bool) -> Option<u128> {
    let (high, low) = match last_commit {
        Some(commit) => (commit, lsn?.into()),
        None => (lsn?, if is_snapshot { SNAPSHOT } else { FIRST_TRANSACTION }),
    };
    Some(u128::from(high) << 64 | low)
}

/// Whether the positions of a change and of a stored row leave open which is the newer.
pub fn is_unordered(change: u128, stored: u128) -> bool {
    let low = |position| position & u128::from(u64::MAX);
    match [change.min(stored), change.max(stored)].map(Binlog::of_position) {
        [Some(lesser), Some(greater)] => !lesser.precedes(greater),
        // A transaction can write before a snapshot is taken, and commit after.
        [None, None] => {
            change == stored || (change < stored && [change, stored].map(low) == [FIRST_TRANSACTION, SNAPSHOT])
        }
        _ => true,
    }
}
