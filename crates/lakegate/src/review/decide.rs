//! Approving and rejecting a proposal.

use chrono::Utc;
use lakegate_delta::Metadata;
use lakegate_rules::{Action, Change, ChangeSummary, Detail, Evolution, FieldPath, join_names, keys};
use serde::Serialize;
use utoipa::ToSchema;

use super::{digest, today, waiters};
use crate::{
    Actor, Command, Error, OptionName, Result, Spell, Spelling, Table, TableHandle,
    alter::{Effect, Execution, frozen},
    changes::still_needed,
    error,
    ledger::{APPROVE_OPERATION, Closing, Proposal, ProposalState, Request},
    quarantine::{Replay, Replayed, Selection, replay},
    rewrite::retry_catching_up,
    text,
    threads::available_threads,
    ticket::check_ticket,
    transaction::{Transaction, retry_on_conflict},
    words::listed,
    write::WriteOptions,
};

#[derive(Debug, Clone)]
pub struct Review {
    pub id: u64,
    pub actor: Actor,
    /// Decides only on the changes at these paths. The others go on waiting, as a new proposal.
    pub only: Vec<FieldPath>,
    /// The proposal's digest when it was shown. Nothing is decided if it has another now.
    pub expect: Option<String>,
    /// The consumers that approving it may break.
    pub breaks: Vec<String>,
    pub threads: usize,
}

impl Review {
    pub fn new(id: u64, actor: Actor) -> Self {
        Self { id, actor, only: Vec::new(), expect: None, breaks: Vec::new(), threads: available_threads() }
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Decided {
    pub proposal: u64,
    pub state: ProposalState,
    pub version: u64,
    pub changes: Vec<ChangeSummary>,
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    #[schema(value_type = lakegate_rules::details_keys::Details)]
    pub details: Vec<Detail>,
    /// The proposal that has the changes left undecided.
    pub remainder: Option<u64>,
    /// The records that waited, if the decision lets any in.
    pub replay: Option<Replayed>,
}

impl Spell for Decided {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.details.spell(spelling);
        self.replay.iter_mut().for_each(|replay| replay.report.spell(spelling));
    }
}

enum Approval {
    Made(Box<Decided>, Box<Proposal>),
    /// By someone else, or by a run that was killed before its replay.
    MadeBefore(Box<Proposal>),
}

/// Applies a proposal, and then writes the records that waited for it. Each step is a commit, and approving again
/// finishes whatever an interrupted run left.
pub fn approve(handle: &TableHandle, review: &Review) -> Result<Decided> {
    let (mut execution, mut known) = (Execution::default(), None);
    match retry_catching_up(handle, || try_to_approve(handle, review, &mut execution, &mut known))? {
        Approval::Made(decided, proposal) => decided.with_replay(handle, &proposal, review),
        Approval::MadeBefore(proposal) => {
            let decided = Decided::of(&proposal, 0).with_replay(handle, &proposal, review)?;
            if decided.replay.as_ref().is_some_and(Replayed::wrote_anything) {
                Ok(decided)
            } else {
                Err(closed(&proposal))
            }
        }
    }
}

/// `known` is what the proposal came to in the last attempt, which is valid until the metadata changes.
fn try_to_approve(
    handle: &TableHandle,
    review: &Review,
    execution: &mut Execution,
    known: &mut Option<(Metadata, Request)>,
) -> Result<Option<Approval>> {
    let table = Table::open(handle)?;
    let mut proposal = table.proposal(review.id)?;
    match proposal.state {
        ProposalState::Open => {}
        ProposalState::Approved => return Ok(Some(Approval::MadeBefore(Box::new(proposal)))),
        _ => return Err(closed(&proposal)),
    }
    if proposal.author.as_ref().is_some_and(|author| author.is_same_person(&review.actor)) {
        let error = error!(
            OwnProposal,
            "{by} wrote proposal {proposal}, and cannot approve it",
            by = review.actor.by,
            proposal = proposal.id
        );
        return Err(error.with_hint("ask someone else to approve it"));
    }
    let policy = table.readable_policy();
    if policy.evolution == Evolution::Frozen && !matches!(proposal.request, Request::Properties { .. }) {
        return Err(frozen(&table));
    }
    let earlier = known.take().filter(|(metadata, _)| metadata == table.metadata()).map(|(_, request)| request);
    if earlier.is_none() {
        digest::check(&table, &proposal, review.expect.as_deref())?;
    }
    check_ticket(&policy, &review.actor)?;
    let mut transaction = Transaction::on(&table, APPROVE_OPERATION, &review.actor)?;
    let remainder = split(&table, &mut proposal, &review.only, &mut transaction)?;
    let request = match earlier
        .map_or_else(|| today::request(&table, &proposal, waiters::counter(&table)), |it| Ok(Ok(it)))?
    {
        Ok(request) => request,
        Err(why) => {
            transaction.commit.operation = "OUTDATE".into();
            close(Proposal { effects: vec![why.clone()], ..proposal }, ProposalState::Outdated, &mut transaction);
            let detail = Detail::Outdated { proposal: review.id, why: Box::new(why.clone()) };
            transaction.decide(&[], vec![detail], Some(review.id));
            let hint = text!(
                "{replay} writes the records that are valid now, and proposes what is still needed",
                replay = Command::QuarantineReplay.on(table.location())
            );
            let outdated =
                error!(ProposalOutdated, "proposal {proposal} is outdated: {cause}", proposal = review.id, cause = why)
                    .with_hint(hint);
            return transaction.commit(|| ())?.map_or(Ok(None), |_| Err(outdated));
        }
    };
    transaction.breaks = [&review.breaks[..], &proposal.breaks].concat();
    crate::transaction::check_consumers(&table, request.changes(), &transaction.breaks)?;
    *known = Some((table.metadata().clone(), request.clone()));
    if let Request::Restore { to, .. } = request {
        proposal.effects = execution.restorer.effects(&table, to)?;
    }
    execution.execute(&table, &request, review.threads, &mut transaction)?;
    let mut details = match request {
        Request::Restore { .. } => [request.details(), proposal.effects.clone()].concat(),
        _ => request.details(),
    };
    let names = table.ledger.broken_consumers(request.changes());
    details.extend((!names.is_empty()).then_some(Detail::BreaksConsumers { names }));
    transaction.decide(request.changes(), details.clone(), Some(proposal.id));
    proposal.applied = Some(request).filter(|it| *it != proposal.request);
    let proposal = close(proposal, ProposalState::Approved, &mut transaction);
    Ok(transaction.commit(|| execution.keep())?.map(|version| {
        let decided = Decided { remainder, details, ..Decided::of(&proposal, version) };
        Approval::Made(Box::new(decided), Box::new(proposal))
    }))
}

/// Rejects a proposal permanently. With `ignore`, its fields are left out from now on, and their records are written.
pub fn reject(handle: &TableHandle, review: &Review, ignore: bool) -> Result<Decided> {
    if review.actor.reason.as_deref().is_none_or(|reason| reason.trim().is_empty()) {
        return Err(error!(ReasonRequired, "a rejection needs a reason")
            .with_hint(text!("give it with {reason}", reason = OptionName::Reason.any())));
    }
    let (decided, proposal) = retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        let mut proposal = table.proposal(review.id)?;
        if proposal.state != ProposalState::Open {
            return Err(closed(&proposal));
        }
        digest::check(&table, &proposal, review.expect.as_deref())?;
        let mut transaction = Transaction::on(&table, "REJECT", &review.actor)?;
        let remainder = split(&table, &mut proposal, &review.only, &mut transaction)?;
        let request = today::to_reject(&table, &proposal);
        let changes = request.changes().iter().map(|it| Detail::RejectedChange { change: Box::new(it.summary()) });
        let others = request.details().into_iter().map(|it| Detail::Rejected { request: Box::new(it) });
        let rejected: Vec<_> = changes.chain(others).collect();
        let mut made = Vec::new();
        if ignore {
            let ignoring = ignoring(&table, &proposal, request.changes(), &review.actor)?;
            transaction.commit.metadata = Some(Effect::of(&table, &ignoring)?.metadata);
            made = ignoring.details();
            // The table is to keep nothing of these fields.
            proposal.examples.clear();
        }
        transaction.decide(&[], [rejected, made.clone()].concat(), Some(proposal.id));
        let details = [request.details(), made].concat();
        let proposal = close(Proposal { request, ..proposal }, ProposalState::Rejected, &mut transaction);
        let version = transaction.commit(|| ())?;
        Ok(version.map(|version| (Decided { remainder, details, ..Decided::of(&proposal, version) }, proposal)))
    })?;
    if ignore { decided.with_replay(handle, &proposal, review) } else { Ok(decided) }
}

