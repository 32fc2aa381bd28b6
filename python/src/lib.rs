//! `lakegate._native`. Options arrive as JSON objects, which the library reads as its requests. Reports leave as JSON.

mod capsule;
mod context;
mod convert;
mod guard;
mod job;
mod records;
mod scan;
mod spelling;
mod sql;
mod supervise;
mod table;
mod write;

use std::ffi::OsString;

use pyo3::prelude::*;

use context::Target;
use convert::{detached, raised};

/// The `lakegate` command.
#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| lakegate_cli::run(arguments))
}

#[pyfunction]
fn check_known(given: Vec<String>, known: Vec<String>) -> PyResult<()> {
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    lakegate::check_known(given.iter().map(String::as_str), &known).map_err(raised)
}

#[pyfunction]
fn read_file(py: Python<'_>, folder: Target, name: &str) -> PyResult<Option<Vec<u8>>> {
    detached(py, || Ok(folder.context().store(&folder.location)?.get(name)?.map(Vec::from)))
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        capsule::Stream,
        check_known,
        convert::{Failure, LibraryError},
        job::{abort_job, commit_job, plan_job, stage_part},
        read_file, run,
        scan::Scan,
        sql::{edit_rows, run_sql},
        table::call,
        write::{Write, column_types, write_batches, write_files, write_records},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
