//! Waits for the object store's futures from blocking code.

use std::{
    mem,
    pin::pin,
    process,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use lakegate_error::threads::{available_threads, lock};
use tokio::runtime::{Builder, Handle};

/// Drives connections, timers and the parts of uploads. It starts on first use, so a table on disk never pays for it.
#[derive(Default)]
pub(crate) struct Runtime(Mutex<Option<Started>>);

struct Started {
    process: u32,
    /// None only while it is dropped.
    runtime: Option<tokio::runtime::Runtime>,
    handle: Handle,
}

impl Runtime {
    pub fn handle(&self) -> Handle {
        let mut started = lock(&self.0);
        // A forked process, as Python makes them, has none of its parent's threads.
        started.take_if(|started| started.process != process::id());
        started.get_or_insert_with(Started::new).handle.clone()
    }

    /// Runs a future that needs the network.
    pub fn wait<F: Future>(&self, future: F) -> F::Output {
        let handle = self.handle();
        let _entered = handle.enter();
        block_on(future)
    }
}

impl Started {
    fn new() -> Self {
        let runtime = Builder::new_multi_thread()
            .worker_threads(available_threads().min(4))
            .thread_name("storage")
            .enable_all()
            .build();
        let runtime = runtime.expect("the system has threads to spare");
        Self { process: process::id(), handle: runtime.handle().clone(), runtime: Some(runtime) }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        match self.runtime.take() {
            // A plain drop waits for the threads, which panics inside another runtime.
            Some(runtime) if self.process == process::id() => runtime.shutdown_background(),
            of_parent => mem::forget(of_parent),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Tokio's and the futures crate's versions panic inside another executor, which is where a query calls from.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(tokio::task::unconstrained(future));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
