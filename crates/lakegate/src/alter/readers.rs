//! What a change does to the queries that read the table.

use lakegate_delta::Protocol;
use lakegate_rules::{Action, DataType};

use super::Effect;
use crate::{Table, ledger::Request};

/// Whether queries that work today can break, and how.
pub(crate) fn effect_on_queries(table: &Table, request: &Request) -> (bool, &'static str) {
    let changes = request.changes();
    let has = |test: fn(&Action) -> bool| changes.iter().any(|change| test(&change.action));
    if has(|action| matches!(action, Action::Drop { .. } | Action::Rename { .. })) {
        (true, "queries that name a dropped or renamed field fail")
    } else if has(|action| matches!(action, Action::Retype { .. })) {
        (true, "queries that rely on the old type can fail or give other results")
    } else if table.metadata().type_widening() && has(is_widening_unknown_to_spark_3) {
        (true, "queries on Spark 3.5 fail, as it cannot read this widening in place")
    } else if asks_more_of_readers(table, request) {
        (true, "queries fail in engines that lack the Delta feature which this turns on")
    } else if has(|action| matches!(action, Action::Widen { .. })) {
        (false, "queries keep working and see a wider type")
    } else if changes.is_empty() {
        (false, "queries see no change of schema")
    } else {
        (false, "queries by name keep working")
    }
}

fn is_widening_unknown_to_spark_3(action: &Action) -> bool {
    matches!(action, Action::Widen { to, .. } if !matches!(to, DataType::Short | DataType::Integer))
}

fn asks_more_of_readers(table: &Table, request: &Request) -> bool {
    let before = table.snapshot.protocol();
    let needed = || Protocol::needed_for(Some(before), &Effect::of(table, request)?.metadata);
    let features = |protocol: &Protocol| protocol.reader_features.iter().flatten().count();
    needed()
        .is_ok_and(|after| after.min_reader_version > before.min_reader_version || features(&after) > features(before))
}
