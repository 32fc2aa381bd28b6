//! The methods of `lakegate.Table`.

use lakegate::{ChangeReport, OptionMap, Request, Result, Spell, TableHandle, error, review::Decided};
use pyo3::prelude::*;

use crate::{
    context::Target,
    convert::{Answer, answer, detached, options_from},
    spelling::Keywords,
};

#[pyfunction]
pub fn call(py: Python<'_>, target: Target, method: &str, options: &str) -> PyResult<Answer> {
    detached(py, || dispatch(&target.table()?, method, &options_from(options)?))
}

fn request<R: Request>(options: &OptionMap) -> Result<R> {
    R::from_arguments(options)
}

fn dispatch(table: &TableHandle, method: &str, options: &OptionMap) -> Result<Answer> {
    let changed = |report: ChangeReport| {
        let refusal = report.error.clone();
        answer(&report.spelled(&Keywords), refusal)
    };
    let decided = |mut decided: Decided| {
        decided.replay.iter_mut().for_each(|replayed| replayed.report.spell(&Keywords));
        answer(&decided, None)
    };
    Ok(match method {
        "create" => answer(&table.create(request(options)?)?, None),
        "history" => answer(&table.history(request(options)?)?, None),
        "diff" => answer(&table.diff(request(options)?)?, None),
        "status" => answer(&table.status(request(options)?)?, None),
        "verify" => {
            let mut verification = table.verify()?;
            verification.found.spell(&Keywords);
            verification.error.spell(&Keywords);
            answer(&verification, verification.error.clone())
        }
        "policy" => {
            let mut report = table.policy(request(options)?)?;
            report.change.spell(&Keywords);
            answer(&report, report.change.as_ref().and_then(|change| change.error.clone()))
        }
        "alter" => changed(table.alter(request(options)?)?),
        "apply" => changed(table.apply(request(options)?)?),
        "rollback" => changed(table.rollback(request(options)?)?),
        "restore" => changed(table.restore(request(options)?)?),
        "consumers" => answer(&table.consumers(request(options)?)?, None),
        "erase" => answer(&table.erase(request(options)?, &[])?, None),
        "proposals" => answer(&table.proposals()?, None),
        "approve" => decided(table.approve(request(options)?)?),
        "reject" => decided(table.reject(request(options)?)?),
        "quarantine" => answer(&table.quarantine(request(options)?)?.records()?.collect::<Result<Vec<_>>>()?, None),
        "replay" => {
            let mut replayed = table.replay(request(options)?)?;
            replayed.report.spell(&Keywords);
            answer(&replayed, replayed.report.error.clone())
        }
        "discard" => answer(&table.discard(request(options)?)?, None),
        "optimize" => answer(&table.optimize(request(options)?)?, None),
        "vacuum" => answer(&table.vacuum(request(options)?)?, None),
        _ => return Err(error!(Internal, "a table has no method {method}")),
    })
}
