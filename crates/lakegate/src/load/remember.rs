//! Noting in the ledger what a load has read, and where the files that it knew have moved.

use std::collections::BTreeMap;

use lakegate_formats::input::{ReadSummary, without_compression};

use super::{file_match::Earlier, planned::Planned, rotation::split_folder};
use crate::{
    Result, Store,
    ledger::{Ledger, Loaded, LoadedContent},
};

impl Planned {
    fn content(&self) -> Option<LoadedContent> {
        let file = self.identity();
        match self.consumed.clone().filter(|_| self.is_pending()) {
            Some(ReadSummary { content, end, .. }) => Some(LoadedContent { content, end, file, continued: false }),
            None => self.file_match.known_as.clone().map(|known| LoadedContent { file, ..known }),
        }
    }
}

pub fn remember(files: &[Planned], ledger: &mut Ledger, store: &Store) -> Result<()> {
    let files: Vec<_> = files.iter().filter_map(|it| Some((it, it.found.path.as_ref()?, it.content()?))).collect();
    if files.is_empty() {
        return Ok(());
    }
    ledger.begin_identities(store)?;
    let earlier_paths = files.iter().flat_map(|(file, ..)| &file.file_match.earlier).map(|earlier| &earlier.path);
    let paths: Vec<_> = files.iter().map(|(_, path, _)| *path).chain(earlier_paths).cloned().collect();
    let stored = ledger.intake.loaded.get_many(store, &paths)?;
    let before: BTreeMap<_, _> = paths.iter().zip(stored.into_iter().map(Option::unwrap_or_default)).collect();
    let mut entries = before.clone();
    // All that has moved leaves its path first, since another file may have taken that.
    for (file, path, content) in &files {
        for earlier in &file.file_match.earlier {
            note_continued(entries.entry(&earlier.path).or_default(), earlier, path, content);
        }
    }
    for (file, path, content) in files {
        // The file that this one was copied from has the same records, and must not bring them again.
        for copied in file.file_match.earlier.iter().filter(|earlier| earlier.is_still_there && file.is_pending()) {
            let shared = LoadedContent { file: None, ..content.clone() };
            ledger.add_loaded(&copied.path, entries.entry(&copied.path).or_default(), shared);
        }
        if content.file.is_some() && content.end.is_some() && without_compression(path).is_none() {
            let pointer = Loaded { path: Some(path.clone()), ..Loaded::default() };
            ledger.intake.loaded.put(Loaded::name_key(split_folder(path).1), pointer);
        }
        let entry = entries.entry(path).or_default();
        entry.forgotten.retain(|it| !file.file_match.forgotten.contains(&it.content));
        entry.stamp = file.found.stamp.clone().filter(|_| file.whole_lines.is_none());
        if entry.contents.last() != Some(&content) {
            ledger.add_loaded(path, entry, content);
        }
    }
    for (path, entry) in entries.into_iter().filter(|(path, entry)| before[path] != *entry) {
        match entry == Loaded::default() {
            true => ledger.intake.loaded.remove(path),
            false => ledger.intake.loaded.put(path, entry),
        }
    }
    Ok(())
}

/// Changes the entry of `earlier`, which the file at `path` continues with `content`.
fn note_continued(entry: &mut Loaded, earlier: &Earlier, path: &str, content: &LoadedContent) {
    let is_it = |it: &LoadedContent| (&it.content, it.file) == (&earlier.loaded.content, earlier.loaded.file);
    let Some(position) = entry.contents.iter().position(is_it) else { return };
    if earlier.path == path || earlier.is_still_there {
        entry.contents[position].continued |= earlier.loaded.content != content.content;
        return;
    }
    entry.contents.remove(position);
    if position == entry.contents.len() {
        entry.stamp = None;
    }
}
