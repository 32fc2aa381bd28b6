//! `INSERT INTO … SELECT` from Kafka.

use std::sync::Arc;

use lakegate::{
    OptionName, Result, Table, error, text,
    write::{Operation, Outcome},
};
use lakegate_formats::{Declared, Query};
use lakegate_kafka::StreamOptions;
use lakegate_rules::Schema;

use super::{matching::check_filled, source::write_nothing, target::Target};
use crate::{Listener, Session, StatementOutcome, output::show_write};

impl Session {
    /// `rows` is what the query gives.
    pub(super) fn stream(
        &mut self,
        target: &Target,
        mut options: StreamOptions,
        query: Arc<Query>,
        rows: Schema,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        let (handle, location) = (&target.handle, target.handle.location());
        if options.write.operation != Operation::Append || target.columns.fields.is_empty() {
            return Err(error!(UnsupportedSql, "a stream is supported only in INSERT INTO a table that exists"));
        }
        options.batching.until_end |= self.settings.until_end;
        if !options.batching.until_end && !self.is_last {
            return Err(error!(InvalidStatement, "this INSERT never ends, so the statements after it would not run")
                .with_hint(text!(
                    "run each stream in a process of its own, or say {until_end}",
                    until_end = OptionName::UntilEnd.on()
                )));
        }
        for topic in &options.kafka.topics {
            let earlier =
                self.streamed.insert([location, options.kafka.pipeline(), topic].map(str::to_owned), query.clone());
            if earlier.is_some_and(|earlier| earlier != query) {
                return Err(error!(
                    InvalidStatement,
                    "an earlier INSERT has read {topic} into {table}, so this one would find nothing",
                    topic,
                    table = location
                )
                .with_hint("give each its own positions, with a source that has the option 'pipeline' = 'NAME'"));
            }
        }
        // Otherwise every record would be quarantined, one after another, for a mistake in the statement.
        let report = write_nothing(handle, Some(&rows), &options.write)?;
        if report.outcome == Outcome::Refused {
            return Ok(show_write(handle, report, listener));
        }
        check_filled(Table::open(handle)?.schema(), |name| rows.field(name).is_some())?;
        options.batching.max_latency = self.settings.max_latency.unwrap_or(options.batching.max_latency);
        (options.declared, options.query) = (Some(Declared { schema: rows, typed: true }), Some(query));
        listener.stream(handle, options)
    }
}
