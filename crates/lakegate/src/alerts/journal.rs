//! A refused write makes no commit, so it leaves a small file for whoever watches the table.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, MutexGuard},
};

use chrono::{DateTime, Utc};
use lakegate_rules::Schema;

use super::{Event, announce};
use crate::{Result, Store, table::Snapshot, threads::lock, write::Report};

const FOLDER: &str = "_lakegate/events";
const MOST_FILES: usize = 200;

/// By location, the tables that had a refusal since the last flush, and the sum of their later ones.
type Repeats = HashMap<String, (Store, Option<Event>)>;

/// None unless a [`SummedRefusals`] lives.
static REPEATS: Mutex<Option<Repeats>> = Mutex::new(None);

fn repeats() -> MutexGuard<'static, Option<Repeats>> {
    lock(&REPEATS)
}

/// Makes a refused write known. It never fails: the writer has its answer, and may have no right to write here.
pub fn record_refusal(store: &Store, report: &Report, by: &str) {
    let (snapshot, no_schema) = (Snapshot::latest(store).ok().flatten(), Schema::default());
    let event = Event::of_refusal(report, snapshot.as_ref().map_or(&no_schema, |it| &it.metadata().schema), by);
    announce(store, &event.clone().into());
    if snapshot.is_some()
        && let Some(event) = unless_summed(store, event)
    {
        let _ = append(store, &event);
    }
}

fn unless_summed(store: &Store, event: Event) -> Option<Event> {
    let mut repeats = repeats();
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

/// While it lives, only a table's first refusal after each flush gets a file of its own. A flood of bad requests
/// then costs little, and pushes no unread file out.
pub struct SummedRefusals(());

impl SummedRefusals {
    pub fn start() -> Self {
        repeats().get_or_insert_default();
        Self(())
    }

    pub fn flush(&self) {
        let taken = repeats().as_mut().map(std::mem::take);
        append_sums(taken);
    }
}

impl Drop for SummedRefusals {
    fn drop(&mut self) {
        let taken = repeats().take();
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
pub(super) fn names(store: &Store) -> Result<BTreeSet<String>> {
    Ok(store.names(FOLDER)?.into_iter().filter(|name| time_of(name).is_some()).collect())
}

pub(super) fn time_of(name: &str) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_millis(name.strip_suffix(".json")?.split_once('-')?.0.parse().ok()?)
}

/// None if the file is gone, or is no event.
pub(super) fn read(store: &Store, name: &str) -> Result<Option<Event>> {
    Ok(store.get(&format!("{FOLDER}/{name}"))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

#[cfg(test)]
mod tests {
    use super::{super::event::refusal_at, *};

    #[test]
    fn the_oldest_files_make_room_even_for_a_writer_whose_clock_is_behind() {
        let (_folder, store) = crate::store::temporary();
        let at = |second| Event { last_at: DateTime::from_timestamp(second, 0).unwrap(), ..refusal_at("n") };
        (100..305).chain([7]).for_each(|second| append(&store, &at(second)).unwrap());
        let kept: Vec<_> = names(&store).unwrap().iter().map(|name| time_of(name).unwrap().timestamp()).collect();
        assert_eq!(kept, [7].into_iter().chain(106..305).collect::<Vec<_>>());
    }
}
