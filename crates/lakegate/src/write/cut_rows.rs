//! Taking out the rows that were made of lines caught half written.
//!
//! Rows move between files and have no identity, so the cut line is read again and one row with its values goes.
//! If there is none, the line is read as the table would have read it before each change of its schema or policy.

use std::{
    cmp::{Ordering, Reverse},
    sync::Arc,
};

use arrow::{
    array::{Array, ArrayRef, RecordBatch, make_comparator},
    compute::SortOptions,
};
use lakegate_delta::{AddFile, ColumnBounds, Snapshot};
use lakegate_formats::{
    LINEAGE_COLUMNS,
    columns::{arrow_schema, reshape_to},
    move_rescued,
};
use lakegate_rules::{Action, AllowedChanges, Change, Draft, Policy, RESCUED_COLUMN, Schema};

use super::{
    CutLine, Source,
    query::{ChunkValidator, source_rules},
    target::Target,
};
use crate::{
    Error, OptionName, Result, Table,
    changes::schema_changes,
    error,
    ledger::{Decision, DroppedValues, Governed, SourceFile},
    rewrite::{Conversion, RowEdits, cannot_rewrite},
    text,
    transaction::append_only,
};

#[derive(Default)]
pub struct CutRows {
    /// Each is a batch of one row, in the table's schema.
    rows: Vec<RecordBatch>,
    /// Where they are.
    pub edits: RowEdits,
    /// The records that are neither there nor in the quarantine.
    pub not_found: u64,
}

impl CutRows {
    /// `quarantined` says how many records of each line are in the quarantine.
    pub fn find(target: &Target<'_>, table: &Table, source: &dyn Source, quarantined: &[u64]) -> Result<Self> {
        let mut found = Self::default();
        let mut missing = found.add(target, table, lines_as_rows(target, table, source, quarantined)?)?;
        let versions =
            if missing.iter().any(|count| *count > 0) { versions_before_changes(table)? } else { Vec::new() };
        let (mut lost_rules, mut steps) = (None, Vec::new());
        for (version, changed) in versions {
            if missing.iter().all(|count| *count == 0) {
                break;
            }
            match rows_as_of(version, &mut steps, target, table, source, quarantined) {
                Ok(mut lines) => {
                    for (line, count) in lines.iter_mut().zip(&missing) {
                        line.rows.truncate(*count as usize);
                        line.records = *count;
                    }
                    missing = found.add(target, table, lines)?;
                }
                Err(error) => lost_rules = lost_rules.or(Some((changed, error))),
            }
        }
        if let Some((changed, cause)) = lost_rules {
            let lines = source.cut_lines(false)?.into_iter().zip(&missing).filter(|(_, count)| **count > 0);
            for (line, _) in lines {
                check_is_newer(table, &line.origin, changed, &cause)?;
            }
        }
        if !found.rows.is_empty() && target.policy.append_only {
            return Err(append_only(table).with_hint(
                "a line that was loaded half written must be replaced; unset delta.appendOnly for this load",
            ));
        }
        Ok(Self { not_found: missing.iter().sum(), ..found })
    }

    /// Looks for these rows too, and says how many records of each line are still missing.
    fn add(&mut self, target: &Target<'_>, table: &Table, lines: Vec<LineRows>) -> Result<Vec<u64>> {
        let before = self.rows.clone();
        if lines.iter().any(|line| !line.rows.is_empty()) {
            let wanted = before.iter().chain(lines.iter().flat_map(|line| &line.rows)).cloned().collect();
            *self = Self::search(target, table, wanted)?;
        }
        let mut unclaimed: Vec<_> = self.rows.iter().collect();
        let mut claim = |rows: &[RecordBatch]| {
            let take =
                |row: &RecordBatch| unclaimed.iter().position(|it| *it == row).map(|at| unclaimed.swap_remove(at));
            rows.iter().filter_map(take).count() as u64
        };
        claim(&before);
        Ok(lines.iter().map(|line| line.records - claim(&line.rows)).collect())
    }

    fn search(target: &Target<'_>, table: &Table, mut wanted: Vec<RecordBatch>) -> Result<Self> {
        let (mut found, mut files) = (Self::default(), table.snapshot.files()?);
        // The load before this one most likely wrote them.
        files.sort_by_key(|file| Reverse(file.modification_time));
        for file in files {
            if wanted.is_empty() {
                break;
            }
            if !wanted.iter().any(|row| may_hold(table, &file, row)) {
                continue;
            }
            let (mut positions, mut batches) =
                (table.snapshot.live_positions(&file)?, table.snapshot.read_file(&file)?);
            while !wanted.is_empty()
                && let Some(batch) = batches.next().transpose()?
            {
                let matched = take_matches(&mut wanted, &batch, table, &target.policy)?;
                let positions: Vec<_> = positions.by_ref().take(batch.num_rows()).collect();
                for (at, row) in matched {
                    found.edits.of_file(&file).removed.insert(positions[at]);
                    found.rows.push(row);
                }
            }
        }
        Ok(found)
    }

