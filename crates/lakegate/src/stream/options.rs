//! When a stream commits, reports and ends.

use std::time::Duration;

use lakegate_rules::parse_duration;

use crate::{OptionName, Options, Reader, Result, Takes, Visitor, error, readers::SWITCH};

const SHORTEST_TIME: Duration = Duration::from_millis(1);
const LONGEST_TIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Batching {
    /// The longest that a record waits for its commit to begin.
    pub max_latency: Duration,
    /// A batch is committed sooner once it has this many MiB.
    pub max_batch: u16,
    /// End once all that the source has at the start is in the table.
    pub until_end: bool,
    /// How often progress is reported.
    pub log_every: Duration,
}

impl Default for Batching {
    fn default() -> Self {
        Self {
            max_latency: Duration::from_secs(5),
            max_batch: 64,
            until_end: false,
            log_every: Duration::from_secs(10),
        }
    }
}

impl Batching {
    pub fn max_batch_bytes(&self) -> usize {
        usize::from(self.max_batch) << 20
    }

    pub fn validate(&self) -> Result<()> {
        for (name, time) in [("max_latency", self.max_latency), ("log_every", self.log_every)] {
            if !(SHORTEST_TIME..=LONGEST_TIME).contains(&time) {
                return Err(error!(
                    InvalidOption,
                    "{option} takes a time from 1ms to 24h",
                    option = OptionName::of(name)
                ));
            }
        }
        if self.max_batch == 0 {
            return Err(error!(InvalidOption, "{option} takes 1 MiB or more", option = OptionName::of("max_batch")));
        }
        Ok(())
    }
}

impl Options for Batching {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        const TIME: Reader<Duration> = Reader(Takes::Text, |given| {
            given.parse(|text| parse_duration(text).ok_or("expected a time with its unit, as in 200ms, 5s or 2m"))
        });
        let size = Reader(Takes::Count, |given| given.parse(|text| text.parse().map_err(|_| "expected 1 to 65535")));
        let Self { max_latency, max_batch, until_end, log_every } = self;
        visitor.option("max_latency", "The longest that a record waits for its commit to begin.", TIME, max_latency);
        visitor.option("max_batch", "Commit sooner once this many MiB are waiting.", size, max_batch);
        visitor.option("until_end", "End once all that the source has now is in the table.", SWITCH, until_end);
        visitor.option("log_every", "How often to log the rate and the lag.", TIME, log_every);
    }
}
