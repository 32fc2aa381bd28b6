//! Change events on their way through a query.

use std::sync::Arc;

use lakegate_formats::{RowChange, ValidatedBatch, ValidationRules, changes::Identity};
use lakegate_rules::{Fault, FieldPath, Reason, ViolationKind, fold};

use crate::{
    Result,
    expressions::{Projected, Projection, QueryInputs},
};

pub struct ProjectedChanges {
    pub rows: Projected,
    /// For each of those rows.
    pub changes: Vec<RowChange>,
    /// The rows of the input for which the query needs a value that their event left out.
    pub incomplete: Vec<(usize, Fault)>,
}

fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|it| fold(it) == fold(name))
}

/// The source's columns that the table's key and sequence are computed from.
pub fn identity(inputs: &QueryInputs, rules: &ValidationRules) -> Identity {
    let sources = |columns: &[String]| {
        let read = inputs.columns.iter().filter(|(name, _)| has(columns, name)).flat_map(|(_, read)| read.clone());
        Vec::from_iter(read.collect::<std::collections::BTreeSet<_>>())
    };
    Identity { key: sources(&identifying_columns(inputs, rules, &[])), sequence: sources(&rules.sequence) }
}

/// The key's columns and `more`, or all where the table generates a part of its key.
fn identifying_columns(inputs: &QueryInputs, rules: &ValidationRules, more: &[String]) -> Vec<String> {
    let all = Vec::from_iter(inputs.columns.iter().map(|(name, _)| name.clone()));
    if !rules.key.is_empty() && rules.key.iter().all(|key| has(&all, key)) { [&rules.key, more].concat() } else { all }
}

pub fn project(
    projection: &dyn Projection,
    read: &ValidatedBatch,
    rules: &ValidationRules,
) -> Result<ProjectedChanges> {
    let (inputs, mut changes, mut incomplete) = (projection.inputs(), read.changes.clone(), Vec::new());
    changes.resize(read.batch.num_rows(), RowChange::default());
    let mut is_left_out = vec![false; changes.len()];
    for (row, change) in changes.iter_mut().enumerate().filter(|(_, change)| !change.unavailable.is_empty()) {
        match unavailable_columns(inputs, &change.unavailable) {
            Ok(columns) => change.unavailable = columns,
            Err(needed) => {
                let path = Some(Arc::new(FieldPath::of(needed)));
                incomplete
                    .push((row, Fault::new(ViolationKind::MissingRequired, path, Reason::UnavailableValue {}, "")));
                is_left_out[row] = true;
            }
        }
    }
    let mut is_delete = Vec::from_iter(changes.iter().map(|change| change.is_delete));
    let identity = identifying_columns(inputs, rules, &rules.sequence);
    let mut rows = projection.run_changes(&read.batch, &mut is_delete, &identity)?;
    if !incomplete.is_empty() {
        let kept = rows.sources.iter().map(|row| Some(!is_left_out[*row])).collect();
        rows.batch = arrow::compute::filter_record_batch(&rows.batch, &kept)
            .map_err(crate::Error::coded(crate::Code::QueryFailed))?;
        rows.sources.retain(|row| !is_left_out[*row]);
        rows.failures.retain(|(row, _)| !is_left_out[*row]);
    }
    let change = |&row: &usize| match is_delete[row] {
        true => RowChange { is_delete: true, position: changes[row].position, unavailable: Vec::new() },
        false => changes[row].clone(),
    };
    Ok(ProjectedChanges { changes: rows.sources.iter().map(change).collect(), rows, incomplete })
}

/// A column that is computed from unchanged values alone is unchanged too. Any other use of one is the error.
fn unavailable_columns<'i>(inputs: &'i QueryInputs, unavailable: &[String]) -> Result<Vec<String>, &'i str> {
    let is_unavailable = |name: &&String| has(unavailable, name);
    if let Some(needed) = inputs.filter.iter().find(is_unavailable) {
        return Err(needed);
    }
    let mut columns = Vec::new();
    for (name, read) in &inputs.columns {
        match read.iter().find(is_unavailable) {
            Some(_) if read.iter().all(|it| is_unavailable(&it)) => columns.push(name.clone()),
            Some(needed) => return Err(needed),
            None => {}
        }
    }
    Ok(columns)
}
