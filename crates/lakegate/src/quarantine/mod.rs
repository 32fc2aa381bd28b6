//! Quarantined records: looking at them, replaying them, and letting them go.

mod corrected;
mod discard;
mod list;
mod options;
mod page;
mod replay;
mod selection;

pub use discard::{Discarded, discard};
pub use list::{KafkaPlace, QuarantinedView, list};
pub use options::Replay;
pub use page::{Page, QuarantinedExcerpt, page};
pub use replay::{Replayed, replay};
pub use selection::Selection;
