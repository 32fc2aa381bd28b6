//! Checking the log, the data files and the ledger against each other.

use std::{collections::BTreeMap, sync::Mutex};

use arrow::array::RecordBatchReader;
use lakegate_delta::{AddFile, Snapshot, locate};
use lakegate_formats::{columns::declared_schema, input::read_batches};
use lakegate_rules::{Action, Change, DataType, Policy, Reconciled, reconcile};
use serde::Serialize;

use crate::{
    At, Code, Command, Error, ErrorKind, Result, Spell, Spelling, Store, Table, TableHandle, Text, error,
    ledger::{Ledger, QuarantinedBatch},
    maintenance::{defects, overwritten_commits},
    text,
    threads::{available_threads, in_parallel, lock, unshared},
    words::counted,
};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Verified {
    pub version: Option<u64>,
    pub files: u64,
    pub rows: u64,
    pub quarantined: u64,
    /// Empty if the table passed.
    pub problems: Vec<Text>,
}

impl Spell for Verified {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.problems.spell(spelling);
    }
}

impl Verified {
    /// Damage is a finding. Any other failure means that the check could not run.
    fn attempt<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Storage | ErrorKind::Refused) => {
                self.problems.push(error.message().clone());
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

/// Reads every row and every quarantined record of the latest version.
pub fn verify(handle: &TableHandle) -> Result<Verified> {
    let mut verified = Verified::default();
    let Some(snapshot) = verified.attempt(Snapshot::reload(handle).and_then(|_| At::Latest.snapshot(handle)))? else {
        return Ok(verified);
    };
    verified.version = Some(snapshot.version());
    if let Err(cause) = Policy::from_properties(&snapshot.metadata().properties) {
        verified.problems.push(text!("the policy cannot be read: {cause}"));
    }
    let files = verified.attempt(snapshot.files())?.unwrap_or_default();
    verified.files = files.len() as u64;
    let shared = Mutex::new((verified, BTreeMap::<_, u64>::new()));
    in_parallel(files, available_threads(), |file| {
        let found = check_file(&snapshot, &file).and_then(|rows| Ok((rows, defects(&snapshot, &file)?)));
        let (verified, defective) = &mut *lock(&shared);
        let (rows, defects) = verified.attempt(found)?.unwrap_or_default();
        verified.rows += rows;
        defects.into_iter().for_each(|defect| *defective.entry(defect).or_default() += 1);
        Ok(())
    })?;
    let (mut verified, defective) = unshared(shared);
    let remedy = Command::Repair.on(handle.location());
    for (defect, files) in defective {
        verified.problems.push(text!("{files} with {defect}; run {remedy}", files = counted(files, "file"), remedy));
    }
    if let exposed @ 1.. = handle.misplaced_private_files()?.len() as u64 {
        verified.problems.push(text!(
            "Trino's vacuum would delete {files}; run {remedy}",
            files = counted(exposed, "ledger file"),
            remedy
        ));
    }
    if let Some(table) = verified.attempt(Table::at(handle, snapshot))? {
        check_ledger(handle, &table.ledger, &mut verified)?;
        let key = crate::table::key_of(table.metadata());
        if !key.is_empty() {
            verified.attempt(crate::keys::check_unique(&table, &key, available_threads()))?;
        }
        let overwritten = verified.attempt(overwritten_commits(&table))?.unwrap_or_default();
        verified.problems.extend(overwritten.iter().map(|commit| text!("{commit}; run {remedy}", remedy)));
    }
    verified.problems.sort_by_cached_key(Text::to_string);
    Ok(verified)
}

fn check_file(snapshot: &Snapshot, file: &AddFile) -> Result<u64> {
    let (store, path) = locate(snapshot.store(), &file.path)?;
    let problem = |what: String| Err(error!(VerificationFailed, "{file} {what}", file = store.describe(&path)));
    match store.size(&path)? {
        None => return problem("is in the log, and missing".into()),
        Some(size) if size != file.size => return problem(format!("has {size} bytes, and the log says {}", file.size)),
        Some(_) => {}
    }
    if let Some(what) = disagreeing_column(snapshot, &store, &path)? {
        return problem(what);
    }
    let rows = snapshot.read_file(file)?.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?;
    match file.num_records() {
        Some(logged) if logged != rows + file.deleted_rows() => {
            problem(format!("has {} rows, and the log says {logged}", rows + file.deleted_rows()))
        }
        _ => Ok(rows),
    }
}

/// Readers cast or skip a column that the schema does not describe, each in its own way, and often without a word.
fn disagreeing_column(snapshot: &Snapshot, store: &Store, path: &str) -> Result<Option<String>> {
    let metadata = snapshot.metadata();
    // With column mapping, files have other names than the schema, and keep the columns that it has dropped.
    if snapshot.maps_columns() {
        return Ok(None);
    }
    let (batches, _) = read_batches(store.reader(path)?).map_err(|cause| store.failure("read", path, &cause))?;
    let stored = declared_schema(&batches.schema()).map_err(Error::coded(Code::VerificationFailed))?;
    let Reconciled { changes, mismatches } = reconcile(&metadata.schema, &stored);
    // Parquet does not always say whether a time has a zone.
    let is_time = |it: &DataType| matches!(it, DataType::Timestamp | DataType::TimestampNtz);
    let widens = ["typeWidening", "typeWidening-preview"].iter().any(|feature| snapshot.protocol().supports(feature));
    let was_widened = |it: &DataType| widens && *it == DataType::Date;
    let mismatches =
        mismatches.iter().filter(|it| !(is_time(&it.column) && (is_time(&it.declared) || was_widened(&it.declared))));
    let mismatches =
        mismatches.map(|it| format!("has {} as {}, and the schema says {}", it.path, it.declared, it.column));
    let others = changes.iter().filter_map(|Change { path, action }| match action {
        Action::Widen { from, to } => Some(format!("has {path} as {to}, and the schema says {from}")),
        _ if metadata.is_hidden_column(path.name()) => None,
        _ => Some(format!("has {path}, which the schema lacks")),
    });
    Ok(mismatches.chain(others).next())
}

fn check_ledger(store: &Store, ledger: &Ledger, verified: &mut Verified) -> Result<()> {
    verified.attempt(ledger.intake.loaded.check(store))?;
    verified.attempt(ledger.intake.ids.check(store))?;
    verified.attempt(ledger.intake.receipts.check(store))?;
    verified.attempt(ledger.intake.jobs.check(store))?;
    verified.attempt(ledger.proposals.check(store))?;
    verified.attempt(ledger.decisions.check(store))?;
    for file in &ledger.intake.keys.deletes {
        if store.size(&file.path)?.is_none() {
            verified.problems.push(text!("{file} is in the ledger, and missing", file = store.describe(&file.path)));
        }
    }
    let Some(batches) = verified.attempt(ledger.quarantined_batches(store))? else { return Ok(()) };
    for batch in &batches {
        verified.quarantined += verified.attempt(check_quarantined_batch(store, batch))?.unwrap_or(0);
    }
    let (listed, counted) =
        (batches.iter().map(|batch| batch.records).fold(0, u64::saturating_add), ledger.quarantined_records());
    if listed != counted {
        verified.problems.push(text!("the ledger counts {counted} quarantined records, and lists {listed}"));
    }
    Ok(())
}

fn check_quarantined_batch(store: &Store, batch: &QuarantinedBatch) -> Result<u64> {
    let found = batch.read(store)?.try_fold(0, |count, record| record?.spool(store).map(|_| count + 1))?;
    if found == batch.records {
        return Ok(found);
    }
    Err(error!(
        VerificationFailed,
        "{file} has {found} quarantined records, and the ledger says {records}",
        file = store.describe(&batch.file),
        records = batch.records
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Actor, Creation, create, ledger::Receipt, transaction::Transaction};

    #[test]
    fn a_lost_file_of_idempotency_keys_is_a_problem() {
        let ((_folder, store), actor) = (crate::testing::temporary(), Actor::named("gateway"));
        let schema = lakegate_rules::parse_columns("id BIGINT").unwrap();
        let table = create(&store, &schema, &Creation::default(), &actor).unwrap();
        let mut transaction = Transaction::on(&table, "WRITE", &actor).unwrap();
        let (body_hash, time) = (String::new(), chrono::Utc::now());
        let receipt = Receipt { body_hash, time, version: 1, written: 1, quarantined: 0, rescued: 0 };
        (0..100).for_each(|key| transaction.ledger.intake.receipts.put(&key.to_string(), receipt.clone()));
        assert_eq!(transaction.commit(|| ()).unwrap(), Some(1));
        assert!(verify(&store).unwrap().problems.is_empty());
        store.delete(&store.list("_lakegate/segments").unwrap()[0].path).unwrap();
        assert_eq!(verify(&store).unwrap().problems.len(), 1);
    }
}
