//! Whether a table's rows can have a key.

use lakegate_delta::Metadata;
use lakegate_formats::RowRenderer;
use lakegate_rules::{FieldPath, join_names};
use roaring::RoaringTreemap;

use super::{
    digest::Columns,
    probe::{Candidate, Probe},
    spill::{BUCKETS, Buckets},
    versions::{RowAddress, Version},
};
use crate::{
    Command, Result, Table, error,
    rewrite::{answers_for, cannot_rewrite},
    table::key_of,
    text,
};

/// Refuses a key that the stored rows do not have, or that would leave quarantined records with no place in the order.
pub fn check_new_key(table: &Table, after: &Metadata, threads: usize) -> Result<()> {
    let (old, new) = (key_of(table.metadata()), key_of(after));
    if new.is_empty() || new == old {
        return Ok(());
    }
    if old.is_empty() && table.ledger.quarantined_records() > 0 {
        let cause = "its quarantined records could be older or newer than its rows";
        return Err(error!(InvalidKey, "{table} cannot take a key yet: {cause}", table = table.location()).with_hint(
            text!(
                "discard them first, or write them with {replay}",
                replay = Command::QuarantineReplay.on(table.location())
            ),
        ));
    }
    check_unique(table, &new, threads)
}

/// Refuses a key that a row lacks, or that two rows share.
pub fn check_unique(table: &Table, names: &[FieldPath], threads: usize) -> Result<()> {
    let key = &Columns::new(table.schema(), names).map_err(|cause| cannot_rewrite(table, cause))?;
    let (files, versions) = (table.snapshot.files()?, Buckets::default());
    let candidates = Vec::from_iter(files.iter().zip(0..).map(|(file, part)| Candidate { part, file, gone: None }));
    let probe = Probe { table, key, sequence: None, filter: None, threads };
    let (location, columns) = (table.location(), join_names(names));
    if key.schema.fields.len() < names.len() || probe.run(&candidates, &versions)?.is_some() {
        return Err(error!(
            DuplicateKey,
            "a row of {table} has no value for the key {columns}",
            table = location,
            columns
        )
        .with_hint("update or delete the rows where it is null"));
    }
    let repeats = answers_for(&Vec::from_iter(0..BUCKETS), threads, |&bucket| {
        let bytes = versions.read(bucket)?;
        let mut rows: Vec<_> = Version::all_in(&bytes).map(|row| (row.key, row.address)).collect();
        rows.sort_unstable();
        Ok(rows.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].1).min())
    })?;
    let Some(RowAddress { part, position }) = repeats.into_iter().flatten().min() else { return Ok(()) };
    let at = RoaringTreemap::from([position]);
    let row = table.snapshot.read_positions(&files[part as usize], &key.schema, &at)?.next().transpose()?;
    let values = row.iter().flat_map(|row| row.columns()).map(|column| RowRenderer::of_column(column).to_string(0));
    let value = Vec::from_iter(values).join(", ");
    Err(error!(
        DuplicateKey,
        "{table} has more than one row where {columns} is {value}",
        table = location,
        columns,
        value
    )
    .with_hint("keep one row for each key, or load the rows into a new table that has the key"))
}
