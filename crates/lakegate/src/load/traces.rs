//! The entries of the ledger that may be about a file, under its path or an earlier one.

use std::{collections::HashMap, path::Path};

use lakegate_formats::input::{FileIdentity, without_compression};

use super::{
    file_match::{Link, Trace},
    folders,
    planned::Planned,
    rotation::{Renaming, earlier_names, split_folder},
};
use crate::{Result, Table, ledger::Loaded};

/// Archives that must be reproducible give every file the start of 1970 or of 1980. This is in nanoseconds.
const PLACEHOLDER_TIMES: u64 = 11 * 365 * 86_400 * 1_000_000_000;
/// Log4j files its archives by year, month and day.
const ARCHIVE_DEPTH: usize = 4;

/// The paths of a load's files, by their names. A name that several have leads nowhere.
pub struct Names<'a>(HashMap<&'a str, Option<&'a str>>);

impl<'a> Names<'a> {
    pub fn of(files: &'a [Planned]) -> Self {
        let mut names = HashMap::new();
        for path in files.iter().filter_map(|file| file.found.path.as_deref()) {
            names.entry(split_folder(path).1).and_modify(|only| *only = None).or_insert(Some(path));
        }
        Self(names)
    }

    /// A rotated file stays in its folder, moves into one below, or is loaded together with its successor.
    pub fn earlier_paths(&self, path: &str) -> Vec<(String, Renaming)> {
        let ((folder, name), mut paths) = (split_folder(path), Vec::new());
        let above = |folder: &str| split_folder(&folder[..folder.len().saturating_sub(1)]).0.len();
        let depth = if without_compression(name).is_some() { ARCHIVE_DEPTH } else { 1 };
        let folders = std::iter::successors(Some(folder), |it| (!it.is_empty()).then(|| &folder[..above(it)]));
        let folders: Vec<_> = folders.take(depth + 1).collect();
        for (name, renaming) in earlier_names(name) {
            // In another folder, the same name may well be another file's.
            let weaker = if renaming == Renaming::Compressed { Renaming::Numbered } else { renaming };
            let strengths = [renaming, weaker].into_iter().chain(std::iter::repeat(Renaming::Numbered));
            let mut near: Vec<_> = folders.iter().map(|folder| format!("{folder}{name}")).zip(strengths).collect();
            if let Some(listed) = self.0.get(&*name).copied().flatten() {
                match near.iter_mut().find(|(path, _)| path == listed) {
                    Some((_, strength)) => *strength = weaker.min(*strength),
                    None => near.push((listed.to_owned(), weaker)),
                }
            }
            paths.extend(near);
        }
        paths
    }
}

/// Whether each path has a `key=value` folder that the other lacks. Such files hold different records, whatever else
/// they share.
pub fn have_other_folders(path: &str, other: &str) -> bool {
    let [own, other] = [path, other].map(|path| folders::of(Path::new(""), Path::new(path)));
    own.iter().any(|folder| !other.contains(folder)) && other.iter().any(|folder| !own.contains(folder))
}

/// A file that was written where it is cannot be older than its inode.
fn may_have_kept_time(file: &FileIdentity) -> bool {
    file.modified > PLACEHOLDER_TIMES && file.created.is_none_or(|created| created > file.modified)
}

/// For each file. The entry of its own path comes first, and alone if the stamp shows that the file has not changed.
pub fn look_up(table: &Table, files: &[Planned]) -> Result<Vec<Vec<Trace>>> {
    let (mut traces, names) = (vec![Vec::new(); files.len()], Names::of(files));
    let paths = || files.iter().enumerate().filter_map(|(at, file)| Some((at, file, file.found.path.as_ref()?)));
    add_entries(table, paths().map(|(at, _, path)| (at, Link::Path, path.clone())).collect(), &mut traces)?;
    let (mut keys, mut by_name) = (Vec::new(), Vec::new());
    for (at, file, path) in paths().filter(|(at, file, _)| !file.has_stamp_in(&traces[*at])) {
        if let Some(identity) = file.identity() {
            let by_inode = Loaded::inode_key(&identity).into_iter();
            keys.extend(
                by_inode.flat_map(|key| Loaded::with_key_for_folders(key, path)).map(|key| (at, Link::Inode, key)),
            );
            let name = split_folder(path).1;
            let is_archive = |renaming| renaming == Renaming::Suffixed || without_compression(name).is_some();
            let earlier = earlier_names(name).into_iter().filter(|(_, renaming)| is_archive(*renaming));
            by_name.extend(earlier.map(|(name, _)| (at, Loaded::name_key(&name))));
            keys.extend(may_have_kept_time(&identity).then(|| (at, Link::Time, Loaded::time_key(&identity))));
        }
        let unpacked_from = without_compression(path).is_none().then(|| (format!("{path}.gz"), Renaming::Compressed));
        let earlier = names.earlier_paths(path).into_iter().chain(unpacked_from);
        keys.extend(earlier.map(|(path, renaming)| (at, Link::Name(renaming), path)));
    }
    // An archive can be anywhere, and its original gone.
    let (positions, by_name): (Vec<_>, Vec<_>) = by_name.into_iter().unzip();
    for (at, pointer) in positions.into_iter().zip(table.ledger.intake.loaded.get_many(table.store(), &by_name)?) {
        keys.extend(pointer.and_then(|it| it.path).map(|path| (at, Link::Name(Renaming::Numbered), path)));
    }
    add_entries(table, keys, &mut traces).map(|()| traces)
}

/// Each key comes with its file's position.
pub fn add_entries(table: &Table, keys: Vec<(usize, Link, String)>, traces: &mut [Vec<Trace>]) -> Result<()> {
    let wanted: Vec<_> = keys.iter().map(|(_, _, key)| key.clone()).collect();
    for ((at, link, key), entry) in keys.into_iter().zip(table.ledger.intake.loaded.get_many(table.store(), &wanted)?) {
        traces[at].extend(entry.map(|entry| Trace::new(link, key, entry)));
    }
    Ok(())
}
