//! A stream as a request of named options, which are those of `lakegate stream`.

use lakegate::{
    Given, Load, OptionName, Options, Reader, Request, Result, Takes, Visitor, error,
    readers::{NOT_BLANK, SWITCH},
    stream::Batching,
    write::Operation,
};
use lakegate_formats::{
    Declared, JsonForm,
    changes::{ChangeFormat, ChangeSyntax},
    input::{Format, ReadOptions},
};
use regex::Regex;
use serde::{Deserialize, Deserializer, de};

use crate::{Encoding, KafkaOptions, SchemaOptions, StreamOptions};

/// The options of a load that a stream takes too.
const WRITE_OPTIONS: [&str; 19] = [
    "format",
    "source_table",
    "key",
    "sequence",
    "delete_where",
    "merge_schema",
    "on_violation",
    "max_bad",
    "schema",
    "hint",
    "lineage",
    "threads",
    "layer",
    "env",
    "set",
    "partition_by",
    "by",
    "ticket",
    "reason",
];

/// Streams messages from Kafka into a table.
#[derive(Clone, Default)]
pub struct StreamRequest {
    pub kafka: KafkaOptions,
    pub batching: Batching,
    /// Its encoding follows from the write's format.
    pub schemas: SchemaOptions,
    /// How each batch is validated and written. It must be an append.
    pub write: Load,
}

impl StreamRequest {
    /// Validates the request, without reaching Kafka or the table.
    pub fn options(&self) -> Result<StreamOptions> {
        self.kafka.validate()?;
        self.batching.validate()?;
        let write = self.write.write_options()?;
        if write.operation != Operation::Append {
            return Err(error!(InvalidOption, "a stream only appends, so it takes no {mode}", mode = OptionName::Mode));
        }
        let ReadOptions { format, source_tables, .. } = self.write.read_options()?;
        let (encoding, changes) = match format {
            None | Some(Format::Json | Format::JsonLines) => (Encoding::Json, None),
            Some(Format::Changes(format)) => (Encoding::Json, Some(format)),
            Some(Format::Avro) => (Encoding::Avro, None),
            Some(Format::Protobuf) => (Encoding::Protobuf, None),
            Some(Format::DebeziumAvro) => (Encoding::ConnectAvro, Some(ChangeFormat::Debezium)),
            Some(Format::Csv | Format::Parquet | Format::Orc | Format::Workbook) => {
                let (option, names) = (OptionName::Format, ChangeFormat::NAMES.join(", "));
                return Err(error!(
                    InvalidOption,
                    "a stream's {option} is json, avro, protobuf, debezium-avro, or one of {names}", option, names
                ));
            }
        };
        let changes = changes.map(|format| ChangeSyntax::new(format, JsonForm::Lines, source_tables));
        let schemas = SchemaOptions { encoding, ..self.schemas.clone() };
        schemas.validate()?;
        Ok(StreamOptions {
            changes,
            schemas,
            declared: self.write.schema.clone().map(|list| Declared { schema: list.schema, typed: false }),
            lineage: self.write.lineage,
            ..StreamOptions::new(self.kafka.clone(), self.batching, write)
        })
    }
}

