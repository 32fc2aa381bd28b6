//! Alerts from a write that runs without a server.

use std::{env, fmt::Display, str::FromStr, sync::Arc, time::Duration};

use lakegate::{Context, OptionMap, OptionName, PreparedLoad, Result, error, events::Listening, words::counted};
use serde_json::Value;

use crate::{Destination, Dispatcher, Format, Language, Outbox};

/// How long the end of a write waits for its alerts.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(4);
/// It is no option, since other users of the machine can read a command line.
const SECRET_VARIABLE: &str = "LAKEGATE_ALERT_SECRET";

/// Where alerts go. It has no `Debug`, since a webhook's URL is a secret.
pub struct AlertOptions {
    url: Option<String>,
    format: Option<Format>,
    language: Language,
    values: bool,
}

impl AlertOptions {
    /// Removes the `alert_*` options from a request's. One that is not there comes from its `LAKEGATE_ALERT_*` variable.
    pub fn take(options: &mut OptionMap) -> Result<Self> {
        let values = match given(options, "alert_values") {
            Some(text) => parsed("alert_values", &text.to_ascii_lowercase())?,
            None => variable("alert_values")
                .is_some_and(|text| !["", "0", "f", "false", "n", "no", "off"].contains(&&*text.to_ascii_lowercase())),
        };
        Ok(Self {
            url: setting(options, "alert_url")?,
            format: setting(options, "alert_format")?,
            language: setting(options, "alert_language")?.unwrap_or_default(),
            values,
        })
    }

    /// Alerts on all that the context writes. It gives none if there is no webhook.
    pub fn start(&self, context: &Context) -> Result<Option<Alerting>> {
        self.listen(context, None)
    }

    /// Alerts on one load's table, unless the load is only checked.
    pub fn start_for(&self, load: &PreparedLoad) -> Result<Option<Alerting>> {
        match load.options.check_only {
            true => Ok(None),
            false => self.listen(load.table.context(), Some(load.table.location().to_owned())),
        }
    }

    fn listen(&self, context: &Context, table: Option<String>) -> Result<Option<Alerting>> {
        let Some(url) = &self.url else { return Ok(None) };
        let mut destination = Destination::new(url, self.format, env::var(SECRET_VARIABLE).ok())?;
        (destination.language, destination.values) = (self.language, self.values);
        let dispatcher = Arc::new(Dispatcher::spawn(None, destination, Outbox::default()));
        let posting = dispatcher.clone();
        let _listening = context.listen(move |store, activity| {
            if table.as_ref().is_none_or(|table| table == store.location()) {
                activity.events.iter().for_each(|event| posting.post(store.location(), event.clone()));
            }
        });
        Ok(Some(Alerting { dispatcher: Some(dispatcher), _listening }))
    }
}

fn given(options: &mut OptionMap, name: &str) -> Option<String> {
    match options.shift_remove(name)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(format!("LAKEGATE_{}", name.to_ascii_uppercase())).ok()
}

/// A blank value counts as none, since Compose files and CI jobs pass an unset variable on as an empty one.
fn setting<T: FromStr<Err: Display>>(options: &mut OptionMap, name: &'static str) -> Result<Option<T>> {
    let text = given(options, name).or_else(|| variable(name)).filter(|text| !text.trim().is_empty());
    text.map(|text| parsed(name, &text)).transpose()
}

fn parsed<T: FromStr<Err: Display>>(name: &'static str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|cause: T::Err| {
        error!(
            InvalidOption,
            "invalid value for {option}: {cause}",
            option = OptionName::of(name),
            cause = cause.to_string()
        )
    })
}

/// Sends alerts while it lives. Dropping it sends those that still wait, and logs a warning if it cannot.
pub struct Alerting {
    dispatcher: Option<Arc<Dispatcher>>,
    _listening: Listening,
}

impl Alerting {
    /// Sends the alerts that still wait, and returns the warning if it cannot.
    pub fn finish(&mut self) -> Option<String> {
        let deliveries = self.dispatcher.take()?.finish(DELIVERY_TIMEOUT);
        let (alerts, why) = (deliveries.undelivered, deliveries.failure.as_deref().unwrap_or("timed out"));
        (alerts > 0).then(|| format!("{} could not be delivered: {why}", counted(alerts, "alert")))
    }
}

impl Drop for Alerting {
    fn drop(&mut self) {
        if let Some(warning) = self.finish() {
            tracing::warn!(event = "warning", "{warning}");
        }
    }
}
