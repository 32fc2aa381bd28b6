//! `/metrics` for the tables and jobs of one process. It shows counts and no data, and takes no token.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::State, routing::get};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use lakegate::{Result, TableHandle, error, events::Listening, threads::lock};
use tokio::{net::TcpListener, runtime::Runtime, sync::Semaphore};

use super::{Backlog, Counters, Exposition, Metric};

const LAG: Metric =
    ("stream_lag_records", "Offsets that are not in the table yet. Absent while Kafka does not answer.");
const JOB_LAG: Metric = ("job_lag_seconds", "How long ago this process saw input that the job has not written yet.");
const JOB_FAILED: Metric = ("job_failed", "1 if the last run of a load, stream or job failed.");
const JOB_BLOCKED: Metric = ("job_blocked", "1 if the job waits for one that has failed.");
const MOST_CONNECTIONS: usize = 8;
const LONGEST_SCRAPE: Duration = Duration::from_secs(30);

/// Answers until it is dropped.
pub struct ProcessMetrics {
    pub address: SocketAddr,
    measured: Arc<Measured>,
    runtime: Option<Runtime>,
    _listening: Listening,
}

#[derive(Debug, Clone, Copy)]
pub struct JobState {
    pub failed: bool,
    pub blocked: bool,
    pub behind_since: Option<chrono::DateTime<chrono::Utc>>,
}

#[derive(Clone)]
struct MeasuredTable {
    handle: TableHandle,
    counters: Counters,
    /// That of its stream.
    lag: Option<u64>,
}

#[derive(Default)]
struct Measured {
    /// By location.
    tables: Mutex<BTreeMap<String, MeasuredTable>>,
    jobs: Mutex<BTreeMap<String, JobState>>,
}

impl Measured {
    fn page(&self) -> Exposition {
        let (mut page, tables) = (Exposition::default(), lock(&self.tables).clone());
        for (table, MeasuredTable { handle, counters, lag }) in &tables {
            counters.expose(table, &mut page);
            // There is no table until the first batch.
            Backlog::read(handle).iter().for_each(|backlog| backlog.expose(table, &mut page));
            lag.iter().for_each(|lag| page.add(LAG, &[("table", table)], lag));
        }
        for (job, state) in lock(&self.jobs).iter() {
            let lag = state.behind_since.map_or(0.0, |since| (chrono::Utc::now() - since).as_seconds_f64());
            page.add(JOB_LAG, &[("job", job)], lag);
            page.add(JOB_FAILED, &[("job", job)], u8::from(state.failed));
            page.add(JOB_BLOCKED, &[("job", job)], u8::from(state.blocked));
        }
        page
    }
}

impl ProcessMetrics {
    pub fn start(address: &str, context: &lakegate::Context) -> Result<Self> {
        let measured = Arc::<Measured>::default();
        let serve = || -> io::Result<_> {
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
            let listener = runtime.block_on(TcpListener::bind(address))?;
            let address = listener.local_addr()?;
            runtime.spawn(accept(listener, measured.clone()));
            Ok((address, runtime))
        };
        let (address, runtime) = serve().map_err(|cause| {
            error!(CannotListen, "cannot serve metrics on {address}: {cause}", address, cause)
                .with_hint("give a free address, as in --metrics-listen 127.0.0.1:9464")
        })?;
        let counting = measured.clone();
        let _listening = context.listen(move |store, activity| {
            lock(&counting.tables)
                .get_mut(store.location())
                .into_iter()
                .for_each(|table| table.counters.count(activity));
        });
        Ok(Self { address, measured, runtime: Some(runtime), _listening })
    }

    /// A table is measured from the first call on.
    pub fn set_lag(&self, table: &TableHandle, lag: Option<u64>) {
        let mut tables = lock(&self.measured.tables);
        let new = || MeasuredTable { handle: table.clone(), counters: Counters::default(), lag };
        tables.entry(table.location().into()).or_insert_with(new).lag = lag;
    }

    pub fn set_job(&self, job: &str, state: JobState) {
        lock(&self.measured.jobs).insert(job.into(), state);
    }
}

impl Drop for ProcessMetrics {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

async fn accept(listener: TcpListener, measured: Arc<Measured>) {
    let service = TowerToHyperService::new(Router::new().route("/metrics", get(scrape)).with_state(measured));
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).keep_alive(false);
    loop {
        match (room.clone().acquire_owned().await, listener.accept().await) {
            (permit, Ok((socket, _))) => {
                let connection =
                    tokio::time::timeout(LONGEST_SCRAPE, http.serve_connection(TokioIo::new(socket), service.clone()));
                tokio::spawn(async move { drop((connection.await, permit)) });
            }
            (_, Err(_)) => tokio::time::sleep(Duration::from_millis(250)).await,
        }
    }
}

async fn scrape(State(measured): State<Arc<Measured>>) -> Exposition {
    // The store blocks, and must do so outside the runtime.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(measured.page()));
    receiver.await.unwrap_or_default()
}
