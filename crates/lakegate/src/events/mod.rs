//! What happened to a table. A commit stores its events, and a refused write leaves a file.

mod event;
pub(crate) mod journal;
mod listen;

pub(crate) use event::known_events;
pub use event::{Activity, Event, EventKind, Problem, shortened};
pub(crate) use journal::RefusalJournal;
pub use journal::SummedRefusals;
pub(crate) use listen::Listeners;
pub use listen::Listening;
