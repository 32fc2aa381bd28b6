//! A refused write makes no commit, so it leaves a small file for whoever watches the table.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use chrono::{DateTime, Utc};

use super::Event;
use crate::{Result, Store, threads::lock};

const FOLDER: &str = "_lakegate/events";
const MOST_FILES: usize = 200;

/// By location, the tables that had a refusal since the last flush, and the sum of their later ones.
type Repeats = HashMap<String, (Store, Option<Event>)>;

/// Writes the files. It has no repeats to remember unless a [`SummedRefusals`] lives.
#[derive(Clone, Default)]
pub(crate) struct RefusalJournal(Arc<Mutex<Option<Repeats>>>);

impl RefusalJournal {
    /// It never fails: the writer has its answer, and may have no right to write here.
    pub fn record(&self, store: &Store, event: Event) {
        if let Some(event) = self.unless_summed(store, event) {
            let _ = append(store, &event);
        }
    }

    pub fn sum_repeats(&self) -> SummedRefusals {
        lock(&self.0).get_or_insert_default();
        SummedRefusals(self.0.clone())
    }

    fn unless_summed(&self, store: &Store, event: Event) -> Option<Event> {
        let mut repeats = lock(&self.0);
        let Some(repeats) = repeats.as_mut() else { return Some(event) };
        match repeats.get_mut(store.location()) {
            Some((_, Some(sum))) => sum.add(event),
            Some((_, sum)) => *sum = Some(event),
            None => {
                repeats.insert(store.location().to_owned(), (store.clone(), None));
                return Some(event);
            }
        }
        None
    }
}

/// While it lives, only a table's first refusal after each flush gets a file of its own. A flood of bad requests
/// then costs little, and pushes no unread file out.
pub struct SummedRefusals(Arc<Mutex<Option<Repeats>>>);

impl SummedRefusals {
    pub fn flush(&self) {
        let taken = lock(&self.0).as_mut().map(std::mem::take);
        append_sums(taken);
    }
}

impl Drop for SummedRefusals {
    fn drop(&mut self) {
        let taken = lock(&self.0).take();
        append_sums(taken);
    }
}

fn append_sums(repeats: Option<Repeats>) {
    for (store, sum) in repeats.unwrap_or_default().into_values() {
        let _ = sum.map(|sum| append(&store, &sum));
    }
}

fn append(store: &Store, event: &Event) -> Result<()> {
    let name = format!("{:013}-{:08x}.json", event.last_at.timestamp_millis(), rand::random::<u32>());
    store.put(&format!("{FOLDER}/{name}"), serde_json::json!(event).to_string().into())?;
    let mut others = names(store)?;
    others.remove(&name);
    others.iter().rev().skip(MOST_FILES - 1).try_for_each(|old| store.delete(&format!("{FOLDER}/{old}")))
}

/// Oldest first, as far as the writers' clocks agree.
pub(crate) fn names(store: &Store) -> Result<BTreeSet<String>> {
    Ok(store.names(FOLDER)?.into_iter().filter(|name| time_of(name).is_some()).collect())
}

pub(crate) fn time_of(name: &str) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_millis(name.strip_suffix(".json")?.split_once('-')?.0.parse().ok()?)
}

/// None if the file is gone, or is no event.
pub(crate) fn read(store: &Store, name: &str) -> Result<Option<Event>> {
    Ok(store.get(&format!("{FOLDER}/{name}"))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::event::refusal_at;

    #[test]
    fn the_oldest_files_make_room_even_for_a_writer_whose_clock_is_behind() {
        let (_folder, store) = crate::testing::temporary();
        let at = |second| Event { last_at: DateTime::from_timestamp(second, 0).unwrap(), ..refusal_at("n") };
        (100..305).chain([7]).for_each(|second| append(&store, &at(second)).unwrap());
        let kept: Vec<_> = names(&store).unwrap().iter().map(|name| time_of(name).unwrap().timestamp()).collect();
        assert_eq!(kept, [7].into_iter().chain(106..305).collect::<Vec<_>>());
    }
}
