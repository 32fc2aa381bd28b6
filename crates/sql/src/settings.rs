//! What a session starts with, and what `SET` changes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use chrono_tz::Tz;
use lakegate::{Result, alter::ChangeOptions, error, write::WriteOptions};
use lakegate_rules::parse_time_zone;

const DEFAULT_MEMORY_LIMIT: usize = 1 << 30;
const LEAST_MEMORY_LIMIT: u64 = 16 << 20;

/// A flag that another thread sets to stop the running statement, which then commits nothing.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(pub Arc<AtomicBool>);

impl Interrupt {
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::SeqCst) { Err(error!(Interrupted, "the statement was stopped")) } else { Ok(()) }
    }
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// What every write starts from.
    pub write: WriteOptions,
    /// Have a continuous insert end at the offsets that its topics have when it starts.
    pub until_end: bool,
    /// Without one, each statement takes the zone that its tables set.
    pub zone: Option<Tz>,
    /// The longest that a stream's record waits for its commit.
    pub max_latency: Option<Duration>,
    /// Whether `VACUUM` refuses a retention that is shorter than the table's.
    pub checks_retention: bool,
    pub interrupt: Interrupt,
    /// The values of `${name}`.
    pub variables: std::collections::BTreeMap<String, String>,
    /// The bytes past which a query's sorts, joins and groups spill to disk.
    pub memory_limit: usize,
    /// Whether every `INSERT OVERWRITE` replaces only the partitions that get rows.
    pub overwrites_dynamically: bool,
    /// The name under which a table keeps its position in a `STREAM`.
    pub pipeline: Option<String>,
    /// Have a job replace its target's rows, and read its sources from their start.
    pub full_refresh: bool,
    /// Whether the script is a project's job. Its table is deployed, and each statement runs only if its inputs changed.
    pub is_job: bool,
}

impl Settings {
    pub fn new(write: WriteOptions) -> Self {
        Self {
            write,
            until_end: false,
            zone: None,
            max_latency: None,
            checks_retention: true,
            interrupt: Interrupt::default(),
            variables: Default::default(),
            memory_limit: DEFAULT_MEMORY_LIMIT,
            overwrites_dynamically: false,
            pipeline: None,
            full_refresh: false,
            is_job: false,
        }
    }

    pub(crate) fn change_options(&self) -> ChangeOptions {
        ChangeOptions { threads: self.write.threads, ..ChangeOptions::new(self.write.actor.clone()) }
    }

    /// The message for an unknown key does not show its value, which may be a secret meant for Spark.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let wrong = |why: &dyn std::fmt::Display| error!(InvalidStatement, "SET {key}: {cause}", key, cause = why);
        let flag = || value.to_ascii_lowercase().parse().map_err(|_| wrong(&"expected true or false"));
        match key.to_ascii_lowercase().as_str() {
            "mergeschema" | "spark.databricks.delta.schema.automerge.enabled" => self.write.merge_schema = flag()?,
            "spark.databricks.delta.retentiondurationcheck.enabled" => self.checks_retention = flag()?,
            "onviolation" => self.write.on_violation = Some(value.parse().map_err(|why| wrong(&why))?),
            "maxbad" => self.write.max_bad = Some(value.parse().map_err(|why| wrong(&why))?),
            "memorylimit" => {
                let bytes = lakegate_rules::parse_size(value).ok().filter(|bytes| *bytes >= LEAST_MEMORY_LIMIT);
                self.memory_limit = bytes.ok_or_else(|| wrong(&"expected a size from 16MiB, as in '4GiB'"))? as usize;
            }
            "partitionoverwritemode" | "spark.sql.sources.partitionoverwritemode" => {
                let is_dynamic = ["static", "dynamic"].iter().position(|mode| mode.eq_ignore_ascii_case(value));
                self.overwrites_dynamically = is_dynamic.ok_or_else(|| wrong(&"expected static or dynamic"))? == 1;
            }
            // Hive needs these before it takes what lakegate always does.
            "hive.exec.dynamic.partition" | "hive.exec.dynamic.partition.mode" => {}
            "pipeline" => self.pipeline = Some(value.to_owned()),
            "ticket" => self.write.actor.ticket = Some(value.to_owned()),
            "timezone" | "spark.sql.session.timezone" | "table.local-time-zone" => {
                self.zone = Some(parse_time_zone(value).map_err(|why| wrong(&why))?);
            }
            "maxlatency" | "execution.checkpointing.interval" => {
                self.max_latency =
                    Some(duration(value).ok_or_else(|| wrong(&"expected a time from 1ms to 24h, as in '5s'"))?);
            }
            _ => {
                return Err(error!(UnsupportedSetting, "the setting {key} is not supported", key)
                    .with_hint("the settings are mergeSchema, onViolation, maxBad, ticket, timeZone, maxLatency, memoryLimit, partitionOverwriteMode and pipeline"));
            }
        }
        Ok(())
    }
}

/// As Flink writes it: `500 ms`, `10s`, `1min`. A bare number is milliseconds.
fn duration(text: &str) -> Option<Duration> {
    let parsed = text.parse().ok().map(Duration::from_millis).or_else(|| lakegate_rules::parse_duration(text));
    parsed.filter(|duration| (1..=86_400_000).contains(&duration.as_millis()))
}
