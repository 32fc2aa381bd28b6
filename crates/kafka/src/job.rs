//! Keeps a pipeline's positions to one query. Two that shared them would each miss what the other has read.

use lakegate::{OptionName, Result, Table, Text, error, ledger::Topic, text};
use xxhash_rust::xxh3::xxh3_64;

use crate::StreamOptions;

fn own_pipeline() -> Text {
    text!(
        "to read the topic for this query too, give it positions of its own: {name}",
        name = OptionName::Pipeline.any()
    )
}

/// This stream, as the table tells it from others.
pub struct Job<'a> {
    options: &'a StreamOptions,
    group: Option<String>,
    query: u64,
    /// The table's version when the stream began.
    began_at: Option<u64>,
}

impl<'a> Job<'a> {
    pub fn new(options: &'a StreamOptions, group: Option<String>) -> Self {
        let words = options
            .query
            .iter()
            .flat_map(|query| query.sql.split_whitespace().chain(query.names.iter().map(String::as_str)));
        Self { options, group, query: xxh3_64(Vec::from_iter(words).join(" ").as_bytes()), began_at: None }
    }

    /// Returns whether the stream goes on from the positions of an earlier form of its query.
    pub fn begin(&mut self, table: Option<&Table>) -> Result<bool> {
        self.began_at = table.map(Table::version);
        self.check(table)?;
        Ok(self.read_by_others(table).next().is_some())
    }

    /// Refuses another job's positions. A query that keeps its group, or has none and names its pipeline, was edited.
    pub fn check(&self, table: Option<&Table>) -> Result<()> {
        let pipeline = self.options.kafka.pipeline();
        for (name, topic) in self.read_by_others(table) {
            if Some(topic.query_since) > self.began_at {
                let error = error!(
                    PipelineInUse,
                    "another query has begun to read {topic} under the pipeline '{pipeline}'",
                    topic = name,
                    pipeline
                );
                return Err(error.with_hint(own_pipeline()));
            }
            let (whose, as_edit) = match (&topic.group, &self.group) {
                (None, None) if self.options.kafka.pipeline.is_some() => continue,
                (None, None) => (String::new(), format!("name that pipeline, '{pipeline}'")),
                (theirs, ours) if theirs == ours => continue,
                (Some(group), _) => (format!(" in the group {group}"), "keep its group".into()),
                (None, Some(_)) => {
                    (" in no group".into(), format!("give no group, and name the pipeline '{pipeline}'"))
                }
            };
            return Err(error!(PipelineInUse, "another query{whose} has read {name} under the pipeline '{pipeline}', so this one would miss those records", name, pipeline)
            .with_hint(text!("{own}\nif this replaces that query and is to go on where it stopped, {as_edit}", own = own_pipeline())));
        }
        Ok(())
    }

    fn read_by_others<'t>(&self, table: Option<&'t Table>) -> impl Iterator<Item = (&'t String, &'t Topic)> {
        let pipeline = table.and_then(|table| table.ledger.intake.streams.get(self.options.kafka.pipeline()));
        pipeline.into_iter().flat_map(|pipeline| &pipeline.topics).filter(|(name, topic)| {
            self.options.kafka.topics.contains(name) && topic.query.is_some_and(|query| query != self.query)
        })
    }

    /// Notes that this job reads the topic, in the commit of this version.
    pub fn sign(&self, topic: &mut Topic, version: u64) {
        if topic.query != Some(self.query) {
            (topic.query, topic.query_since) = (Some(self.query), version);
        }
        topic.group.clone_from(&self.group);
    }
}
