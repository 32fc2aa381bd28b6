//! The two metadata domains that Delta itself defines. All others are only kept.

use std::collections::BTreeMap;

use lakegate_error::{Error, Result};
use lakegate_rules::FieldPath;
use serde_json::{Value, json};

use crate::actions::Domain;

const CLUSTERING: &str = "delta.clustering";
const ROW_TRACKING: &str = "delta.rowTracking";

fn configuration(domain: &Domain) -> Value {
    serde_json::from_str(&domain.configuration).unwrap_or_default()
}

/// By physical names. Spark writes each column as a list of names, and the protocol's example as one name.
pub(crate) fn clustering_columns(domains: &BTreeMap<String, Domain>) -> Vec<FieldPath> {
    let path = |column: &Value| match column {
        Value::Array(names) => names.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        name => FieldPath::of(name.as_str().unwrap_or_default()),
    };
    let configuration = domains.get(CLUSTERING).map(configuration).unwrap_or_default();
    configuration["clusteringColumns"].as_array().into_iter().flatten().map(path).collect()
}

/// The lowest row id that no row has had.
pub(crate) fn next_row_id(domains: &BTreeMap<String, Domain>, location: &str) -> Result<i64> {
    let Some(domain) = domains.get(ROW_TRACKING) else { return Ok(0) };
    let damaged = || Error::damaged(format!("read {location}"), "its row ids have no high-water mark");
    configuration(domain)["rowIdHighWaterMark"].as_i64().and_then(|mark| mark.checked_add(1)).ok_or_else(damaged)
}

pub(crate) fn row_ids_used_below(next: i64) -> Domain {
    let configuration = json!({"rowIdHighWaterMark": next - 1}).to_string();
    Domain { domain: ROW_TRACKING.into(), configuration, removed: false }
}
