//! Deciding on proposals.

mod counts;
mod decide;
mod digest;
mod today;
mod view;
mod waiters;

pub use counts::{QuarantineCounter, QuarantineCounts};
pub use decide::{Decided, Review, approve, reject};
pub use view::{ProposalView, count_open, proposal, proposals};
