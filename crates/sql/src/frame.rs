//! A program's own rows, as a table that statements can read.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::{catalog::TableProvider, datasource::MemTable};
use lakegate::{Code, Error, Result, error};
use lakegate_formats::columns::{count_lost_nanoseconds, declared_schema_for, decode_extensions, reshape_to};
use lakegate_rules::{FieldPath, Schema};

use crate::{errors::from_datafusion, planner::Planner};

#[derive(Clone)]
pub struct Frame {
    pub columns: Schema,
    batches: Vec<RecordBatch>,
}

impl Frame {
    /// The first batch, which may have no rows, gives the columns.
    pub fn new(batches: &[RecordBatch]) -> Result<Self> {
        let batches = batches.iter().map(decode_extensions).collect::<Result<Vec<_>, _>>();
        let (batches, mut lost) = (batches.map_err(Error::coded(Code::UnsupportedType))?, Vec::new());
        let first = batches.first().ok_or_else(|| error!(InvalidInput, "the rows have no schema"))?;
        let (mut columns, untyped) = declared_schema_for(first.schema_ref(), &Schema::default())
            .map_err(|cause| Error::of(Code::UnsupportedType, cause))?;
        if let Some(path) = untyped.first() {
            return Err(error!(UnsupportedType, "{path} has only nulls, and so no type", path)
                .with_hint("cast it to its column's type"));
        }
        columns.fields.iter_mut().for_each(|field| field.nullable = true);
        for (field, values) in batches.iter().flat_map(|it| it.schema_ref().fields().iter().zip(it.columns())) {
            count_lost_nanoseconds(&FieldPath::of(field.name()), values, &mut lost)
                .map_err(Error::coded(Code::UnsupportedType))?;
        }
        match lost.first() {
            Some(((path, _), _)) => {
                Err(error!(UnsupportedType, "{path} has nanoseconds, which a timestamp would lose", path)
                    .with_hint("round it to microseconds first"))
            }
            None => Ok(Self { columns, batches }),
        }
    }

    pub fn table(&self, planner: &Planner) -> Result<Arc<dyn TableProvider>> {
        let schema = planner.schema(&self.columns);
        let batches = self.batches.iter().map(|batch| reshape_to(batch, &schema)).collect::<Result<_, _>>();
        let batches = batches.map_err(Error::coded(Code::UnsupportedType))?;
        Ok(Arc::new(MemTable::try_new(schema, vec![batches]).map_err(from_datafusion)?))
    }
}
