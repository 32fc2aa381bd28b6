//! One thread for each table that is being posted to. What arrives during one commit shares the next.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, Sender, channel},
    },
    thread,
    time::{Duration, Instant},
};

use lakegate::{
    Result,
    post::{Post, Posted, Poster},
    threads::lock,
};
use tokio::sync::oneshot;

use crate::{
    answer::{Answer, Failure},
    request::Allowed,
    warehouse::TableName,
};

/// How long an idle lane keeps what it knows of its table's keys.
const IDLE: Duration = Duration::from_secs(600);

struct Waiting {
    post: Post,
    reply: Mutex<Option<oneshot::Sender<Result<Posted>>>>,
}

#[derive(Clone, Default)]
pub struct Lanes(Arc<Mutex<HashMap<TableName, Sender<Waiting>>>>);

impl Lanes {
    /// Answers once the post is committed, or refused.
    pub async fn submit(&self, table: &Allowed, post: Post) -> Answer<Posted> {
        let (reply, outcome) = oneshot::channel();
        self.enqueue(table, Waiting { post, reply: Mutex::new(Some(reply)) })?;
        let outcome = outcome.await.map_err(|_| Failure::internal(format!("the writer of {} panicked", table.name)))?;
        table.word(outcome)
    }

    fn enqueue(&self, table: &Allowed, waiting: Waiting) -> Answer<()> {
        let mut lanes = lock(&self.0);
        // Sending fails if the lane's thread has panicked, and another then takes its place.
        let unsent = match lanes.get(&table.name) {
            Some(lane) => lane.send(waiting).err().map(|unsent| unsent.0),
            None => Some(waiting),
        };
        let Some(waiting) = unsent else { return Ok(()) };
        let ((lane, queue), all, name) = (channel(), self.clone(), table.name.clone());
        let (warehouse, interval) = (table.app.warehouse.clone(), table.app.config.limits.commit_interval);
        let work = move || all.serve(&name, warehouse.store(&name).map(Poster::new), waiting, &queue, interval);
        thread::Builder::new().spawn(work).map_err(Failure::internal)?;
        lanes.insert(table.name.clone(), lane);
        Ok(())
    }

    fn serve(
        &self,
        name: &TableName,
        poster: Result<Poster>,
        first: Waiting,
        queue: &Receiver<Waiting>,
        interval: Duration,
    ) {
        let mut next = Some(first);
        while let Some(first) = next {
            let (started, found_table) = (Instant::now(), AtomicBool::new(false));
            let round: Vec<_> = std::iter::once(first).chain(queue.try_iter()).collect();
            let answer = |at: usize, outcome: Result<Posted>| {
                let has_table = matches!(&outcome, Ok(Posted::Judged(report)) if report.version.is_some())
                    || matches!(outcome, Ok(Posted::Repeated(_) | Posted::KeyTaken(_)));
                found_table.fetch_or(has_table, Ordering::Relaxed);
                let _ = lock(&round[at].reply).take().map(|reply| reply.send(outcome));
            };
            match &poster {
                Ok(poster) => poster.land(&round.iter().map(|it| &it.post).collect::<Vec<_>>(), &answer),
                Err(error) => (0..round.len()).for_each(|at| answer(at, Err(error.clone()))),
            }
            drop(round);
            // Names that are no table must not each keep a thread.
            let [rest, idle] = match found_table.into_inner() {
                true => [interval.saturating_sub(started.elapsed()), IDLE],
                false => [Duration::ZERO; 2],
            };
            thread::sleep(rest);
            next = queue.recv_timeout(idle).ok().or_else(|| self.close_unless_needed(name, queue));
        }
    }

    /// Under the lock, no post can arrive between the last look and the lane's end.
    fn close_unless_needed(&self, name: &TableName, queue: &Receiver<Waiting>) -> Option<Waiting> {
        let mut lanes = lock(&self.0);
        queue.try_recv().inspect_err(|_| drop(lanes.remove(name))).ok()
    }
}
