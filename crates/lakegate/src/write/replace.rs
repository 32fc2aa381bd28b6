//! Taking out the rows that a write with a predicate replaces.

use arrow::{
    array::{Array, AsArray, BooleanArray, RecordBatch},
    compute::{filter_record_batch, not, prep_null_mask_filter},
    error::ArrowError,
};
use lakegate_delta::{AddFile, Metadata, Rewritten};
use lakegate_formats::{
    columns::{arrow_schema, reshape_to},
    rescued_waiting,
};
use lakegate_rules::{DataType, Waiting};

use crate::{
    Error, Result, Table, error,
    expressions::{Evaluated, Expression},
    rewrite::{Loss, Rewrite, Rewrites, answers_for},
    transaction::{DataChange, Transaction},
};

pub struct Removal<'a> {
    pub table: &'a Table,
    pub predicate: &'a str,
    /// The table's metadata after the write.
    pub metadata: &'a Metadata,
    /// Whether that needs every file that stays to be written again.
    pub recasts: bool,
    pub threads: usize,
}

impl Removal<'_> {
    /// Removes the files that match whole, and writes those that match in part again without the rows that do.
    pub fn add_to(&self, transaction: &mut Transaction<'_>, rewrites: &mut Rewrites) -> Result<()> {
        let Self { table, predicate, metadata, recasts, threads } = *self;
        let (engine, zone) = (table.engine().require("a predicate")?, table.policy()?.time_zone);
        let expression = engine.expression(predicate, table.schema(), &DataType::Boolean, zone)?;
        let counts_rescued = table.ledger.intake.rescued != Waiting::default();
        let losses = rewrites.losses.update_in_bulk(&table.snapshot, (predicate.into(), counts_rescued), |files| {
            let may_match = engine.may_match(predicate, &table.snapshot, files, zone)?;
            answers_for(&Vec::from_iter(files.iter().zip(may_match)), threads, |&(file, may_match)| match may_match {
                true => self.loss(&*expression, file, counts_rescued),
                false => Ok(Loss { keeps_rows: true, ..Loss::default() }),
            })
        })?;
        let (mut removed, mut files, mut no_longer_waiting) = (Vec::new(), Vec::new(), Waiting::default());
        for (file, Loss { loses_rows, keeps_rows, waiting }) in losses {
            no_longer_waiting.merge(waiting);
            match keeps_rows {
                false => removed.push(file.clone()),
                true => files.extend((*loses_rows || recasts).then(|| file.clone())),
            }
        }
        transaction.ledger.intake.rescued.subtract(&no_longer_waiting);
        transaction.remove(removed, DataChange::Yes);
        transaction.commit.parameters.insert("predicate".into(), predicate.into());
        let target = arrow_schema(&metadata.schema);
        let transform = |batch: RecordBatch| {
            let kept = self.kept(&*expression, &batch)?;
            let rows = filter_record_batch(&batch, &kept).and_then(|rows| reshape_to(&rows, &target));
            Ok(Rewritten::Filtered { rows: rows.map_err(|cause| self.failure(cause))?, kept })
        };
        rewrites.replace(
            Rewrite { table, files, metadata, transform: &transform, rows: DataChange::Yes, threads },
            transaction,
        )
    }

    fn loss(&self, expression: &dyn Expression, file: &AddFile, counts_rescued: bool) -> Result<Loss> {
        let mut loss = Loss::default();
        for batch in self.table.snapshot.read_file(file)? {
            let batch = batch?;
            let kept = self.kept(expression, &batch)?;
            loss.loses_rows |= kept.false_count() > 0;
            loss.keeps_rows |= kept.true_count() > 0;
            if counts_rescued {
                let lost = not(&kept).and_then(|lost| filter_record_batch(&batch, &lost));
                loss.waiting.merge(&rescued_waiting(&lost.map_err(|cause| self.failure(cause))?, self.table.schema()));
            } else if loss.loses_rows && loss.keeps_rows {
                break;
            }
        }
        Ok(loss)
    }

    fn failure(&self, cause: ArrowError) -> Error {
        Error::storage(format!("rewrite {}", self.table.location()), cause)
    }

    /// A row for which the predicate is null stays.
    fn kept(&self, expression: &dyn Expression, batch: &RecordBatch) -> Result<BooleanArray> {
        let Evaluated { values, failures } = expression.evaluate(batch)?;
        if let Some((_, cause)) = failures.first() {
            let (predicate, location) = (self.predicate, self.table.location());
            return Err(error!(
                QueryFailed,
                "the predicate {predicate} fails on a row of {table}: {cause}",
                predicate,
                table = location,
                cause
            ));
        }
        let matches = values.as_boolean();
        let matches = if matches.null_count() > 0 { prep_null_mask_filter(matches) } else { matches.clone() };
        Ok(BooleanArray::new(!matches.values(), None))
    }
}
