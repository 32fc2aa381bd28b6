//! Listening, and stopping without cutting a request short.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use lakegate::{Context, Error, Result, error};
use tokio::{net::TcpListener, runtime::Runtime, sync::Semaphore};

use crate::{Config, app::App, auth::Tokens, connection::Connection, router::router, watching::Watching};

/// A server that has its address, and answers once it is run.
pub struct Server {
    app: Arc<App>,
    listener: std::net::TcpListener,
    pub address: SocketAddr,
    /// The secret of the token that was made because the configuration has none.
    pub generated_secret: Option<String>,
}

impl Server {
    pub fn bind(context: &Context, config: Config) -> Result<Self> {
        let (tokens, generated_secret) = match config.tokens.as_slice() {
            [] => {
                let (tokens, secret) = Tokens::generated();
                (tokens, Some(secret))
            }
            configured => (Tokens::configured(configured)?, None),
        };
        let cannot_listen = |cause: io::Error| {
            error!(CannotListen, "cannot listen on {listen}: {cause}", listen = config.listen, cause)
                .with_hint("give a free address, as in --listen 127.0.0.1:8081")
        };
        let listener = std::net::TcpListener::bind(&config.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        // Only now, so that a second server on this address does not send the first one's alerts.
        let app = Arc::new(App::new(context, config, tokens)?);
        Ok(Self { app, listener, address, generated_secret })
    }

    /// Answers requests until Ctrl-C or SIGTERM, and then finishes those that are open.
    pub fn run(self) -> Result<()> {
        let _watching = Watching::start(self.app.clone());
        let served = Runtime::new().and_then(|runtime| runtime.block_on(self.accept()));
        served.map_err(|cause| Error::storage("serve", cause))
    }

    async fn accept(self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let (listener, limits) = (TcpListener::from_std(self.listener)?, &self.app.config.limits);
        let service = TowerToHyperService::new(router(self.app.clone()));
        let room = Arc::new(Semaphore::new(limits.max_connections.min(Semaphore::MAX_PERMITS)));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(limits.client_timeout).max_buf_size(128 << 10);
        let (open, mut stop) = (GracefulShutdown::new(), Box::pin(stop_signal()?));
        loop {
            let next = async { (room.clone().acquire_owned().await, listener.accept().await) };
            let (permit, socket) = tokio::select! {
                next = next => next,
                () = &mut stop => break,
            };
            match socket {
                Ok((socket, _)) => {
                    let socket = TokioIo::new(Connection::new(socket, limits.client_timeout));
                    let connection = open.watch(http.serve_connection(socket, service.clone()));
                    tokio::spawn(async move { drop((connection.await, permit)) });
                }
                Err(cause) => {
                    tracing::error!("cannot accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        }
        drop(listener);
        let again = stop_signal()?;
        tokio::select! {
            _ = tokio::time::timeout(limits.client_timeout, open.shutdown()) => {}
            () = again => {}
        }
        Ok(())
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
