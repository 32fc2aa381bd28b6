//! Changes that another engine made to a table's schema or policy.
//!
//! lakegate cannot stop them. Each of its commits looks at those made since its last, and keeps them in the ledger.

use lakegate_delta::{LAST_COLUMN_ID, Metadata, Snapshot, log_entry, newest_first};
use lakegate_rules::{Detail, Properties};

use super::renames::outside_schema_changes;
use crate::{
    Result, Table,
    ledger::{Decision, Governed},
};

/// Those made since lakegate's last commit, oldest first. Before its first, the table was not its to watch.
pub fn outside_changes(table: &Table) -> Result<Vec<Decision>> {
    let Some(governed) = table.ledger.governed.as_ref().filter(|it| it.version < table.version()) else {
        return Ok(Vec::new());
    };
    let (store, mut entries) = (table.store(), Vec::new());
    for entry in newest_first(store, governed.version + 1..=table.version(), log_entry) {
        entries.extend(Some(entry?).filter(|entry| entry.metadata.is_some() || entry.operation() == "RESTORE"));
    }
    let changed_to = entries.iter().filter_map(|entry| entry.metadata.as_ref());
    let has_other_schema = changed_to.chain([table.metadata()]).any(|metadata| !governed.has_schema_of(metadata));
    let before = has_other_schema.then(|| Snapshot::at(table.handle(), governed.version).ok()).flatten();
    let (mut known, mut before, mut found) = (governed.clone(), before.map(|it| it.metadata().clone()), Vec::new());
    for entry in entries.into_iter().rev() {
        let version = entry.version;
        let mut decision = Decision::new(version, entry.operation(), None);
        decision.time = entry.timestamp;
        if entry.operation() == "RESTORE" {
            decision.details.push(Detail::RestoredOutside {});
        }
        if let Some(after) = entry.metadata {
            compare(&known, before.as_ref(), &after, &mut decision);
            (known, before) = (Governed::new(version, &after), Some(after));
        }
        found.push(decision);
    }
    // The commit that made a change may be gone from the log.
    let mut unexplained = Decision::new(table.version(), "UNKNOWN", None);
    compare(&known, before.as_ref(), table.metadata(), &mut unexplained);
    found.push(unexplained);
    found.retain(|decision| !decision.changes.is_empty() || !decision.details.is_empty());
    Ok(found)
}

fn compare(known: &Governed, before: Option<&Metadata>, after: &Metadata, decision: &mut Decision) {
    if !known.has_schema_of(after) {
        decision.changes =
            before.map(|before| outside_schema_changes(&before.schema, &after.schema)).unwrap_or_default();
        match before {
            Some(before) if before.partition_columns == after.partition_columns => {}
            Some(_) => decision.details.push(Detail::PartitionedBy { columns: after.partition_columns.clone() }),
            None => {
                let columns = after.schema.fields.iter().map(|field| field.name.clone()).collect();
                decision.details.push(Detail::ChangeNotInLog { columns });
            }
        }
    }
    decision.details.extend(policy_changes(&known.properties, &after.properties));
}

pub fn policy_changes(before: &Properties, after: &Properties) -> Vec<Detail> {
    property_changes(&policy_part(before), &policy_part(after))
}

/// The properties that make up the policy. Other engines keep counters and notes of their own among the rest.
fn policy_part(properties: &Properties) -> Properties {
    let is_policy = |key: &str| (key.starts_with("lakegate.") || key.starts_with("delta.")) && key != LAST_COLUMN_ID;
    properties.iter().filter(|(key, _)| is_policy(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// One for each property that differs.
pub fn property_changes(before: &Properties, after: &Properties) -> Vec<Detail> {
    let set = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    let unset = before.keys().filter(|key| !after.contains_key(*key));
    let set = set.map(|(key, value)| Detail::SetProperty { key: key.clone(), value: value.clone() });
    set.chain(unset.map(|key| Detail::UnsetProperty { key: key.clone() })).collect()
}

/// The ledger's decisions, and then the changes from outside that it does not have yet. Oldest first.
pub(crate) fn decisions_made(table: &Table) -> Result<Vec<Decision>> {
    Ok([table.ledger.all_decisions(table.store())?, outside_changes(table)?].concat())
}
