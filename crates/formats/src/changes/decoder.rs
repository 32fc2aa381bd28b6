//! From events to changes. An event can have several, and each is validated, counted and quarantined alone.

use std::{ops::Range, rc::Rc};

use lakegate_rules::Reason;

use super::{
    ChangeFormat, ChangeSyntax, canal, debezium,
    event::{Action, Event},
    maxwell,
    raw_json::{elements, members, present, text},
    row::{KeyColumns, with_key},
    types::{RowTypes, TypeCache, typed_row},
    unavailable,
};
use crate::{
    BatchBuilder, Body, DecodeError, Decoder, RowChange,
    json::{EventReader, JsonRecords, explain_file},
    json_text::{Cursor, Parsed, ReadError},
    kafka::explain_message,
    row_change::Excerpt,
};

/// The record of a Kafka message with no value, as Kafka's own tools print it.
pub const TOMBSTONE: &[u8] = b"null";

impl Decoder for ChangeSyntax {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        let explain = if out.input.kafka.is_some() { explain_message } else { explain_file };
        let events = ChangeDecoder::new(self.clone(), KeyColumns::new(self, out.rules));
        Ok(JsonRecords::new(out.bytes(), from, explain).of_events(events).decode(self.form, from, out))
    }
}

fn read_event<'a>(format: ChangeFormat, cursor: &mut Cursor<'a>, types: &mut TypeCache<'a>) -> Parsed<Event<'a>> {
    match (format, cursor.peek()) {
        (_, b'n') => present(cursor).map(|_| Event { action: Action::Tombstone, ..Event::default() }),
        (ChangeFormat::Debezium, _) => debezium::read(cursor, types),
        (ChangeFormat::Canal, _) => canal::read(cursor, types),
        (ChangeFormat::Maxwell, _) => maxwell::read(cursor),
        (ChangeFormat::Upsert, b'{') => {
            Ok(Event { action: Action::Upsert, rows: present(cursor)?, ..Event::default() })
        }
        (ChangeFormat::Upsert, _) => Err(ReadError::NotAnObject),
    }
}

pub fn is_delete_event(format: ChangeFormat, message: &[u8]) -> bool {
    let read = |json| read_event(format, &mut Cursor::new(json, 0), &mut TypeCache::default()).ok();
    str::from_utf8(message).ok().and_then(read).is_some_and(|event| event.action == Action::Delete)
}

/// Where a message goes, in a stream that fills a table for each of its source's.
pub enum Routing {
    /// Its database and table.
    Table([String; 2]),
    NotChosen,
    /// It changes no row, names no table, or cannot be read.
    NoTable,
}

pub fn route(syntax: &ChangeSyntax, message: &[u8]) -> Routing {
    let read = |json| read_event(syntax.format, &mut Cursor::new(json, 0), &mut TypeCache::default()).ok();
    let event = str::from_utf8(message).ok().and_then(read);
    let event = event.filter(|event| matches!(event.action, Action::Upsert | Action::Delete | Action::Truncate));
    match event.map(|event| table_name(&event)).filter(|[_, table]| !table.is_empty()) {
        Some([database, table]) if syntax.source_tables.as_ref().is_some_and(|it| !it.includes(&database, &table)) => {
            Routing::NotChosen
        }
        names => names.map_or(Routing::NoTable, Routing::Table),
    }
}

/// The key columns that the chunk's first change to a row names, which may be none. None if all of the chunk is events
/// that change no row.
pub fn named_key(syntax: &ChangeSyntax, body: &Body) -> Option<Vec<String>> {
    let (bytes, mut at, mut json, mut types) = (body.bytes(), 0, "", TypeCache::default());
    let mut has_records = false;
    while let Some(skipped) = bytes[at..].iter().position(|byte| !b" \t\r\n[],".contains(byte)) {
        let start = at + skipped;
        json =
            json.get(skipped..).filter(|rest| !rest.is_empty()).unwrap_or_else(|| crate::valid_prefix(&bytes[start..]));
        let mut cursor = Cursor::new(json, 0);
        let event = read_event(syntax.format, &mut cursor, &mut types);
        let length = if event.is_ok() {
            cursor.at
        } else {
            memchr::memchr(b'\n', &bytes[start..]).unwrap_or(bytes.len() - start)
        };
        (at, json) = (start + length, json.get(length..).unwrap_or_default());
        has_records |= matches!(event, Err(_) | Ok(Event { action: Action::Unknown(_), .. }));
        let Ok(event @ Event { action: Action::Upsert | Action::Delete, .. }) = event else { continue };
        let [database, table] = table_name(&event);
        if syntax.source_tables.as_ref().is_some_and(|tables| !tables.includes(&database, &table)) {
            continue;
        }
        let key = if let Body::Records(records) = body { records.key_at(start) } else { None };
        let key = key.and_then(|key| debezium::read_key(key, &mut TypeCache::default())).map_or("", |(row, _)| row);
        return Some(key_names(syntax.format, &event, key));
    }
    (has_records || matches!(body, Body::Oversize { .. })).then(Vec::new)
}

