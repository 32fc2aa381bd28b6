//! Noting loads and overwrites in the ledger, and asking what they have loaded.

use std::collections::BTreeMap;

use lakegate_formats::input::Fingerprint;

use super::{Ledger, Loaded, LoadedContent, SourceFile, loaded::IDENTITIES_KEY};
use crate::{Result, Store};

/// A file is checked for growth against this many of its latest contents. Older ones are known only exactly.
const RECENT_CONTENTS: usize = 8;

const LAST_OVERWRITE_KEY: &str = "\0overwrite";

fn older_content_key(path: &str, content: &Fingerprint) -> String {
    format!("{path}\0{}", content.hash)
}

fn overwrite_key(version: u64) -> String {
    format!("\0overwrite:{version}")
}

impl Ledger {
    /// When loads began to note the identities of files, in nanoseconds since 1970. It is 0 if all have, and none if
    /// none has.
    pub fn identities_since(&self, store: &Store) -> Result<Option<u64>> {
        if self.intake.loaded.is_empty() {
            return Ok(Some(0));
        }
        Ok(self.intake.loaded.get(store, IDENTITIES_KEY)?.and_then(|entry| entry.since))
    }

    /// Call it before a load notes its files.
    pub fn begin_identities(&mut self, store: &Store) -> Result<()> {
        let since = match self.identities_since(store)? {
            Some(_) if !self.intake.loaded.is_empty() => return Ok(()),
            Some(since) => Some(since),
            None => chrono::Utc::now().timestamp_nanos_opt().map(i64::unsigned_abs),
        };
        self.intake.loaded.put(IDENTITIES_KEY, Loaded { since, ..Loaded::default() });
        Ok(())
    }

    /// Adds `content` to `entry`, which is the one for `path` and which the caller then stores.
    pub fn add_loaded(&mut self, path: &str, entry: &mut Loaded, content: LoadedContent) {
        if let Some(file) = &content.file {
            let pointer = Loaded { contents: vec![content.clone()], path: Some(path.into()), ..Loaded::default() };
            let keys =
                Loaded::inode_key(file).into_iter().chain([Loaded::time_and_content_key(file, &content.content)]);
            for key in keys.flat_map(|key| Loaded::with_key_for_folders(key, path)).chain([Loaded::time_key(file)]) {
                self.intake.loaded.put(key, pointer.clone());
            }
        }
        entry.contents.retain(|earlier| earlier.content != content.content);
        entry.contents.push(content);
        if entry.contents.len() > RECENT_CONTENTS {
            let oldest = entry.contents.remove(entry.contents.iter().position(|it| it.continued).unwrap_or(0));
            self.intake.loaded.put(older_content_key(path, &oldest.content), Loaded::default());
        }
    }

    /// The version in which the write with this id was committed. An overwrite takes the rows of earlier writes away,
    /// so their ids are forgotten. Those of overwrites are not: a late retry must not undo a later run.
    pub fn version_of_id(&self, store: &Store, id: &str) -> Result<Option<u64>> {
        let Some(version) = self.intake.ids.get(store, id)? else { return Ok(None) };
        let found = self.intake.ids.get_many(store, &[LAST_OVERWRITE_KEY.into(), overwrite_key(version)])?;
        Ok((found[0].is_none_or(|last| last < version) || found[1].is_some()).then_some(version))
    }

    pub fn knows_older_content(
        &self,
        store: &Store,
        path: &str,
        known: &Loaded,
        content: &Fingerprint,
    ) -> Result<bool> {
        Ok(known.contents.len() >= RECENT_CONTENTS
            && self.intake.loaded.get(store, &older_content_key(path, content))?.is_some())
    }

    /// Notes that so many records from each of these files have left the quarantine without being written.
    pub fn note_discarded(&mut self, store: &Store, discarded: &[(&SourceFile, u64)]) -> Result<()> {
        let paths: Vec<_> = discarded.iter().map(|(origin, _)| origin.path.clone()).collect();
        let entries = self.intake.loaded.get_many(store, &paths)?;
        let mut known: BTreeMap<_, _> = paths.iter().zip(entries).filter_map(|(path, it)| Some((path, it?))).collect();
        known.retain(|_, entry| !entry.forgotten.is_empty());
        for (SourceFile { path, content }, records) in discarded {
            let forgotten = known.get_mut(path).into_iter().flat_map(|entry| &mut entry.forgotten);
            for forgotten in forgotten.filter(|it| it.content == *content) {
                forgotten.records = forgotten.records.saturating_sub(*records);
            }
        }
        known.into_iter().for_each(|(path, entry)| self.intake.loaded.put(path, entry));
        Ok(())
    }

    /// How many records of these forgotten contents a replay has put in the table since the overwrite.
    pub fn replayed_since_forgotten(&self, store: &Store, path: &str, contents: &[Fingerprint]) -> Result<u64> {
        let known = self.intake.loaded.get(store, path)?.unwrap_or_default();
        let then: u64 = known.forgotten.iter().filter(|it| contents.contains(&it.content)).map(|it| it.records).sum();
        let mut quarantined = self.quarantined_batches(store)?;
        quarantined
            .retain(|batch| batch.origin.as_ref().is_some_and(|it| it.path == path && contents.contains(&it.content)));
        Ok(then.saturating_sub(quarantined.iter().map(|batch| batch.records).sum()))
    }

    /// What an overwrite does, in this version.
    pub fn forget_loaded(&mut self, version: u64) {
        (self.intake.loaded, self.intake.rescued) = Default::default();
        self.intake.ids.put(LAST_OVERWRITE_KEY, version);
        self.intake.ids.put(overwrite_key(version), version);
    }
}
