//! A merge's source. It is read once, so that every clause sees the same rows.

use std::sync::Arc;

use arrow::{
    array::{AsArray, BooleanArray, RecordBatch},
    compute::filter_record_batch,
    datatypes::{Field, Int64Type, Schema as ArrowSchema, SchemaRef},
};
use datafusion::{catalog::TableProvider, datasource::MemTable};
use lakegate::{Code, Error, Result, error};
use lakegate_formats::BY_VALUE_KEY;

use crate::{
    errors::from_datafusion,
    insert::is_typed,
    query::PlannedQuery,
    scan::{SOURCE_ROW_COLUMN, with_numbers},
};

pub struct SourceRows {
    pub planned: PlannedQuery,
    /// The query's columns, and then each row's number.
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl SourceRows {
    pub fn read(planned: PlannedQuery) -> Result<Self> {
        if planned.reads_a_stream() {
            return Err(error!(UnsupportedSql, "a MERGE from Kafka is not supported")
                .with_hint("give the table a PRIMARY KEY, which makes INSERT INTO an upsert"));
        }
        let (mut batches, mut count) = (Vec::new(), 0);
        let empty = RecordBatch::new_empty(planned.plan.schema().inner().clone());
        for batch in planned.batches(&planned.plan)? {
            let (batch, first) = (batch?, count);
            count += batch.num_rows() as i64;
            batches.push(with_numbers(&batch, [(SOURCE_ROW_COLUMN, (first..count).collect())])?);
        }
        let shape = batches.first().cloned().map_or_else(|| with_numbers(&empty, [(SOURCE_ROW_COLUMN, vec![])]), Ok)?;
        let field = |(index, field): (usize, &Arc<Field>)| {
            let by_value = index < planned.columns.len() && !is_typed(&planned.plan, index);
            let metadata = by_value.then(|| (BY_VALUE_KEY.to_owned(), String::new()));
            Field::clone(field).with_metadata(metadata.into_iter().collect::<std::collections::HashMap<_, _>>())
        };
        let schema = Arc::new(ArrowSchema::new(Vec::from_iter(shape.schema().fields().iter().enumerate().map(field))));
        Ok(Self { planned, schema, batches })
    }

    /// Each column's name as the source spells it, and its field in queries.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.planned.columns.iter().zip(self.schema.fields()).map(|(column, field)| (column.name.as_str(), &**field))
    }

    /// The rows whose numbers are wanted.
    pub fn table(&self, is_wanted: impl Fn(u64) -> bool) -> Result<Arc<dyn TableProvider>> {
        let wanted = |batch: &RecordBatch| {
            let numbers = batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>();
            let batch = filter_record_batch(batch, &BooleanArray::from_unary(numbers, |row| is_wanted(row as u64)))?;
            RecordBatch::try_new(self.schema.clone(), batch.columns().to_vec())
        };
        let batches =
            self.batches.iter().map(wanted).collect::<Result<_, _>>().map_err(Error::coded(Code::QueryFailed));
        Ok(Arc::new(MemTable::try_new(self.schema.clone(), vec![batches?]).map_err(from_datafusion)?))
    }
}
