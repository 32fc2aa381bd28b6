//! What a request comes to on the table as it stands, and putting that in a commit.

use lakegate_delta::{Metadata, Protocol, check_metadata};
use lakegate_rules::{
    Action, Change, DataType, Field, ORDER_COLUMN, Policy, RESCUED_COLUMN, Schema, Waiting, apply_all, edit_properties,
    value_counts,
};

use super::Restorer;
use crate::{
    At, Code, Command, Error, OptionName, Result, Table,
    create::{check_key, check_schema, partitions_hint},
    error,
    expressions::RowRules,
    keys::check_new_key,
    ledger::{DroppedValues, Request},
    rewrite::{
        ConstraintCheck, Conversion, DropCounter, FileScan, Memo, Misfits, Quarantining, Rewrite, Rewrites,
        evolved_metadata, follow_statistics_columns,
    },
    table::key_of,
    text,
    transaction::{DataChange, Transaction, append_only},
};

#[derive(Clone)]
pub struct Effect {
    pub metadata: Metadata,
    /// Set if the files are written again.
    rewrite: Option<DataChange>,
}

impl Effect {
    /// It is an error if the request does not apply to this version.
    pub fn of(table: &Table, request: &Request) -> Result<Self> {
        let (before, mut rewrite) = (table.metadata(), None);
        let metadata = match request {
            Request::Properties { set, unset } => {
                let properties =
                    edit_properties(&before.properties, set, unset).map_err(Error::coded(Code::InvalidProperty))?;
                let metadata = Metadata { properties, ..before.clone() };
                check_key(&Policy::from_readable_properties(&metadata.properties), &metadata.schema)?;
                metadata
            }
            Request::Restore { to, changes } => {
                let mut metadata = before.restored_to(&At::Version(*to).snapshot(table.handle())?)?;
                follow_statistics_columns(&mut metadata, &before.schema, changes);
                check_key(&Policy::from_readable_properties(&metadata.properties), &metadata.schema)?;
                metadata
            }
            Request::Alter { changes } | Request::Rollback { changes, .. } => {
                if let Some(rules) = RowRules::of(table.engine(), before, None)? {
                    changes.iter().try_for_each(|change| rules.check_change(change))?;
                }
                let schema = apply_all(&before.schema, changes).map_err(|cause| {
                    error!(ImpossibleChange, "cannot change {table}: {cause}", table = table.location(), cause)
                })?;
                let mut metadata = evolved_metadata(before, schema, changes);
                if let Some(name) = metadata.partition_columns.iter().find(|name| metadata.schema.field(name).is_none())
                {
                    return Err(error!(
                        FieldInUse,
                        "cannot drop {name}: {table} is partitioned by it",
                        table = table.location(),
                        name
                    )
                    .with_hint(partitions_hint()));
                }
                check_schema(table.engine(), &mut metadata, &before.schema)?;
                changes.iter().try_for_each(|change| check_keeps_deletes(table, change))?;
                check_rescued_column(&before.schema, &metadata.schema)?;
                if metadata.schema.field(ORDER_COLUMN).is_none()
                    && before.schema.field(ORDER_COLUMN).is_some()
                    && table.has_key()
                {
                    return Err(error!(
                        FieldInUse,
                        "cannot drop or rename {path}: it orders the changes to a table with a key",
                        path = ORDER_COLUMN
                    ));
                }
                if changes.iter().any(|change| change.needs_rewrite(&before.schema, before.type_widening())) {
                    rewrite =
                        Some(if changes.iter().any(Change::is_breaking) { DataChange::Yes } else { DataChange::No });
                }
                metadata
            }
        };
        check_metadata(Some(&table.snapshot), &metadata)?;
        if rewrite == Some(DataChange::Yes) && before.append_only() && table.bytes()? > 0 {
            return Err(append_only(table));
        }
        Ok(Self { metadata, rewrite })
    }

    pub fn is_nothing(&self, table: &Table, request: &Request) -> bool {
        match request {
            Request::Restore { to, .. } => *to == table.version(),
            _ => self.metadata == *table.metadata() && self.rewrite.is_none(),
        }
    }
}

/// Remembered deletes are not rewritten. They are cast when read, which agrees with a rewrite only for integers and widenings.
fn check_keeps_deletes(table: &Table, Change { path, action }: &Change) -> Result<()> {
    let Policy { key, sequence, .. } = table.readable_policy();
    let is_integer =
        |it: &DataType| matches!(it, DataType::Byte | DataType::Short | DataType::Integer | DataType::Long);
    let is_lost = matches!(action, Action::Retype { from, .. } if !is_integer(from))
        && key.iter().chain(&sequence).any(|column| column.same_as(path))
        && !table.ledger.intake.keys.deletes.is_empty();
    if !is_lost {
        return Ok(());
    }
    Err(error!(FieldInUse, "cannot change the type of {path}: the table remembers deletes by it", path)
        .with_hint("a write forgets them after lakegate.deleteRetention, or load the rows into a new table"))
}

