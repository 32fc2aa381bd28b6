//! Commands that take a table or a whole warehouse.

use lakegate::{Context, Result, TableHandle, Tables};
use serde::Serialize;

use crate::output::{Exit, Output};

#[derive(Serialize)]
struct Named<T> {
    table: String,
    #[serde(flatten)]
    report: T,
}

/// Shows each table's report as it is done. A table that fails does not stop the others.
pub fn each_table<T: Serialize + Clone>(
    context: &Context,
    location: &str,
    out: &mut Output,
    work: impl Fn(&TableHandle) -> Result<T>,
    show: impl Fn(&mut Output, &str, &T),
) -> Result<(Exit, Vec<T>)> {
    let root = context.table(location)?;
    let tables = Tables::at(&root, |handle| {
        let table = if handle.location() == root.location() { location } else { handle.location() }.to_owned();
        let report = work(handle)?;
        if !out.json {
            show(out, &table, &report);
            out.flush();
        }
        Ok(Named { table, report })
    })?;
    match &tables {
        Tables::One(only) if out.json => out.object(&only.report),
        _ if out.json => out.object(&tables),
        _ => {}
    }
    Ok((out.failures(tables.failures()), tables.reports().iter().map(|it| it.report.clone()).collect()))
}