/// Ignoring loosens the policy, so it is open only to the reviewer of a proposal that nobody wrote.
fn ignoring(table: &Table, proposal: &Proposal, changes: &[Change], actor: &Actor) -> Result<Request> {
    let mut policy = table.policy()?;
    if proposal.author.is_some() || !changes.iter().all(|change| matches!(change.action, Action::Add { .. })) {
        return Err(error!(
            CannotIgnore,
            "{ignore} is for new fields that the data proposed",
            ignore = OptionName::Ignore
        )
        .with_hint(text!(
            "select those with {only}, or set lakegate.ignore with {policy}",
            policy = Command::Policy,
            only = OptionName::Only.any()
        )));
    }
    if policy.evolution == Evolution::Frozen {
        return Err(frozen(table));
    }
    check_ticket(&policy, actor)?;
    if let Some(change) = changes.iter().find(|change| table.schema().type_at(&change.path).is_some()) {
        return Err(error!(
            CannotIgnore,
            "{path} has become a column since, and ignoring it would drop its values",
            path = change.path
        ));
    }
    policy.ignore.extend(changes.iter().map(|change| change.path.clone()));
    Ok(Request::Properties { set: vec![(keys::IGNORE.to_owned(), join_names(&policy.ignore))], unset: Vec::new() })
}

