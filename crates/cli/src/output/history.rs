//! A table's versions, for people.

use lakegate::{
    inspect::HistoryEntry,
    words::{grouped, listed},
};

use super::{Grid, or_blank, time};

pub fn versions(entries: &[HistoryEntry]) -> Grid {
    let mut grid = Grid::with_header(["version", "time", "operation", "by", "ticket", "what"]);
    for entry in entries {
        let by = if entry.outside {
            format!("{} (outside)", or_blank(entry.by.as_ref()))
        } else {
            or_blank(entry.by.as_ref())
        };
        let (version, ticket) = (entry.version.to_string(), or_blank(entry.ticket.as_ref()));
        grid.row([&version, &time(entry.time), &entry.operation, by.trim_start(), &ticket, &what_happened(entry)]);
    }
    grid
}

pub fn outside_changes(entries: &[HistoryEntry]) -> Grid {
    let mut grid = Grid::indented();
    for entry in entries {
        grid.row([&format!("version {}", entry.version), &time(entry.time), &entry.operation, &what_happened(entry)]);
    }
    grid
}

fn what_happened(entry: &HistoryEntry) -> String {
    let counts = [
        (entry.written, "written"),
        (entry.quarantined, "quarantined"),
        (entry.rescued, "rescued"),
        (entry.superseded, "superseded"),
    ];
    let counts =
        counts.into_iter().filter_map(|(count, what)| Some(format!("{} {what}", grouped(count.filter(|&n| n > 0)?))));
    let proposal = entry.proposal.map(|id| format!("proposal {id}"));
    let changes = (!entry.changes.is_empty()).then(|| listed(&entry.changes));
    let reason = entry.reason.as_ref().map(|reason| format!("because: {reason}"));
    counts
        .chain(proposal)
        .chain(changes)
        .chain(entry.details.iter().map(ToString::to_string))
        .chain(reason)
        .collect::<Vec<_>>()
        .join("; ")
}
