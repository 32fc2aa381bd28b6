//! Waits for the object store's futures from blocking code.

use std::{
    pin::pin,
    process,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::threads::lock;

/// Drives connections, timers and the parts of uploads. It starts on first use, so a table on disk never pays for it.
pub(super) fn handle() -> Handle {
    static STARTED: Mutex<Option<(u32, &Runtime)>> = Mutex::new(None);
    let mut started = lock(&STARTED);
    // A forked process, as Python makes them, has none of its parent's threads.
    started.take_if(|(owner, _)| *owner != process::id());
    let (_, runtime) = started.get_or_insert_with(|| {
        let threads = crate::write::available_threads().min(4);
        let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name("storage").enable_all().build();
        (process::id(), Box::leak(Box::new(runtime.expect("the system has threads to spare"))))
    });
    runtime.handle().clone()
}

/// Runs a future that needs the network.
pub(super) fn wait<F: Future>(future: F) -> F::Output {
    let handle = handle();
    let _entered = handle.enter();
    block_on(future)
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Tokio's and the futures crate's versions panic inside another executor, which is where a query calls from.
pub(super) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(tokio::task::unconstrained(future));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
