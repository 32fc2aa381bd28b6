//! A table's policy, which lives in its properties.

mod amounts;
mod choices;
mod delta_keys;
mod edit;
mod error;
pub mod keys;
mod loosen;
mod masks;
mod names;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use amounts::{MaxBad, parse_duration, parse_interval, parse_size, parse_time_zone};
pub use choices::{Environment, EpochUnit, Evolution, Layer, OnViolation, Validation, nearest};
use chrono_tz::Tz;
pub use edit::edit_properties;
pub use error::{PolicyError, TicketError, ValueError};
pub use loosen::loosenings;
pub use masks::{Mask, MaskMethod};
pub use names::{Alias, join_identifiers, join_names, parse_names};
use regex::Regex;
pub use resolve::{Setting, SettingSource};

use crate::FieldPath;

pub type Properties = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Policy {
    pub evolution: Evolution,
    pub validation: Validation,
    /// `None` leaves it to the kind of write.
    pub on_violation: Option<OnViolation>,
    pub max_columns: usize,
    pub layer: Option<Layer>,
    pub environment: Option<Environment>,
    pub require_ticket: bool,
    pub ticket_pattern: Option<String>,
    pub time_zone: Tz,
    pub epoch_unit: Option<EpochUnit>,
    pub max_bad: Option<MaxBad>,
    pub ignore: Vec<FieldPath>,
    pub aliases: Vec<Alias>,
    pub masks: Vec<Mask>,
    /// The columns that identify a row. With any, every append is an upsert.
    pub key: Vec<FieldPath>,
    /// The columns by which the greater of two changes to a key is the newer.
    pub sequence: Vec<FieldPath>,
    pub delete_retention: std::time::Duration,
    pub auto_rewrite_limit: u64,
    pub max_record_bytes: usize,
    pub max_depth: usize,
    /// Whether every writer but lakegate is locked out.
    pub exclusive: bool,
    /// `None` leaves it to the time zone.
    pub zoned_partitions: Option<bool>,
    pub type_widening: bool,
    pub append_only: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            evolution: Evolution::Manual,
            validation: Validation::Strict,
            on_violation: None,
            max_columns: 2000,
            layer: None,
            environment: None,
            require_ticket: false,
            ticket_pattern: None,
            time_zone: Tz::UTC,
            epoch_unit: None,
            max_bad: None,
            ignore: Vec::new(),
            aliases: Vec::new(),
            masks: Vec::new(),
            key: Vec::new(),
            sequence: Vec::new(),
            delete_retention: std::time::Duration::from_hours(7 * 24),
            auto_rewrite_limit: 1 << 30,
            max_record_bytes: 64 << 20,
            max_depth: 32,
            exclusive: false,
            zoned_partitions: None,
            type_widening: false,
            append_only: false,
        }
    }
}

impl Policy {
    pub fn on_violation_for_batches(&self) -> OnViolation {
        self.on_violation.unwrap_or(match self.validation {
            Validation::Strict => OnViolation::Fail,
            Validation::Lenient => OnViolation::Quarantine,
        })
    }

    pub fn on_violation_for_streams(&self) -> OnViolation {
        self.on_violation.unwrap_or(OnViolation::Quarantine)
    }

    /// Whether a timestamp partition value names its zone. Trino 434 fails on one that does, and Spark reads one that
    /// does not in its session's zone, which is likely the table's.
    pub fn has_zoned_partitions(&self) -> bool {
        self.zoned_partitions.unwrap_or(!matches!(self.time_zone, Tz::UTC | Tz::Etc__UTC | Tz::GMT | Tz::Etc__GMT))
    }

    /// Checks the ticket of a change that a person makes or approves. A blank ticket is none.
    pub fn check_ticket(&self, ticket: Option<&str>) -> Result<(), TicketError> {
        match (ticket.filter(|ticket| !ticket.trim().is_empty()), &self.ticket_pattern) {
            (None, _) if self.require_ticket => Err(TicketError::Missing),
            (Some(ticket), Some(pattern)) if !ticket_matcher(pattern).is_ok_and(|whole| whole.is_match(ticket)) => {
                Err(TicketError::Mismatch { ticket: ticket.to_owned(), pattern: pattern.clone() })
            }
            _ => Ok(()),
        }
    }
}

fn ticket_matcher(pattern: &str) -> Result<Regex, regex::Error> {
    // Compiled alone first, or `a)|(b` would escape the anchors.
    Regex::new(pattern)?;
    Regex::new(&format!(r"\A(?:{pattern})\z"))
}

/// The value under `key`, in whatever case another engine stored it.
fn lookup<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    let any_case = || properties.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
    properties.get(key).or_else(any_case).map(String::as_str)
}

/// What follows `prefix` in `key`, ignoring case.
fn after_prefix<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    key.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}
