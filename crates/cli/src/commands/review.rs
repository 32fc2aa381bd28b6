//! `proposals`, `approve` and `reject`.

use clap::Args;
use lakegate::{Context, ledger::ProposalState, review::Decided};
use serde::Serialize;

use crate::{
    flags::{ActorFlags, BreakFlag, TableArg, ThreadsFlag, request},
    output::{
        Exit, Output, Ran, change,
        proposal::{in_full, overview},
        report,
    },
};

#[derive(Args)]
pub struct Proposals {
    #[command(flatten)]
    table: TableArg,
    /// Show this one in full
    #[arg(value_name = "N")]
    id: Option<u64>,
}

impl Proposals {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let table = self.table.handle(context)?;
        let proposals = match self.id {
            Some(id) => vec![table.proposal(id)?],
            None => table.proposals()?,
        };
        match (self.id, &proposals[..]) {
            _ if out.json => proposals.iter().for_each(|proposal| out.object(proposal)),
            (_, []) => out.line(format!("{} has no proposals", self.table.location)),
            (Some(_), _) => in_full(out, &proposals[0]),
            (None, _) => {
                out.grid(&overview(&proposals));
                for open in proposals.iter().filter(|proposal| proposal.state == ProposalState::Open) {
                    out.line("");
                    in_full(out, open);
                }
            }
        }
        if let Some(open) = proposals.iter().find(|proposal| proposal.state == ProposalState::Open && !out.json) {
            let (table, id) = (&self.table.location, self.id.map_or("N".into(), |id| id.to_string()));
            let digest = if self.id.is_some() { &open.digest } else { "DIGEST" };
            let ticket = if open.needs_ticket { " --ticket ID" } else { "" };
            let breaks: String = open.breaks.iter().map(|name| format!(" --break {name:?}")).collect();
            out.aside(
                "hint",
                format!("`lakegate approve {table} {id}{ticket}{breaks} --expect {digest}`, or `lakegate reject {table} {id} --reason TEXT`"),
            );
        }
        Ok(Exit::Done)
    }
}

#[derive(Args, Serialize)]
pub struct Approve {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// The proposal's number
    #[arg(value_name = "N")]
    proposal: String,
    /// Decide only on the changes at these paths; the others go on waiting
    #[arg(long, value_name = "PATH")]
    only: Vec<String>,
    /// Refuse unless the proposal still has this digest, which `proposals` shows
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    breaks: BreakFlag,
    #[command(flatten)]
    #[serde(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Approve {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let decided = self.table.handle(context)?.approve(request(&self)?)?;
        Ok(self.show(out, &decided))
    }

    fn show(&self, out: &mut Output, decided: &Decided) -> Exit {
        if out.json {
            out.object(decided);
            return Exit::Done;
        }
        out.line(format!("proposal {} is {}:", decided.proposal, decided.state.name()));
        change::with_details(out, &decided.changes, &decided.details);
        match &decided.replay {
            Some(replayed) if replayed.report.read + replayed.moved == 0 => out.notes(&replayed.report.notes),
            Some(replayed) => _ = report::show_replay(out, &self.table.location, replayed),
            None => {}
        }
        if let Some(id) = decided.remainder {
            out.aside("note", format!("its other changes wait as proposal {id}"));
        }
        Exit::Done
    }
}

#[derive(Args, Serialize)]
pub struct Reject {
    /// Ignore its fields from now on, and write the records without them
    #[arg(long)]
    ignore: bool,
    #[command(flatten)]
    #[serde(flatten)]
    decision: Approve,
}

impl Reject {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let decided = self.decision.table.handle(context)?.reject(request(&self)?)?;
        Ok(self.decision.show(out, &decided))
    }
}
