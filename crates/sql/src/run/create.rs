//! `CREATE TABLE`.

use lakegate::{
    Created, ErrorKind, Result, Table, TableHandle, error,
    write::{Operation, Outcome, WriteOptions},
};
use lakegate_rules::{ColumnList, Schema};
use serde_json::json;

use crate::{
    Listener, Output, Session, StatementOutcome,
    catalog::{Delta, Entry},
    connector::{Connector, SourceTable},
    insert::{Target, already_exists, write_nothing},
    output::show_write,
    script::{ColumnMatching, Create, Dialect, TableName},
    zone::{inherit, zone_of},
};

impl Session {
    pub(super) fn create(&mut self, mut create: Create, listener: &mut dyn Listener) -> Result<StatementOutcome> {
        let name = create.table.clone();
        if self.catalog.declared(&name).is_some() && !create.or_replace {
            let again = || {
                error!(AlreadyExists, "{name} is already declared", name).with_hint(format!("DROP TABLE {name} first"))
            };
            return if create.if_not_exists { Ok(StatementOutcome::Done) } else { Err(again()) };
        }
        if matches!(name, TableName::Path(_)) && (create.connector.is_some() || create.location.is_some()) {
            return Err(error!(InvalidStatement, "{name} names a path, and the statement gives another", name));
        }
        let is_flink = create.connector.is_some();
        let location = match create.connector.take() {
            Some(Connector::Source(kind, on_violation)) => {
                // A delete may have only its key.
                create.columns.fields.iter_mut().for_each(|field| field.nullable |= kind.has_changes());
                let source = SourceTable { columns: create.columns, kind, on_violation };
                self.catalog.declare(&name, Entry::Source(source), Some(create.definitions));
                return Ok(StatementOutcome::Done);
            }
            Some(Connector::Delta { path, properties }) => {
                create.creation.properties.extend(properties);
                Some(path)
            }
            None => create.location.take(),
        };
        let handle = location
            .as_deref()
            .map_or_else(|| self.catalog.handle(&name), |location| self.catalog.context.table(location))?;
        let outcome = self.create_at(&handle, &create, location.is_some(), listener)?;
        if location.is_some() {
            let declared = Some(create.columns).filter(|columns| is_flink && !columns.fields.is_empty());
            self.catalog.declare(
                &name,
                Entry::Delta(Delta { handle, declared }),
                is_flink.then_some(create.definitions),
            );
        }
        Ok(outcome)
    }

    /// A statement that gives its own location may name a table that is there, if it agrees with it.
    fn create_at(
        &mut self,
        handle: &TableHandle,
        create: &Create,
        may_exist: bool,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        let (table, has_columns) = (Table::find(handle)?, !create.columns.fields.is_empty());
        let mut options = WriteOptions { creation: create.creation.clone(), ..self.settings.write.clone() };
        match (table, &create.query) {
            (Some(table), None) if may_exist => {
                let report =
                    write_nothing(handle, Some(if has_columns { &create.columns } else { table.schema() }), &options)?;
                Ok(if report.outcome == Outcome::Refused {
                    show_write(handle, report, listener)
                } else {
                    StatementOutcome::Done
                })
            }
            (Some(_), _) if create.if_not_exists => Ok(StatementOutcome::Done),
            (Some(_), _) if !create.or_replace => Err(already_exists(handle.location())),
            (table, Some(select)) => {
                let metadata = table
                    .as_ref()
                    .map_or_else(|| create.creation.metadata(Schema::default()), |it| Ok(it.metadata().clone()))?;
                (options.operation, options.history_name) = match table {
                    Some(_) => (Operation::OverwriteSchema, "CREATE OR REPLACE TABLE AS SELECT"),
                    None => (Operation::Append, "CREATE TABLE AS SELECT"),
                };
                let (handle, zone, is_new) = (handle.clone(), zone_of(&metadata), table.is_none());
                let (columns, matching, partition_values, dialect) =
                    (Schema::default(), ColumnMatching::ByName, Vec::new(), Dialect::Spark);
                self.write_query(
                    &Target {
                        handle,
                        columns,
                        zone,
                        dialect,
                        options,
                        matching,
                        partition_values,
                        is_new,
                        is_dynamic: false,
                    },
                    select,
                    listener,
                )
            }
            _ if !has_columns => Err(error!(
                NoSuchTable,
                "there is no table at {table}, and the statement gives no columns",
                table = handle.location()
            )),
            _ => match handle.create(lakegate::Create {
                schema: Some(ColumnList { schema: create.columns.clone(), ..ColumnList::default() }),
                creation: inherit(&create.creation, self.settings.zone)?,
                actor: options.actor,
            }) {
                // Another process was first, so the statement is about a table that exists.
                Err(error) if error.kind() == ErrorKind::Refused && Table::find(handle)?.is_some() => {
                    self.create_at(handle, create, may_exist, listener)
                }
                created => created.map(|created| show_creation(handle, &created, listener)),
            },
        }
    }
}

fn show_creation(handle: &TableHandle, created: &Created, listener: &mut dyn Listener) -> StatementOutcome {
    listener.show(Output::Done { text: format!("created {}", handle.location()), report: json!(created) });
    created.notes.iter().for_each(|note| listener.show(Output::Note(note.to_string())));
    StatementOutcome::Done
}
