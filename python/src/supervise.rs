//! Writes on other threads, while the calling one looks after Python.
//!
//! Only the calling thread can take a signal. It also pulls the batches, since a generator or a database cursor may be
//! bound to its thread, and what they raise must reach the caller as it is.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use arrow::array::RecordBatch;
use lakegate::{Result, error, write::BatchStream};
use lakegate_sql::Interrupt;
use pyo3::{prelude::*, types::PyIterator};

use crate::{capsule::import_batches, convert::raised};

const TICK: Duration = Duration::from_millis(50);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

enum Ask {
    Batch,
    Signals,
}

/// The calling thread, as the work sees it.
#[derive(Clone)]
pub struct Caller {
    asks: Sender<(Ask, Sender<Option<Vec<RecordBatch>>>)>,
    has_raised: Arc<AtomicBool>,
}

impl Caller {
    /// Fails once Python has raised. The caller gets that exception, not this error.
    pub fn check(&self) -> Result<()> {
        if self.has_raised.load(Ordering::SeqCst) { Err(error!(Interrupted, "the write was stopped")) } else { Ok(()) }
    }

    /// The same, but it sees a signal however recent.
    pub fn check_now(&self) -> Result<()> {
        self.ask(Ask::Signals).map(drop)
    }

    /// For SQL, which checks by itself.
    pub fn interrupt(&self) -> Interrupt {
        Interrupt(self.has_raised.clone())
    }

    fn ask(&self, ask: Ask) -> Result<Option<Vec<RecordBatch>>> {
        let (reply, answer) = mpsc::channel();
        let answer = self.asks.send((ask, reply)).ok().and_then(|()| answer.recv().ok());
        self.check()?;
        answer.ok_or_else(|| error!(Interrupted, "the thread that began the write is gone"))
    }

    pub fn batches(&self) -> BatchStream<'static> {
        let caller = self.clone();
        Box::new(std::iter::from_fn(move || caller.ask(Ask::Batch).transpose()).fuse().flat_map(
            |pulled| match pulled {
                Ok(batches) => batches.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            },
        ))
    }
}

/// `batches` is what [`Caller::batches`] gives.
pub fn supervise<T: Send>(
    py: Python<'_>,
    mut batches: Option<Bound<'_, PyIterator>>,
    work: impl FnOnce(&Caller) -> Result<T> + Send,
) -> PyResult<T> {
    let ((asks, asked), has_raised) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
    let (caller, asked) = (Caller { asks, has_raised: has_raised.clone() }, Mutex::new(asked));
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || work(&caller))?;
        let mut exception = None;
        loop {
            let asked = match py.detach(|| asked.lock().expect("only this thread takes it").recv_timeout(TICK)) {
                Err(RecvTimeoutError::Disconnected) => break,
                asked => asked.ok(),
            };
            let wanted = batches.as_mut().filter(|_| exception.is_none() && matches!(asked, Some((Ask::Batch, _))));
            let pull = |()| wanted.and_then(Iterator::next).map(|batch| import_batches(&batch?)).transpose();
            let pulled = py.check_signals().and_then(pull).unwrap_or_else(|error| {
                has_raised.store(true, Ordering::SeqCst);
                exception.get_or_insert(error);
                None
            });
            if let Some((_, reply)) = asked {
                let _ = reply.send(pulled);
            }
        }
        // Dropping a batch may need the GIL.
        let done = py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        exception.map_or_else(|| done.map_err(raised), Err)
    })
}