    pub fn count(&self) -> u64 {
        self.rows.len() as u64
    }
}

/// What a cut line comes to in a table.
struct LineRows {
    /// The last comes first.
    rows: Vec<RecordBatch>,
    /// How many of its records are not in the quarantine.
    records: u64,
}

/// The versions that may have read a line otherwise, newest first, each with the time of the change that ended it.
fn versions_before_changes(table: &Table) -> Result<Vec<(u64, u64)>> {
    let is_addition = |change: &Change| matches!(change.action, Action::Add { .. });
    let only_adds =
        |it: &Decision| it.details.is_empty() && it.changes.iter().all(is_addition) && !it.changes.is_empty();
    let decisions = table.ledger.all_decisions(table.store())?;
    let changes = decisions.iter().rev().filter(|decision| !only_adds(decision));
    let recorded =
        changes.filter_map(|it| Some((it.version.checked_sub(1)?, it.time.timestamp_nanos_opt()?.unsigned_abs())));
    // What another engine has just changed is not among the decisions yet.
    let governed = table.ledger.governed.as_ref().filter(|it| **it != Governed::new(it.version, table.metadata()));
    Ok(governed.map(|it| (it.version, u64::MAX)).into_iter().chain(recorded).collect())
}

/// A row that was loaded before a change which cannot be retraced may well be there still.
fn check_is_newer(table: &Table, origin: &SourceFile, changed: u64, cause: &Error) -> Result<()> {
    let entry = table.ledger.intake.loaded.get(table.store(), &origin.path)?.unwrap_or_default();
    let file = entry.contents.iter().find(|it| it.content == origin.content).and_then(|it| it.file);
    if file.is_some_and(|file| file.modified > changed) {
        return Ok(());
    }
    let (path, cause) = (&origin.path, cause.message());
    Err(error!(
        WouldDuplicate,
        "a line of {file} was loaded half written, and the table has changed since: {cause}",
        file = path,
        cause
    )
    .with_hint(text!("delete the file's rows, and load it with {again}", again = OptionName::Again.on())))
}

/// The rows that the lines came to in an earlier version, carried through the changes since.
///
/// `steps` has the later versions, newest first, each with the changes that lead to the next. It gains this one.
fn rows_as_of(
    version: u64,
    steps: &mut Vec<(Table, Vec<Change>)>,
    target: &Target<'_>,
    table: &Table,
    source: &dyn Source,
    quarantined: &[u64],
) -> Result<Vec<LineRows>> {
    let then = Table::at(table.handle(), Snapshot::at(table.handle(), version)?)?;
    let earlier = Target::of(
        target.handle,
        Some(&then),
        target.options,
        then.metadata().clone(),
        then.policy()?,
        AllowedChanges::NONE,
    )?;
    let mut lines = lines_as_rows(&earlier, &then, source, quarantined)?;
    let changes = schema_changes(table, &then.snapshot, &steps.last().map_or(table, |(next, _)| next).snapshot)?;
    steps.push((then, changes));
    let schema = arrow_schema(table.schema());
    for row in lines.iter_mut().flat_map(|line| &mut line.rows) {
        // Each change converted values under the policy of its time.
        for (before, changes) in steps.iter().rev() {
            *row = Conversion::new(before, changes, DroppedValues::Lost)?.apply(row.clone())?;
        }
        *row = reshape_to(row, &schema).map_err(|cause| cannot_rewrite(table, cause))?;
    }
    Ok(lines)
}

fn lines_as_rows(
    target: &Target<'_>,
    table: &Table,
    source: &dyn Source,
    quarantined: &[u64],
) -> Result<Vec<LineRows>> {
    let read = |scan| as_rows(target, table, &source.cut_lines(scan)?, quarantined);
    match read(false)? {
        Some(lines) => Ok(lines),
        None => Ok(read(true)?.unwrap_or_default()),
    }
}

