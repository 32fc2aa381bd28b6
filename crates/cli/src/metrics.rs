//! The metrics of a command that runs on, which a build without the server does not have.

use clap::Args;
use lakegate::{Context, Result, TableHandle};

#[derive(Args)]
pub struct MetricsFlag {
    /// Serve Prometheus metrics here, such as 127.0.0.1:9464, with no token
    #[cfg(feature = "server")]
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<String>,
}

/// Without an address, it measures nothing.
#[derive(Clone, Default)]
pub struct Metrics(#[cfg(feature = "server")] Option<std::sync::Arc<lakegate_server::metrics::ProcessMetrics>>);

#[cfg(feature = "server")]
impl MetricsFlag {
    pub fn start(&self, context: &Context) -> Result<Metrics> {
        let Some(address) = &self.metrics_listen else { return Ok(Metrics::default()) };
        let metrics = lakegate_server::metrics::ProcessMetrics::start(address, context)?;
        tracing::info!(event = "metrics", "http://{}/metrics", metrics.address);
        Ok(Metrics(Some(metrics.into())))
    }
}

#[cfg(feature = "server")]
impl Metrics {
    pub fn set_lag(&self, table: &TableHandle, lag: Option<u64>) {
        self.0.iter().for_each(|metrics| metrics.set_lag(table, lag));
    }

    #[cfg(feature = "project")]
    pub fn set_job(&self, job: &str, failed: bool, blocked: bool, behind_since: Option<chrono::DateTime<chrono::Utc>>) {
        let state = lakegate_server::metrics::JobState { failed, blocked, behind_since };
        self.0.iter().for_each(|metrics| metrics.set_job(job, state));
    }
}

#[cfg(not(feature = "server"))]
impl MetricsFlag {
    pub fn start(&self, _: &Context) -> Result<Metrics> {
        Ok(Metrics::default())
    }
}

#[cfg(not(feature = "server"))]
impl Metrics {
    pub fn set_lag(&self, _: &TableHandle, _: Option<u64>) {}

    #[cfg(feature = "project")]
    pub fn set_job(&self, _: &str, _: bool, _: bool, _: Option<chrono::DateTime<chrono::Utc>>) {}
}
