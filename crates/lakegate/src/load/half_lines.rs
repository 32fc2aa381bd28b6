//! Leaving a half-written JSON line for a later load, where it would otherwise refuse this one.
//!
//! The file is remembered up to its last line end, so each later load meets the line again. Once the file looks
//! finished, the line is a broken record like any other.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lakegate_formats::input::{Format, half_line_start};
use lakegate_rules::OnViolation;

use super::{Files, file_match::Seen, planned::Planned};
use crate::{Result, words::listed, write::Reading};

/// A file that has not changed for this long has lost its writer.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

fn is_alive(file: &Planned) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    file.identity().is_some_and(|it| now.abs_diff(Duration::from_nanos(it.modified)) < LONGEST_PAUSE)
}

impl Files {
    /// Whether a later load can be expected to read on in this file.
    fn comes_back_to(&self, file: &Planned) -> bool {
        let is_one_off = self.names_one_file && file.file_match.seen == Seen::New;
        self.appends && !self.options.again && self.options.id.is_none() && !is_one_off
    }

    /// The length of the file's whole lines, if a half line follows that is to be left.
    pub(super) fn length_before_half_line(&self, file: &Planned, reading: &Reading) -> Result<Option<u64>> {
        let refuses = reading.policy.on_violation_for_batches() == OnViolation::Fail;
        if !(refuses && self.comes_back_to(file) && is_alive(file)) {
            return Ok(None);
        }
        let format = self.options.read.format.or(Format::of_name(&file.found.file.source));
        half_line_start(&file.open()?, format).map_err(|cause| file.error(cause.into()))
    }

    pub(super) fn half_lines_note(&self) -> Option<String> {
        let waiting = self.pending().filter(|file| file.whole_lines.is_some());
        let names: Vec<_> = waiting.map(|file| &*file.found.file.source).collect();
        let text = "its last line is half written, and is left for the next load; \
            if the file is finished, it is cut off, and --on-violation quarantine keeps the line";
        (!names.is_empty()).then(|| format!("{}: {text}", listed(&names)))
    }
}
