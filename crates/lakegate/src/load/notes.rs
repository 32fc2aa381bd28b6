//! What a load's report says about its files.

use indexmap::IndexMap;

use super::{Files, file_match::Seen, find::LeftOut, folders, planned::Planned, skipped_row_notes};
use crate::{OptionName, Text, text, words::listed, write::Report};

/// Each file can have its own, so a folder could otherwise fill the screen.
const MOST_ODD_ROW_NOTES: usize = 8;

impl Files {
    fn named(&self, test: impl Fn(&Planned) -> bool) -> Vec<&str> {
        self.files.iter().filter(|file| test(file)).map(|file| &*file.found.file.source).collect()
    }

    pub(super) fn add_notes(&self, report: &mut Report) {
        let seen_as = |seen| self.named(|file| file.file_match.seen == seen);
        let (skipped, duplicates) = (seen_as(Seen::Loaded), seen_as(Seen::Duplicate));
        report.skipped_files = (skipped.len() + duplicates.len()) as u64;
        let is_refused = report.error.is_some();
        let mut note = |files: Vec<&str>, text: Text| {
            report.notes.extend((!files.is_empty()).then(|| text!("{files}: {text}", files = listed(&files), text)));
        };
        let again = OptionName::Again.on();
        note(skipped, text!("skipped, as it was loaded before; {again} loads it regardless", again));
        note(duplicates, "skipped, as it is a link to another input or its rotated or compressed copy".into());
        let LeftOut { uncommitted, hidden_by_databricks, manifests } = &self.left_out;
        note(
            uncommitted.iter().map(|it| &**it).collect(),
            "left out, as Spark's _spark_metadata does not list it".into(),
        );
        note(
            hidden_by_databricks.iter().map(|it| &**it).collect(),
            "left out, as Databricks has not committed it, or has removed it".into(),
        );
        note(manifests.iter().map(|it| &**it).collect(), "left out, as it is an export's manifest".into());
        note(seen_as(Seen::Gone), "was moved or deleted before it could be read".into());
        note(
            self.named(|file| matches!(file.file_match.seen, Seen::Grown(_))),
            if is_refused { "has grown since it was loaded" } else { "grew, so only its new records were read" }.into(),
        );
        note(
            self.named(|file| file.cut.is_some()),
            "its last line was loaded before it was complete, and the whole line takes its place".into(),
        );
        note(
            self.named(|file| file.file_match.seen == Seen::Replaced && file.sheet.is_none()),
            "has other content than was loaded from that path, so it counts as a new file".into(),
        );
        note(self.named(Planned::is_blank), "is empty".into());
        let mut odd = IndexMap::<String, (Text, Vec<&str>)>::new();
        for Planned { found, consumed, .. } in self.pending() {
            for text in consumed.iter().flat_map(|it| skipped_row_notes(&it.skipped_rows)) {
                odd.entry(text.to_string()).or_insert((text, Vec::new())).1.push(&found.file.source);
            }
        }
        odd.into_values().take(MOST_ODD_ROW_NOTES).for_each(|(text, files)| note(files, text));
        let files: Vec<_> = self.pending().map(|file| &file.found.file).collect();
        report.notes.extend(folders::notes(&files, &report.violations).into_iter().map(Text::from));
        if let (Some(id), Some(version)) = (&self.options.id, self.id_committed_in) {
            report
                .notes
                .push(text!("the id {id} was committed in version {version}; {again} loads it regardless", again));
        }
        if self.files.is_empty() {
            report.notes.push("no input file was found".into());
        }
    }
}
