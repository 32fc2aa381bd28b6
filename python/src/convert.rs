//! Errors and JSON on their way between Rust and Python.

use lakegate::{Error, ErrorKind, Result, error};
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

pyo3::create_exception!(lakegate._native, Failure, pyo3::exceptions::PyException);

pub(crate) fn raised(error: Error) -> PyErr {
    let kind = match error.kind() {
        ErrorKind::Refused => "refused",
        ErrorKind::Invalid => "invalid",
        ErrorKind::Unsupported => "unsupported",
        _ => "storage",
    };
    Failure::new_err((kind, error.to_string(), error.hint().map(ToString::to_string)))
}

/// Runs `work` while other Python threads do.
pub(crate) fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(raised)
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        error!(InvalidInput, "a message between the driver and an executor cannot be read: {cause}", cause)
            .with_hint("install the same release of lakegate on every machine")
    })
}
