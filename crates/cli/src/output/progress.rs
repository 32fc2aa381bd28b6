//! A progress bar, for a terminal and a load that takes long enough to need one.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use lakegate_formats::input::Progress;

const TICK: Duration = Duration::from_millis(150);
const TEMPLATE: &str = "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta}";

pub fn showing<T>(progress: Progress, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let bar =
                ProgressBar::no_length().with_style(ProgressStyle::with_template(TEMPLATE).expect("it is a template"));
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.set_length(progress.total());
                bar.set_position(progress.bytes());
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}
