//! The rows that one clause writes.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{AsArray, RecordBatch},
    datatypes::Int64Type,
};
use lakegate::{
    Code, Error, Result,
    write::{BatchStream, RowAddress},
};
use lakegate_formats::{Declared, Input, JsonForm, Syntax, Typing, input::checked_schema};
use roaring::RoaringTreemap;

use super::{
    picks::{Pick, Picks},
    queries::Queries,
    rescued::CarriedRescues,
};
use crate::{
    insert::TargetProjection,
    query::PlannedQuery,
    scan::{ADDRESS_COLUMN, SOURCE_ROW_COLUMN, Shown, row_address},
    script::{Action, Clause, When},
};

pub struct NewRows {
    /// Each clause is an input of its own, since two can give one column values of different types.
    pub input: Arc<Input>,
    query: Arc<PlannedQuery>,
    /// Its plan has one more column than its labels: the address of the row that is updated.
    projection: TargetProjection,
    rescues: Option<CarriedRescues>,
}

impl NewRows {
    pub fn of_clauses(queries: &Queries<'_>, picks: &Picks) -> Result<Vec<Self>> {
        let writing = queries.edit.clauses.iter().zip(0..).filter(|(it, _)| !matches!(it.action, Action::Delete));
        writing.map(|(clause, at)| Self::new(queries, clause, picks.rows.iter().filter(|it| it.clause == at))).collect()
    }

    fn new<'a>(queries: &Queries<'_>, clause: &Clause, picks: impl Iterator<Item = &'a Pick>) -> Result<Self> {
        let (mut by_file, mut source_rows) = (HashMap::<_, Vec<_>>::new(), RoaringTreemap::new());
        let (has_source, has_target) = (clause.when != When::NotMatchedBySource, clause.when != When::NotMatched);
        for &Pick { address, source_row, .. } in picks {
            by_file.entry(row_address(address).part).or_default().push((address, source_row));
            source_rows.insert(source_row as u64);
        }
        let source = queries.source.as_ref().filter(|_| has_source);
        let source = source.map(|source| source.table(|row| source_rows.contains(row))).transpose()?;
        let target = has_target.then(|| queries.target_rows(&queries.files, Shown::Only(by_file)));
        let (source_alias, alias) = (queries.source_alias(), queries.target_alias());
        let on = format!("ON {source_alias}.`{SOURCE_ROW_COLUMN}` = {alias}.`{SOURCE_ROW_COLUMN}`");
        let on = if has_source && has_target { on.as_str() } else { "" };
        let plan = |values: &[String]| queries.plan(values, source.clone(), target.clone(), on);

        let assignments = queries.assignments(clause)?;
        let mut row = queries.new_row(clause.when, &assignments);
        let address = if has_target { format!("{alias}.`{ADDRESS_COLUMN}`") } else { "CAST(NULL AS BIGINT)".into() };
        row.push((ADDRESS_COLUMN.into(), address));
        let (names, values): (Vec<_>, Vec<_>) = row.into_iter().unzip();
        let (query, columns) = (plan(&values)?, &queries.target.columns);
        let zone = queries.target.reads_in(query.zone);
        let mut projection = TargetProjection::new(&query.planner, query.plan.clone(), &names, columns, zone)?;
        if projection.depends_on_zone {
            query.zone.check()?;
        }
        let written = projection.labels.project(&Vec::from_iter(0..names.len() - 1));
        projection.labels = Arc::new(written.map_err(Error::coded(Code::Internal))?);
        projection.declared.fields.retain(|field| field.name != ADDRESS_COLUMN);

        let typing = checked_schema(&projection.labels).map_err(Error::coded(Code::ColumnMismatch))?;
        let declared = Some(Declared { schema: projection.declared.clone(), typed: true });
        let name = if has_target { "the updated rows" } else { "the inserted rows" };
        let input = Input::new(name.into(), Syntax::Json(JsonForm::Lines), declared);
        let input = Arc::new(Input { keeps_hashes: true, typing: Some(Typing::Schema(Arc::new(typing))), ..input });
        let rescues = if has_target { CarriedRescues::new(queries, &assignments, plan)? } else { None };
        Ok(Self { input, query, projection, rescues })
    }

    pub fn batches(&self) -> Result<BatchStream<'static>> {
        self.query.batches(&self.projection.plan)
    }

    /// One of those batches for the write path. It adds the stored row that each row replaces to `replaced`.
    pub fn finish(&self, batch: &RecordBatch, replaced: &mut Vec<Option<RowAddress>>) -> Result<RecordBatch> {
        let addresses = batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>();
        replaced.extend(addresses.iter().map(|address| address.map(row_address)));
        let rows = self.projection.label(batch)?;
        self.rescues.as_ref().map_or_else(|| Ok(rows.clone()), |rescues| rescues.carry(&rows))
    }
}
