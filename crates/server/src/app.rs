//! What every request shares.

use std::sync::{Arc, Mutex};

use lakegate::{Context, Result, review::QuarantineCounter};
use tokio::sync::{Semaphore, oneshot};

use crate::{
    Config, alerts::Watcher, auth::Tokens, body_budget::Budget, failure::internal, post_queues::PostQueues,
    shares::Shares, status_cache::Statuses, warehouse::Warehouse,
};

const MOST_BLOCKING_CALLS: usize = 16;

pub struct App {
    pub config: Config,
    pub warehouse: Warehouse,
    pub tokens: Tokens,
    pub shares: Arc<Shares>,
    pub watcher: Mutex<Watcher>,
    pub(crate) body_budget: Budget,
    pub(crate) post_queues: PostQueues,
    pub(crate) statuses: Statuses,
    pub(crate) quarantine_counter: QuarantineCounter,
    pub(crate) jobs: crate::jobs::JobGraph,
    pub(crate) open_requests: Semaphore,
    blocking_calls: Arc<Semaphore>,
}

impl App {
    pub(crate) fn new(context: &Context, config: Config, tokens: Tokens) -> Result<Self> {
        let warehouse = Warehouse::open(context, &config.warehouse)?;
        let shares = Arc::new(Shares::new(&config)?);
        Ok(Self {
            watcher: Mutex::new(Watcher::new(&config, &warehouse, shares.clone())?),
            post_queues: PostQueues::new(&warehouse, config.limits.commit_interval),
            shares,
            warehouse,
            tokens,
            body_budget: Budget::new(config.limits.max_buffered),
            jobs: Default::default(),
            statuses: Statuses::default(),
            quarantine_counter: QuarantineCounter::default(),
            open_requests: Semaphore::new(config.limits.max_open_requests.min(Semaphore::MAX_PERMITS)),
            blocking_calls: Arc::new(Semaphore::new(MOST_BLOCKING_CALLS)),
            config,
        })
    }

    /// Calls the library, which blocks. The thread is outside the runtime, so the store works on it directly.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.blocking_calls.clone().acquire_owned().await.map_err(internal)?;
        let (app, (sender, receiver)) = (self.clone(), oneshot::channel());
        let work = move || {
            let _ = sender.send(call(&app));
            drop(turn);
        };
        std::thread::Builder::new().spawn(work).map_err(internal)?;
        receiver.await.map_err(|_| internal("a request's thread panicked"))?
    }
}
