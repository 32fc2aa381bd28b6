//! What one attempt to commit learns for the next, so that a lost race costs only what the winner added.

use std::collections::HashMap;

use indexmap::IndexMap;
use lakegate_delta::{AddFile, Snapshot};

use crate::{Result, Store, threads::in_parallel, transaction::retry_on_conflict};

const ATTEMPTS_IN_A_ROW: usize = 4;

/// Like [`retry_on_conflict`], for a commit that must go through the files of those that beat it. They pile up during a
/// pause, so the first attempt after one only catches up, and the next ones follow at once.
pub(crate) fn retry_catching_up<T>(store: &Store, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    retry_on_conflict(store, || (0..ATTEMPTS_IN_A_ROW).find_map(|_| attempt().transpose()).transpose())
}

/// Each data file's answer `A` to a question `Q`.
pub(crate) struct FileScan<Q, A> {
    asked: Option<(Snapshot, Q)>,
    /// By path, oldest first.
    answers: IndexMap<String, (AddFile, A)>,
}

impl<Q, A> Default for FileScan<Q, A> {
    fn default() -> Self {
        Self { asked: None, answers: IndexMap::new() }
    }
}

impl<Q: PartialEq, A: Send> FileScan<Q, A> {
    /// Every file of `snapshot`, with its answer. `look` gets only those that it has not had, so its answer may
    /// depend on nothing but the file, the table's metadata and `question`.
    pub fn update(
        &mut self,
        snapshot: &Snapshot,
        question: Q,
        threads: usize,
        look: impl Fn(&AddFile) -> Result<A> + Sync,
    ) -> Result<Vec<&(AddFile, A)>> {
        self.update_in_bulk(snapshot, question, |files| answers_for(files, threads, look))
    }

    /// The same, where `look` answers for all of those files at once.
    pub fn update_in_bulk(
        &mut self,
        snapshot: &Snapshot,
        question: Q,
        look: impl FnOnce(&[AddFile]) -> Result<Vec<A>>,
    ) -> Result<Vec<&(AddFile, A)>> {
        let appended = match self.asked.take() {
            Some((earlier, asked)) if asked == question && earlier.metadata() == snapshot.metadata() => {
                snapshot.appended_since(&earlier)?
            }
            _ => {
                self.answers.clear();
                None
            }
        };
        let unseen = appended.map_or_else(|| self.list_again(snapshot), Ok)?;
        let answers = look(&unseen)?;
        self.answers.extend(unseen.into_iter().zip(answers).map(|(file, answer)| (file.path.clone(), (file, answer))));
        self.asked = Some((snapshot.clone(), question));
        Ok(self.answers.values().collect())
    }

    /// Forgets the files that have left the table, and returns those that have no answer.
    fn list_again(&mut self, snapshot: &Snapshot) -> Result<Vec<AddFile>> {
        let mut files = snapshot.files()?;
        let live = LiveFiles::of(&files);
        self.answers.retain(|_, (file, _)| live.has(file));
        files.retain(|file| !self.answers.contains_key(&file.path));
        Ok(files)
    }
}

/// In the order of `items`.
pub(crate) fn answers_for<T: Sync, A: Send>(
    items: &[T],
    threads: usize,
    look: impl Fn(&T) -> Result<A> + Sync,
) -> Result<Vec<A>> {
    let mut answers: Vec<_> = items.iter().map(|_| None).collect();
    let tasks = items.iter().zip(&mut answers).collect();
    in_parallel(tasks, threads, |(item, answer)| look(item).map(|it| *answer = Some(it)))?;
    Ok(answers.into_iter().flatten().collect())
}

pub(super) struct LiveFiles<'a>(HashMap<&'a str, &'a AddFile>);

impl<'a> LiveFiles<'a> {
    pub fn of(files: &'a [AddFile]) -> Self {
        Self(files.iter().map(|file| (file.path.as_str(), file)).collect())
    }

    pub fn has(&self, file: &AddFile) -> bool {
        self.0.get(file.path.as_str()).is_some_and(|live| live.has_same_rows(file))
    }
}

/// The last value that was made, with what it was made from.
pub(crate) struct Memo<K, V>(Option<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Memo<K, V> {
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Result<V>) -> Result<&mut V> {
        let known = self.0.take().filter(|(known, _)| *known == key);
        let entry = known.map_or_else(|| make().map(|value| (key, value)), Ok)?;
        Ok(&mut self.0.insert(entry).1)
    }
}
