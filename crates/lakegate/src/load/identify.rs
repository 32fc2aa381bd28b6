//! Working out what is left to read of each file.

use std::cmp::Reverse;

use super::{
    Files,
    file_match::Trace,
    pinned::{self, Pinned},
    seen, traces, unidentified,
};
use crate::{Result, Table};

/// A process may have few files open. Those that were written last are the ones that get rotated.
const MOST_OPEN_FILES: usize = 64;

impl Files {
    fn look_up(&self, table: Option<&Table>) -> Result<Vec<Vec<Trace>>> {
        let table = table.filter(|_| self.appends);
        let Some(table) = table else { return Ok(vec![Vec::new(); self.files.len()]) };
        let mut traces = traces::look_up(table, &self.files)?;
        if self.options.again {
            traces.iter_mut().flatten().for_each(|trace| trace.entry.contents.clear());
            traces.iter_mut().for_each(|traces| traces.retain(|trace| !trace.entry.forgotten.is_empty()));
        }
        Ok(traces)
    }

    /// Works out what is left to read of each file, and says whether that has changed.
    pub(super) fn identify(&mut self, table: Option<&Table>) -> Result<bool> {
        if self.traces.is_some() && self.traces == Some(self.look_up(table)?) {
            return Ok(false);
        }
        // Lengths are taken after the table was read, so that none is shorter than what another load has committed.
        let (mut changed, mut earlier_pins) = (self.traces.take().is_none(), Vec::new());
        for file in &mut self.files {
            let pinned = if file.is_on_disk() { Pinned::new(&file.found)? } else { None };
            earlier_pins.push(std::mem::replace(&mut file.pinned, pinned));
        }
        if let Some(gone) = self.files.iter().find(|it| it.is_gone() && (self.options.again || !self.appends)) {
            return Err(pinned::moved_away(&gone.found));
        }
        let traces = self.look_up(table)?;
        let files = self.files.iter_mut().zip(&traces).filter(|(file, traces)| !file.has_stamp_in(traces));
        let mut live: Vec<_> = files.filter_map(|(file, _)| Some((file.pinned.as_mut()?, &file.found))).collect();
        live.sort_by_key(|(pinned, _)| Reverse(pinned.identity.modified));
        live.into_iter().take(MOST_OPEN_FILES).try_for_each(|(pinned, found)| pinned.keep_open(found))?;
        let mut file_matches =
            seen::identify(table, &self.files, traces.clone(), &mut self.downloads, self.options.again)?;
        if let Some(table) = table.filter(|_| self.appends && !self.options.again) {
            unidentified::recognise(table, &self.files, &mut file_matches, &mut self.downloads)?;
        }
        for ((file, file_match), before) in self.files.iter_mut().zip(file_matches).zip(earlier_pins) {
            let is_same = file.pinned.as_ref().zip(before).is_none_or(|(now, before)| now.is_same_as(&before));
            changed |= file_match.seen != file.file_match.seen || (file.is_pending() && !is_same);
            file.file_match = file_match;
        }
        self.traces = Some(traces);
        Ok(changed)
    }
}
