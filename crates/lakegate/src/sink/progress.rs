//! How far a job's checkpoints are in the table, and whether they are this job's.
//!
//! Two jobs that start from one savepoint share a name, and give the same numbers to other records. So beside a name's
//! last number, the ledger keeps a hash of the part that it stood for.

use xxhash_rust::xxh3::xxh3_64;

use super::{Sink, SinkPart};
use crate::{Error, OptionName, Result, Table, error, text, transaction::Transaction};

/// Parts in order, each with the number of its checkpoint. Those count from 1, and a job with no checkpoints has 0.
pub type Numbered = [(i64, SinkPart)];

fn hash_key(writer: &str) -> String {
    format!("{writer}:part")
}

fn hash_of(part: &SinkPart) -> i64 {
    xxh3_64(part.spool.as_bytes()).cast_signed()
}

pub(super) fn last_number(table: Option<&Table>, writer: &str) -> Result<Option<i64>> {
    table.map_or(Ok(None), |table| table.ledger.intake.jobs.get(table.store(), writer))
}

/// The parts that the table lacks. It is none if the table has another job's in place of some.
pub(super) fn uncommitted<'a>(
    table: Option<&Table>,
    writer: &str,
    parts: &'a Numbered,
) -> Result<Option<&'a Numbered>> {
    let last = last_number(table, writer)?;
    let (committed, rest) = parts.split_at(parts.partition_point(|(number, _)| Some(*number) <= last));
    let is_own = match committed.last() {
        None | Some((0, _)) => true,
        Some((_, part)) => last_number(table, &hash_key(writer))? == Some(hash_of(part)),
    };
    Ok(is_own.then_some(rest))
}

pub(super) fn record(transaction: &mut Transaction<'_>, writer: &str, parts: &Numbered) {
    let jobs = &mut transaction.ledger.intake.jobs;
    jobs.put(writer, parts.last().map_or(0, |(number, _)| *number));
    parts.last().into_iter().for_each(|(_, part)| jobs.put(hash_key(writer), hash_of(part)));
}

pub(super) fn overtaken(table: &str) -> Error {
    error!(WouldDuplicate, "{table} has records that were written after the state which this job comes from", table)
        .with_hint(text!(
            "run only one job from a savepoint, and from the latest; or write those records again with {again}",
            again = OptionName::Again.on()
        ))
}

impl Sink {
    /// For a job that starts from a state with this last number and these parts. It is none if the job goes on as
    /// `writer`. Otherwise the job must take a new name, and commit the returned parts under that.
    pub fn resume(&self, writer: &str, number: i64, parts: &Numbered) -> Result<Option<Vec<SinkPart>>> {
        let Some(table) = Table::find(&self.handle)? else { return Ok(None) };
        if last_number(Some(&table), writer)? <= Some(number) && uncommitted(Some(&table), writer, parts)?.is_some() {
            return Ok(None);
        }
        // Changes to keys can be applied twice.
        if !self.again && table.policy()?.key.is_empty() {
            return Err(overtaken(table.location()));
        }
        let mut pending = Vec::new();
        for (_, part) in parts {
            pending.extend(self.handle.size(&part.spool)?.map(|_| part.clone()));
        }
        Ok(Some(pending))
    }
}
