//! Prometheus metrics: what is measured, and a listener of its own for a stream or a run.

mod exposition;
mod process;
mod table;

pub use exposition::{Exposition, Metric};
pub use process::{JobState, ProcessMetrics};
pub use table::{Backlog, Counters};
