//! What waits to be sent to one destination, and when it is due. No I/O and no clock.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use indexmap::IndexMap;
use lakegate::events::{Event, EventKind};
use serde::{Deserialize, Serialize};

/// The pause between repeats doubles this many times while they go on.
const MOST_DOUBLINGS: u32 = 5;
/// How often a new subject may cut one pause short. Input whose keys are all different is a flood too.
const MOST_INTERRUPTIONS: u32 = 3;
const MOST_SUBJECTS: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// The same in every attempt to deliver it.
    pub id: String,
    pub table: String,
    #[serde(flatten)]
    pub event: Event,
}

type Topic = (String, EventKind);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Outbox {
    /// The message under way. It takes no more events, since an attempt that timed out may have arrived.
    sending: Vec<Alert>,
    waiting: IndexMap<Topic, Alert>,
    pauses: HashMap<Topic, Pause>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    sending: Vec<Alert>,
    waiting: Vec<Alert>,
}

#[derive(Debug, Clone, Default)]
struct Pause {
    until: DateTime<Utc>,
    length: TimeDelta,
    interruptions: u32,
    sent_subjects: HashSet<String>,
}

impl Alert {
    fn topic(&self) -> Topic {
        (self.table.clone(), self.event.kind)
    }
}

impl From<Stored> for Outbox {
    fn from(Stored { sending, waiting }: Stored) -> Self {
        Self { sending, waiting: waiting.into_iter().map(|it| (it.topic(), it)).collect(), pauses: HashMap::new() }
    }
}

impl From<Outbox> for Stored {
    fn from(outbox: Outbox) -> Self {
        Self { sending: outbox.sending, waiting: outbox.waiting.into_values().collect() }
    }
}

impl Outbox {
    pub fn add(&mut self, table: &str, event: Event) {
        match self.waiting.entry((table.to_owned(), event.kind)) {
            indexmap::map::Entry::Occupied(entry) => entry.into_mut().event.add(event),
            indexmap::map::Entry::Vacant(entry) => {
                entry.insert(Alert { id: uuid::Uuid::new_v4().to_string(), table: table.to_owned(), event });
            }
        }
    }

    pub fn undelivered(&self) -> usize {
        self.sending.len() + self.waiting.len()
    }

    /// Makes all that waits due.
    pub(crate) fn end_pauses(&mut self) {
        self.pauses.clear();
    }

    /// The alerts to send now, until [`Self::delivered`]. `fitting` says how many of some alerts one message takes.
    pub(crate) fn next(&mut self, now: DateTime<Utc>, fitting: impl FnOnce(&[Alert]) -> usize) -> &[Alert] {
        if self.sending.is_empty() {
            let waiting = &self.waiting;
            self.pauses.retain(|topic, pause| now < pause.until + pause.length || waiting.contains_key(topic));
            let is_due = |(topic, alert): &(&Topic, &Alert)| {
                self.pauses.get(*topic).is_none_or(|pause| {
                    let is_new = || subjects(&alert.event).any(|subject| !pause.sent_subjects.contains(&subject));
                    now >= pause.until || (pause.interruptions < MOST_INTERRUPTIONS && is_new())
                })
            };
            let mut due: Vec<_> = waiting.iter().filter(is_due).map(|(_, alert)| alert.clone()).collect();
            if !due.is_empty() {
                due.truncate(fitting(&due));
                due.iter().for_each(|alert| drop(self.waiting.shift_remove(&alert.topic())));
                self.sending = due;
            }
        }
        &self.sending
    }

    pub(crate) fn delivered(&mut self, now: DateTime<Utc>, first_pause: TimeDelta) {
        for alert in self.sending.drain(..) {
            let pause = self.pauses.entry(alert.topic()).or_default();
            if now < pause.until {
                pause.interruptions += 1;
            } else {
                pause.length = (pause.length * 2).clamp(first_pause, first_pause * (1 << MOST_DOUBLINGS));
                (pause.until, pause.interruptions) = (now + pause.length, 0);
            }
            if pause.sent_subjects.len() > MOST_SUBJECTS {
                pause.sent_subjects.clear();
            }
            pause.sent_subjects.extend(subjects(&alert.event));
        }
    }
}

/// What an event is about. One with no new subject is a repeat.
fn subjects(event: &Event) -> impl Iterator<Item = String> {
    let problems = event.problems.iter().map(|it| format!("{} {:?}", it.kind.name(), it.path));
    problems.chain(event.changes.iter().map(ToString::to_string)).chain(event.details.iter().cloned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::refusal_at;

    /// Adds the events of each second, and returns when messages left and how many occurrences each counted.
    fn sent(seconds: i64, events: impl Fn(i64) -> Option<Event>) -> Vec<(i64, u64)> {
        let (mut outbox, mut sent) = (Outbox::default(), Vec::new());
        for second in 0..seconds {
            let now = DateTime::from_timestamp(1_000_000 + second, 0).unwrap();
            events(second).into_iter().for_each(|event| outbox.add("t", event));
            sent.extend(outbox.next(now, <[Alert]>::len).iter().map(|alert| (second, alert.event.occurrences)));
            outbox.delivered(now, TimeDelta::seconds(30));
        }
        sent
    }

    #[test]
    fn the_first_leaves_at_once_and_repeats_are_summed_ever_longer() {
        assert_eq!(sent(500, |second| (second < 100).then(|| refusal_at("n"))), [(0, 1), (30, 30), (90, 60), (210, 9)]);
    }

    #[test]
    fn after_a_quiet_time_the_pause_starts_short_again() {
        let sent = sent(400, |second| [0, 1, 300, 301].contains(&second).then(|| refusal_at("n")));
        assert_eq!(sent, [(0, 1), (30, 1), (300, 1), (330, 1)]);
    }

    #[test]
    fn a_new_path_is_sent_at_once_but_only_so_often() {
        let sent = sent(30, |second| Some(refusal_at(&format!("key{second}"))));
        assert_eq!(sent, [(0, 1), (1, 1), (2, 1), (3, 1)]);
    }

    #[test]
    fn a_message_under_way_stays_the_same_across_a_restart() {
        let mut outbox = Outbox::default();
        ["a", "b"].iter().for_each(|table| outbox.add(table, refusal_at("n")));
        let id = outbox.next(Utc::now(), |_| 1)[0].id.clone();
        outbox.add("a", refusal_at("n"));
        let mut outbox: Outbox = serde_json::from_value(serde_json::json!(outbox)).unwrap();
        let [again] = outbox.next(Utc::now(), |_| 9) else { panic!("one alert was under way") };
        assert_eq!((&again.id, again.event.occurrences), (&id, 1));
        assert_eq!(outbox.undelivered(), 3);
    }
}
