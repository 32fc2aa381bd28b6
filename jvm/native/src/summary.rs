//! Errors and reports as text for a job's log.

use lakegate::{Error, Spell, Spelling, Text, write::Report};
use lakegate_rules::Violation;

pub fn with_hint(error: &Error) -> String {
    let hints = error.hint().map(Text::to_string).unwrap_or_default();
    hints.lines().fold(error.to_string(), |text, hint| format!("{text}\nhint: {hint}"))
}

fn described(Violation { path, reason, .. }: &Violation) -> String {
    path.as_ref().map_or_else(|| reason.to_string(), |path| format!("{path}: {reason}"))
}

/// The report's error, which also names the violations.
pub fn refusal(report: &Report) -> Option<Error> {
    let violations = report.violations.iter().map(|it| Text::from(format!("  {}", described(it))));
    let lines = violations.chain(report.notes.iter().cloned());
    Some(report.error.clone()?.map_message(|message| Text::join([message].into_iter().chain(lines), "\n")))
}

/// What a person should hear of a commit. It has no value of a record, since a cluster's logs are widely read.
pub fn news(report: Report, spelling: &dyn Spelling) -> String {
    let Report { changes, violations, rescues, conversions, notes, .. } = report.spelled(spelling);
    let mut lines = Vec::from_iter(changes.iter().map(|change| format!("schema: {} {}", change.kind, change.path)));
    for (fate, violations) in [("quarantined", violations), ("rescued", rescues)] {
        lines.extend(violations.iter().map(|it| format!("{fate} {}: {}", it.count, described(it))));
    }
    let converted = conversions.iter().map(|it| format!("converted {}: {}: {:?}", it.count, it.path, it.kind));
    lines.extend(converted.chain(notes.iter().map(|note| format!("note: {note}"))));
    lines.join("\n")
}
