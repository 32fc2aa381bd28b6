//! Listing and deciding proposals.

use super::{
    readers::{SWITCH, TEXT, count},
    request::{Options, Reader, Takes, Visitor, request},
    schema::serde_and_schema,
    shared::visit_threads,
};
use crate::{
    Actor, Result, Table, TableHandle,
    review::{self, Decided, ProposalView, Review},
};

/// No proposal has the number 0.
impl Default for Review {
    fn default() -> Self {
        Self::new(0, Actor::default())
    }
}

impl Options for Review {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let (mut id, paths) = (None, Reader(Takes::Texts, |given| given.some_of(given.paths()?)));
        visitor.option("proposal", "The proposal's number.", count(), &mut id);
        self.id = id.unwrap_or(self.id);
        visitor.option("only", "Decide only on the changes at these paths.", paths, &mut self.only);
        visitor.option("expect", "Refuse unless the proposal still has this digest.", TEXT, &mut self.expect);
        super::shared::visit_breaks(visitor, &mut self.breaks);
        visit_threads(visitor, &mut self.threads);
        self.actor.visit(visitor);
    }
}

serde_and_schema!(Review);

request! {
    /// Rejects a proposal.
    pub struct Reject {
        /// The proposal, and who rejects it. The actor must give a reason.
        pub review: Review,
        /// Ignore its fields from now on, and write the waiting records without them.
        pub ignore: bool = SWITCH,
    }
}

impl TableHandle {
    /// All proposals, oldest first.
    pub fn proposals(&self) -> Result<Vec<ProposalView>> {
        review::proposals(&Table::open(self)?)
    }

    /// The proposal with this number.
    pub fn proposal(&self, id: u64) -> Result<ProposalView> {
        review::proposal(&Table::open(self)?, id)
    }

    /// Applies a proposal, and writes the records that waited for it.
    pub fn approve(&self, review: Review) -> Result<Decided> {
        review::approve(self, &Review { actor: review.actor.or_os_user(), ..review })
    }

    /// Closes a proposal without applying it.
    pub fn reject(&self, Reject { review, ignore }: Reject) -> Result<Decided> {
        review::reject(self, &Review { actor: review.actor.or_os_user(), ..review }, ignore)
    }
}
