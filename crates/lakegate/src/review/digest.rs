//! Tying a decision to what its reviewer was shown.

use lakegate_rules::{Change, Detail, edit_properties, loosenings};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::today;
use crate::{
    Command, Result, Table, error,
    ledger::{Proposal, ProposalState, Request},
    text,
    words::listed,
};

const DIGEST_BYTES: usize = 8;

fn shown(table: &Table, proposal: &Proposal) -> Request {
    let today = match proposal.state {
        ProposalState::Open => today::against_table(table, proposal).ok(),
        _ => proposal.applied.clone(),
    };
    today.unwrap_or_else(|| proposal.request.clone())
}

/// Counts of rows and records are left out, or a table with a writer could never be decided on.
pub fn digest(table: &Table, proposal: &Proposal) -> String {
    let request = shown(table, proposal);
    let content = json!([table.metadata().id, request, loosened_by(table, &request)]);
    Sha256::digest(content.to_string())[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The ways in which a request would loosen today's policy.
pub fn loosened_by(table: &Table, request: &Request) -> Vec<Detail> {
    let (Request::Properties { set, unset }, before) = (request, &table.metadata().properties) else {
        return Vec::new();
    };
    edit_properties(before, set, unset).and_then(|after| loosenings(before, &after)).unwrap_or_default()
}

pub fn check(table: &Table, proposal: &Proposal, expected: Option<&str>) -> Result<()> {
    if expected.is_none_or(|expected| expected.trim().eq_ignore_ascii_case(&digest(table, proposal))) {
        return Ok(());
    }
    let (request, id, location) = (shown(table, proposal), proposal.id, table.location());
    let changes = request.changes().iter().map(Change::to_string);
    let details = [request.details(), loosened_by(table, &request)].concat();
    let today: Vec<_> = changes.chain(details.iter().map(Detail::to_string)).collect();
    let today = if today.is_empty() { "no change".into() } else { listed(&today) };
    Err(error!(
        ProposalChanged,
        "proposal {proposal} has changed since it was shown, so nothing was decided; it is now: {today}",
        proposal = id,
        today
    )
    .with_hint(text!("look at it again with {proposals}", proposals = Command::Proposals.on(location).proposal(id))))
}
