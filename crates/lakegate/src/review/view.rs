//! Proposals, with all that a reviewer needs to decide.

use std::cell::LazyCell;

use chrono::{DateTime, Utc};
use lakegate_rules::{Change, ChangeSummary, Detail, QueryImpact};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    digest::{digest, loosened_by},
    today,
    waiters::{self, Waiters},
};
use crate::{
    Actor, Result, Spell, Spelling, StreamRemedy, Table,
    alter::{Restorer, effect_on_queries},
    ledger::{Closing, Proposal, ProposalExample, ProposalState, Request},
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ProposalView {
    pub id: u64,
    pub state: ProposalState,
    /// Of the table and of what approving would change today.
    pub digest: String,
    /// For an open one, what approving it would change today.
    pub changes: Vec<ChangeSummary>,
    /// What it does besides changing the schema.
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    #[schema(value_type = lakegate_rules::details_keys::Details)]
    pub details: Vec<Detail>,
    /// What it does to the stored values or the policy, or why it is outdated.
    #[serde(flatten, with = "lakegate_rules::effects_keys")]
    #[schema(value_type = lakegate_rules::effects_keys::Effects)]
    pub effects: Vec<Detail>,
    /// The sum of the next two.
    pub waiting: u64,
    #[serde(rename = "held")]
    pub quarantined: u64,
    /// Rows with rescued values.
    pub rescued: u64,
    /// None when data raised it.
    pub author: Option<Actor>,
    pub raised_at: DateTime<Utc>,
    pub examples: Vec<ProposalExample>,
    /// The size of the files that approving it writes again.
    pub rewrite_bytes: u64,
    /// Whether today's queries can break, or streaming readers need more than a restart.
    pub breaks_readers: bool,
    pub breaks_queries: bool,
    pub queries: QueryImpact,
    pub streams: StreamRemedy,
    /// What becomes of both.
    pub readers: String,
    /// The registered consumers that approving it breaks.
    pub breaks: Vec<String>,
    pub needs_ticket: bool,
    pub closing: Option<Closing>,
}

impl Spell for ProposalView {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.effects.spell(spelling);
    }
}

/// Oldest first. One that no longer applies shows as outdated even before anyone tries to approve it.
pub fn proposals(table: &Table) -> Result<Vec<ProposalView>> {
    table.ledger.all_proposals(table.store())?.into_iter().map(viewer(table)).collect()
}

pub fn proposal(table: &Table, id: u64) -> Result<ProposalView> {
    viewer(table)(table.proposal(id)?)
}

/// How many [`proposals`] shows as open.
pub fn count_open(table: &Table) -> Result<u64> {
    let (waiters, mut count) = (waiters::counter(table), 0);
    for proposal in table.ledger.proposals.values(table.store())? {
        let proposal = proposal?;
        count +=
            u64::from(proposal.state == ProposalState::Open && today::request(table, &proposal, &waiters)?.is_ok());
    }
    Ok(count)
}

/// The quarantine and the table's files are read once for all proposals, and only if one needs them.
fn viewer(table: &Table) -> impl Fn(Proposal) -> Result<ProposalView> {
    let (count_waiters, table_bytes) = (waiters::counter(table), LazyCell::new(|| table.bytes()));
    move |proposal| {
        // What is quarantined after an approval waits for another.
        let waiters = match proposal.state {
            ProposalState::Approved => Waiters::default(),
            _ => count_waiters(&proposal)?,
        };
        view(table, proposal, waiters, || table_bytes.clone())
    }
}

fn view(
    table: &Table,
    proposal: Proposal,
    mut waiters: Waiters,
    table_bytes: impl Fn() -> Result<u64>,
) -> Result<ProposalView> {
    let metadata = table.metadata();
    let today = (proposal.state == ProposalState::Open).then(|| today::request(table, &proposal, |_| Ok(waiters)));
    let (state, request, effects) = match today.transpose()? {
        None => {
            (proposal.state, proposal.applied.as_ref().unwrap_or(&proposal.request).clone(), proposal.effects.clone())
        }
        Some(Err(why)) => (ProposalState::Outdated, proposal.request.clone(), vec![why]),
        Some(Ok(request)) => {
            let effects = effects_today(table, &request, &proposal);
            (ProposalState::Open, request, effects)
        }
    };
    let is_open = state == ProposalState::Open;
    // Rescued values are counted for open proposals only.
    waiters.rescued *= u64::from(is_open);
    let rewrites = waiters.rescued > 0
        || !matches!(request, Request::Restore { .. })
            && request.changes().iter().any(|it| it.needs_rewrite(&metadata.schema, metadata.type_widening()));
    let queries = effect_on_queries(table, &request);
    let streams = StreamRemedy::for_proposal(metadata, &proposal, &request, waiters.rescued);
    Ok(ProposalView {
        id: proposal.id,
        state,
        digest: digest(table, &proposal),
        changes: request.changes().iter().map(Change::summary).collect(),
        details: request.details(),
        effects,
        waiting: waiters.total(),
        quarantined: waiters.quarantined,
        rescued: waiters.rescued,
        author: proposal.author,
        raised_at: proposal.raised_at,
        examples: proposal.examples,
        rewrite_bytes: if is_open && rewrites { table_bytes()? } else { 0 },
        breaks_readers: queries.is_breaking() || streams > StreamRemedy::Restart,
        breaks_queries: queries.is_breaking(),
        queries,
        streams,
        readers: format!("{queries}; {}", streams.consequence()),
        breaks: if is_open { table.ledger.broken_consumers(request.changes()) } else { Vec::new() },
        needs_ticket: is_open && table.readable_policy().require_ticket,
        closing: proposal.closing,
    })
}

fn effects_today(table: &Table, request: &Request, proposal: &Proposal) -> Vec<Detail> {
    match request {
        Request::Restore { to, .. } => {
            Restorer::default().effects(table, *to).unwrap_or_else(|error| vec![error.into()])
        }
        Request::Properties { .. } => loosened_by(table, request),
        Request::Alter { changes } if changes.is_empty() => {
            vec![Detail::OnlyWritesRecords {}]
        }
        // Counting values reads the whole table, so these are as its author saw them.
        _ => proposal.effects.iter().cloned().map(|effect| Detail::AsCounted { effect: Box::new(effect) }).collect(),
    }
}
