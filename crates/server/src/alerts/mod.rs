//! Watches the warehouse, for alerts and metrics. It reads what writers leave in their tables, so the gateway's own
//! writes and any other process's are seen the same way.

mod state;
mod sweep;

use std::{
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use lakegate::{
    Error, Result,
    alerts::{Destination, Format, Language, SummedRefusals},
    threads::lock,
};
use serde::Deserialize;

use crate::{
    app::App,
    config::{duration, secret},
};
pub use sweep::Watcher;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlertConfig {
    /// It also names the destination in the log and in metrics.
    pub url_env: String,
    pub format: Option<Format>,
    pub secret_env: Option<String>,
    #[serde(default)]
    pub language: Language,
    #[serde(default)]
    pub values: bool,
    #[serde(default, deserialize_with = "some_duration")]
    pub repeat_after: Option<Duration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchConfig {
    #[serde(deserialize_with = "some_duration")]
    pub interval: Option<Duration>,
}

fn some_duration<'de, D: serde::Deserializer<'de>>(given: D) -> Result<Option<Duration>, D::Error> {
    duration(given).map(Some)
}

impl AlertConfig {
    fn destination(&self) -> Result<Destination> {
        let url = secret(&self.url_env, "an alert's url_env")?;
        let signing = self.secret_env.as_ref().map(|name| secret(name, "an alert's secret_env")).transpose()?;
        let mut destination = Destination::new(&url, self.format, signing)
            .map_err(|error| Error { message: format!("{}: {error}", self.url_env), ..error })?;
        (destination.language, destination.values) = (self.language, self.values);
        destination.repeat_after = self.repeat_after.unwrap_or(destination.repeat_after);
        Ok(destination)
    }
}

/// The watcher, for its own thread and for `/metrics`.
pub struct SharedWatcher(Mutex<Watcher>);

impl SharedWatcher {
    pub fn new(watcher: Watcher) -> Self {
        Self(Mutex::new(watcher))
    }

    pub fn lock(&self) -> MutexGuard<'_, Watcher> {
        lock(&self.0)
    }
}

/// The thread that watches. Dropping it takes a last look, and stores what has not been delivered.
pub struct Watching(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Watching {
    pub fn start(app: Arc<App>) -> Self {
        // Each look at a table on S3 is two requests that someone pays for.
        let usual = Duration::from_secs(if app.warehouse.root().is_on_disk() { 1 } else { 3 });
        let interval = app.config.watch.interval.unwrap_or(usual).max(Duration::from_millis(50));
        app.watcher.lock().refusals = Some(SummedRefusals::start());
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            loop {
                let started = Instant::now();
                app.watcher.lock().sweep(&app);
                // However large the warehouse, watching it leaves half the time free.
                let pause = interval.saturating_sub(started.elapsed()).max(started.elapsed());
                if stopped.recv_timeout(pause) != Err(mpsc::RecvTimeoutError::Timeout) {
                    return app.watcher.lock().finish(&app);
                }
            }
        };
        Self(Some((stop, std::thread::spawn(watch))))
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
