//! The steps of a Spark job. Each takes the arguments of `load`, and jobs and parts travel as JSON.

use arrow::array::RecordBatchReader;
use lakegate::{
    Result,
    write::{Job, JobPlan, Recent, Sequence},
};
use lakegate_cli::LoadRequest;
use pyo3::prelude::*;

use crate::{
    capsule::import,
    context::current_context,
    convert::{detached, from_json, to_json},
    supervise::supervise,
    write::stream_source,
};

fn request(arguments: &[String], is_stream: bool) -> Result<LoadRequest> {
    let mut request = LoadRequest::parse(&current_context(), arguments)?;
    if is_stream {
        (request.options.stream, request.options.history_name) = (Some(Recent::default()), "STREAMING UPDATE");
    }
    Ok(request)
}

/// The job, or else the report of its refusal.
#[pyfunction]
pub fn plan_job(arguments: Vec<String>, is_stream: bool, empty: &Bound<'_, PyAny>) -> PyResult<(bool, String)> {
    let schema = import(empty)?.schema();
    detached(empty.py(), || {
        let request = request(&arguments, is_stream)?;
        let source = stream_source(&request, &schema, Box::new(std::iter::empty()))?;
        Ok(match request.alerting(|| Job::plan(&request.handle, &source, &request.options))? {
            JobPlan::Ready(job) => (true, to_json(&job)),
            JobPlan::Refused(report) => (false, to_json(&report)),
        })
    })
}

#[pyfunction]
pub fn stage_part(
    arguments: Vec<String>,
    is_stream: bool,
    job: &str,
    empty: &Bound<'_, PyAny>,
    batches: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let schema = import(empty)?.schema();
    supervise(empty.py(), Some(batches.try_iter()?), |caller| {
        let request = request(&arguments, is_stream)?;
        let mut source = stream_source(&request, &schema, caller.batches())?;
        from_json::<Job>(job)?.stage(&request.handle, &mut source, &request.options).map(|part| to_json(&part))
    })
}

#[pyfunction]
pub fn commit_job(
    py: Python<'_>,
    arguments: Vec<String>,
    is_stream: bool,
    job: &str,
    parts: Vec<String>,
    sequence: Option<(String, i64)>,
) -> PyResult<String> {
    detached(py, || {
        let (request, job) = (request(&arguments, is_stream)?, from_json::<Job>(job)?);
        let parts = parts.iter().map(|part| from_json(part)).collect::<Result<_>>()?;
        let sequence = sequence.map(|(writer, number)| Sequence { writer, number });
        request
            .alerting(|| job.commit(&request.handle, parts, sequence.as_ref(), &request.options))
            .map(|it| to_json(&it))
    })
}

#[pyfunction]
pub fn abort_job(py: Python<'_>, arguments: Vec<String>, job: &str) -> PyResult<()> {
    detached(py, || from_json::<Job>(job)?.abort(&LoadRequest::parse(&current_context(), &arguments)?.handle))
}
