//! The ticket that a table's policy can ask for.

use lakegate_rules::{Policy, TicketError};

use crate::{OptionName, Result, error, ledger::Actor, text};

/// Refuses an actor who lacks the ticket that the policy asks for.
pub fn check_ticket(policy: &Policy, actor: &Actor) -> Result<()> {
    policy.check_ticket(actor.ticket.as_deref()).map_err(|cause| {
        let error = match cause {
            TicketError::Missing => {
                error!(TicketRequired, "this table needs a ticket for this change")
            }
            TicketError::Mismatch { ticket, pattern } => error!(
                TicketMismatch,
                "the ticket '{ticket}' does not match this table's pattern {pattern}", ticket, pattern
            ),
        };
        error.with_hint(text!("give it with {option}", option = OptionName::Ticket.any()))
    })
}
