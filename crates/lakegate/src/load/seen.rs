//! Whether the table has loaded a file before, at its path or at another.
//!
//! Content alone never says that two files are one. A file continues what was loaded only if it starts with that
//! content and a [`Link`] leads there, and each loaded content is continued by one file at most.

use std::{collections::HashMap, fs::File, path::Path};

use lakegate_formats::input::{FileIdentity, Fingerprint, OpenFile, fingerprints, without_compression};

use super::{
    file_match::{Earlier, FileMatch, Link, Seen, Trace},
    find::Downloads,
    planned::Planned,
    rotation::Renaming,
    traces::{self, Names, have_other_folders},
};
use crate::{
    Result, Table,
    ledger::{Loaded, LoadedContent},
};

/// Times that passed through another file system or a script differ by less than this, in nanoseconds.
const TIME_TOLERANCE: u64 = 1_000_000;

/// The fingerprints of a file's first `lengths` bytes, shortest first.
pub fn starts(file: &Planned, downloads: &mut Downloads, mut lengths: Vec<u64>) -> Result<Vec<Fingerprint>> {
    lengths.sort_unstable();
    downloads.fetch(&file.found, std::iter::empty())?;
    let of_sheet = |whole| match &file.sheet {
        Some(sheet) => lakegate_formats::input::sheet_fingerprints(&file.found.file, sheet, whole),
        None => Ok(whole),
    };
    fingerprints(&file.open()?, &lengths).and_then(of_sheet).map_err(|error| file.error(error))
}

/// `traces` are those of each file, and empty where the table's memory does not count.
pub fn identify(
    table: Option<&Table>,
    files: &[Planned],
    mut traces: Vec<Vec<Trace>>,
    downloads: &mut Downloads,
    keeps_duplicates: bool,
) -> Result<Vec<FileMatch>> {
    let (mut all_starts, mut by_time) = (vec![Vec::new(); files.len()], Vec::new());
    let mut file_matches = vec![FileMatch::default(); files.len()];
    for (at, file) in files.iter().enumerate() {
        if file.is_gone() {
            file_matches[at].seen = Seen::Gone;
        } else if file.has_stamp_in(&traces[at]) {
            file_matches[at] = unchanged(file, &traces[at][0].entry);
        } else if !traces[at].is_empty() {
            let has_time = traces[at].iter().any(|trace| trace.link == Link::Time);
            traces[at].retain(|trace| trace.link != Link::Time);
            let lengths = traces[at].iter().flat_map(|Trace { entry, .. }| {
                let forgotten = entry.forgotten.iter().map(|it| it.content.bytes);
                entry.contents.iter().map(|it| it.content.bytes).chain(forgotten)
            });
            all_starts[at] = starts(file, downloads, lengths.chain([u64::MAX]).collect())?;
            if let (true, Some(identity), Some(whole), Some(path)) =
                (has_time, file.identity(), all_starts[at].last(), &file.found.path)
            {
                let keys = Loaded::with_key_for_folders(Loaded::time_and_content_key(&identity, whole), path);
                by_time.extend(keys.map(|key| (at, Link::Time, key)));
            }
        }
    }
    if let Some(table) = table {
        traces::add_entries(table, by_time, &mut traces)?;
        for (at, starts) in all_starts.iter().enumerate().filter(|(_, starts)| !starts.is_empty()) {
            file_matches[at] = compare(table, &files[at], &traces[at], starts)?;
        }
    }
    if !keeps_duplicates {
        mark_duplicates(files, &mut file_matches, downloads)?;
    }
    resolve_claims(&mut file_matches);
    find_resumption(&mut file_matches, &all_starts);
    Ok(file_matches)
}

/// An entry from before files had identities gains one with the next commit.
fn unchanged(file: &Planned, entry: &Loaded) -> FileMatch {
    let last = entry.contents.last().filter(|last| last.file.is_none() && file.pinned.is_some());
    FileMatch { known_as: last.cloned(), ..FileMatch::of(Seen::Loaded) }
}

/// What the file's own path makes of it, and all the loaded contents that it may continue.
fn compare(table: &Table, file: &Planned, traces: &[Trace], starts: &[Fingerprint]) -> Result<FileMatch> {
    let (mut file_match, whole) = (FileMatch::default(), &starts[starts.len() - 1]);
    let own_path = file.found.path.as_deref().unwrap_or_default();
    for Trace { link, path, entry } in traces.iter().filter(|trace| !have_other_folders(own_path, &trace.path)) {
        if *link == Link::Path {
            let forgotten = entry.forgotten.iter().map(|it| it.content.clone());
            file_match.forgotten = forgotten.filter(|content| starts.contains(content)).collect();
            if table.ledger.knows_older_content(table.store(), path, entry, whole)? {
                file_match.seen = Seen::Loaded;
            } else if entry.contents.iter().any(|loaded| loaded.content.bytes > 0) {
                file_match.seen = Seen::Replaced;
            }
        }
        for loaded in entry.contents.iter().filter(|it| it.content.bytes > 0 && starts.contains(&it.content)) {
            let is_elsewhere = file.found.path.as_ref() != Some(path) && *link != Link::Inode;
            let is_still_there = is_elsewhere && is_at(path, &loaded.content);
            let is_same_file = match link {
                Link::Inode | Link::Path | Link::Name(Renaming::Compressed | Renaming::Suffixed) => true,
                Link::Time => !is_still_there && file.identity().zip(loaded.file).is_some_and(has_same_time),
                // Rotation leaves a file under the old name, or else compresses.
                Link::Name(Renaming::Numbered) => {
                    !is_still_there
                        && (Path::new(path).exists() || without_compression(&file.found.file.source).is_some())
                }
            };
            if is_same_file && (loaded.content == *whole || loaded.end.is_some()) {
                file_match.earlier.push(Earlier {
                    link: *link,
                    path: path.clone(),
                    loaded: loaded.clone(),
                    is_still_there,
                });
            }
        }
    }
    // What was loaded further since cannot be continued again.
    let can_end_here = |loaded: &LoadedContent| !loaded.continued || loaded.content == *whole;
    file_match.earlier.sort_by_key(|Earlier { loaded, .. }| (can_end_here(loaded), loaded.content.bytes));
    Ok(file_match)
}

