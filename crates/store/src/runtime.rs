//! Waits for futures from blocking code.

use std::{
    mem,
    pin::pin,
    process,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use lakegate_error::threads::lock;
use tokio::runtime::{Builder, Handle};

/// A Tokio runtime that starts on first use, and again after a fork. It can be waited on and dropped in async code.
pub struct Runtime {
    thread_name: &'static str,
    threads: usize,
    started: Mutex<Option<Started>>,
}

struct Started {
    process: u32,
    /// None only while it is dropped.
    runtime: Option<tokio::runtime::Runtime>,
    handle: Handle,
}

impl Runtime {
    pub fn new(thread_name: &'static str, threads: usize) -> Self {
        Self { thread_name, threads, started: Mutex::default() }
    }

    pub fn handle(&self) -> Handle {
        let mut started = lock(&self.started);
        // A forked process, as Python makes them, has none of its parent's threads.
        started.take_if(|started| started.process != process::id());
        started.get_or_insert_with(|| Started::new(self.thread_name, self.threads)).handle.clone()
    }

    /// Runs a future that needs sockets, timers or tasks.
    pub fn wait<F: Future>(&self, future: F) -> F::Output {
        let handle = self.handle();
        let _entered = handle.enter();
        block_on(future)
    }
}

impl Started {
    fn new(thread_name: &str, threads: usize) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name(thread_name).enable_all().build();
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
