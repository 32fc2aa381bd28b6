//! Reading quarantined batches again, and taking records out of them.

use std::{borrow::Cow, io::Read, sync::Arc};

use lakegate_formats::{
    Declared, Input, InputId, Syntax,
    csv::{ColumnFormat, CsvOptions},
};
use lakegate_rules::Schema;

use crate::{
    Error, Result, Store,
    ledger::{QuarantineFiles, QuarantinedBatch, QuarantinedRecord},
    transaction::Transaction,
};

/// How to read a batch's records again. `schema` replaces the declared one, and `given` adds to the CSV options.
pub(crate) fn readable(batch: &QuarantinedBatch, schema: Option<&Schema>, given: &CsvOptions) -> Arc<Input> {
    let mut input = Input { id: InputId::unique(), ..Input::clone(&batch.input) };
    input.date_formats.splice(0..0, given.date_formats.iter().cloned());
    if let Some((query, schema)) = input.query.as_mut().zip(schema.cloned()) {
        Arc::make_mut(query).source.schema = schema;
    } else if let Some(schema) = schema.cloned() {
        // The values keep the types that they came with.
        input.typing = input.effective_typing();
        input.declared = Some(Declared { schema, typed: input.declared.is_some_and(|declared| declared.typed) });
    }
    if let Syntax::Csv(csv) = &mut input.syntax {
        csv.options.decimal = given.decimal.or(csv.options.decimal);
        csv.options.date_order = given.date_order.or(csv.options.date_order);
        csv.options.date_formats.splice(0..0, given.date_formats.iter().cloned());
        // The file is gone, so a column that was never scanned stays unsettled.
        csv.column_formats.get_or_insert_with(|| vec![ColumnFormat::given(&csv.options); csv.header.len()]);
    }
    Arc::new(input)
}

/// All of a record, even if it has a file of its own.
pub(crate) fn whole_bytes<'a>(store: &Store, record: &'a QuarantinedRecord) -> Result<Cow<'a, [u8]>> {
    let (Some(mut file), mut bytes) = (record.spool(store)?, Vec::new()) else {
        return Ok(Cow::Borrowed(&record.bytes));
    };
    file.read_to_end(&mut bytes).map_err(|cause| Error::storage("read a quarantined record", cause))?;
    Ok(bytes.into())
}

/// A copy of a batch without the records that leave.
pub(crate) fn remainder(
    store: &Store,
    batch: &QuarantinedBatch,
    leaves: impl Fn(&QuarantinedRecord) -> bool,
) -> Result<QuarantineFiles> {
    let mut files = QuarantineFiles::new(store);
    for record in batch.read(store)? {
        let record = record?;
        if !leaves(&record) {
            files.push(&batch.input, record)?;
        }
    }
    files.close().map(|()| files)
}

/// Puts what remains of a batch in its place.
pub(crate) fn replace_batch(
    batch: &QuarantinedBatch,
    remainder: &QuarantineFiles,
    transaction: &mut Transaction<'_>,
) -> Result<()> {
    transaction.ledger.release(batch);
    for rest in remainder.batches() {
        rest.check_not_vacuumed(transaction.handle)?;
        let QuarantinedBatch { number, quarantined_at, origin, first_arrival, .. } = batch.clone();
        transaction.ledger.quarantine(QuarantinedBatch {
            number,
            quarantined_at,
            origin,
            first_arrival,
            ..rest.clone()
        });
    }
    Ok(())
}