/// Some archives and file systems keep whole seconds only.
fn has_same_time((now, then): (FileIdentity, FileIdentity)) -> bool {
    now.modified.abs_diff(then.modified) < TIME_TOLERANCE || now.modified.is_multiple_of(1_000_000_000)
}

/// Whether the file at `path` starts with `content`. One that is not on disk is taken to.
pub fn is_at(path: &str, content: &Fingerprint) -> bool {
    let start = || {
        let file = File::open(path).ok()?;
        let length = file.metadata().ok()?.len();
        fingerprints(&OpenFile::new(file, length).ok()?, &[content.bytes]).ok()?.pop()
    };
    !Path::new(path).is_absolute() || start().as_ref() == Some(content)
}

/// Finds the files that a load meets twice: renamed while it listed them, or beside their compressed or rotated copy.
fn mark_duplicates(files: &[Planned], file_matches: &mut [FileMatch], downloads: &mut Downloads) -> Result<()> {
    let paths = || files.iter().enumerate().filter_map(|(at, file)| Some((file.found.path.as_deref()?, at)));
    let (positions, names): (HashMap<_, _>, _) = (paths().collect(), Names::of(files));
    let mut met = HashMap::<_, Vec<&str>>::new();
    for (path, at) in paths() {
        let file = &files[at];
        if let Some(id) = file.identity().and_then(|identity| identity.id()) {
            let links = met.entry(id).or_default();
            if links.iter().all(|link| have_other_folders(path, link)) {
                links.push(path);
            } else {
                file_matches[at] = FileMatch::of(Seen::Duplicate);
            }
        }
        if !matches!(file_matches[at].seen, Seen::New | Seen::Replaced) {
            continue;
        }
        for (earlier, renaming) in names.earlier_paths(path) {
            let Some(original) = positions.get(&*earlier).map(|&at| &files[at]) else { continue };
            if original.is_gone() || have_other_folders(path, &earlier) || !may_be_copy(file, 0, original, renaming) {
                continue;
            }
            let whole = starts(file, downloads, vec![u64::MAX])?.remove(0);
            if whole.bytes > 0
                && may_be_copy(file, whole.bytes, original, renaming)
                && starts(original, downloads, vec![whole.bytes])?[0] == whole
            {
                let known_as = Some(LoadedContent { content: whole, end: None, file: None, continued: false });
                file_matches[at] = FileMatch { known_as, ..FileMatch::of(Seen::Duplicate) };
                break;
            }
        }
    }
    Ok(())
}

/// A log can repeat itself, so the times must show that the rotated file was made from what the original has now.
/// `bytes` is the least that the copy has once it is unpacked.
fn may_be_copy(copy: &Planned, bytes: u64, original: &Planned, renaming: Renaming) -> bool {
    let (Renaming::Suffixed, Some(copy), Some(original)) = (renaming, &copy.pinned, &original.pinned) else {
        return renaming == Renaming::Compressed;
    };
    let Some((copied, begun)) = copy.identity.created.zip(original.identity.created) else { return false };
    let is_written_again = original.length <= bytes && original.identity.modified > copied;
    copied > begun && copy.identity.modified >= begun.min(original.identity.modified) && !is_written_again
}

/// Gives each loaded content to the file with the strongest link to it.
fn resolve_claims(file_matches: &mut [FileMatch]) {
    let claim = |Earlier { path, loaded, .. }: &Earlier| (path.clone(), loaded.content.clone(), loaded.file);
    let mut owners = HashMap::new();
    for link in Link::STRONGEST_FIRST {
        for (at, FileMatch { earlier, .. }) in file_matches.iter_mut().enumerate() {
            let stronger =
                earlier.iter().rfind(|it| it.link < link).map(|it| (it.path.clone(), it.loaded.content.bytes));
            // A file that is accounted for leaves what was loaded from other paths to other files.
            let is_needless = |it: &Earlier| {
                stronger.as_ref().is_some_and(|(path, bytes)| *path != it.path && *bytes >= it.loaded.content.bytes)
            };
            // Files with one content and one time share an entry.
            let mut wins = |it: &Earlier| *owners.entry(claim(it)).or_insert(at) == at || link == Link::Time;
            earlier.retain(|it| it.link != link || (!is_needless(it) && wins(it)));
        }
    }
}

/// Says what is left to read of each file that starts with loaded content.
fn find_resumption(file_matches: &mut [FileMatch], all_starts: &[Vec<Fingerprint>]) {
    for (file_match, starts) in file_matches.iter_mut().zip(all_starts) {
        let Some(Earlier { loaded, .. }) = file_match.earlier.last() else { continue };
        if starts.last() == Some(&loaded.content) {
            (file_match.seen, file_match.known_as) = (Seen::Loaded, Some(loaded.clone()));
        } else if let Some(end) = loaded.end.filter(|_| !loaded.continued && file_match.seen != Seen::Loaded) {
            file_match.seen = Seen::Grown(end);
        } else {
            // It starts as the loaded file did, and goes on otherwise.
            file_match.earlier.clear();
        }
    }
}
