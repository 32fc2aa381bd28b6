//! Makes, proposes or refuses a change, as the policy says.

use lakegate_rules::{
    Action, Change, ChangeSummary, Detail, Policy, RESCUED_COLUMN, Requester, Verdict, decide, keys, loosenings,
};
use serde::Serialize;

use super::{Effect, Execution};
use crate::{
    Actor, Code, Command, Error, OptionName, Result, Spell, Spelling, StreamRemedy, Table, TableHandle, Text, error,
    ledger::{Proposal, ProposalState, Request},
    rewrite::retry_catching_up,
    text,
    threads::available_threads,
    ticket::check_ticket,
    transaction::{Transaction, check_consumers},
    words::listed,
    write::spark_name_warning,
};

#[derive(Debug, Clone)]
pub struct ChangeOptions {
    pub actor: Actor,
    /// Consent to a drop, a rename or a change of type, which write the table again.
    pub rewrite: bool,
    /// The consumers that the change may break.
    pub breaks: Vec<String>,
    pub dry_run: bool,
    pub threads: usize,
}

impl ChangeOptions {
    pub fn new(actor: Actor) -> Self {
        Self { actor, rewrite: false, breaks: Vec::new(), dry_run: false, threads: available_threads() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeOutcome {
    Committed,
    /// A dry run of a change that would be made.
    Checked,
    /// The table is already as asked.
    Unchanged,
    /// It waits for approval, or in a dry run would.
    Proposed,
}

#[derive(Debug, Clone, Serialize)]
pub struct ChangeReport {
    pub outcome: ChangeOutcome,
    pub version: u64,
    pub changes: Vec<ChangeSummary>,
    /// What it does besides.
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    pub details: Vec<Detail>,
    /// What it does to the stored values.
    #[serde(flatten, with = "lakegate_rules::effects_keys")]
    pub effects: Vec<Detail>,
    /// The size of the files that it writes again.
    pub rewrite_bytes: u64,
    /// The consumers that it breaks.
    pub breaks: Vec<String>,
    pub proposal: Option<u64>,
    pub notes: Vec<Text>,
    /// Set when the change waits as a proposal, as the request's failure.
    #[serde(flatten)]
    pub error: Option<Error>,
}

impl Spell for ChangeReport {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.details.spell(spelling);
        self.effects.spell(spelling);
        self.notes.spell(spelling);
        self.error.spell(spelling);
    }
}

/// A request as planned against one version of the table.
pub(crate) struct Planned {
    pub request: Request,
    pub effects: Vec<Detail>,
    pub notes: Vec<Text>,
}

impl From<Request> for Planned {
    fn from(request: Request) -> Self {
        Self { request, effects: Vec::new(), notes: Vec::new() }
    }
}

/// Plans a change against the table as it stands, and makes it, proposes it or refuses it, as the policy says.
pub(crate) fn submit(
    handle: &TableHandle,
    options: &ChangeOptions,
    mut plan: impl FnMut(&Table) -> Result<Planned>,
) -> Result<ChangeReport> {
    let mut execution = Execution::default();
    retry_catching_up(handle, || {
        let table = Table::open(handle)?;
        table.snapshot.check_writable()?;
        let Planned { request, effects, mut notes } = plan(&table)?;
        let effect = execution.effect(&table, &request)?;
        notes.extend(old_name_notes(&table, request.changes()));
        if let Request::Properties { set, .. } = &request {
            notes.extend(crate::masks::note_on(&table, set));
        }
        notes.extend(spark_name_warning(request.changes()));
        let mut report = ChangeReport {
            outcome: ChangeOutcome::Unchanged,
            version: table.version(),
            changes: request.changes().iter().map(Change::summary).collect(),
            details: request.details(),
            effects,
            rewrite_bytes: execution.rewrite_bytes(&table, &effect)?,
            breaks: table.ledger.broken_consumers(request.changes()),
            proposal: None,
            notes,
            error: None,
        };
        if effect.is_nothing(&table, &request) {
            return Ok(Some(report));
        }
        // A policy that cannot be read must stay open to repair.
        let policy = table.readable_policy();
        let verdict = verdict_on(&table, &policy, &request, &effect, &mut report.notes)?;
        report.notes.extend(StreamRemedy::for_request(&request, false).warning());
        let breaking: Vec<_> = request.changes().iter().filter(|change| change.is_breaking()).collect();
        if matches!(request, Request::Alter { .. }) && !options.rewrite && !breaking.is_empty() {
            let error = error!(
                RewriteRequired,
                "this change rewrites all of {table} and can break its readers: {changes}",
                table = table.location(),
                changes = listed(&breaking)
            );
            report.notes.push(text!("confirm it with {rewrite}", rewrite = OptionName::Rewrite.on()));
            return Err(error.with_hint(Text::join(report.notes, "\n")));
        }
        if verdict == Verdict::Apply {
            check_consumers(&table, request.changes(), &options.breaks)?;
        }
        let needs_ticket = effect.metadata != *table.metadata() && verdict == Verdict::Apply && !options.dry_run;
        if needs_ticket || options.actor.ticket.is_some() {
            check_ticket(&policy, &options.actor)?;
        }
        if verdict == Verdict::Propose || options.dry_run {
            execution.check_stored_values(&table, &request, options.threads)?;
            if let Request::Alter { changes } = &request {
                let dropped = execution.drops.count(&table, changes, options.threads)?;
                report.effects.extend((!dropped.is_empty()).then_some(Detail::LosesValues { values: dropped }));
            }
        }
        if verdict == Verdict::Propose {
            report.notes.extend(
                policy.require_ticket.then(|| text!("approving it needs {ticket}", ticket = OptionName::Ticket)),
            );
            let with_error = |report: ChangeReport| ChangeReport {
                error: Some(approval_required(&table, report.proposal)),
                ..report
            };
            return Ok(propose(&table, request, options, report)?.map(with_error));
        }
        if options.dry_run {
            let lacks_ticket =
                policy.require_ticket && options.actor.ticket.is_none() && effect.metadata != *table.metadata();
            report.notes.extend(lacks_ticket.then(|| text!("making it needs {ticket}", ticket = OptionName::Ticket)));
            return Ok(Some(ChangeReport { outcome: ChangeOutcome::Checked, ..report }));
        }
        let mut transaction = Transaction::on(&table, request.operation(), &options.actor)?;
        transaction.breaks.clone_from(&options.breaks);
        execution.execute(&table, &request, options.threads, &mut transaction)?;
        let (from, to) = (table.ledger.quarantined_records(), transaction.ledger.quarantined_records());
        report.effects.extend(transaction.note.quarantined.map(|_| Detail::QuarantineCount { from, to }));
        let broken = (!report.breaks.is_empty()).then(|| Detail::BreaksConsumers { names: report.breaks.clone() });
        transaction.decide(
            request.changes(),
            [request.details(), report.effects.clone(), Vec::from_iter(broken)].concat(),
            None,
        );
        report.notes.extend(replay_note(&table, &request, &transaction));
        let version = transaction.commit(|| execution.keep())?;
        Ok(version.map(|version| ChangeReport { outcome: ChangeOutcome::Committed, version, ..report }))
    })
}

/// Quarantined records and rescued values are kept as they came, so a rename leaves them under the old name.
fn old_name_notes(table: &Table, changes: &[Change]) -> Vec<Text> {
    let keeps_input = table.ledger.quarantined_records() > 0 || table.schema().field(RESCUED_COLUMN).is_some();
    let note = |Change { path, action }: &Change| {
        let Action::Rename { to } = action else { return None };
        let alias = format!("{path}={}", path.parent().child(to));
        Some(text!(
            "quarantined records and rescued values still say {path}; to replay them, add {alias} to {key}",
            key = keys::ALIASES
        ))
    };
    changes.iter().filter(|_| keeps_input).filter_map(note).collect()
}

fn replay_note(table: &Table, request: &Request, transaction: &Transaction<'_>) -> Option<Text> {
    let (quarantined, ledger) = (transaction.ledger.quarantined_records(), &transaction.ledger);
    let what = match request {
        Request::Restore { .. } if quarantined > table.ledger.quarantined_records() => {
            "records that were in quarantine then are in it again"
        }
        Request::Alter { .. } | Request::Properties { .. } if quarantined > 0 => "quarantined records may be valid now",
        Request::Alter { changes } if ledger.intake.rescued.count(changes) > 0 => "rescued values may be valid now",
        _ => return None,
    };
    Some(text!("{what}: {replay}", replay = Command::QuarantineReplay.on(table.location())))
}

fn verdict_on(
    table: &Table,
    policy: &Policy,
    request: &Request,
    effect: &Effect,
    notes: &mut Vec<Text>,
) -> Result<Verdict> {
    let before = table.metadata();
    if let Request::Properties { .. } = request {
        let looser =
            loosenings(&before.properties, &effect.metadata.properties).map_err(Error::coded(Code::InvalidProperty))?;
        if !policy.evolution.is_guarded() || looser.is_empty() {
            return Ok(Verdict::Apply);
        }
        let looser: Vec<_> = looser.iter().map(Detail::to_string).collect();
        notes.push(format!("it loosens a table under {}: {}", policy.evolution, looser.join("; ")).into());
        return Ok(Verdict::Propose);
    }
    match decide(policy.evolution, Requester::Person) {
        _ if effect.metadata == *before => Ok(Verdict::Apply),
        Verdict::Refuse => Err(frozen(table)),
        verdict => Ok(verdict),
    }
}

pub(crate) fn frozen(table: &Table) -> Error {
    let location = table.location();
    error!(SchemaFrozen, "the schema of {table} is frozen", table = location).with_hint(text!(
        "write a new table, or propose to unfreeze this one: {unfreeze}",
        unfreeze = Command::Policy.on(location).with(OptionName::Set.is("lakegate.evolution=review"))
    ))
}

fn approval_required(table: &Table, proposal: Option<u64>) -> Error {
    let Some(proposal) = proposal else { return error!(ApprovalRequired, "the change needs approval") };
    let approve = Command::Approve.on(table.location()).proposal(proposal);
    error!(ApprovalRequired, "the change waits as proposal {proposal}", proposal)
        .with_hint(text!("someone else can approve it: {approve}", approve))
}

fn propose(
    table: &Table,
    request: Request,
    options: &ChangeOptions,
    report: ChangeReport,
) -> Result<Option<ChangeReport>> {
    let mut report = ChangeReport { outcome: ChangeOutcome::Proposed, ..report };
    // Joining anyone else's proposal would let a person approve what they asked for.
    let is_same = |it: &Proposal| it.state == ProposalState::Open && it.request == request;
    let is_own = |it: &Proposal| it.author.as_ref().is_some_and(|author| author.is_same_person(&options.actor));
    report.proposal =
        table.ledger.all_proposals(table.store())?.iter().find(|it| is_same(it) && is_own(it)).map(|it| it.id);
    if report.proposal.is_some() || options.dry_run {
        return Ok(Some(report));
    }
    let mut transaction = Transaction::on(table, "PROPOSE", &options.actor)?;
    let proposal = Proposal {
        effects: report.effects.clone(),
        breaks: options.breaks.clone(),
        ..Proposal::new(request, Some(options.actor.clone()))
    };
    report.proposal = Some(transaction.ledger.put_proposal(proposal));
    Ok(transaction.commit(|| ())?.map(|version| ChangeReport { version, ..report }))
}
