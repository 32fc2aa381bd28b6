//! `stream`.

use clap::Args;
use lakegate::Context;
use lakegate_kafka::{StreamOptions, StreamRequest, is_template, settings_in, stream, stream_many};
use serde::Serialize;

use crate::{
    alerting::AlertFlags,
    flags::{ActorFlags, CreationFlags, TableArg, ValidationFlags, request},
    logging::LogFlags,
    metrics::MetricsFlag,
    output::{
        Output, Ran,
        stream::{StreamLog, show, show_many},
    },
    signals::GracefulStop,
};

#[derive(Args, Serialize)]
pub struct Stream {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Brokers to start from, as host:port, separated by commas
    #[arg(short, long)]
    brokers: String,
    /// A topic; may repeat, or be a list separated by commas
    #[arg(short, long, required_unless_present = "topic_pattern")]
    topic: Vec<String>,
    /// A regular expression for more topics, now and later. TABLE may have {topic}, {database} or {table} in it
    #[arg(long, value_name = "REGEX")]
    topic_pattern: Option<String>,
    /// The most tables that those placeholders may stand for [default: 200]
    #[arg(long, value_name = "N")]
    max_tables: Option<String>,
    /// json, avro, protobuf, debezium-json, debezium-avro, canal-json or maxwell-json [default: json]
    #[arg(long)]
    format: Option<String>,
    /// The Schema Registry that the messages name their schemas in. LAKEGATE_REGISTRY_USER and
    /// LAKEGATE_REGISTRY_PASSWORD, or LAKEGATE_REGISTRY_TOKEN, sign in to it
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// Without a registry, the schema of every message: an .avsc or .proto file, or a descriptor set
    #[arg(long, value_name = "FILE")]
    descriptor: Option<String>,
    /// The Protobuf message in that file [default: the only one]
    #[arg(long, value_name = "NAME")]
    message: Option<String>,
    /// A consumer group, whose processes share the partitions [default: this process reads them all]
    #[arg(short, long)]
    group: Option<String>,
    /// A setting of librdkafka or of Kafka's Java client, such as security.protocol=SASL_SSL; may repeat
    #[arg(short = 'X', long, value_name = "KEY=VALUE")]
    setting: Vec<String>,
    /// A file of such settings, one KEY=VALUE a line, which keeps passwords off the command line
    #[arg(short = 'F', long, value_name = "FILE")]
    #[serde(skip)]
    settings_file: Option<String>,
    /// Where to begin if the table has no position: earliest, latest, group, a time, or offsets as in 0=15,1=20 [default: earliest]
    #[arg(long, value_name = "WHERE")]
    start: Option<String>,
    /// The name under which the table keeps this stream's positions [default: default]
    #[arg(long, value_name = "NAME")]
    pipeline: Option<String>,
    /// Go on from the earliest offset where Kafka no longer has the stored position
    #[arg(long)]
    accept_gap: bool,
    /// The longest that a record waits for its commit to begin [default: 5s]
    #[arg(long, value_name = "TIME")]
    max_latency: Option<String>,
    /// Commit sooner once this many MiB are waiting [default: 64]
    #[arg(long, value_name = "MIB")]
    max_batch: Option<String>,
    /// Stop at the offsets that the topics have at the start
    #[arg(long)]
    until_end: bool,
    /// Add _topic, _partition, _offset, _key and _timestamp to each row
    #[arg(long)]
    kafka_columns: bool,
    /// How often to log the rate and the lag [default: 10s]
    #[arg(long, value_name = "TIME")]
    log_every: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    metrics: MetricsFlag,
    #[command(flatten)]
    #[serde(flatten)]
    validation: ValidationFlags,
    #[command(flatten)]
    #[serde(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    #[serde(skip)]
    pub log: LogFlags,
    #[command(flatten)]
    #[serde(skip)]
    alerts: AlertFlags,
}

impl Stream {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let mut request: StreamRequest = request(&self)?;
        if let Some(path) = &self.settings_file {
            // Those of -X come last, and so win.
            request.kafka.settings.splice(..0, settings_in(path)?);
        }
        let signals = GracefulStop::start()?;
        let options = StreamOptions { stop: signals.flag(), ..request.options()? };
        let (location, _alerting, metrics) =
            (&self.table.location, self.alerts.start(context)?, self.metrics.start(context)?);
        if is_template(location) || options.kafka.topic_pattern.is_some() {
            let tables =
                stream_many(context, location, &options, &|table| Box::new(StreamLog::among_others(table, &metrics)))?;
            return Ok(show_many(out, &tables));
        }
        let handle = self.table.handle(context)?;
        let totals = stream(&handle, &options, &mut StreamLog::of(&handle, &metrics))?;
        Ok(show(out, handle.location(), &totals))
    }
}
