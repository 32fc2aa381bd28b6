//! The flags for alerts from a command that runs without a server.

use clap::Args;
use lakegate::Result;
use lakegate_alerts::AlertOptions;
use serde::Serialize;

use crate::flags::options;

#[derive(Args, Serialize)]
#[command(next_help_heading = "Alerts")]
pub struct AlertFlags {
    /// A webhook to notify of refused, quarantined and rescued records, proposals and schema changes.
    /// LAKEGATE_ALERT_SECRET signs its messages [env: LAKEGATE_ALERT_URL]
    #[arg(long, value_name = "URL")]
    alert_url: Option<String>,
    /// json, slack, dingtalk, feishu or wecom [default: by the URL's host, else json] [env: LAKEGATE_ALERT_FORMAT]
    #[arg(long, value_name = "FORMAT")]
    alert_format: Option<String>,
    /// en or zh [default: en] [env: LAKEGATE_ALERT_LANGUAGE]
    #[arg(long, value_name = "LANGUAGE")]
    alert_language: Option<String>,
    /// Let alerts quote the invalid values [env: LAKEGATE_ALERT_VALUES]
    #[arg(long)]
    alert_values: bool,
}

impl AlertFlags {
    pub fn options(&self) -> Result<AlertOptions> {
        AlertOptions::take(&mut options(self))
    }

    /// Alerts on all that the context writes.
    #[cfg(any(feature = "kafka", feature = "sql"))]
    pub fn start(&self, context: &lakegate::Context) -> Result<Option<lakegate_alerts::Alerting>> {
        self.options()?.start(context)
    }
}
