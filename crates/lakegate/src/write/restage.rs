//! A job's own files as its input, for when the table has changed and the tasks cannot be run again.

use std::sync::Arc;

use arrow::array::RecordBatch;
use lakegate_delta::{AddFile, Metadata, read_uncommitted};
use lakegate_formats::{
    Body, Chunk, Declared, Input, LINEAGE_COLUMNS, Records,
    columns::{arrow_schema, reshape_to},
};
use lakegate_rules::{DataType, Field, NameRules, Policy, Schema};

use super::{ConversionCount, Description, Report, batches::typed_input, stage::Staged};
use crate::{
    Code, Error, Result, Store, keys::StagedChanges, ledger::QuarantinedBatch, quarantine_batches::whole_bytes,
};

const QUARANTINED_BYTES: usize = 1 << 20;

pub type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk>> + Send + 'a>;

pub struct Restaging {
    base: Metadata,
    schema: Schema,
    files: Vec<AddFile>,
    changes: Option<StagedChanges>,
    quarantined: Vec<QuarantinedBatch>,
    conversions: Vec<ConversionCount>,
    /// That of the valid rows, which have the job's columns in the types that they were stored in.
    input: Arc<Input>,
    columns: Schema,
}

impl Restaging {
    /// None if the files do not tell the input: a rescued value has lost its type, and a quarantined change its turn.
    pub fn of(staged: Staged, declared: &[Declared], has_lineage: bool) -> Option<Self> {
        let is_out_of_order = staged.changes.is_some() && staged.findings.quarantined > 0;
        let ([declared], false) = (declared, staged.findings.rescued > 0 || is_out_of_order) else { return None };
        let mut own =
            NameRules::new(&Policy::from_readable_properties(&staged.base.properties), &[]).translate(&declared.schema);
        own.fields
            .extend(LINEAGE_COLUMNS.map(|(name, kind)| Field::new(name, kind)).into_iter().filter(|_| has_lineage));
        let columns = shared_fields(&staged.schema, &own);
        let input = Arc::new(Input { keeps_hashes: true, ..typed_input("the job's rows", columns.clone()) });
        let Staged { base, schema, findings, files, changes, quarantined, .. } = staged;
        let counts =
            findings.conversions.into_iter().map(|((path, kind), count)| ConversionCount { path, kind, count });
        let (files, quarantined) = (files.all().to_vec(), quarantined.batches().to_vec());
        Some(Self { base, schema, files, changes, quarantined, conversions: counts.collect(), input, columns })
    }

    pub fn describe(&self) -> Description {
        let quarantined = self.quarantined.first().map(|batch| &*batch.input);
        let inputs = [&*self.input].into_iter().chain(quarantined);
        Description {
            declared: inputs.filter_map(|input| input.declared.clone()).collect(),
            has_lineage: quarantined.is_some_and(|input| input.lineage),
            size_hint: self.files.iter().map(|file| file.size).sum(),
            ..Description::default()
        }
    }

    pub fn chunks(self: Arc<Self>, store: &Store) -> Chunks<'_> {
        let (this, files) = (self.clone(), self.files.clone());
        let from_files =
            files.into_iter().flat_map(move |file| flatten(read_uncommitted(store, &this.base, &this.schema, &file)));
        let (this, places) = (self.clone(), 0..self.changes.as_ref().map_or(0, |it| it.batch_count()));
        let from_changes = places.filter_map(move |place| Some(this.changes.as_ref()?.get(place).map(|it| it.rows)));
        let (quarantined, mut line) = (self.quarantined.clone(), 1);
        let rows = from_files.chain(from_changes).map(move |rows: Result<RecordBatch>| {
            let rows = reshape_to(&rows?, &arrow_schema(&self.columns)).map_err(Error::coded(Code::Internal))?;
            let first_line = line;
            line += rows.num_rows() as u64;
            Ok(Chunk { input: self.input.clone(), body: Body::batch(rows, first_line) })
        });
        Box::new(rows.chain(quarantined.into_iter().flat_map(move |batch| flatten(records_of(store, batch)))))
    }

    /// The values that the tasks converted are now stored ones, and must still be counted.
    pub fn annotate(&self, report: &mut Report) {
        report.conversions.extend(self.conversions.iter().cloned());
    }
}

fn flatten<T>(items: Result<impl Iterator<Item = Result<T>>>) -> impl Iterator<Item = Result<T>> {
    let failure = items.as_ref().err().cloned();
    items.into_iter().flatten().chain(failure.map(Err))
}

fn records_of(store: &Store, batch: QuarantinedBatch) -> Result<impl Iterator<Item = Result<Chunk>>> {
    let mut unread = batch.read(store)?;
    let mut next = move || {
        let mut records = Records::default();
        while records.byte_len() < QUARANTINED_BYTES
            && let Some(record) = unread.next().transpose()?
        {
            records.push(record.line, &whole_bytes(store, &record)?);
        }
        Ok((!records.is_empty()).then(|| Chunk { input: batch.input.clone(), body: Body::Records(records) }))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// The fields of `stored` that `own` has too, with nothing but their names and types.
fn shared_fields(stored: &Schema, own: &Schema) -> Schema {
    let shared = |field: &Field| {
        Some(Field::new(&field.name, shared_type(&field.data_type, &own.field(&field.name)?.data_type)))
    };
    Schema::new(stored.fields.iter().filter_map(shared).collect())
}

fn shared_type(stored: &DataType, own: &DataType) -> DataType {
    if let (DataType::Struct(stored), DataType::Struct(own)) = (stored, own) {
        return DataType::Struct(shared_fields(stored, own));
    }
    let mut shared = stored.clone();
    if let Some((item, (_, own))) = shared.item_mut().zip(own.item()) {
        *item = shared_type(item, own);
    }
    shared
}
