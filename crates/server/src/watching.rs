//! The thread that watches the warehouse.

use std::{
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use lakegate::threads::lock;

use crate::app::App;

/// The thread that watches. Dropping it polls once more, and stores what has not been delivered.
pub struct Watching(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Watching {
    pub fn start(app: Arc<App>) -> Self {
        // Each poll of a table on S3 is two requests that someone pays for.
        let usual = Duration::from_secs(if app.warehouse.root().is_on_disk() { 1 } else { 3 });
        let interval = app.config.watch.interval.unwrap_or(usual).max(Duration::from_millis(50));
        lock(&app.watcher).refusals = Some(app.warehouse.context().sum_refusals());
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            loop {
                let started = Instant::now();
                lock(&app.watcher).sweep();
                // However large the warehouse, watching it leaves half the time free.
                let pause = interval.saturating_sub(started.elapsed()).max(started.elapsed());
                if stopped.recv_timeout(pause) != Err(mpsc::RecvTimeoutError::Timeout) {
                    return lock(&app.watcher).finish();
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
