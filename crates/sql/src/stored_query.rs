//! The query of an `INSERT … SELECT`, as the write path runs it on each batch of its source.

use arrow::{
    array::{BooleanArray, RecordBatch},
    compute::{filter_record_batch, interleave_record_batch},
};
use lakegate::{
    Code, Error, Result,
    expressions::{Projected, Projection, QueryInputs},
};
use lakegate_rules::fold;

use crate::{errors::from_datafusion, insert::TargetProjection, row_wise::RowWise};

pub struct StoredQuery {
    rows: RowWise,
    projection: TargetProjection,
    inputs: QueryInputs,
}

impl StoredQuery {
    pub fn new(rows: RowWise, projection: TargetProjection) -> Self {
        let ((columns, filter), names) = (rows.inputs(), projection.labels.fields().iter());
        let columns = names.map(|field| field.name().clone()).zip(columns).collect();
        Self { rows, projection, inputs: QueryInputs { columns, filter } }
    }
}

/// Runs a query on the rows that are picked. Its result numbers them as `batch` does.
fn run_on(query: &RowWise, batch: &RecordBatch, picked: BooleanArray) -> Result<Projected> {
    let rows = Vec::from_iter(picked.values().set_indices());
    let mut projected = query.run(&filter_record_batch(batch, &picked).map_err(Error::coded(Code::QueryFailed))?)?;
    let failed = projected.failures.iter_mut().map(|(row, _)| row);
    projected.sources.iter_mut().chain(failed).for_each(|row| *row = rows[*row]);
    Ok(projected)
}

impl Projection for StoredQuery {
    fn run(&self, batch: &RecordBatch) -> Result<Projected> {
        let projected = self.rows.run(batch)?;
        Ok(Projected { batch: self.projection.label(&projected.batch)?, ..projected })
    }

    fn run_changes(&self, batch: &RecordBatch, is_delete: &mut [bool], identity: &[String]) -> Result<Projected> {
        let upserts = run_on(&self.rows, batch, is_delete.iter().map(|it| Some(!it)).collect())?;
        is_delete.fill(true);
        let failed = upserts.failures.iter().map(|(row, _)| row);
        upserts.sources.iter().chain(failed).for_each(|row| is_delete[*row] = false);

        let is_wanted = |at: &usize| identity.iter().any(|name| fold(name) == fold(&self.inputs.columns[*at].0));
        let keys =
            self.rows.only((0..self.inputs.columns.len()).filter(is_wanted).collect()).map_err(from_datafusion)?;
        let deletes = run_on(&keys, batch, is_delete.iter().map(|it| Some(*it)).collect())?;

        let parts = [&deletes, &upserts].into_iter().enumerate();
        let places =
            parts.flat_map(|(part, it)| it.sources.iter().enumerate().map(move |(at, row)| (*row, (part, at))));
        let mut places = Vec::from_iter(places);
        places.sort_unstable();
        let (sources, picks): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        let rows = interleave_record_batch(&[&deletes.batch, &upserts.batch], &picks);
        let batch = self.projection.label(&rows.map_err(Error::coded(Code::QueryFailed))?)?;
        Ok(Projected { batch, sources, failures: [upserts.failures, deletes.failures].concat() })
    }

    fn inputs(&self) -> &QueryInputs {
        &self.inputs
    }
}
