//! Errors and JSON on their way between Rust and Python.

use lakegate::{Error, OptionMap, Report, Result, Spell, Spelling, error};
use lakegate_alerts::Alerting;
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::spelling::spelling_of;

pyo3::create_exception!(lakegate._native, Failure, pyo3::exceptions::PyException);

/// A report's JSON, and the error if the request was refused.
pub type Answer = (String, Option<LibraryError>);

/// An error that has yet to be spelled. It is a [`Failure`]'s only argument.
#[pyclass(frozen, module = "lakegate._native")]
pub struct LibraryError(pub Error);

#[pymethods]
impl LibraryError {
    #[getter]
    fn kind(&self) -> String {
        json!(self.0.kind()).as_str().unwrap_or_default().into()
    }

    fn json(&self, front_end: &str) -> String {
        to_json(&self.0.clone().spelled(spelling_of(front_end)))
    }
}

pub(crate) fn raised(error: Error) -> PyErr {
    Failure::new_err((LibraryError(error),))
}

/// Runs `work` while other Python threads do.
pub(crate) fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(raised)
}

pub(crate) fn answer(report: &impl Serialize, refusal: Option<Error>) -> Answer {
    (to_json(report), refusal.map(LibraryError))
}

pub(crate) fn write_answer(report: Report, spelling: &dyn Spelling) -> Answer {
    let report = report.spelled(spelling);
    answer(&report, report.error.clone())
}

/// Warns through Python's `logging`. The calling thread must not hold the GIL while it waits for this one.
pub(crate) fn warn(text: &str) {
    Python::attach(|py| {
        let logger = py.import("logging").and_then(|logging| logging.call_method1("getLogger", ("lakegate",)));
        if let Err(error) = logger.and_then(|logger| logger.call_method1("warning", ("%s", text))) {
            error.write_unraisable(py, None);
        }
    });
}

/// Runs `work`, and then waits for its alerts.
pub(crate) fn with_alerts<T>(alerting: Option<Alerting>, work: impl FnOnce() -> T) -> T {
    let done = work();
    alerting.and_then(|mut alerting| alerting.finish()).inspect(|warning| warn(warning));
    done
}

pub(crate) fn options_from(json: &str) -> Result<OptionMap> {
    serde_json::from_str(json).map_err(|cause| error!(InvalidOption, "the options cannot be read: {cause}", cause))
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
