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
    failure::internal,
    warehouse::{TableName, Warehouse},
};

/// How long an idle thread keeps what it knows of its table's keys.
const IDLE: Duration = Duration::from_secs(600);

struct Waiting {
    post: Post,
    reply: Mutex<Option<oneshot::Sender<Result<Posted>>>>,
}

#[derive(Clone)]
pub struct PostQueues {
    senders: Arc<Mutex<HashMap<TableName, Sender<Waiting>>>>,
    warehouse: Warehouse,
    /// The least time between a table's commits.
    interval: Duration,
}

impl PostQueues {
    pub fn new(warehouse: &Warehouse, interval: Duration) -> Self {
        Self { senders: Arc::default(), warehouse: warehouse.clone(), interval }
    }

    /// Answers once the post is committed, or refused.
    pub async fn submit(&self, name: &TableName, post: Post) -> Result<Posted> {
        let (reply, outcome) = oneshot::channel();
        self.enqueue(name, Waiting { post, reply: Mutex::new(Some(reply)) })?;
        outcome.await.map_err(|_| internal(format!("the writer of {name} panicked")))?
    }

    fn enqueue(&self, name: &TableName, waiting: Waiting) -> Result<()> {
        let mut senders = lock(&self.senders);
        // Sending fails if the table's thread has panicked, and another then takes its place.
        let unsent = match senders.get(name) {
            Some(sender) => sender.send(waiting).err().map(|unsent| unsent.0),
            None => Some(waiting),
        };
        let Some(waiting) = unsent else { return Ok(()) };
        let ((sender, queue), all, table) = (channel(), self.clone(), name.clone());
        let work = move || all.serve(&table, all.warehouse.handle(&table).map(Poster::new), waiting, &queue);
        thread::Builder::new().spawn(work).map_err(internal)?;
        senders.insert(name.clone(), sender);
        Ok(())
    }

    fn serve(&self, name: &TableName, poster: Result<Poster>, first: Waiting, queue: &Receiver<Waiting>) {
        let mut next = Some(first);
        while let Some(first) = next {
            let (started, found_table) = (Instant::now(), AtomicBool::new(false));
            let round: Vec<_> = std::iter::once(first).chain(queue.try_iter()).collect();
            let answer = |at: usize, outcome: Result<Posted>| {
                let has_table = matches!(&outcome, Ok(Posted::Reported(report)) if report.version.is_some())
                    || matches!(outcome, Ok(Posted::Repeated(_) | Posted::KeyTaken(_)));
                found_table.fetch_or(has_table, Ordering::Relaxed);
                let _ = lock(&round[at].reply).take().map(|reply| reply.send(outcome));
            };
            match &poster {
                Ok(poster) => poster.write_all(&round.iter().map(|it| &it.post).collect::<Vec<_>>(), &answer),
                Err(error) => (0..round.len()).for_each(|at| answer(at, Err(error.clone()))),
            }
            drop(round);
            // Names that are no table must not each keep a thread.
            let [rest, idle] = match found_table.into_inner() {
                true => [self.interval.saturating_sub(started.elapsed()), IDLE],
                false => [Duration::ZERO; 2],
            };
            thread::sleep(rest);
            next = queue.recv_timeout(idle).ok().or_else(|| self.close_unless_needed(name, queue));
        }
    }

    /// Under the lock, no post can arrive between the last check and the thread's end.
    fn close_unless_needed(&self, name: &TableName, queue: &Receiver<Waiting>) -> Option<Waiting> {
        let mut senders = lock(&self.senders);
        queue.try_recv().inspect_err(|_| drop(senders.remove(name))).ok()
    }
}
