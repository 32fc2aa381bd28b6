//! Proposals, with all that a reviewer needs to decide.

use chrono::{DateTime, Utc};
use lakegate_rules::{Action, Change, ChangeSummary, edit_properties, loosenings};
use serde::Serialize;

use super::today;
use crate::{
    Actor, Result, Table,
    ledger::{Closing, Proposal, ProposalExample, ProposalState, Request},
};

#[derive(Debug, Clone, Serialize)]
pub struct ProposalView {
    pub id: u64,
    pub state: ProposalState,
    pub changes: Vec<ChangeSummary>,
    /// What it does besides changing the schema.
    pub details: Vec<String>,
    /// Held records, and rows with rescued values, that it would help.
    pub waiting: u64,
    /// None when data raised it.
    pub author: Option<Actor>,
    pub raised_at: DateTime<Utc>,
    pub examples: Vec<ProposalExample>,
    /// The size of the files that approving it writes again.
    pub rewrite_bytes: u64,
    /// Whether queries and jobs that read the table today can break, and how.
    pub breaks_readers: bool,
    pub readers: String,
    pub closing: Option<Closing>,
}

/// Oldest first. One that the table has overtaken shows as outdated even before anyone tries to approve it.
pub fn proposals(table: &Table) -> Result<Vec<ProposalView>> {
    let stored = table.ledger.all_proposals(table.store())?;
    if stored.is_empty() {
        return Ok(Vec::new());
    }
    let (held, metadata) = (table.ledger.held_batches(table.store())?, table.metadata());
    let table_bytes = if stored.iter().any(|it| it.state == ProposalState::Open) { table.bytes()? } else { 0 };
    let view = |proposal: Proposal| {
        let (mut state, mut details, changes) =
            (proposal.state, proposal.request.details(), proposal.request.changes());
        let mut waiting = held.iter().map(|batch| batch.waiting.count(changes)).sum();
        let mut rewrites = false;
        if state == ProposalState::Open {
            match today::request(table, &proposal) {
                Ok(Request::Alter { changes }) if changes.is_empty() && waiting == 0 => state = ProposalState::Outdated,
                Ok(Request::Restore { .. }) => {}
                Ok(request) => {
                    rewrites =
                        request.changes().iter().any(|it| it.needs_rewrite(&metadata.schema, metadata.type_widening()));
                    waiting += proposal.rescued_rows;
                }
                Err(why) => {
                    state = ProposalState::Outdated;
                    details.push(format!("outdated: {why}"));
                }
            }
        }
        if let (Request::Properties { set, unset }, ProposalState::Open) = (&proposal.request, state) {
            let looser =
                edit_properties(&metadata.properties, set, unset).and_then(|it| loosenings(&metadata.properties, &it));
            details.extend(looser.into_iter().flatten());
        }
        let (breaks_readers, readers) = effect_on_readers(&proposal.request);
        ProposalView {
            id: proposal.id,
            state,
            changes: changes.iter().map(Change::summary).collect(),
            details,
            waiting,
            author: proposal.author,
            raised_at: proposal.raised_at,
            examples: proposal.examples,
            rewrite_bytes: if rewrites { table_bytes } else { 0 },
            breaks_readers,
            readers: readers.to_owned(),
            closing: proposal.closing,
        }
    };
    Ok(stored.into_iter().map(view).collect())
}

fn effect_on_readers(request: &Request) -> (bool, &'static str) {
    let has = |test: fn(&Action) -> bool| request.changes().iter().any(|change| test(&change.action));
    if has(|action| matches!(action, Action::Drop { .. } | Action::Rename { .. })) {
        (true, "queries that name a dropped or renamed field fail")
    } else if has(|action| matches!(action, Action::Retype { .. })) {
        (true, "queries that rely on the old type can fail or give other results")
    } else if has(|action| matches!(action, Action::Widen { .. })) {
        (false, "queries keep working and see a wider type; a streaming reader must restart")
    } else if request.changes().is_empty() {
        (false, "readers see no change of schema")
    } else {
        (false, "queries by name keep working; a streaming reader must restart")
    }
}
