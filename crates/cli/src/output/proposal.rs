//! Proposals, for people.

use lakegate::{
    ledger::ProposalState,
    review::ProposalView,
    words::{counted, grouped, listed, size},
};

use super::{Grid, Output, change, or_blank, time};

fn author(proposal: &ProposalView) -> &str {
    proposal.author.as_ref().map_or("data", |author| &author.by)
}

pub fn overview(proposals: &[ProposalView]) -> Grid {
    let mut grid = Grid::with_header(["id", "state", "raised by", "waiting", "change"]);
    for proposal in proposals {
        let change: Vec<_> = proposal
            .changes
            .iter()
            .map(ToString::to_string)
            .chain(proposal.details.iter().map(ToString::to_string))
            .collect();
        grid.row([
            &proposal.id.to_string(),
            proposal.state.name(),
            author(proposal),
            &grouped(proposal.waiting),
            &listed(&change),
        ]);
    }
    grid
}

fn waiting(proposal: &ProposalView) -> String {
    let quarantined = (proposal.quarantined > 0).then(|| counted(proposal.quarantined, "quarantined record"));
    let rescued = (proposal.rescued > 0).then(|| format!("{} with rescued values", counted(proposal.rescued, "row")));
    let parts: Vec<_> = quarantined.into_iter().chain(rescued).collect();
    if parts.is_empty() { "no record".into() } else { parts.join(", ") }
}

pub fn in_full(out: &mut Output, proposal: &ProposalView) {
    let ProposalView { id, state, raised_at, rewrite_bytes, .. } = proposal;
    out.line(format!("proposal {id}, {}, raised by {} at {}", state.name(), author(proposal), time(*raised_at)));
    change::with_details(out, &proposal.changes, &proposal.details);
    let mut facts = Grid::default();
    let label = if *state == ProposalState::Outdated { "why:" } else { "effect:" };
    proposal.effects.iter().for_each(|effect| facts.row([label, &effect.to_string()]));
    if *state == ProposalState::Open || proposal.waiting > 0 {
        facts.row(["waiting:", &waiting(proposal)]);
    }
    if *state == ProposalState::Open {
        let bound = if proposal.rescued > 0 { "at most " } else { "" };
        let cost = (*rewrite_bytes > 0).then(|| format!("a rewrite of {bound}{}", size(*rewrite_bytes)));
        facts.row(["cost:", cost.as_deref().unwrap_or("no rewrite")]);
        let verdict = if proposal.breaks_readers { "can break" } else { "safe" };
        facts.row(["readers:", &format!("{verdict}: {}", proposal.readers)]);
        proposal.streams.advice().iter().for_each(|&advice| facts.row(["streams:", advice]));
        if !proposal.breaks.is_empty() {
            facts.row(["breaks:", &proposal.breaks.join(", ")]);
        }
        facts.row(["digest:", &proposal.digest]);
    }
    let closer = proposal.closing.as_ref().map(|closing| (state.name(), &closing.actor));
    for (role, actor) in proposal.author.iter().map(|author| ("asked", author)).chain(closer) {
        let ticket = or_blank(actor.ticket.as_ref().map(|ticket| format!(", ticket {ticket}")));
        let reason = or_blank(actor.reason.as_ref().map(|reason| format!(": {reason}")));
        facts.row([format!("{role}:"), format!("by {}{ticket}{reason}", actor.by)]);
    }
    out.grid(&facts);
    let mut examples = Grid::indented();
    for it in &proposal.examples {
        examples.row([&it.path.to_string(), &it.example.value, &format!("{}:{}", it.example.source, it.example.line)]);
    }
    out.section("examples", &examples);
}
