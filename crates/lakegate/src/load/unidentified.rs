//! Files that moved after they were loaded under ledger format 1, which knew them by path and content alone.
//!
//! A file is taken for such a one if it was there at that time, in that folder, and its content has left the old path.

use std::collections::{HashMap, HashSet};

use lakegate_delta::commit_written_at;

use super::{
    file_match::{Earlier, FileMatch, Link, Seen},
    find::Downloads,
    planned::Planned,
    rotation::split_folder,
    seen::{is_at, starts},
};
use crate::{Result, Table};

/// When the last load that noted no identities was over, in nanoseconds since 1970.
fn last_such_load(table: &Table) -> Result<u64> {
    if let Some(time) = table.ledger.identities_since(table.store())? {
        return Ok(time);
    }
    let last = table.ledger.governed.as_ref().map_or(table.version(), |governed| governed.version);
    let time = commit_written_at(table.store(), last)?.and_then(|time| time.timestamp_nanos_opt());
    Ok(time.map_or(u64::MAX, i64::unsigned_abs))
}

pub fn recognise(
    table: &Table,
    files: &[Planned],
    file_matches: &mut [FileMatch],
    downloads: &mut Downloads,
) -> Result<()> {
    let is_unknown = |at: &usize| matches!(file_matches[*at].seen, Seen::New | Seen::Replaced);
    let unknown = (0..files.len()).filter(is_unknown);
    let mut unknown: Vec<_> =
        unknown.filter_map(|at| Some((at, files[at].identity()?, files[at].found.path.as_deref()?))).collect();
    let last_load = if unknown.is_empty() { 0 } else { last_such_load(table)? };
    unknown.retain(|(_, file, _)| last_load > 0 && file.modified.min(file.created.unwrap_or(u64::MAX)) <= last_load);
    if unknown.is_empty() {
        return Ok(());
    }
    let folders: HashSet<_> = unknown.iter().map(|(.., path)| split_folder(path).0).collect();
    let is_near = |key: &str| !key.contains('\0') && folders.contains(split_folder(key).0);
    let entries = table.ledger.intake.loaded.select(table.store(), is_near)?;
    let claims = file_matches.iter().flat_map(|file_match| &file_match.earlier);
    let claimed: HashSet<_> = claims.map(|it| (it.path.clone(), it.loaded.content.clone())).collect();
    let mut unclaimed = HashMap::<_, HashMap<_, Vec<_>>>::new();
    for (path, entry) in &entries {
        for loaded in entry.contents.iter().filter(|it| it.file.is_none() && it.content.bytes > 0) {
            if !claimed.contains(&(path.clone(), loaded.content.clone())) {
                let in_folder = unclaimed.entry(split_folder(path).0).or_default();
                in_folder.entry(loaded.content.clone()).or_default().push((path, loaded));
            }
        }
    }
    for (at, _, path) in unknown {
        let Some(in_folder) = unclaimed.get_mut(split_folder(path).0) else { continue };
        let whole = starts(&files[at], downloads, vec![u64::MAX])?.remove(0);
        let Some(alike) = in_folder.get_mut(&whole) else { continue };
        if let Some((path, loaded)) = std::iter::from_fn(|| alike.pop()).find(|(path, _)| !is_at(path, &whole)) {
            let earlier =
                Earlier { link: Link::Time, path: path.clone(), loaded: loaded.clone(), is_still_there: false };
            file_matches[at] =
                FileMatch { earlier: vec![earlier], known_as: Some(loaded.clone()), ..FileMatch::of(Seen::Loaded) };
        }
    }
    Ok(())
}
