//! The ways in which one policy lets through what another does not.

use std::time::Duration;

use super::{
    OnViolation, Policy, PolicyError, Properties, Validation, after_prefix,
    amounts::parse_interval,
    choices::parse_bool,
    delta_keys::{
        CHECKPOINT_RETENTION, CONSTRAINT_PREFIX, FILE_RETENTION, LOG_CLEANUP, LOG_RETENTION, TRANSACTION_RETENTION,
    },
    keys::{self, KEYS},
    lookup,
};
use crate::Detail;

/// Each way in which `after` is looser. `before` may be damaged, so that it can be repaired.
///
/// Policies are compared by their effect. A looser preset that an explicit property masks is therefore not
/// a loosening, and opens no back door: removing that property later is one.
pub fn loosenings(before: &Properties, after: &Properties) -> Result<Vec<Detail>, PolicyError> {
    let (old, new) = (Policy::from_readable_properties(before), Policy::from_properties(after)?);
    let mut found = looser_settings(&old, &new);
    found.extend(new_exceptions(&old, &new));
    let is_lost = |mask: &&super::Mask| !new.masks.iter().any(|kept| kept.same_as(mask));
    found.extend(old.masks.iter().filter(is_lost).map(|mask| Detail::MaskRemoved { mask: mask.to_string() }));
    found.extend(shorter_retentions(before, after));
    found.extend(lost_constraints(before, after));
    Ok(found)
}

fn looser_settings(old: &Policy, new: &Policy) -> Vec<Detail> {
    let starts_quarantining =
        |mode: fn(&Policy) -> OnViolation| (mode(old), mode(new)) == (OnViolation::Fail, OnViolation::Quarantine);
    let quarantines_more =
        starts_quarantining(Policy::on_violation_for_batches) || starts_quarantining(Policy::on_violation_for_streams);
    let checks = [
        (keys::EVOLUTION, new.evolution < old.evolution),
        (keys::VALIDATION, (old.validation, new.validation) == (Validation::Strict, Validation::Lenient)),
        // A default that merely follows validation is reported there.
        (keys::ON_VIOLATION, quarantines_more && new.on_violation != old.on_violation),
        (keys::MAX_COLUMNS, new.max_columns > old.max_columns),
        (keys::REQUIRE_TICKET, old.require_ticket && !new.require_ticket),
        (keys::TICKET_PATTERN, old.ticket_pattern.is_some() && new.ticket_pattern != old.ticket_pattern),
        (keys::TIME_ZONE, new.time_zone != old.time_zone),
        (keys::EPOCH_UNIT, new.epoch_unit.is_some() && new.epoch_unit != old.epoch_unit),
        (keys::MAX_BAD, old.max_bad.is_some_and(|old| new.max_bad.is_none_or(|new| new.allows_more_than(old)))),
        (keys::AUTO_REWRITE_LIMIT, new.auto_rewrite_limit > old.auto_rewrite_limit),
        (keys::MAX_RECORD_SIZE, new.max_record_bytes > old.max_record_bytes),
        (keys::MAX_DEPTH, new.max_depth > old.max_depth),
        (keys::KEY, !old.key.is_empty() && new.key != old.key),
        (keys::SEQUENCE, !old.key.is_empty() && new.sequence != old.sequence),
        (keys::DELETE_RETENTION, new.delete_retention < old.delete_retention),
        (keys::EXCLUSIVE, old.exclusive && !new.exclusive),
        (keys::TYPE_WIDENING, new.type_widening && !old.type_widening),
        (keys::APPEND_ONLY, old.append_only && !new.append_only),
    ];
    let looser = KEYS.iter().filter(|key| checks.contains(&(key.name, true)));
    looser.map(|key| describe(key.name, (key.show)(old).as_deref(), (key.show)(new).as_deref())).collect()
}

fn describe(key: &str, old: Option<&str>, new: Option<&str>) -> Detail {
    let key = key.to_owned();
    match (old, new) {
        (Some(old), Some(new)) => Detail::SettingChanged { key, from: old.into(), to: new.into() },
        (None, Some(new)) => Detail::SettingAdded { key, to: new.into() },
        (_, None) => Detail::SettingRemoved { key },
    }
}

fn new_exceptions(old: &Policy, new: &Policy) -> Vec<Detail> {
    let ignored = new.ignore.iter().filter(|path| !old.ignore.iter().any(|earlier| path.is_within(earlier)));
    let aliased = new.aliases.iter().filter(|alias| {
        !old.aliases.iter().any(|earlier| earlier.from.same_as(&alias.from) && earlier.to.same_as(&alias.to))
    });
    let extended = |key: &str, item| Detail::SettingExtended { key: key.into(), item };
    let ignored = ignored.map(|path| extended(keys::IGNORE, path.to_string()));
    ignored.chain(aliased.map(|alias| extended(keys::ALIASES, alias.to_string()))).collect()
}

fn shorter_retentions(before: &Properties, after: &Properties) -> Vec<Detail> {
    let days = |count: u64| Duration::from_secs(count * 86_400);
    // Unless it is set, checkpoints are kept as long as the log.
    let log_retention = lookup(before, LOG_RETENTION).and_then(|text| parse_interval(text).ok()).unwrap_or(days(30));
    let defaults = [
        (LOG_RETENTION, days(30)),
        (FILE_RETENTION, days(7)),
        (CHECKPOINT_RETENTION, log_retention),
        (TRANSACTION_RETENTION, Duration::MAX),
    ];
    let is_shorter = |(key, default): &(&str, Duration)| {
        let kept = |properties| lookup(properties, key).and_then(|text| parse_interval(text).ok()).unwrap_or(*default);
        kept(after) < kept(before)
    };
    let keeps_log = |properties| lookup(properties, LOG_CLEANUP).is_some_and(|text| parse_bool(text) == Ok(false));
    let cleanup = (keeps_log(before) && !keeps_log(after)).then_some(LOG_CLEANUP);
    let shorter = defaults.into_iter().filter(is_shorter).map(|(key, _)| key).chain(cleanup);
    shorter.map(|key| describe(key, lookup(before, key), lookup(after, key))).collect()
}

/// Whether one expression implies another is undecided here, so any change counts.
fn lost_constraints(before: &Properties, after: &Properties) -> Vec<Detail> {
    let lost = |(key, check): (&String, &String)| {
        let name = after_prefix(key, CONSTRAINT_PREFIX)?.to_owned();
        match lookup(after, key) {
            None => Some(Detail::ConstraintRemoved { name }),
            Some(now) => {
                (now != check).then(|| Detail::ConstraintChanged { name, from: check.clone(), to: now.into() })
            }
        }
    };
    before.iter().filter_map(lost).collect()
}
