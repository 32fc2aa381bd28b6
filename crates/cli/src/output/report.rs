//! A write's report, for people.

use lakegate::{
    words::{counted, grouped, listed},
    write::{Outcome, Report},
};
use lakegate_rules::{ChangeSummary, Violation};
use serde::Serialize;

use super::{Exit, Grid, Output, or_blank};

/// `--json` has them all.
const MOST_LINES: usize = 20;

/// Prints `report`, or under `--json` the `whole` that it is part of.
pub fn show(out: &mut Output, table: &str, report: &Report, whole: &impl Serialize) -> Exit {
    if out.json {
        out.object(whole);
    } else {
        out.line(headline(table, report));
        sections(out, report);
    }
    if let Some(error) = &report.error {
        out.aside("error", error);
        let faults = [&report.violations[..], &report.rescues].concat();
        violations(&faults, Grid::default()).lines().for_each(|line| out.aside("", line));
    }
    out.notes(&report.notes);
    out.aside("hint", or_blank(report.hint.as_ref()));
    Exit::refused_if(report.outcome == Outcome::Refused)
}

fn headline(table: &str, report: &Report) -> String {
    let would = if report.outcome == Outcome::Checked { "would be " } else { "" };
    let mut counts = format!("{} read, {} {would}written", counted(report.read, "record"), grouped(report.written));
    if report.quarantined > 0 {
        counts += &format!(", {} {would}held", grouped(report.quarantined));
    }
    if report.rescued > 0 {
        counts += &format!(", {} with rescued values", grouped(report.rescued));
    }
    match report.outcome {
        Outcome::Committed => format!("{table} is at version {}: {counts}", or_blank(report.version)),
        Outcome::Checked => format!("checked against {table}: {counts}"),
        Outcome::Skipped if report.read == 0 => format!("nothing to write to {table}"),
        Outcome::Skipped => format!("{table} is unchanged: {counts}"),
        Outcome::Refused => format!("refused by {table}: {counts}"),
    }
}

fn sections(out: &mut Output, report: &Report) {
    if report.outcome == Outcome::Refused {
        return;
    }
    let mut conversions = Grid::indented();
    for conversion in report.conversions.iter().take(MOST_LINES) {
        conversions.row([
            conversion.path.to_string(),
            format!("{} {}", counted(conversion.count, "value"), conversion.kind.describe()),
        ]);
    }
    and_more(&mut conversions, report.conversions.len());
    section(out, "schema", &changes(&report.changes[..report.changes.len().min(MOST_LINES)], report.changes.len()));
    section(out, "held", &violations(&report.violations, Grid::indented()));
    section(out, "rescued", &violations(&report.rescues, Grid::indented()));
    section(out, "converted", &conversions);
    for (label, paths) in [("no type yet, so no column", &report.untyped), ("in no record", &report.missing)] {
        if !paths.is_empty() {
            out.line(format!("{label}: {}", listed(paths)));
        }
    }
}

pub fn section(out: &mut Output, title: &str, grid: &Grid) {
    if !grid.is_empty() {
        out.line(format!("{title}:"));
        out.grid(grid);
    }
}

fn and_more(grid: &mut Grid, total: usize) {
    if total > grid.len() {
        grid.row(["…".to_owned(), format!("and {} more", grouped((total - grid.len()) as u64))]);
    }
}

/// Changes as a diff, out of `total`.
pub fn changes(shown: &[ChangeSummary], total: usize) -> Grid {
    let mut grid = Grid::indented();
    for ChangeSummary { kind, path, data_type, detail } in shown {
        let (sign, verb) = match kind.as_str() {
            "add" => ('+', None),
            "drop" => ('-', None),
            "widen" | "retype" => ('~', None),
            other => ('~', Some(other.replace('_', " "))),
        };
        let what = [verb, data_type.clone(), detail.as_ref().map(|detail| format!("({detail})"))];
        grid.row([format!("{sign} {path}"), what.into_iter().flatten().collect::<Vec<_>>().join(" ")]);
    }
    and_more(&mut grid, total);
    grid
}

pub fn violations(violations: &[Violation], mut grid: Grid) -> Grid {
    for Violation { path, count, reason, examples, .. } in violations.iter().take(MOST_LINES) {
        let example = examples.first();
        let found =
            example.filter(|it| !it.value.is_empty() && path.is_some()).map(|it| format!(", found {}", it.value));
        let place = example.map(|it| format!("{}:{}", it.source, it.line));
        let more = (*count > 1).then(|| format!(", and {} more", grouped(count - 1)));
        let subject = path.as_ref().map_or("the record".into(), ToString::to_string);
        grid.row([subject, format!("{reason}{}  {}{}", or_blank(found), or_blank(place), or_blank(more))]);
    }
    and_more(&mut grid, violations.len());
    grid
}

pub fn changes_and_details(out: &mut Output, summaries: &[ChangeSummary], details: &[String]) {
    out.grid(&changes(summaries, summaries.len()));
    details.iter().for_each(|detail| out.line(format!("  {detail}")));
}
