//! Watches the warehouse, for alerts and metrics. It reads what writers leave in their tables, so the gateway's own
//! writes and any other process's are seen the same way.

mod state;
mod sweep;

pub use sweep::Watcher;
