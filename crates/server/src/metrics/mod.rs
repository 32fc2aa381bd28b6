//! Prometheus metrics: what is measured, and a listener of its own for a stream.

mod exposition;
mod stream;
mod table;

pub use exposition::{Exposition, Metric};
pub use stream::StreamMetrics;
pub use table::{Backlog, Counters};