/// `kafka_key` is the row of the message's key, or empty.
fn key_names(format: ChangeFormat, event: &Event<'_>, kafka_key: &str) -> Vec<String> {
    match (event.key_names, format) {
        (Some(names), _) => elements(names).filter_map(text).map(String::from).collect(),
        (None, ChangeFormat::Maxwell) => maxwell::key_names(kafka_key),
        (None, ChangeFormat::Canal) => Vec::new(),
        (None, _) => members(kafka_key).map(|(name, _)| name.into_owned()).collect(),
    }
}

fn table_name(event: &Event<'_>) -> [String; 2] {
    event.table.map(|part| part.and_then(text).unwrap_or_default().into_owned())
}

struct ChangeDecoder<'a> {
    syntax: ChangeSyntax,
    columns: KeyColumns<'a>,
    types: TypeCache<'a>,
    key_types: TypeCache<'a>,
    /// The table of the last event, and whether its events are taken.
    last_table: Option<([Option<&'a str>; 2], bool)>,
}

/// One change of an event.
struct Change<'c> {
    row: &'c str,
    types: Option<&'c RowTypes>,
    is_delete: bool,
    /// Set if the event has others.
    excerpt: Option<Excerpt>,
}

impl<'a> EventReader<'a> for ChangeDecoder<'a> {
    fn take(
        &mut self,
        out: &mut BatchBuilder<'a>,
        text: &'a str,
        range: Range<usize>,
    ) -> Result<usize, (ReadError, usize)> {
        let kafka_key = out.source.kafka_key(range.start);
        let (format, mut cursor) = (self.syntax.format, Cursor::new(text, 0));
        let event = read_event(format, &mut cursor, &mut self.types).map_err(|error| (error, cursor.at))?;
        if !text[cursor.at..].trim_ascii().is_empty() {
            return Ok(cursor.at);
        }
        match event.action {
            Action::Unknown(member) => {
                out.push_unreadable(range, Reason::NotAnEvent { format: format.name().into(), member: member.into() });
            }
            Action::Ddl => out.findings.ddl_events += 1,
            Action::Skip => out.findings.skipped_events += 1,
            _ if !self.takes_table(&event, out) => out.findings.skipped_events += 1,
            Action::Truncate if self.syntax.source_tables.as_ref().is_some_and(|tables| !tables.is_one_name()) => {
                out.push_unreadable(range, Reason::TruncatesShard { table: table_name(&event).join(".") });
            }
            Action::Truncate => {
                out.findings.ddl_events += 1;
                out.push_truncate(range.start, event.position);
            }
            Action::Delete | Action::Tombstone if event.rows.is_none() => {
                self.delete_key(out, range, &event, kafka_key)
            }
            _ => {
                self.note_wider_key(out, &event, kafka_key);
                self.push_rows(out, range, &event, kafka_key);
            }
        }
        Ok(cursor.at)
    }
}

impl<'a> ChangeDecoder<'a> {
    fn new(syntax: ChangeSyntax, columns: KeyColumns<'a>) -> Self {
        Self { syntax, columns, types: TypeCache::default(), key_types: TypeCache::default(), last_table: None }
    }

    fn takes_table(&mut self, event: &Event<'a>, out: &mut BatchBuilder<'_>) -> bool {
        if let Some((_, is_taken)) = self.last_table.filter(|(last, _)| *last == event.table) {
            return is_taken;
        }
        let [database, table] = table_name(event);
        let is_taken = match &self.syntax.source_tables {
            _ if table.is_empty() => true,
            Some(tables) => tables.includes(&database, &table),
            None => {
                out.findings.add_source_table(format!("{database}.{table}").trim_start_matches('.'));
                true
            }
        };
        self.last_table = Some((event.table, is_taken));
        is_taken
    }

    /// Rows that the source tells apart by more columns than the table does would take each other's place.
    fn note_wider_key(&mut self, out: &mut BatchBuilder<'_>, event: &Event<'_>, kafka_key: Option<&'a [u8]>) {
        let is_plainly_narrow = |json: &[u8]| memchr::memchr_iter(b',', json).count() < out.rules.key.len();
        let stated = event.key_names.map(str::as_bytes).or(kafka_key);
        if self.syntax.identity.is_some() || !out.findings.wider_key.is_empty() || stated.is_none_or(is_plainly_narrow)
        {
            return;
        }
        let key = kafka_key.and_then(|key| debezium::read_key(key, &mut self.key_types)).map_or("", |(row, _)| row);
        let mut names = key_names(self.syntax.format, event, key);
        if names.len() > out.rules.key.len() {
            // Debezium's routing adds a field to the key that the row does not have.
            let row = event.rows.into_iter().flat_map(elements).next().unwrap_or_default();
            names.retain(|name| members(row).any(|(own, _)| own == **name));
            if self.columns.is_part_of(&names) {
                out.findings.wider_key = names;
            }
        }
    }

    fn kafka_key(&mut self, key: Option<&'a [u8]>) -> Option<(&'a str, Option<Rc<RowTypes>>)> {
        debezium::read_key(key.filter(|_| self.syntax.format.has_tombstones())?, &mut self.key_types)
    }

