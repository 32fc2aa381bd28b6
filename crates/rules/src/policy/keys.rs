//! The `lakegate.*` properties: how each is read into a policy and written from one. Delta's keys are named here too.

pub use super::delta_keys::{
    CHECKPOINT_RETENTION, CONSTRAINT_PREFIX, FEATURE_PREFIX, FILE_RETENTION, LOG_CLEANUP, LOG_RETENTION,
    STATISTICS_COLUMNS, TRANSACTION_RETENTION,
};
use super::{
    Environment, Layer, Policy, PolicyError, ValueError,
    amounts::{exact_size, parse_count, parse_size, parse_time_zone, zone_text},
    choices::{nearest, parse_bool},
    delta_keys::DELTA_KEYS,
    names::{join_names, parse_aliases, parse_ignored},
    ticket_matcher,
};

pub const EVOLUTION: &str = "lakegate.evolution";
pub const VALIDATION: &str = "lakegate.validation";
pub const ON_VIOLATION: &str = "lakegate.onViolation";
pub const MAX_COLUMNS: &str = "lakegate.maxColumns";
pub const LAYER: &str = "lakegate.layer";
pub const ENVIRONMENT: &str = "lakegate.environment";
pub const REQUIRE_TICKET: &str = "lakegate.requireTicket";
pub const TICKET_PATTERN: &str = "lakegate.ticketPattern";
pub const TIME_ZONE: &str = "lakegate.timeZone";
pub const EPOCH_UNIT: &str = "lakegate.epochUnit";
pub const MAX_BAD: &str = "lakegate.maxBad";
pub const IGNORE: &str = "lakegate.ignore";
pub const ALIASES: &str = "lakegate.aliases";
pub const MASK: &str = "lakegate.mask";
pub const KEY: &str = "lakegate.key";
pub const SEQUENCE: &str = "lakegate.sequence";
pub const DELETE_RETENTION: &str = "lakegate.deleteRetention";
pub const AUTO_REWRITE_LIMIT: &str = "lakegate.autoRewriteLimit";
pub const MAX_RECORD_SIZE: &str = "lakegate.maxRecordSize";
pub const MAX_DEPTH: &str = "lakegate.maxDepth";
pub const EXCLUSIVE: &str = "lakegate.exclusive";
const ZONED_PARTITIONS: &str = "lakegate.zonedPartitions";
pub const TYPE_WIDENING: &str = "delta.enableTypeWidening";
pub const APPEND_ONLY: &str = "delta.appendOnly";
pub const AUTO_MERGE: &str = "delta.schema.autoMerge.enabled";
pub const VALIDATION_ENABLED: &str = "delta.schema.validation.enabled";

/// Readers cannot open a schema that is nested more deeply.
pub const DEEPEST_NESTING: usize = 40;
const LARGEST_RECORD: u64 = 1 << 30;

pub(super) struct Key {
    pub name: &'static str,
    pub read: fn(&mut Policy, &str) -> Result<(), ValueError>,
    pub show: fn(&Policy) -> Option<String>,
}

/// A key from the field that it fills, a parser of its text, and a printer of the field.
macro_rules! key {
    ($name:expr, $field:ident, $parse:expr, $show:expr) => {
        Key {
            name: $name,
            read: |policy, text| $parse(text).map(|value| policy.$field = value.into()),
            show: |policy| $show(&policy.$field),
        }
    };
}

pub(super) const KEYS: &[Key] = &[
    key!(EVOLUTION, evolution, str::parse::<super::Evolution>, always),
    key!(VALIDATION, validation, str::parse::<super::Validation>, always),
    key!(ON_VIOLATION, on_violation, str::parse::<super::OnViolation>, if_set),
    key!(MAX_COLUMNS, max_columns, |text| parse_limit(text, i32::MAX), always),
    key!(LAYER, layer, str::parse::<super::Layer>, if_set),
    key!(ENVIRONMENT, environment, str::parse::<super::Environment>, if_set),
    key!(REQUIRE_TICKET, require_ticket, parse_bool, always),
    key!(TICKET_PATTERN, ticket_pattern, parse_pattern, if_set),
    key!(TIME_ZONE, time_zone, parse_time_zone, |zone: &_| Some(zone_text(*zone))),
    key!(EPOCH_UNIT, epoch_unit, str::parse::<super::EpochUnit>, if_set),
    key!(MAX_BAD, max_bad, str::parse::<super::MaxBad>, if_set),
    key!(IGNORE, ignore, parse_ignored, show_columns),
    key!(ALIASES, aliases, parse_aliases, show_list),
    key!(MASK, masks, super::masks::parse_masks, show_list),
    key!(KEY, key, parse_columns, show_columns),
    key!(SEQUENCE, sequence, parse_columns, show_columns),
    key!(DELETE_RETENTION, delete_retention, super::parse_interval, show_retention),
    key!(AUTO_REWRITE_LIMIT, auto_rewrite_limit, parse_size, |bytes: &_| Some(exact_size(*bytes))),
    key!(MAX_RECORD_SIZE, max_record_bytes, parse_record_size, |bytes: &usize| Some(exact_size(*bytes as u64))),
    key!(MAX_DEPTH, max_depth, |text| parse_limit(text, DEEPEST_NESTING as i32), always),
    key!(EXCLUSIVE, exclusive, parse_bool, always),
    key!(ZONED_PARTITIONS, zoned_partitions, parse_bool, if_set),
    key!(TYPE_WIDENING, type_widening, parse_bool, always),
    key!(APPEND_ONLY, append_only, parse_bool, always),
];

