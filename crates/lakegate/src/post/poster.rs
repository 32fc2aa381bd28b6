//! Deciding which posts share a commit.

use std::sync::Mutex;

use lakegate_rules::{MaxBad, OnViolation};

use super::{
    Post, Posted,
    source::{PostState, Posts},
};
use crate::{
    Actor, Result, TableHandle,
    ledger::KeyIndex,
    threads::in_parallel,
    write::{Outcome, Report, WriteOptions, write},
};

/// Past this size, reading a body twice costs more than a commit of its own.
const LARGEST_SHARED: usize = 4 << 20;

/// Refused posts only wait for storage, each to leave its event.
const REFUSING_THREADS: usize = 4;

/// Writes to one table. Keep it between calls: it remembers which keys are in use.
pub struct Poster {
    handle: TableHandle,
    index: Mutex<KeyIndex>,
}

/// Gets each post's place in the list and its outcome, as soon as that is known.
pub type Answer<'a> = &'a (dyn Fn(usize, Result<Posted>) + Sync);

impl Poster {
    pub fn new(handle: TableHandle) -> Self {
        Self { handle, index: Mutex::default() }
    }

    /// Writes one post by itself, or only checks it if its options say so.
    pub fn alone(&self, post: &Post) -> Result<Posted> {
        let mut source = Posts::alone(post, &self.index);
        let report = write(&self.handle, &mut source, &post.write)?;
        Ok(match source.into_states().pop() {
            Some(PostState::Answered(posted)) => posted,
            _ => Posted::Reported(Box::new(report)),
        })
    }

    /// Answers every post exactly once.
    pub fn write_all(&self, posts: &[&Post], answer: Answer<'_>) {
        let (mut waiting, large): (Vec<_>, Vec<_>) =
            (0..posts.len()).partition(|&at| posts[at].body.len() <= LARGEST_SHARED);
        let alone = |at: usize| answer(at, self.alone(posts[at]));
        // One post's change of schema usually lets the others share. If each has its own, the rounds stay few.
        let mut alone_next = 1;
        while waiting.len() > 1 {
            let first = &posts[waiting[0]].write;
            let (alike, others): (Vec<_>, Vec<_>) = waiting.iter().partition(|&&at| {
                posts[at].write.merge_schema == first.merge_schema && posts[at].write.hints == first.hints
            });
            let (mut refused, mut apart) = (Vec::new(), Vec::new());
            match self.share(&alike.iter().map(|&at| posts[at]).collect::<Vec<_>>()) {
                Err(error) => alike.iter().for_each(|&at| answer(at, Err(error.clone()))),
                Ok(states) => alike.into_iter().zip(states).for_each(|(at, state)| match state {
                    PostState::Answered(posted) => answer(at, Ok(posted)),
                    PostState::WritesNothing => refused.push(at),
                    PostState::Open | PostState::Shares(_) | PostState::Apart => apart.push(at),
                }),
            }
            let _ = in_parallel(refused, REFUSING_THREADS, |at| {
                alone(at);
                Ok(())
            });
            apart.drain(..alone_next.min(apart.len())).for_each(alone);
            alone_next = alone_next.saturating_mul(2);
            waiting = [others, apart].concat();
        }
        waiting.into_iter().chain(large).for_each(alone);
    }

    /// Commits those that can share, and says what became of each.
    fn share(&self, posts: &[&Post]) -> Result<Vec<PostState>> {
        let mut senders: Vec<_> = posts.iter().map(|post| post.write.actor.by.as_str()).collect();
        senders.sort_unstable();
        senders.dedup();
        // Each post's own limits are applied in its dry run.
        let options = WriteOptions {
            merge_schema: posts[0].write.merge_schema,
            hints: posts[0].write.hints.clone(),
            on_violation: Some(OnViolation::Quarantine),
            max_bad: Some(MaxBad::Count(u64::MAX)),
            // Each thread would write a file of its own.
            threads: if posts.iter().map(|post| post.body.len()).sum::<usize>() > 4 * LARGEST_SHARED {
                posts[0].write.threads
            } else {
                1
            },
            ..WriteOptions::new(Actor::named(senders.join(", ")))
        };
        let mut source = Posts::sharing(posts, &self.index);
        let (version, mut maintenance_notes) = match write(&self.handle, &mut source, &options) {
            Ok(report) => (report.version.filter(|_| report.outcome == Outcome::Committed), report.notes),
            Err(_) if source.met_each_other => (None, Vec::new()),
            Err(error) => return Err(error),
        };
        let finish = |state| match state {
            PostState::Shares(mut report) if version.is_some() => {
                // Had they come one by one, only one post would have set off a compaction.
                report.notes.append(&mut maintenance_notes);
                PostState::Answered(Posted::Reported(Box::new(Report {
                    outcome: Outcome::Committed,
                    version,
                    ..*report
                })))
            }
            other => other,
        };
        Ok(source.into_states().into_iter().map(finish).collect())
    }
}
