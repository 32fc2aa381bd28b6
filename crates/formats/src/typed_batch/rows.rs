//! An Arrow batch in lakegate's own types, and its decoder.

use std::sync::Arc;

use arrow::{array::RecordBatch, error::ArrowError};
use lakegate_rules::{FieldPath, Findings, Schema};

use crate::{
    BatchBuilder, DecodeError, Decoder, Nulls, Record, RowChange,
    arrow_values::ArrayReader,
    body::CountedConversion,
    columns::{count_lost_nanoseconds, declared_schema_for, decode_extensions, reshape},
};

pub struct TypedBatch {
    /// The batch's own schema, and the batch in the Arrow types of that schema.
    pub schema: Arc<Schema>,
    pub batch: RecordBatch,
    pub first_line: u64,
    pub changes: Vec<RowChange>,
    conversions: Vec<CountedConversion>,
    /// The fields that were left out, for having no type.
    untyped: Vec<FieldPath>,
}

impl TypedBatch {
    pub fn new(
        batch: &RecordBatch,
        first_line: u64,
        mut conversions: Vec<CountedConversion>,
        table: &Schema,
    ) -> Result<Self, ArrowError> {
        let batch = &decode_extensions(batch)?;
        let (schema, untyped) = declared_schema_for(batch.schema_ref(), table).map_err(ArrowError::SchemaError)?;
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            count_lost_nanoseconds(&FieldPath::of(field.name()), array, &mut conversions)?;
        }
        Ok(Self {
            batch: reshape(batch, &schema)?,
            schema: Arc::new(schema),
            first_line,
            changes: Vec::new(),
            conversions,
            untyped,
        })
    }

    /// Rows of a table, whose columns are among those of `schema`.
    pub fn stored(batch: &RecordBatch, schema: &Schema) -> Self {
        let (schema, batch) = (Arc::new(schema.clone()), batch.clone());
        Self { schema, batch, first_line: 0, changes: Vec::new(), conversions: Vec::new(), untyped: Vec::new() }
    }

    /// Adds what was converted or left out before any value was validated.
    pub fn add_findings(&self, findings: &mut Findings) {
        findings.conversions.extend(self.conversions.iter().cloned());
        findings.untyped.extend(self.untyped.iter().cloned());
    }
}

pub struct RowDecoder<'a>(pub &'a ArrayReader<'a>, pub &'a [RowChange]);

impl Decoder for RowDecoder<'_> {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        let mut record = Record::default();
        Ok(out.each_record(from, |out, row| {
            record.clear();
            self.0.write(row.start, Nulls::Omitted, &mut record);
            self.1.get(row.start).into_iter().for_each(|change| out.set_change(change.clone()));
            out.push(row, &record);
        }))
    }
}