pub(super) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name.eq_ignore_ascii_case(name))
}

/// Each widely taught key with the key under which it is stored.
pub(super) const ALIASED: [(&str, &str); 2] = [(AUTO_MERGE, EVOLUTION), (VALIDATION_ENABLED, VALIDATION)];

pub(super) fn known_keys() -> impl Iterator<Item = &'static str> {
    let delta = DELTA_KEYS.iter().map(|(name, _)| *name);
    KEYS.iter().map(|key| key.name).chain(ALIASED.map(|(alias, _)| alias)).chain(delta)
}

pub(super) fn unknown_key(key: &str) -> PolicyError {
    PolicyError::UnknownKey { key: key.to_owned(), nearest: nearest(key, known_keys()) }
}

fn always(value: &impl ToString) -> Option<String> {
    Some(value.to_string())
}

fn if_set(value: &Option<impl ToString>) -> Option<String> {
    value.as_ref().map(ToString::to_string)
}

fn show_list(items: &[impl ToString]) -> Option<String> {
    (!items.is_empty()).then(|| items.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}

/// Whether a property lists columns, and so follows a rename.
pub fn names_columns(property: &str) -> bool {
    [KEY, SEQUENCE].iter().any(|key| key.eq_ignore_ascii_case(property))
}

fn parse_columns(text: &str) -> Result<Vec<crate::FieldPath>, ValueError> {
    let columns = parse_ignored(text)?;
    match !columns.is_empty()
        && columns.iter().all(|path| path.segments().len() == 1 && !crate::is_own_column(path.name()))
    {
        true => Ok(columns),
        false => Err(ValueError::new(text, "give the names of top-level columns, separated by commas")),
    }
}

fn show_columns(paths: &[crate::FieldPath]) -> Option<String> {
    (!paths.is_empty()).then(|| join_names(paths))
}

fn show_retention(retention: &std::time::Duration) -> Option<String> {
    let seconds = retention.as_secs();
    let (size, unit) = [(86_400, "days"), (3600, "hours")]
        .into_iter()
        .find(|(size, _)| seconds.is_multiple_of(*size))
        .unwrap_or((1, "seconds"));
    Some(format!("{} {unit}", seconds / size))
}

fn parse_limit(text: &str, most: i32) -> Result<usize, ValueError> {
    parse_count(text, 1..=most).map(|count| count as usize)
}

/// The properties that choose these presets.
pub fn presets(layer: Option<Layer>, environment: Option<Environment>) -> Vec<(String, String)> {
    let layer = layer.map(|layer| (LAYER.to_owned(), layer.to_string()));
    layer.into_iter().chain(environment.map(|it| (ENVIRONMENT.to_owned(), it.to_string()))).collect()
}

/// The properties that give a table these columns as its key and its sequence.
pub fn of_key(key: Option<String>, sequence: Option<String>) -> impl Iterator<Item = (String, String)> {
    [(KEY, key), (SEQUENCE, sequence)].into_iter().filter_map(|(name, columns)| Some((name.to_owned(), columns?)))
}

fn parse_record_size(text: &str) -> Result<usize, ValueError> {
    match parse_size(text)? {
        bytes @ 1..=LARGEST_RECORD => Ok(bytes as usize),
        _ => Err(ValueError::new(text, "give a size from 1 byte to 1GiB")),
    }
}

fn parse_pattern(text: &str) -> Result<String, ValueError> {
    let advice = "give a regular expression for the whole ticket, such as DATA-[0-9]+";
    match ticket_matcher(text) {
        Ok(_) if text.trim().is_empty() => Err(ValueError::new(text, advice)),
        Ok(_) => Ok(text.to_owned()),
        Err(error) => {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Err(ValueError::new(text, format!("{cause}; {advice}")))
        }
    }
}
