//! Who may delete the files of a job.
//!
//! Each attempt of a task leaves a manifest that lists its files, so they are found even if the driver never hears of it.
//! A scheduler may abort a job whose commit is under way or done. So the commit and the abort each take a claim first,
//! and the commit removes the manifests before it tries: an abort can then never delete a file that the log names.

use std::collections::HashSet;

use uuid::Uuid;

use crate::{Code, Error, Result, Store, threads::in_parallel};

/// They wait on storage, not on a processor.
const THREADS: usize = 16;

pub struct TaskManifests<'a> {
    store: &'a Store,
    folder: String,
    claim: String,
}

impl<'a> TaskManifests<'a> {
    pub fn of(store: &'a Store, job: &str) -> Self {
        Self { store, folder: format!("_lakegate/jobs/{job}"), claim: format!("_lakegate/jobs/{job}.claim") }
    }

    pub fn write(&self, files: &[String]) -> Result<String> {
        let manifest = format!("{}/{}.json", self.folder, Uuid::new_v4());
        self.store.put(&manifest, serde_json::json!(files).to_string().into()).map(|()| manifest)
    }

    /// Makes the files of these manifests the caller's, and deletes those of every other attempt.
    pub fn take_over(&self, wanted: HashSet<&str>) -> Result<()> {
        let taken_over = self.under_claim(|written| {
            let is_whole = written.iter().filter(|manifest| wanted.contains(manifest.as_str())).count() == wanted.len();
            self.remove(written, |manifest| is_whole && wanted.contains(manifest)).map(|()| is_whole)
        })?;
        if taken_over == Some(true) {
            return Ok(());
        }
        Err(lost_files(self.store))
    }

    pub fn cancel(&self) -> Result<()> {
        self.under_claim(|written| self.remove(written, |_| false)).map(drop)
    }

    /// None if another process has the claim.
    fn under_claim<T>(&self, work: impl FnOnce(Vec<String>) -> Result<T>) -> Result<Option<T>> {
        if !self.store.put_if_absent(&self.claim, Uuid::new_v4().to_string().into())? {
            return Ok(None);
        }
        let done = self.store.list(&self.folder).and_then(|files| work(files.into_iter().map(|it| it.path).collect()));
        self.delete(&self.claim).and(done).map(Some)
    }

    fn remove(&self, manifests: Vec<String>, keeps_files: impl Fn(&str) -> bool + Sync) -> Result<()> {
        in_parallel(manifests, THREADS, |manifest| {
            let listed = if keeps_files(&manifest) { None } else { self.store.get(&manifest)? };
            let files = listed.map(|json| serde_json::from_slice::<Vec<String>>(&json)).transpose();
            let files = files.map_err(|cause| self.store.failure("read", &manifest, &cause))?;
            self.delete(&manifest)?;
            files.iter().flatten().try_for_each(|file| self.delete(file))
        })
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.store.delete(path).map(|()| self.store.remove_empty_folders(path))
    }
}

pub(super) fn lost_files(store: &Store) -> Error {
    let cause = "the files that the job's tasks wrote are not there; nothing was written";
    Error::cannot(Code::StagedFilesLost, format!("commit to {}", store.location()), cause)
        .with_hint("unless the job was aborted or vacuumed, check that the driver and the executors share this storage")
}
