//! The settings that a user gives.

use std::collections::BTreeMap;

/// The user's settings, under librdkafka's names.
pub(super) type UserSettings = BTreeMap<String, String>;
