//! Change events of many tables, read once and written each to its own.
//!
//! A table of its own, `_unrouted`, keeps the position before which every table has its events, and quarantines the
//! messages that name none. It is committed last. After a crash the batch is read again, and each table leaves out
//! what lies before its own position.

use std::collections::BTreeMap;

use lakegate::{
    Code, Creation, OnViolation, OptionName, Outcome, Result, Table, TableHandle, error,
    stream::{Event, Observer, StreamReport},
    text,
    write::{Recent, WriteOptions, write},
};
use lakegate_formats::changes::{Routing, route};
use lakegate_rules::{keys, parse_columns};

use crate::{
    StreamOptions,
    batch::{Batch, KeptMessage, PartitionBuffer},
    job::Job,
    positions::Positions,
    table_names,
};

/// Gives each table's stream its log.
pub type Observers<'a> = &'a (dyn Fn(&TableHandle) -> Box<dyn Observer> + Sync);

struct Routed {
    handle: TableHandle,
    observer: Box<dyn Observer>,
    recent: Recent,
    totals: StreamReport,
}

pub struct Router<'a> {
    template: &'a str,
    /// Those of the tables, and not of `_unrouted`.
    options: &'a StreamOptions,
    observers: Observers<'a>,
    tables: BTreeMap<String, Routed>,
}

impl<'a> Router<'a> {
    pub fn new(template: &'a str, options: &'a StreamOptions, observers: Observers<'a>) -> Self {
        Self { template, options, observers, tables: BTreeMap::new() }
    }

    /// The table `_unrouted`, which is made if need be, and the options of the stream into it.
    pub fn unrouted(&self, context: &lakegate::Context) -> Result<(TableHandle, StreamOptions)> {
        let (folder, rest) = table_names::split(self.template);
        let (handle, mut options) = (context.table(&format!("{folder}_unrouted"))?, self.options.clone());
        let chosen = options.changes.as_mut().and_then(|changes| changes.source_tables.take()).map(String::from);
        // With another choice of tables, the topics are read again for those that are new.
        options.kafka.pipeline = Some(format!("{} {rest} {}", options.kafka.pipeline(), chosen.unwrap_or_default()));
        let (actor, on_violation) = (options.write.actor.clone(), Some(OnViolation::Quarantine));
        (options.write, options.declared) =
            (WriteOptions { merge_schema: true, on_violation, ..WriteOptions::new(actor) }, None);
        if Table::find(&handle)?.is_none() {
            // No event has this key, so none becomes a row.
            let columns = parse_columns("_unrouted STRING NOT NULL").map_err(lakegate::Error::coded(Code::Internal))?;
            let creation = Creation { properties: vec![(keys::KEY.into(), "_unrouted".into())], ..Creation::default() };
            match lakegate::create(&handle, &columns, &creation, &options.write.actor) {
                Err(error) if error.code() != Code::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok((handle, options))
    }

    pub fn into_totals(self) -> impl Iterator<Item = (String, StreamReport)> + use<> {
        self.tables.into_iter().map(|(location, table)| (location, table.totals))
    }

    /// Commits each table's events, and returns the buffers with the messages that are no table's.
    pub fn write(
        &mut self,
        unrouted: (&TableHandle, &StreamOptions),
        buffers: &[PartitionBuffer],
        cluster: Option<i64>,
        is_verified: bool,
    ) -> Result<Vec<PartitionBuffer>> {
        let Some(syntax) = &self.options.changes else { return Ok(Vec::new()) };
        let (mut by_name, mut rest) = (BTreeMap::<_, Vec<(usize, KeptMessage<'_>)>>::new(), Vec::new());
        let mut locations = BTreeMap::new();
        for (at, buffer) in buffers.iter().enumerate() {
            let mut others = Vec::new();
            for message in buffer.messages() {
                match route(syntax, message.1) {
                    Routing::Table(names) => {
                        let location =
                            locations.entry(names).or_insert_with_key(|it| table_names::for_event(self.template, it));
                        by_name.entry(location.clone()).or_default().push((at, message));
                    }
                    Routing::NotChosen => {}
                    Routing::NoTable => others.push(message),
                }
            }
            rest.push(buffer.with_only(buffer.from, others, unrouted.1));
        }

        let new = by_name.keys().filter(|location| !self.tables.contains_key(*location)).count();
        check_table_count(self.tables.len() + new, self.options)?;
        for (location, messages) in by_name {
            let handle = unrouted.0.context().table(&location)?;
            let table = self.tables.entry(location).or_insert_with(|| {
                let (observer, (recent, totals)) = ((self.observers)(&handle), Default::default());
                Routed { handle, observer, recent, totals }
            });
            table.write(self.options, buffers, &messages, cluster, is_verified).map_err(|error| {
                error.map_message(|cause| text!("{table}: {cause}", table = table.handle.location(), cause))
            })?;
        }
        Ok(rest)
    }
}

pub fn check_table_count(count: usize, options: &StreamOptions) -> Result<()> {
    let (most, option) = (options.kafka.max_tables(), OptionName::of("max_tables"));
    if count <= most {
        return Ok(());
    }
    Err(error!(TooManyTables, "the stream would fill {count} tables, and its limit is {most}", count, most)
        .with_hint(text!("narrow what it reads, or raise {option}", option)))
}

impl Routed {
    /// Writes the messages, each of one of the buffers, that lie past the table's own positions.
    fn write(
        &mut self,
        options: &StreamOptions,
        buffers: &[PartitionBuffer],
        messages: &[(usize, KeptMessage<'_>)],
        cluster: Option<i64>,
        is_verified: bool,
    ) -> Result<()> {
        let (job, mut positions) = (Job::new(options, None), Positions::new(options.kafka.pipeline()));
        // Another process may take some of them first, and the rest are then still to do.
        loop {
            positions.read(Table::find(&self.handle)?.as_ref());
            let mut due = Vec::new();
            for own in messages.chunk_by(|a, b| a.0 == b.0) {
                let buffer = &buffers[own[0].0];
                let from = positions.stored.get(&buffer.partition).copied().unwrap_or(buffer.from);
                positions.starts.insert(buffer.partition.clone(), from);
                let unread: Vec<_> = own.iter().map(|it| it.1.clone()).filter(|it| it.0 as i64 >= from).collect();
                due.extend((!unread.is_empty()).then(|| buffer.with_only(from, unread, options)));
            }
            if due.is_empty() {
                return Ok(());
            }
            let write_options =
                WriteOptions { stream: Some(self.recent), history_name: "STREAMING UPDATE", ..options.write.clone() };
            let mut batch = Batch::new(options, &job, &due, &mut positions, cluster, is_verified);
            let report = write(&self.handle, &mut batch, &write_options)?;
            match report.outcome {
                // Only a row makes a table.
                Outcome::Skipped if report.version.is_none() => return Ok(()),
                Outcome::Skipped => continue,
                _ => self.observer.event(Event::Batch(&report)),
            }
            self.recent.add(&report);
            let refusal = report.error.clone();
            self.totals.add(report);
            refusal.map_or(Ok(()), Err)?;
        }
    }
}
