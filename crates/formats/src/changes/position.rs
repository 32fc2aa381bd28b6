//! A place in a database's log, as one number that grows with it.

/// The low halves of the PostgreSQL positions that have one LSN. No real LSN is so small.
const SNAPSHOT: u128 = 0;
const FIRST_TRANSACTION: u128 = 1;
const BINLOG: u128 = 2;

/// `file` is a name such as `mysql-bin.000012`, whose number can outgrow its padding.
pub fn of_binlog(file: &str, offset: u64, row: u32) -> Option<u128> {
    let number: u32 = file.rsplit_once('.')?.1.parse().ok()?;
    Some(u128::from(number) << 96 | u128::from(offset) << 32 | u128::from(row.min(u32::MAX >> 2)) << 2 | BINLOG)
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

/// Whether a change may be newer than a stored one that has the greater position. A transaction can write before a
/// snapshot is taken, and commit after.
pub fn is_unordered(change: u128, stored: u128) -> bool {
    let low = |position| position & u128::from(u64::MAX);
    change < stored && low(change) == FIRST_TRANSACTION && low(stored) == SNAPSHOT
}
