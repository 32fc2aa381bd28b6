//! The log on standard error. lakegate's crates emit `tracing` events, and this prints them as text or JSON.
//!
//! An event's message is a whole sentence, since text shows no other field but `event`, which labels the line.

use std::{
    fmt::{self, Display},
    io,
    sync::OnceLock,
};

use chrono::Utc;
use clap::{Args, ValueEnum};
use lakegate::Error;
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

static INSTALLED: OnceLock<LogFormat> = OnceLock::new();

#[derive(Args)]
pub struct LogFlags {
    /// How to write the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Starts the log. It lasts as long as the process, so only the first call has an effect.
pub fn install(format: LogFormat) {
    INSTALLED.get_or_init(|| {
        let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr);
        let layer = match format {
            LogFormat::Text => layer.event_format(TextLine).boxed(),
            LogFormat::Json => {
                std::panic::set_hook(Box::new(|panic| tracing::error!(event = "panic", "{panic}")));
                layer.json().flatten_event(true).with_target(false).with_span_list(false).boxed()
            }
        };
        // Other libraries' events can hold credentials and users' values.
        let only_ours = Targets::new().with_target("lakegate", Level::INFO);
        // A program that embeds the command and has a subscriber of its own keeps it.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer).with(only_ours));
        format
    });
}

/// Whether all that goes to standard error must go through the log.
pub fn is_json() -> bool {
    INSTALLED.get() == Some(&LogFormat::Json)
}

/// Logs what a command would print under `label`. Without one, the text gives details of the error before it.
pub fn aside(label: &str, text: impl Display) {
    let text = text.to_string();
    match label {
        _ if text.is_empty() => {}
        "error" => tracing::error!(event = label, "{text}"),
        "warning" => tracing::warn!(event = label, "{text}"),
        "" => tracing::info!(event = "detail", "{text}"),
        _ => tracing::info!(event = label, "{text}"),
    }
}

/// Logs the error that ends a command.
pub fn error(error: &Error) {
    let fields = error.fields();
    tracing::error!(
        event = "error",
        code = error.code().name(),
        transient = error.is_transient(),
        table = fields.get("table").and_then(|table| table.as_str()),
        hint = error.hint().map(tracing::field::display),
        "{error}"
    );
}

/// `2026-03-02T08:00:04Z label: message`, on one line whatever the message holds.
struct TextLine;

impl<S, N> FormatEvent<S, N> for TextLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "note",
        };
        let (mut label, mut message) = (level.to_owned(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "event" => label = format!("{value:?}").replace('"', ""),
            "message" => message = format!("{value:?}"),
            _ => {}
        });
        writeln!(writer, "{} {label}: {}", Utc::now().format("%FT%TZ"), message.replace(char::is_control, " "))
    }
}
