//! What a change does to the queries that read the table.

use lakegate_delta::Protocol;
use lakegate_rules::{Action, DataType, QueryImpact};

use super::Effect;
use crate::{Table, ledger::Request};

pub(crate) fn effect_on_queries(table: &Table, request: &Request) -> QueryImpact {
    let changes = request.changes();
    let has = |test: fn(&Action) -> bool| changes.iter().any(|change| test(&change.action));
    if has(|action| matches!(action, Action::Drop { .. } | Action::Rename { .. })) {
        QueryImpact::FieldGone
    } else if has(|action| matches!(action, Action::Retype { .. })) {
        QueryImpact::OtherType
    } else if table.metadata().type_widening() && has(is_widening_unknown_to_spark_3) {
        QueryImpact::WideningInPlace
    } else if asks_more_of_readers(table, request) {
        QueryImpact::NewFeature
    } else if has(|action| matches!(action, Action::Widen { .. })) {
        QueryImpact::WiderType
    } else if changes.is_empty() {
        QueryImpact::SameSchema
    } else {
        QueryImpact::Compatible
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
