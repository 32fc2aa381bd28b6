//! The markers by which Databricks commits plain files, in each folder that a job writes.
//!
//! A job writes `_started_ID`, then files with `-tid-ID-` in their names, then `_committed_ID`, which lists the files
//! that it adds and removes. Markers are deleted in time, so a file that has none is committed.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use lakegate_store::Storage;
use serde::Deserialize;

use super::{Found, dead_files::PROBES_AT_ONCE};
use crate::{ErrorKind, Result, Store, error, rewrite::answers_for};

#[derive(Deserialize)]
struct Commit {
    added: Vec<String>,
    removed: Vec<String>,
}

/// What one folder's markers say.
#[derive(Default)]
struct Markers {
    jobs: HashSet<String>,
    added: HashSet<String>,
    removed: HashSet<String>,
}

impl Markers {
    /// A folder that may not be listed is taken to have none.
    fn read(storage: &Storage, folder: &str) -> Result<Self> {
        let (store, mut markers) = (Store::open(storage, folder)?, Self::default());
        let names = match store.names("") {
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            names => names.unwrap_or_default(),
        };
        for name in names {
            if let Some(job) = name.strip_prefix("_started_") {
                markers.jobs.insert(job.to_owned());
            } else if let Some(job) = name.strip_prefix("_committed_")
                && let Some(bytes) = store.get(&name)?
            {
                let commit: Commit = serde_json::from_slice(&bytes).map_err(|_| {
                    error!(UnreadableInput, "cannot tell which files {file} commits", file = store.describe(&name))
                })?;
                markers.jobs.insert(job.to_owned());
                markers.added.extend(commit.added);
                markers.removed.extend(commit.removed);
            }
        }
        Ok(markers)
    }

    /// A job that committed does not list the files of its failed tasks.
    fn hide(&self, name: &str) -> bool {
        self.removed.contains(name)
            || (job_of(name).is_some_and(|job| self.jobs.contains(job)) && !self.added.contains(name))
    }
}

fn job_of(name: &str) -> Option<&str> {
    Some(name.split_once("-tid-")?.1.split_once('-')?.0)
}

fn folder_and_name(file: &Found) -> Option<(&str, &str)> {
    let path = Path::new(file.path.as_ref().filter(|_| file.spool.is_none())?);
    Some((path.parent()?.to_str()?, path.file_name()?.to_str()?))
}

/// Leaves out and names the files that a job has not committed, or has removed.
pub fn leave_out(storage: &Storage, found: &mut Vec<Found>) -> Result<Vec<Arc<str>>> {
    let of_jobs = found.iter().filter_map(folder_and_name).filter(|(_, name)| job_of(name).is_some());
    let folders: BTreeSet<_> = of_jobs.map(|(folder, _)| folder).collect();
    let read = |&folder: &&str| Ok((folder.to_owned(), Markers::read(storage, folder)?));
    let by_folder: HashMap<_, _> = answers_for(&Vec::from_iter(folders), PROBES_AT_ONCE, read)?.into_iter().collect();
    let is_hidden = |file: &mut Found| {
        folder_and_name(file).is_some_and(|(folder, name)| by_folder.get(folder).is_some_and(|it| it.hide(name)))
    };
    let hidden: Vec<_> = found.extract_if(.., is_hidden).map(|file| file.file.source).collect();
    if let Some(source) = hidden.first().filter(|_| found.is_empty()) {
        return Err(error!(InvalidInput, "Databricks has not committed {file}, or has removed it", file = source)
            .with_hint(
                "once its job has ended, load the folder, which gives the files that its _committed_ markers list",
            ));
    }
    Ok(hidden)
}