/// It is none if a CSV file must be scanned first.
fn as_rows(
    target: &Target<'_>,
    table: &Table,
    lines: &[CutLine],
    quarantined: &[u64],
) -> Result<Option<Vec<LineRows>>> {
    let (rules, source_rules) = (target.validation_rules(), source_rules(&target.policy, &[]));
    let mut draft = Arc::new(Draft::new(table.schema(), &Schema::default(), &target.policy, AllowedChanges::NONE));
    let (mut validator, schema) = (
        ChunkValidator::new(table.engine(), &rules, &source_rules).with_masks(target.masks.as_ref()),
        arrow_schema(table.schema()),
    );
    let mut all = Vec::new();
    for (line, quarantined) in lines.iter().zip(quarantined) {
        let (mut rows, mut read) = (Vec::new(), 0);
        for chunk in line.tail.text_chunks() {
            let Some(batches) = validator.validate_all(&mut draft, chunk)? else { return Ok(None) };
            for validated in batches {
                let batch = reshape_to(&validated.batch, &schema).map_err(|cause| cannot_rewrite(table, cause))?;
                rows.extend((0..batch.num_rows()).map(|row| batch.slice(row, 1)));
                read += validated.findings.read;
            }
        }
        let records = read.saturating_sub(*quarantined);
        all.push(LineRows { rows: rows.into_iter().rev().take(records as usize).collect(), records });
    }
    Ok(Some(all))
}

/// The columns that say which row it is. The earlier load had its own time, and perhaps another name for the file.
fn compared(row: &RecordBatch) -> impl Iterator<Item = (usize, &str, &ArrayRef)> {
    let [source, _, loaded_at] = LINEAGE_COLUMNS.map(|(name, _)| name);
    let names = row.schema_ref().fields().iter().map(|field| field.name().as_str());
    let columns = names.zip(row.columns()).enumerate().map(|(position, (name, value))| (position, name, value));
    columns.filter(move |(_, name, _)| ![source, loaded_at, lakegate_rules::ORDER_COLUMN].contains(name))
}

/// Only one of the two loads may have asked for lineage.
fn is_line_number(column: &str) -> bool {
    column == LINEAGE_COLUMNS[1].0
}

fn may_hold(table: &Table, file: &AddFile, row: &RecordBatch) -> bool {
    let bounds_of = |name: &str| table.snapshot.column_bounds(std::slice::from_ref(file), name);
    let has_no_value = |it: ColumnBounds| it.null_counts.is_valid(0) && it.null_counts == it.row_counts;
    // Bounds say nothing of the values that were rescued.
    if bounds_of(RESCUED_COLUMN).is_some_and(|bounds| !has_no_value(bounds)) {
        return true;
    }
    compared(row).filter(|(_, name, value)| value.is_valid(0) && !is_line_number(name)).all(|(_, name, value)| {
        let Some(bounds) = bounds_of(name) else { return true };
        let order = |bound: &ArrayRef| {
            let compare = make_comparator(value, bound, SortOptions::default()).ok().filter(|_| bound.is_valid(0));
            compare.map(|compare| compare(0, 0))
        };
        order(&bounds.min) != Some(Ordering::Less) && order(&bounds.max) != Some(Ordering::Greater)
    })
}

/// Takes the rows that `batch` has out of `wanted`, each with a position of its own there.
fn take_matches(
    wanted: &mut Vec<RecordBatch>,
    batch: &RecordBatch,
    table: &Table,
    policy: &Policy,
) -> Result<Vec<(usize, RecordBatch)>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    // A value that was rescued then may have a column now.
    let moved = move_rescued(batch, table.schema(), policy).map_err(|cause| cannot_rewrite(table, cause))?;
    let batch = moved.as_ref().map_or(batch, |(moved, _)| moved);
    let mut matched = Vec::<(usize, RecordBatch)>::new();
    for row in std::mem::take(wanted) {
        let mut tests = Vec::new();
        for (position, name, value) in compared(&row) {
            let (stored, is_optional) = (batch.column(position).clone(), is_line_number(name));
            let compare = make_comparator(&stored, value, SortOptions::default())
                .map_err(|cause| cannot_rewrite(table, cause))?;
            let is_absent = value.is_null(0);
            tests.push(move |at| compare(at, 0).is_eq() || (is_optional && (is_absent || stored.is_null(at))));
        }
        let is_it = |at: &usize| tests.iter().all(|test| test(*at)) && matched.iter().all(|(taken, _)| taken != at);
        match (0..batch.num_rows()).rfind(is_it) {
            Some(position) => matched.push((position, row)),
            None => wanted.push(row),
        }
    }
    Ok(matched)
}
