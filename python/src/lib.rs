//! `lakegate._native`. Options arrive as the command's arguments, and reports leave as its JSON.

mod capsule;
mod context;
mod convert;
mod guard;
mod job;
mod records;
mod scan;
mod supervise;
mod write;

use std::ffi::OsString;

use lakegate_cli::embedded;
use pyo3::prelude::*;

use context::current_context;
use convert::detached;

#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| lakegate_cli::run(arguments))
}

/// A command's JSON lines, and whether it was refused.
#[pyfunction]
fn call(py: Python<'_>, arguments: Vec<String>) -> PyResult<(Vec<u8>, bool)> {
    detached(py, || embedded::call(&current_context(), &arguments)).map(|answer| (answer.json_lines, answer.is_refusal))
}

#[pyfunction]
fn read_file(py: Python<'_>, folder: &str, name: &str) -> PyResult<Option<Vec<u8>>> {
    detached(py, || Ok(current_context().store(folder)?.get(name)?.map(Vec::from)))
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        call,
        capsule::Stream,
        convert::Failure,
        job::{abort_job, commit_job, plan_job, stage_part},
        read_file, run,
        scan::Scan,
        write::{column_types, write_batches, write_files, write_records},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