/// The proposal's changes, with a struct that the table has gained since taken apart into the fields that it lacks.
fn changes_today(table: &Table, proposal: &Proposal) -> Vec<Change> {
    let today = |change: &Change| match still_needed(change, table.schema()) {
        Ok(parts) if proposal.author.is_none() && !parts.is_empty() => parts,
        _ => vec![change.clone()],
    };
    proposal.request.changes().iter().flat_map(today).collect()
}

fn closed(proposal: &Proposal) -> Error {
    let who = proposal.closing.as_ref().map(|closing: &Closing| {
        text!(" (by {by}, in version {version})", by = closing.actor.by, version = closing.version)
    });
    error!(
        ProposalClosed,
        "proposal {proposal} is already {state}{who}",
        proposal = proposal.id,
        state = proposal.state.name(),
        who = who.unwrap_or_default()
    )
}

fn close(mut proposal: Proposal, state: ProposalState, transaction: &mut Transaction<'_>) -> Proposal {
    let closing = Closing { actor: transaction.note.actor.clone(), time: Utc::now(), version: transaction.version() };
    (proposal.state, proposal.closing) = (state, Some(closing));
    transaction.ledger.put_proposal(proposal.clone());
    proposal
}

/// Narrows `proposal` to the changes at `only`, and opens another for the rest.
fn split(
    table: &Table,
    proposal: &mut Proposal,
    only: &[FieldPath],
    transaction: &mut Transaction<'_>,
) -> Result<Option<u64>> {
    if only.is_empty() {
        return Ok(None);
    }
    if !matches!(proposal.request, Request::Alter { .. }) {
        return Err(error!(
            InvalidSelection,
            "{only} selects schema changes, but this proposal cannot be split",
            only = OptionName::Only
        ));
    }
    let changes = changes_today(table, proposal);
    let only = only.iter().map(|path| picked_path(table, &changes, path, proposal.id)).collect::<Result<Vec<_>>>()?;
    let is_picked = |path: &FieldPath| only.iter().any(|picked| path.is_within(picked));
    let (picked, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| is_picked(&change.path));
    if others.is_empty() {
        return Ok(None);
    }
    let mut rest = Proposal { id: 0, request: Request::Alter { changes: others }, ..proposal.clone() };
    rest.examples.retain(|example| !is_picked(&example.path));
    proposal.examples.retain(|example| is_picked(&example.path));
    proposal.request = Request::Alter { changes: picked };
    Ok(Some(transaction.ledger.put_proposal(rest)))
}

/// `path` as the changes spell it, with any `element` or `value` that was left out.
fn picked_path(table: &Table, changes: &[Change], path: &FieldPath, id: u64) -> Result<FieldPath> {
    let in_table = table.schema().resolve(path);
    let new_field = table.schema().resolve_parent(&path.parent()).map(|parent| parent.child(path.name()));
    let mut spellings = [in_table, new_field, Some(path.clone())].into_iter().flatten();
    spellings.find(|it| changes.iter().any(|change| change.path.is_within(it))).ok_or_else(|| {
        match changes.iter().find(|change| path.is_within(&change.path)) {
            Some(whole) => error!(
                InvalidSelection,
                "proposal {proposal} changes all of {path}, which cannot be split",
                path = whole.path,
                proposal = id
            )
            .with_hint(text!(
                "to keep {path} out of it, add that to {key} with {policy} first",
                policy = Command::Policy,
                key = keys::IGNORE
            )),
            None => {
                let paths: Vec<_> = changes.iter().map(|change| &change.path).collect();
                error!(InvalidSelection, "proposal {proposal} changes nothing at {path}", proposal = id, path)
                    .with_hint(format!("it changes {}", listed(&paths)))
            }
        }
    })
}

impl Decided {
    fn of(proposal: &Proposal, version: u64) -> Self {
        let request = proposal.applied.as_ref().unwrap_or(&proposal.request);
        let (changes, details) = (request.changes().iter().map(Change::summary).collect(), request.details());
        Self { proposal: proposal.id, state: proposal.state, version, changes, details, remainder: None, replay: None }
    }

    fn with_replay(mut self, handle: &TableHandle, proposal: &Proposal, review: &Review) -> Result<Self> {
        let selection = match &proposal.request {
            Request::Alter { changes } if proposal.author.is_none() => {
                Selection { waiting_for: Some(changes.clone()), ..Selection::default() }
            }
            // A person's change can let records in by other ways, such as allowing a null.
            Request::Alter { .. } | Request::Properties { .. } => Selection::default(),
            Request::Rollback { .. } | Request::Restore { .. } => return Ok(self),
        };
        let options = WriteOptions { threads: review.threads, ..WriteOptions::new(review.actor.clone()) };
        let replayed = replay(handle, &Replay { selection, ..Replay::default() }, &options).map_err(|error| {
            let (proposal, state) = (self.proposal, self.state.name());
            error
                .map_message(|cause| {
                    text!(
                        "proposal {proposal} is {state}, but its records are still quarantined: {cause}",
                        proposal,
                        state,
                        cause
                    )
                })
                .with_hint(text!("write them with {replay}", replay = Command::QuarantineReplay.on(handle.location())))
        })?;
        self.version = replayed.report.version.unwrap_or(self.version);
        Ok(Self { replay: Some(replayed), ..self })
    }
}
