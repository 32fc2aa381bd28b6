//! Who may delete the files of a job.
//!
//! Each attempt of a task leaves a ticket that lists its files, so they are found even if the driver never hears of it.
//! A scheduler may abort a job whose commit is under way or done. So the commit and the abort each take a claim first,
//! and the commit removes the tickets before it tries: an abort can then never delete a file that the log names.

use std::collections::HashSet;

use uuid::Uuid;

use crate::{Error, Result, Store, threads::in_parallel};

/// They wait on storage, not on a processor.
const THREADS: usize = 16;

pub struct Tickets<'a> {
    store: &'a Store,
    folder: String,
    claim: String,
}

impl<'a> Tickets<'a> {
    pub fn of(store: &'a Store, job: &str) -> Self {
        Self { store, folder: format!("_lakegate/jobs/{job}"), claim: format!("_lakegate/jobs/{job}.claim") }
    }

    pub fn issue(&self, files: &[String]) -> Result<String> {
        let ticket = format!("{}/{}.json", self.folder, Uuid::new_v4());
        self.store.put(&ticket, serde_json::json!(files).to_string().into()).map(|()| ticket)
    }

    /// Makes the files of these tickets the caller's, and deletes those of every other attempt.
    pub fn redeem(&self, wanted: HashSet<&str>) -> Result<()> {
        let redeemed = self.under_claim(|issued| {
            let is_whole = issued.iter().filter(|ticket| wanted.contains(ticket.as_str())).count() == wanted.len();
            self.remove(issued, |ticket| is_whole && wanted.contains(ticket)).map(|()| is_whole)
        })?;
        if redeemed == Some(true) {
            return Ok(());
        }
        let doing = format!("commit to {}", self.store.location());
        Err(Error::storage(doing, "the files that the job's tasks wrote are not there; nothing was written").with_hint(
            "unless the job was aborted or vacuumed, check that the driver and the executors share this storage",
        ))
    }

    pub fn cancel(&self) -> Result<()> {
        self.under_claim(|issued| self.remove(issued, |_| false)).map(drop)
    }

    /// None if another process has the claim.
    fn under_claim<T>(&self, work: impl FnOnce(Vec<String>) -> Result<T>) -> Result<Option<T>> {
        if !self.store.put_if_absent(&self.claim, Uuid::new_v4().to_string().into())? {
            return Ok(None);
        }
        let done = self.store.list(&self.folder).and_then(|files| work(files.into_iter().map(|it| it.path).collect()));
        self.delete(&self.claim).and(done).map(Some)
    }

    fn remove(&self, tickets: Vec<String>, keeps_files: impl Fn(&str) -> bool + Sync) -> Result<()> {
        in_parallel(tickets, THREADS, |ticket| {
            let listed = if keeps_files(&ticket) { None } else { self.store.get(&ticket)? };
            let files = listed.map(|json| serde_json::from_slice::<Vec<String>>(&json)).transpose();
            let files = files.map_err(|cause| self.store.failure("read", &ticket, &cause))?;
            self.delete(&ticket)?;
            files.iter().flatten().try_for_each(|file| self.delete(file))
        })
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.store.delete(path).map(|()| self.store.remove_empty_folders(path))
    }
}
