//! Sharing work and state between threads.

use std::{
    num::NonZero,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use crate::Result;

/// Ignores poison: a panic elsewhere already ends its own work, and clean-up must still get through.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value, once no other thread has it.
pub fn unshared<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Works on the calling thread too, and starts no further task after a failure.
pub fn in_parallel<T: Send>(tasks: Vec<T>, threads: usize, work: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    let threads = threads.min(tasks.len());
    let (queue, failure) = (Mutex::new(tasks.into_iter()), OnceLock::new());
    let next = || failure.get().is_none().then(|| lock(&queue).next()).flatten();
    let drain = || {
        if let Err(error) = std::iter::from_fn(&next).try_for_each(&work) {
            failure.get_or_init(|| error);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(drain);
        }
        drain();
    });
    failure.into_inner().map_or(Ok(()), Err)
}

pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