fn check_rescued_column(before: &Schema, after: &Schema) -> Result<()> {
    let takes_rescues =
        |field: &Field| field.data_type == DataType::String && field.nullable && field.max_chars().is_none();
    match after.field(RESCUED_COLUMN) {
        Some(field) if !takes_rescues(field) && before.field(RESCUED_COLUMN) != Some(field) => Err(error!(
            ImpossibleChange,
            "{RESCUED_COLUMN} takes the values that are not valid for their columns, so it can only be a nullable STRING"
        )),
        _ => Ok(()),
    }
}

fn conversion<'a>(table: &'a Table, request: &Request) -> Result<Option<Conversion<'a>>> {
    match request {
        Request::Alter { changes } => Conversion::new(table, changes, DroppedValues::Lost).map(Some),
        Request::Rollback { changes, dropped_values, .. } => Conversion::new(table, changes, *dropped_values).map(Some),
        Request::Restore { .. } | Request::Properties { .. } => Ok(None),
    }
}

/// The work on one request, kept from one attempt to commit it to the next.
#[derive(Default)]
pub struct Execution {
    effect: Memo<(Request, Metadata, Protocol), Effect>,
    constraints: ConstraintCheck,
    conversions: FileScan<Request, ()>,
    pub drops: DropCounter,
    pub restorer: Restorer,
    rewrites: Rewrites,
    misfits: Misfits,
}

impl Execution {
    pub fn effect(&mut self, table: &Table, request: &Request) -> Result<Effect> {
        let given = (request.clone(), table.metadata().clone(), table.snapshot.protocol().clone());
        self.effect.get(given, || Effect::of(table, request)).cloned()
    }

    /// Call it once a commit names the new files, or may.
    pub fn keep(&mut self) {
        self.rewrites.keep();
        self.misfits.keep();
    }

    pub fn rewrite_bytes(&mut self, table: &Table, effect: &Effect) -> Result<u64> {
        effect.rewrite.map_or(Ok(0), |_| Ok(self.rewrites.all_files(table)?.iter().map(|file| file.size).sum()))
    }

    /// Refuses a change that some stored value would not survive, and writes nothing.
    pub fn check_stored_values(&mut self, table: &Table, request: &Request, threads: usize) -> Result<()> {
        let (Effect { metadata, .. }, snapshot) = (self.effect(table, request)?, &table.snapshot);
        match (request, conversion(table, request)?) {
            (Request::Properties { .. }, _) => {
                check_new_key(table, &metadata, threads)?;
                self.constraints.run(table, &metadata, threads)
            }
            (Request::Restore { to, .. }, _) => self.restorer.rewind(table, *to, &metadata, threads).map(drop),
            (Request::Rollback { quarantines: true, .. }, _) => Ok(()),
            (_, Some(conversion)) if conversion.can_refuse() => {
                let check = |file: &_| snapshot.read_file(file)?.try_for_each(|it| conversion.apply(it?).map(drop));
                self.conversions.update(snapshot, request.clone(), threads, check).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub fn execute(
        &mut self,
        table: &Table,
        request: &Request,
        threads: usize,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let effect = self.effect(table, request)?;
        if let Request::Rollback { changes, dropped_values: DroppedValues::Absent, to, .. } = request {
            let dropped = self.drops.count(table, changes, threads)?;
            if !dropped.is_empty() {
                return Err(error!(
                    WouldLoseData,
                    "the rollback would now lose {dropped}, and nobody has agreed to that",
                    dropped = value_counts(&dropped)
                )
                .with_hint(text!(
                    "ask for it again with {rollback}",
                    rollback =
                        Command::Rollback.on(table.location()).with(OptionName::To.is(to)).with(OptionName::Yes.on())
                )));
            }
        }
        match (request, effect.rewrite, conversion(table, request)?) {
            (Request::Restore { to, .. }, ..) => {
                self.restorer.rewind(table, *to, &effect.metadata, threads)?.put_in(transaction);
            }
            (Request::Rollback { quarantines: true, .. }, _, Some(conversion)) if conversion.can_refuse() => {
                let transform = &Quarantining { table, conversion: &conversion, misfits: &self.misfits };
                let (files, metadata, rows) = (self.rewrites.all_files(table)?, &effect.metadata, DataChange::Yes);
                self.rewrites.replace(Rewrite { table, files, metadata, transform, rows, threads }, transaction)?;
                transaction.note.quarantined = Some(self.misfits.put_in(transaction)?).filter(|count| *count > 0);
            }
            (_, Some(rows), Some(conversion)) => {
                let (files, metadata, transform) =
                    (self.rewrites.all_files(table)?, &effect.metadata, &|batch| conversion.apply(batch));
                self.rewrites.replace(Rewrite { table, files, metadata, transform, rows, threads }, transaction)?;
            }
            _ => self.check_stored_values(table, request, threads)?,
        }
        if matches!(request, Request::Properties { .. }) && key_of(&effect.metadata) != key_of(table.metadata()) {
            transaction.ledger.intake.keys.deletes.clear();
        }
        if effect.metadata.schema.field(RESCUED_COLUMN).is_none() {
            transaction.ledger.intake.rescued = Waiting::default();
        }
        transaction.commit.metadata = Some(effect.metadata).filter(|metadata| metadata != table.metadata());
        Ok(())
    }
}
