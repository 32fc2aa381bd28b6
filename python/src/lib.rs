//! `lakegate._native`. Options arrive as the command's arguments, and reports leave as its JSON.

mod capsule;
mod guard;
mod job;
mod records;
mod scan;
mod supervise;
mod write;

use std::ffi::OsString;

use lakegate::{Error, ErrorKind, Result, Store};
use lakegate_cli::embedded;
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

pyo3::create_exception!(lakegate._native, Failure, pyo3::exceptions::PyException);

fn raised(Error { kind, message, hint }: Error) -> PyErr {
    let kind = match kind {
        ErrorKind::Refused => "refused",
        ErrorKind::Invalid => "invalid",
        ErrorKind::Unsupported => "unsupported",
        _ => "storage",
    };
    Failure::new_err((kind, message, hint))
}

/// Runs `work` while other Python threads do.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(raised)
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        Error::invalid(format!("a message between the driver and an executor cannot be read: {cause}"))
            .with_hint("install the same release of lakegate on every machine")
    })
}

#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| lakegate_cli::run(arguments))
}

/// A command's JSON lines, and whether it was refused.
#[pyfunction]
fn call(py: Python<'_>, arguments: Vec<String>) -> PyResult<(Vec<u8>, bool)> {
    detached(py, || embedded::call(&arguments)).map(|answer| (answer.json_lines, answer.is_refusal))
}

#[pyfunction]
fn read_file(py: Python<'_>, folder: &str, name: &str) -> PyResult<Option<Vec<u8>>> {
    detached(py, || Ok(Store::open(folder)?.get(name)?.map(Vec::from)))
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        Failure, call,
        capsule::Stream,
        job::{abort_job, commit_job, plan_job, stage_part},
        read_file, run,
        scan::Scan,
        write::{column_types, write_batches, write_files, write_records},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        lakegate_sql::install();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
