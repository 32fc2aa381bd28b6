//! Alerts from a command that runs without a server.

use std::{str::FromStr, sync::Arc, time::Duration};

use clap::{Args, builder::FalseyValueParser};
use lakegate::{Context, Result, events::Listening, words::counted};
use lakegate_alerts::{Destination, Dispatcher, Format, Language, Outbox};

/// How long a command's end waits for its alerts.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(4);
/// It has no flag, since other users of the machine can read a command line.
const SECRET_VARIABLE: &str = "LAKEGATE_ALERT_SECRET";

#[derive(Args)]
#[command(next_help_heading = "Alerts")]
pub struct AlertFlags {
    /// A webhook that hears of refused, quarantined and rescued records, proposals and schema changes.
    /// LAKEGATE_ALERT_SECRET signs its messages
    #[arg(long, value_name = "URL", env = "LAKEGATE_ALERT_URL", hide_env_values = true)]
    alert_url: Option<String>,
    /// json, slack, dingtalk, feishu or wecom [default: by the URL's host, else json]
    #[arg(long, value_name = "FORMAT", env = "LAKEGATE_ALERT_FORMAT")]
    alert_format: Option<OrBlank<Format>>,
    /// en or zh [default: en]
    #[arg(long, value_name = "LANGUAGE", env = "LAKEGATE_ALERT_LANGUAGE")]
    alert_language: Option<OrBlank<Language>>,
    /// Let alerts quote the invalid values
    #[arg(long, env = "LAKEGATE_ALERT_VALUES", value_parser = FalseyValueParser::new())]
    alert_values: bool,
}

/// Compose files and CI jobs pass an unset variable on as an empty one.
#[derive(Clone, Copy)]
struct OrBlank<T>(Option<T>);

impl<T: FromStr> FromStr for OrBlank<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose().map(Self)
    }
}

/// Alerts on all that a context writes. Dropping it sends what still waits.
pub struct Alerting {
    dispatcher: Arc<Dispatcher>,
    _listening: Listening,
}

impl AlertFlags {
    /// With a `table`, what the context does to any other is left out.
    pub fn start(&self, context: &Context, table: Option<String>) -> Result<Option<Alerting>> {
        let Some(url) = self.alert_url.as_deref().filter(|url| !url.trim().is_empty()) else { return Ok(None) };
        let (format, language) = (self.alert_format.and_then(|it| it.0), self.alert_language.and_then(|it| it.0));
        let mut destination = Destination::new(url, format, std::env::var(SECRET_VARIABLE).ok())?;
        (destination.language, destination.values) = (language.unwrap_or_default(), self.alert_values);
        let dispatcher = Arc::new(Dispatcher::spawn(None, destination, Outbox::default()));
        let posting = dispatcher.clone();
        let _listening = context.listen(move |store, activity| {
            let is_wanted = table.as_ref().is_none_or(|table| table == store.location());
            activity
                .events
                .iter()
                .filter(|_| is_wanted)
                .for_each(|event| posting.post(store.location(), event.clone()));
        });
        Ok(Some(Alerting { dispatcher, _listening }))
    }
}

impl Drop for Alerting {
    fn drop(&mut self) {
        let deliveries = self.dispatcher.finish(DELIVERY_TIMEOUT);
        if deliveries.undelivered > 0 {
            let why = deliveries.failure.as_deref().unwrap_or("no answer came in time");
            let alerts = deliveries.undelivered;
            tracing::warn!(event = "warning", alerts, "{} could not be delivered: {why}", counted(alerts, "alert"));
        }
    }
}
