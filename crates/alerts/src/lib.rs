//! Delivers lakegate's events to webhooks and chat services.
//!
//! ```text
//! events → outbox (sums repeats) → dispatcher (retries) → destination (Slack, DingTalk, Feishu, WeCom or JSON)
//! ```

mod alerting;
mod destination;
mod dispatcher;
mod message;
mod outbox;
#[cfg(test)]
mod testing;
mod text;

pub use alerting::{AlertOptions, Alerting};
pub use destination::{Destination, Format};
pub use dispatcher::{Deliveries, Dispatcher};
pub use outbox::{Alert, Outbox};
pub use text::Language;
