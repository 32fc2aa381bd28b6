//! Telling people what happened to a table.
//!
//! ```text
//! a commit's note ─┐ from any process: watch
//! a refusal's file ┘                          → outbox (sums repeats) → courier (retries) → destination
//!                    from this process: listen
//! ```

mod courier;
mod destination;
mod event;
mod examples;
mod journal;
mod listen;
mod message;
mod outbox;
mod text;
mod watch;

pub use courier::{Courier, Deliveries};
pub use destination::{Destination, Format};
pub use event::{Activity, Event, EventKind, Problem};
pub(crate) use event::{known_events, of_commit};
pub use examples::add_examples;
pub use journal::{SummedRefusals, record_refusal};
pub(crate) use listen::announce;
pub use listen::{Listening, listen};
pub use outbox::{Alert, Outbox};
pub use text::Language;
pub use watch::Place;
