//! Changes of schema or policy, for people.

use lakegate::{
    alter::{ChangeOutcome, ChangeReport},
    words::size,
};
use lakegate_rules::{ChangeSummary, Detail};
use serde::Serialize;

use super::{Exit, Grid, Output};

pub fn show(out: &mut Output, table: &str, change: &ChangeReport) -> Exit {
    show_within(out, table, change, change)
}

/// Prints `change`, or under `--json` the `whole` that it is part of.
pub fn show_within(out: &mut Output, table: &str, change: &ChangeReport, whole: &impl Serialize) -> Exit {
    if out.json {
        out.object(whole);
    } else {
        out.line(match (change.outcome, change.proposal) {
            (ChangeOutcome::Committed, _) => format!("{table} is at version {}:", change.version),
            (ChangeOutcome::Checked, _) => format!("{table} would change:"),
            (ChangeOutcome::Unchanged, _) => format!("{table} needs no change"),
            (ChangeOutcome::Proposed, Some(id)) => format!("{table} is unchanged; this waits as proposal {id}:"),
            (ChangeOutcome::Proposed, None) => format!("{table} would need this approved:"),
        });
        if change.outcome != ChangeOutcome::Unchanged {
            with_details(out, &change.changes, &change.details);
        }
        change.effects.iter().for_each(|effect| out.line(format!("  {effect}")));
        costs(out, change.rewrite_bytes, &change.breaks);
    }
    out.notes(&change.notes);
    change.error.iter().for_each(|refusal| out.hint(refusal));
    Exit::refused_if(change.error.is_some())
}

pub fn costs(out: &mut Output, rewrite_bytes: u64, breaks: &[String]) {
    if rewrite_bytes > 0 {
        out.line(format!("  a rewrite of {}", size(rewrite_bytes)));
    }
    if !breaks.is_empty() {
        out.line(format!("  it breaks {}", breaks.join(", ")));
    }
}

pub fn diff(changes: &[ChangeSummary]) -> Grid {
    let mut grid = Grid::indented();
    for ChangeSummary { kind, path, data_type, detail, .. } in changes {
        let (sign, verb) = match kind.as_str() {
            "add" => ('+', None),
            "drop" | "merge" => ('-', None),
            "widen" | "retype" => ('~', None),
            other => ('~', Some(other.replace('_', " "))),
        };
        let merged = if kind == "merge" { "merged " } else { "" };
        let what = [verb, data_type.clone(), detail.as_ref().map(|detail| format!("({merged}{detail})"))];
        grid.row([format!("{sign} {path}"), what.into_iter().flatten().collect::<Vec<_>>().join(" ")]);
    }
    grid
}

pub fn with_details(out: &mut Output, summaries: &[ChangeSummary], details: &[Detail]) {
    out.grid(&diff(summaries));
    details.iter().for_each(|detail| out.line(format!("  {detail}")));
}
