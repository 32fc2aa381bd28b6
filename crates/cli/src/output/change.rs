//! Changes of schema or policy, for people.

use lakegate::{
    alter::{ChangeOutcome, ChangeReport},
    words::size,
};
use lakegate_rules::{ChangeSummary, Detail};

use super::{Exit, Grid, Output};

pub fn show(out: &mut Output, table: &str, change: &ChangeReport) -> Exit {
    if out.json {
        out.object(change);
    } else {
        out.line(match (change.outcome, change.proposal) {
            (ChangeOutcome::Committed, _) => format!("{table} is at version {}:", change.version),
            (ChangeOutcome::Checked, _) => format!("{table} would change:"),
            (ChangeOutcome::Unchanged, _) => format!("{table} is already as asked"),
            (ChangeOutcome::Proposed, Some(id)) => format!("{table} is unchanged; this waits as proposal {id}:"),
            (ChangeOutcome::Proposed, None) => format!("{table} would need this approved:"),
        });
        if change.outcome != ChangeOutcome::Unchanged {
            with_details(out, &change.changes, &change.details);
        }
        change.effects.iter().for_each(|effect| out.line(format!("  {effect}")));
        if change.rewrite_bytes > 0 {
            out.line(format!("  a rewrite of {}", size(change.rewrite_bytes)));
        }
    }
    out.notes(&change.notes);
    if let Some(id) = change.proposal {
        out.aside("hint", format!("someone else can approve it: `lakegate approve {table} {id}`"));
    }
    Exit::refused_if(change.outcome == ChangeOutcome::Proposed)
}

pub fn diff(changes: &[ChangeSummary]) -> Grid {
    let mut grid = Grid::indented();
    for ChangeSummary { kind, path, data_type, detail, .. } in changes {
        let (sign, verb) = match kind.as_str() {
            "add" => ('+', None),
            "drop" => ('-', None),
            "widen" | "retype" => ('~', None),
            other => ('~', Some(other.replace('_', " "))),
        };
        let what = [verb, data_type.clone(), detail.as_ref().map(|detail| format!("({detail})"))];
        grid.row([format!("{sign} {path}"), what.into_iter().flatten().collect::<Vec<_>>().join(" ")]);
    }
    grid
}

pub fn with_details(out: &mut Output, summaries: &[ChangeSummary], details: &[Detail]) {
    out.grid(&diff(summaries));
    details.iter().for_each(|detail| out.line(format!("  {detail}")));
}
