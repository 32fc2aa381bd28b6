//! A write's report, for people.

use lakegate::{
    quarantine::Replayed,
    words::{counted, grouped, listed},
    write::{Outcome, Report},
};
use lakegate_rules::Violation;
use serde::Serialize;

use super::{Exit, Grid, Output, change, or_blank};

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
        out.error(error);
        let faults = [&report.violations[..], &report.rescues].concat();
        violations(&faults, Grid::default()).lines().for_each(|line| out.aside("", line));
    }
    out.notes(&report.notes);
    report.error.iter().for_each(|error| out.hint(error));
    Exit::refused_if(report.outcome == Outcome::Refused)
}

pub fn show_replay(out: &mut Output, table: &str, replayed: &Replayed) -> Exit {
    let Replayed { report, moved } = replayed;
    let (rows, is_done) = (counted(*moved, "row"), report.outcome == Outcome::Committed);
    let sentence =
        format!("rescued values {} into their columns in {rows}", if is_done { "moved" } else { "would move" });
    if *moved == 0 || out.json {
        return show(out, table, report, replayed);
    }
    if report.read > 0 {
        show(out, table, report, replayed);
        out.line(sentence);
    } else {
        out.line(if is_done {
            format!("{table} is at version {}: {sentence}", or_blank(report.version))
        } else {
            sentence
        });
        out.notes(&report.notes);
    }
    Exit::Done
}

fn headline(table: &str, report: &Report) -> String {
    let would = if report.outcome == Outcome::Checked { "would be " } else { "" };
    let mut counts = format!("{} read, {} {would}written", counted(report.read, "record"), grouped(report.written));
    if report.updated > 0 {
        counts += &format!(" ({} inserted, {} updated)", grouped(report.inserted), grouped(report.updated));
    }
    if report.deleted > 0 {
        counts += &format!(", {} {would}deleted", counted(report.deleted, "row"));
    }
    if report.quarantined > 0 {
        counts += &format!(", {} {would}quarantined", grouped(report.quarantined));
    }
    if report.rescued > 0 {
        counts += &format!(", {} with rescued values", grouped(report.rescued));
    }
    if report.superseded > 0 {
        counts += &format!(", {} {would}superseded", counted(report.superseded, "earlier record"));
    }
    for (count, kind) in [(report.ddl_events, "DDL event"), (report.skipped_events, "skipped event")] {
        counts.extend((count > 0).then(|| format!(", {}", counted(count, kind))));
    }
    match report.outcome {
        Outcome::Committed => format!("{table} is at version {}: {counts}", or_blank(report.version)),
        Outcome::Checked => format!("checked against {table}: {counts}"),
        Outcome::Skipped if report.read + report.skipped_events == 0 => format!("nothing to write to {table}"),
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
    let changes = change::diff(&report.changes[..report.changes.len().min(MOST_LINES)]);
    out.section("schema", &changes.out_of(report.changes.len()));
    out.section("quarantined", &violations(&report.violations, Grid::indented()));
    out.section("rescued", &violations(&report.rescues, Grid::indented()));
    out.section("converted", &conversions.out_of(report.conversions.len()));
    for (label, paths) in [
        ("no column yet, as all values are null or empty", &report.untyped),
        ("missing from the input", &report.missing),
    ] {
        if !paths.is_empty() {
            out.line(format!("{label}: {}", listed(paths)));
        }
    }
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
    grid.out_of(violations.len())
}