    /// A delete that only its Kafka key can tell the row of.
    fn delete_key(
        &mut self,
        out: &mut BatchBuilder<'_>,
        range: Range<usize>,
        event: &Event<'_>,
        key: Option<&'a [u8]>,
    ) {
        let (row, types) = self.kafka_key(key).unwrap_or(("", None));
        // Debezium's delete event has said the same, with the whole row.
        let is_redundant = event.action == Action::Tombstone && self.syntax.format != ChangeFormat::Upsert;
        if is_redundant && (row.is_empty() || !self.columns.has_key(row)) {
            out.findings.skipped_events += 1;
            return;
        }
        let row = &self.columns.of_delete(row, true);
        self.push(out, range, event, Change { row, types: types.as_deref(), is_delete: true, excerpt: None });
    }

    fn push_rows(&mut self, out: &mut BatchBuilder<'_>, range: Range<usize>, event: &Event<'_>, key: Option<&'a [u8]>) {
        let (all, types, is_delete) =
            (event.rows.unwrap_or("[]"), event.types.as_deref(), event.action == Action::Delete);
        let (mut rows, mut olds) = (elements(all).peekable(), event.old.into_iter().flat_map(elements));
        let (mut start, bytes) = (range.start, out.bytes());
        let excerpt = |row: &str, as_delete| Some(self.excerpt(bytes, &range, event, row, as_delete));
        let mut changes = Vec::new();
        while let Some(row) = rows.next() {
            let moved = olds.next().filter(|_| !is_delete).and_then(|old| self.columns.under_old_key(row, old));
            if moved.is_none() && changes.is_empty() && rows.peek().is_none() {
                return self.push_row(out, range, event, Change { row, types, is_delete, excerpt: None }, key);
            }
            changes.extend(moved.map(|moved| (excerpt(&moved, true), moved.into(), true)));
            changes.push((excerpt(row, false), std::borrow::Cow::Borrowed(row), is_delete));
        }
        out.findings.skipped_events += u64::from(changes.is_empty());
        for (excerpt, row, is_delete) in changes {
            self.push_row(out, start..range.end, event, Change { row: &row, types, is_delete, excerpt }, key);
            // Each change needs an offset of its own, and an event has more bytes than changes.
            start += 1;
        }
    }

    /// The event as it would be with only this row. `as_delete` turns an update into the delete of the row.
    fn excerpt(&self, bytes: &[u8], range: &Range<usize>, event: &Event<'_>, row: &str, as_delete: bool) -> Excerpt {
        let row = if event.rows.is_some_and(|rows| rows.starts_with('[')) { format!("[{row}]") } else { row.into() };
        let (operation, rows, old) = match (as_delete, self.syntax.format) {
            (false, _) => (None, row, "null".into()),
            (true, ChangeFormat::Debezium) => (Some(r#""d""#), "null".into(), row),
            (true, ChangeFormat::Canal) => (Some(r#""DELETE""#), row, "null".into()),
            (true, _) => (Some(r#""delete""#), row, "null".into()),
        };
        let edits = [(event.operation, operation.map(String::from)), (event.rows, Some(rows)), (event.old, Some(old))];
        let place = |part: &str| {
            let start = part.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + part.len()
        };
        Excerpt::new(range.clone(), edits.into_iter().filter_map(|(part, text)| Some((place(part?), text?))).collect())
    }

    fn push_row(
        &mut self,
        out: &mut BatchBuilder<'_>,
        range: Range<usize>,
        event: &Event<'_>,
        change: Change<'_>,
        key: Option<&'a [u8]>,
    ) {
        let row = match self.syntax.format {
            _ if !change.row.starts_with('{') => None,
            _ if change.is_delete => Some(self.columns.of_delete(change.row, !event.has_made_up_values)),
            ChangeFormat::Upsert => self.kafka_key(key).and_then(|(key, _)| with_key(change.row, key)),
            _ => None,
        };
        self.push(out, range, event, Change { row: row.as_deref().unwrap_or(change.row), ..change });
    }

    fn push(&self, out: &mut BatchBuilder<'_>, range: Range<usize>, event: &Event<'_>, change: Change<'_>) {
        let Change { row, types, is_delete, excerpt } = change;
        let is_debezium = self.syntax.format == ChangeFormat::Debezium;
        let names = if is_debezium && !is_delete { unavailable::columns(row) } else { Vec::new() };
        let unavailable = names.iter().filter_map(|name| out.rules.names.column_for(name)).map(String::from).collect();
        out.set_change(RowChange { is_delete, position: event.position, unavailable });
        (out.excerpt, out.validator.lacks_connect_schema) = (excerpt, is_debezium && types.is_none());
        let walked = match types.filter(|_| row.starts_with('{')).map(|types| typed_row(row, types)) {
            Some(Ok(record)) => return out.push(range, &record),
            Some(Err(error)) => Err(error),
            None => out.walk(Cursor::new(row, 0), range.start).map_err(|(error, _)| error),
        };
        match walked {
            Ok(_) => out.end_record(range),
            Err(ReadError::NotAnObject) => out.push_unreadable(range, Reason::RowNotAnObject {}),
            Err(error) => out.reject_for(range, error),
        }
    }
}
