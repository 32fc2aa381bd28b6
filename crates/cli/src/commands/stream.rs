//! `stream`.

use std::time::Duration;

use clap::Args;
use lakegate::{Context, error, text_file};
use lakegate_formats::Declared;
use lakegate_kafka::{Start, StreamOptions, stream};
use lakegate_rules::parse_duration;

use crate::{
    alerting::AlertFlags,
    flags::{ActorFlags, CreationFlags, TableArg, ValidationFlags, not_blank, pair},
    logging::LogFlags,
    output::{
        Output, Ran,
        stream::{StreamLog, show},
    },
    signals::GracefulStop,
};

const LONGEST_TIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Args)]
pub struct Stream {
    #[command(flatten)]
    table: TableArg,
    /// Brokers to start from, as host:port, separated by commas
    #[arg(short, long)]
    brokers: String,
    /// A topic of JSON messages; may repeat, or be a list separated by commas
    #[arg(short, long, required = true, value_delimiter = ',')]
    topic: Vec<String>,
    /// A consumer group, whose processes share the partitions [default: this process reads them all]
    #[arg(short, long, value_parser = not_blank)]
    group: Option<String>,
    /// A setting of librdkafka or of Kafka's Java client, such as security.protocol=SASL_SSL; may repeat
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    setting: Vec<String>,
    /// A file of such settings, one KEY=VALUE a line, which keeps passwords off the command line
    #[arg(short = 'F', long, value_name = "FILE")]
    settings_file: Option<String>,
    /// Where to begin if the table has no position: earliest, latest, group, a time, or offsets as in 0=15,1=20
    #[arg(long, default_value = "earliest", value_name = "WHERE")]
    start: Start,
    /// The name under which the table keeps this stream's positions [default: default]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    pipeline: Option<String>,
    /// Go on from the earliest offset where Kafka no longer has the stored position
    #[arg(long)]
    accept_gap: bool,
    /// The longest that a record waits for its commit to begin
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = duration)]
    max_latency: Duration,
    /// Commit sooner once this many MiB are waiting
    #[arg(long, default_value_t = 64, value_name = "MIB", value_parser = clap::value_parser!(u16).range(1..))]
    max_batch: u16,
    /// Stop at the offsets that the topics have at the start
    #[arg(long)]
    until_end: bool,
    /// Add _topic, _partition, _offset, _key and _timestamp to each row
    #[arg(long)]
    kafka_columns: bool,
    /// How often to log the rate and the lag
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = duration)]
    log_every: Duration,
    /// Serve Prometheus metrics here, such as 127.0.0.1:9464, with no token
    #[cfg(feature = "server")]
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<String>,
    #[command(flatten)]
    validation: ValidationFlags,
    #[command(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    pub log: LogFlags,
    #[command(flatten)]
    alerts: AlertFlags,
}

fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text)
        .filter(|time| (Duration::from_millis(1)..=LONGEST_TIME).contains(time))
        .ok_or("expected a time from 1ms to 24h, with its unit, as in 200ms, 5s or 2m".into())
}

impl Stream {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let topics = self.topic.iter().map(|topic| topic.trim().to_owned()).collect();
        let load = self.validation.request(&self.creation, &self.actor)?;
        let read = load.read_options()?;
        let signals = GracefulStop::start()?;
        let options = StreamOptions {
            settings: self.settings()?,
            group: self.group,
            pipeline: self.pipeline,
            start: self.start,
            accept_gap: self.accept_gap,
            max_latency: self.max_latency,
            max_batch_bytes: usize::from(self.max_batch) << 20,
            until_end: self.until_end,
            declared: read.schema.map(|schema| Declared { schema, typed: false }),
            lineage: read.lineage,
            kafka_columns: self.kafka_columns,
            progress_every: self.log_every,
            stop: signals.flag(),
            ..StreamOptions::new(self.brokers, topics, load.write_options()?)
        };
        let (handle, _alerting) = (self.table.handle(context)?, self.alerts.start(context)?);
        let mut log = StreamLog::of(&handle);
        #[cfg(feature = "server")]
        self.metrics_listen.map_or(Ok(()), |address| log.serve_metrics(&address, &handle))?;
        let totals = stream(&handle, &options, &mut log)?;
        Ok(show(out, handle.location(), &totals))
    }

    /// No message quotes a setting, since it may be a password.
    fn settings(&self) -> lakegate::Result<Vec<(String, String)>> {
        let mut settings = Vec::new();
        if let Some(path) = &self.settings_file {
            let text = text_file(path)?;
            let mut lines = text.lines().map(str::trim).enumerate();
            while let Some((index, line)) = lines.find(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
                let (key, mut value) = pair(line).map_err(|why| {
                    error!(InvalidOption, "{path}:{line}: {cause}", line = index + 1, path, cause = why)
                })?;
                // Java's files break this long value. Any other, such as a password, may end with a backslash.
                while key == "sasl.jaas.config" && value.ends_with('\\') {
                    value.pop();
                    value.extend(lines.next().map(|(_, more)| more));
                }
                settings.push((key, value.trim().to_owned()));
            }
        }
        for setting in &self.setting {
            settings.push(pair(setting).map_err(|why| error!(InvalidOption, "-X KEY=VALUE: {cause}", cause = why))?);
        }
        Ok(settings)
    }
}