impl Options for StreamRequest {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let KafkaOptions {
            brokers,
            topics,
            topic_pattern,
            max_tables,
            group,
            settings,
            pipeline,
            start,
            accept_gap,
            kafka_columns,
        } = &mut self.kafka;
        let hosts = Reader(Takes::Texts, |given| Ok(items(given)?.join(",")));
        let position = Reader(Takes::Text, |given| given.parse(str::parse));
        visitor.option("brokers", "Brokers to start from, as host:port.", hosts, brokers);
        visitor.option("topic", "The topics to read.", Reader(Takes::Texts, items), topics);
        let pattern = Reader(Takes::Text, |given| given.parse(whole_name).map(Some));
        visitor.option("topic_pattern", "A regular expression for more topics, now and later.", pattern, topic_pattern);
        visitor.option("max_tables", "The most tables that it may fill.", lakegate::readers::count(), max_tables);
        visitor.option("group", "A consumer group, whose processes share the partitions.", NOT_BLANK, group);
        visitor.option("setting", "Settings of the Kafka client.", Reader(Takes::Pairs, secret_pairs), settings);
        visitor.option("pipeline", "The name under which the table keeps the positions.", NOT_BLANK, pipeline);
        visitor.option("start", "Where to begin if the table has no position.", position, start);
        visitor.option("accept_gap", "Go on where Kafka no longer has the stored position.", SWITCH, accept_gap);
        visitor.option("kafka_columns", "Add _topic, _partition, _offset, _key and _timestamp.", SWITCH, kafka_columns);
        let SchemaOptions { registry, descriptor, message, .. } = &mut self.schemas;
        visitor.option("registry", "The URL of the Schema Registry.", NOT_BLANK, registry);
        visitor.option("descriptor", "A file with the schema of every message.", NOT_BLANK, descriptor);
        visitor.option("message", "The Protobuf message in that file.", NOT_BLANK, message);
        self.batching.visit(visitor);
        visitor.only(&WRITE_OPTIONS, &mut self.write);
    }
}

impl<'de> Deserialize<'de> for StreamRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_options(&Deserialize::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

fn whole_name(pattern: &str) -> Result<Regex, &'static str> {
    let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    whole.map_err(|_| "expected a regular expression, such as app_.*")
}

fn items(given: &Given<'_>) -> Result<Vec<String>> {
    Ok(given.texts()?.iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect())
}

/// The error quotes no setting, since it may be a password.
fn secret_pairs(given: &Given<'_>) -> Result<Vec<(String, String)>> {
    let pair = |text: &String| text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.to_owned()));
    given.texts()?.iter().map(pair).collect::<Option<_>>().ok_or_else(|| given.invalid("expected KEY=VALUE"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use lakegate::Code;
    use serde_json::{Value, json};

    use super::*;
    use crate::Start;

    fn with(more: Value) -> Value {
        let mut options = json!({"brokers": ["a:1", "b:2"], "topic": "x, y"});
        options.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        options
    }

    #[test]
    fn serde_reads_the_commands_options() {
        let more =
            json!({"start": "latest", "max_latency": "2m", "setting": {"a": 1}, "schema": "id INT", "by": "etl"});
        let options = serde_json::from_value::<StreamRequest>(with(more)).unwrap().options().unwrap();
        assert_eq!((options.kafka.brokers.as_str(), options.kafka.topics), ("a:1,b:2", vec!["x".into(), "y".into()]));
        assert_eq!((options.kafka.start, options.kafka.settings), (Start::Latest, vec![("a".into(), "1".into())]));
        assert_eq!(options.batching, Batching { max_latency: Duration::from_secs(120), ..Batching::default() });
        assert_eq!((options.declared.unwrap().schema.fields.len(), options.write.actor.by.as_str()), (1, "etl"));
    }

    #[test]
    fn a_request_that_cannot_work_is_refused_and_quotes_no_setting() {
        for (more, code) in [
            (json!({"max_batch": 0}), Code::InvalidOption),
            (json!({"max_latency": 5}), Code::InvalidOption),
            (json!({"log_every": "25h"}), Code::InvalidOption),
            (json!({"group": " "}), Code::InvalidOption),
            (json!({"mode": "overwrite"}), Code::InvalidOption),
            (json!({"setting": "sasl.password:hunter2"}), Code::InvalidOption),
            (json!({"brokers": "me:hunter2@a:1"}), Code::InvalidKafkaSettings),
            (json!({"topic": []}), Code::InvalidKafkaSettings),
        ] {
            let request = StreamRequest::from_options(with(more).as_object().unwrap());
            let error = request.and_then(|request| request.options()).map(drop).unwrap_err();
            assert!(error.code() == code && !error.to_string().contains("hunter2"), "{error:?}");
        }
    }
}
