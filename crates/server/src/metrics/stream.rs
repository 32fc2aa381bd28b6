//! `/metrics` for one stream. It shows counts and no data, and takes no token.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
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
const MOST_CONNECTIONS: usize = 8;
const LONGEST_SCRAPE: Duration = Duration::from_secs(30);

/// Answers until it is dropped.
pub struct StreamMetrics {
    pub address: SocketAddr,
    measured: Arc<Measured>,
    runtime: Option<Runtime>,
    _listening: Listening,
}

struct Measured {
    handle: TableHandle,
    values: Mutex<(Counters, Option<u64>)>,
}

impl Measured {
    fn values(&self) -> MutexGuard<'_, (Counters, Option<u64>)> {
        lock(&self.values)
    }

    fn page(&self) -> Exposition {
        let ((counters, lag), table) = (self.values().clone(), self.handle.location());
        let mut page = Exposition::default();
        counters.expose(table, &mut page);
        // There is no table until the first batch.
        Backlog::read(&self.handle).iter().for_each(|backlog| backlog.expose(table, &mut page));
        lag.iter().for_each(|lag| page.add(LAG, &[("table", table)], lag));
        page
    }
}

impl StreamMetrics {
    pub fn start(address: &str, handle: &TableHandle) -> Result<Self> {
        let measured = Arc::new(Measured { handle: handle.clone(), values: Mutex::default() });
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
        let _listening = handle.context().listen(move |store, activity| {
            if store.location() == counting.handle.location() {
                counting.values().0.count(activity);
            }
        });
        Ok(Self { address, measured, runtime: Some(runtime), _listening })
    }

    pub fn set_lag(&self, lag: Option<u64>) {
        self.measured.values().1 = lag;
    }
}

impl Drop for StreamMetrics {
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
