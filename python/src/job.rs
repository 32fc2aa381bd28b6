//! The steps of a Spark job. Jobs and parts travel as JSON.

use arrow::array::RecordBatchReader;
use lakegate::write::{Job, JobPlan, Sequence};
use pyo3::prelude::*;

use crate::{
    capsule::import,
    convert::{Answer, answer, detached, from_json, to_json, write_answer},
    supervise::supervise,
    write::Write,
};

/// The job, or else the report of its refusal.
#[pyfunction]
pub fn plan_job(write: &Write, empty: &Bound<'_, PyAny>) -> PyResult<Answer> {
    let (schema, load) = (import(empty)?.schema(), &write.load);
    detached(empty.py(), || {
        let source = write.stream_source(&schema, Box::new(std::iter::empty()))?;
        Ok(match write.alerting(|| Job::plan(&load.table, &source, &load.options))? {
            JobPlan::Ready(job) => answer(&job, None),
            JobPlan::Refused(report) => write_answer(*report, write.spelling),
        })
    })
}

#[pyfunction]
pub fn stage_part(write: &Write, job: &str, empty: &Bound<'_, PyAny>, batches: &Bound<'_, PyAny>) -> PyResult<String> {
    let (schema, load) = (import(empty)?.schema(), &write.load);
    supervise(empty.py(), Some(batches.try_iter()?), |caller| {
        let mut source = write.stream_source(&schema, caller.batches())?;
        from_json::<Job>(job)?.stage(&load.table, &mut source, &load.options).map(|part| to_json(&part))
    })
}

#[pyfunction]
pub fn commit_job(
    py: Python<'_>,
    write: &Write,
    job: &str,
    parts: Vec<String>,
    sequence: Option<(String, i64)>,
) -> PyResult<Answer> {
    detached(py, || {
        let (job, load) = (from_json::<Job>(job)?, &write.load);
        let parts = parts.iter().map(|part| from_json(part)).collect::<lakegate::Result<_>>()?;
        let sequence = sequence.map(|(writer, number)| Sequence { writer, number });
        let report = write.alerting(|| job.commit(&load.table, parts, sequence.as_ref(), &load.options))?;
        Ok(write_answer(report, write.spelling))
    })
}

#[pyfunction]
pub fn abort_job(py: Python<'_>, write: &Write, job: &str) -> PyResult<()> {
    detached(py, || from_json::<Job>(job)?.abort(&write.load.table))
}
