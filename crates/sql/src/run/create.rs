//! `CREATE TABLE`.

use lakegate::{
    Error, ErrorKind, Result, Table, TableHandle,
    write::{Mode, Outcome, Report, WriteOptions, spark_name_warning, write},
};
use lakegate_formats::{Declared, Records};
use lakegate_rules::{Change, Schema, diff};
use serde_json::json;

use crate::{
    Ending, Listener, Output, Session,
    catalog::{Delta, Entry},
    connector::{Connector, SourceTable},
    insert::{Premise, Rows, StatementSource, Target, already_there, show_write},
    script::{Create, Dialect, Matching, TableName},
    zone::{inherit, zone_of},
};

/// A write of no records by a writer with this schema. It is refused unless the table takes such a writer.
pub fn agreement(handle: &TableHandle, schema: &Schema, options: &WriteOptions) -> Result<Report> {
    let declared = Some(Declared { schema: schema.clone(), typed: false });
    write(
        handle,
        &mut StatementSource::new(Rows::Literals(Records::default(), None), declared, Premise::default()),
        options,
    )
}

impl Session {
    pub(super) fn create(&mut self, mut create: Create, listener: &mut dyn Listener) -> Result<Ending> {
        let name = create.table.clone();
        if self.catalog.declared(&name).is_some() && !create.or_replace {
            let again =
                || Error::refused(format!("{name} is already declared")).with_hint(format!("DROP TABLE {name} first"));
            return if create.if_not_exists { Ok(Ending::Done) } else { Err(again()) };
        }
        if matches!(name, TableName::Path(_)) && (create.connector.is_some() || create.location.is_some()) {
            return Err(Error::invalid(format!("{name} names a path, and the statement gives another")));
        }
        let is_flinks = create.connector.is_some();
        let location = match create.connector.take() {
            Some(Connector::Source(feed, on_violation)) => {
                let source = SourceTable { columns: create.columns, feed, on_violation };
                self.catalog.declare(&name, Entry::Source(source), Some(create.definitions));
                return Ok(Ending::Done);
            }
            Some(Connector::Delta { path, properties }) => {
                create.creation.properties.extend(properties);
                Some(path)
            }
            None => create.location.take(),
        };
        let handle =
            location.as_deref().map_or_else(|| self.handle(&name), |location| self.catalog.context.table(location))?;
        let ending = self.create_at(&handle, &create, location.is_some(), listener)?;
        if location.is_some() {
            let declared = Some(create.columns).filter(|columns| is_flinks && !columns.fields.is_empty());
            self.catalog.declare(
                &name,
                Entry::Delta(Delta { handle, declared }),
                is_flinks.then_some(create.definitions),
            );
        }
        Ok(ending)
    }

    /// A statement that gives its own location may name a table that is there, if it agrees with it.
    fn create_at(
        &mut self,
        handle: &TableHandle,
        create: &Create,
        may_adopt: bool,
        listener: &mut dyn Listener,
    ) -> Result<Ending> {
        let (table, has_columns) = (Table::find(handle)?, !create.columns.fields.is_empty());
        let mut options = WriteOptions { creation: create.creation.clone(), ..self.settings.write.clone() };
        match (table, &create.query) {
            (Some(table), None) if may_adopt => {
                let report = agreement(handle, if has_columns { &create.columns } else { table.schema() }, &options)?;
                Ok(if report.outcome == Outcome::Refused { show_write(handle, report, listener) } else { Ending::Done })
            }
            (Some(_), _) if create.if_not_exists => Ok(Ending::Done),
            (Some(_), _) if !create.or_replace => Err(already_there(handle.location())),
            (table, Some(select)) => {
                let metadata = table
                    .as_ref()
                    .map_or_else(|| create.creation.metadata(Schema::default()), |it| Ok(it.metadata().clone()))?;
                (options.mode, options.operation) = match table {
                    Some(_) => (Mode::OverwriteSchema, "CREATE OR REPLACE TABLE AS SELECT"),
                    None => (Mode::Append, "CREATE TABLE AS SELECT"),
                };
                let (handle, zone, is_new) = (handle.clone(), zone_of(&metadata), table.is_none());
                let (columns, matching, fixed, dialect) =
                    (Schema::default(), Matching::ByName, Vec::new(), Dialect::Spark);
                self.fill(
                    &Target { handle, columns, zone, dialect, options, matching, fixed, is_new },
                    select,
                    listener,
                )
            }
            _ if !has_columns => Err(Error::invalid(format!(
                "there is no table at {}, and the statement gives no columns",
                handle.location()
            ))),
            _ => match lakegate::create(
                handle,
                &create.columns,
                &inherit(&create.creation, self.settings.zone)?,
                &options.actor,
            ) {
                // Another process was first, so the statement is about a table that exists.
                Err(error) if error.kind == ErrorKind::Refused && Table::find(handle)?.is_some() => {
                    self.create_at(handle, create, may_adopt, listener)
                }
                created => created.map(|_| show_creation(handle, &create.columns, listener)),
            },
        }
    }
}

fn show_creation(handle: &TableHandle, columns: &Schema, listener: &mut dyn Listener) -> Ending {
    let changes = diff(&Schema::default(), columns);
    let summaries: Vec<_> = changes.iter().map(Change::summary).collect();
    let report = json!({"outcome": "committed", "version": 0, "changes": summaries});
    listener.show(Output::Done { text: format!("created {}", handle.location()), report });
    spark_name_warning(&changes).into_iter().for_each(|note| listener.show(Output::Note(note)));
    Ending::Done
}
