//! Debezium's envelope, bare or as the `payload` beside a `schema`.

use std::rc::Rc;

use super::{
    connect_schema,
    event::{Action, Event},
    position::{self, Binlog},
    raw_json::{elements, present, read_object, text},
    types::{RowTypes, TypeCache},
};
use crate::json_text::{Cursor, Parsed};

#[derive(Default)]
struct Envelope<'a> {
    before: Option<&'a str>,
    after: Option<&'a str>,
    op: Option<&'a str>,
    source: Source<'a>,
    is_ddl: bool,
    is_tombstone: bool,
    /// A heartbeat has nothing but its time.
    has_time: bool,
    has_more: bool,
}

#[derive(Default)]
struct Source<'a> {
    is_postgres: bool,
    db: Option<&'a str>,
    schema: Option<&'a str>,
    table: Option<&'a str>,
    file: Option<&'a str>,
    pos: Option<&'a str>,
    row: Option<&'a str>,
    millis: Option<&'a str>,
    server: Option<&'a str>,
    sequence: Option<&'a str>,
    lsn: Option<&'a str>,
}

pub fn read<'a>(cursor: &mut Cursor<'a>, schemas: &mut TypeCache<'a>) -> Parsed<Event<'a>> {
    let (mut envelope, mut types) = (Envelope::default(), None);
    read_object(cursor, |name, cursor| match (name, cursor.peek()) {
        ("schema", _) => schemas.read(cursor, connect_schema::of_event).map(|found| types = found),
        ("payload", b'{') => read_object(cursor, |name, cursor| envelope.read_member(name, cursor)),
        ("payload", b'n') => present(cursor).map(|_| envelope.is_tombstone = true),
        _ => envelope.read_member(name, cursor),
    })?;
    let Envelope { before, after, op, source, .. } = &envelope;
    let (action, rows, old) = match *op {
        Some(r#""c""# | r#""r""# | r#""u""#) if after.is_some() => (Action::Upsert, *after, *before),
        Some(r#""c""# | r#""r""# | r#""u""#) => (Action::Unknown("after"), None, None),
        Some(r#""d""#) => (Action::Delete, *before, None),
        Some(r#""t""#) => (Action::Truncate, None, None),
        Some(r#""m""#) => (Action::Skip, None, None),
        None if envelope.is_ddl => (Action::Ddl, None, None),
        None if envelope.is_tombstone && !envelope.has_more => (Action::Tombstone, None, None),
        None if envelope.has_time && !envelope.has_more => (Action::Skip, None, None),
        _ => (Action::Unknown("op"), None, None),
    };
    Ok(Event {
        action,
        operation: *op,
        rows,
        old,
        types,
        position: source.position(*op == Some(r#""r""#)),
        table: [source.schema.or(source.db), source.table],
        key_names: None,
        has_made_up_values: source.is_postgres,
    })
}

/// The row of a Kafka key, and its types if it has a schema.
pub fn read_key<'a>(key: &'a [u8], schemas: &mut TypeCache<'a>) -> Option<(&'a str, Option<Rc<RowTypes>>)> {
    let (json, mut types, mut payload) = (str::from_utf8(key).ok()?, None, None);
    let read_member = |name: &str, cursor: &mut Cursor<'a>| match (name, cursor.peek()) {
        ("schema", b'{') => schemas.read(cursor, connect_schema::of_key).map(|found| types = found),
        ("payload", b'{') => present(cursor).map(|found| payload = found),
        _ => present(cursor).map(drop),
    };
    read_object(&mut Cursor::new(json, 0), read_member).ok()?;
    Some(payload.filter(|_| types.is_some()).map_or((json, None), |payload| (payload, types)))
}

impl<'a> Envelope<'a> {
    #[inline]
    fn read_member(&mut self, name: &str, cursor: &mut Cursor<'a>) -> Parsed<()> {
        self.has_more |= name != "ts_ms";
        if name == "source" && cursor.peek() == b'{' {
            return read_object(cursor, |name, cursor| present(cursor).map(|value| self.source.take(name, value)));
        }
        let value = present(cursor)?;
        match name {
            "before" => self.before = value,
            "after" => self.after = value,
            "op" => self.op = value,
            "ddl" | "tableChanges" => self.is_ddl = true,
            "ts_ms" => self.has_time = true,
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Source<'a> {
    #[inline]
    fn take(&mut self, name: &str, value: Option<&'a str>) {
        match name {
            "connector" => self.is_postgres = value == Some(r#""postgresql""#),
            "db" => self.db = value,
            "schema" => self.schema = value,
            "table" => self.table = value,
            "file" => self.file = value,
            "pos" => self.pos = value,
            "row" => self.row = value,
            "ts_ms" => self.millis = value,
            "server_id" => self.server = value,
            "sequence" => self.sequence = value,
            "lsn" => self.lsn = value,
            _ => {}
        }
    }

    fn position(&self, is_snapshot: bool) -> Option<u128> {
        let number = |json: &str| json.trim_matches('"').parse::<u64>().ok();
        if let Some((file, offset)) = self.file.zip(self.pos) {
            let [row, millis, server] = [self.row, self.millis, self.server].map(|it| it.and_then(number).unwrap_or(0));
            let place = Binlog::at(&text(file)?, number(offset)?)?;
            return Binlog { row, seconds: millis / 1000, server, ..place }.position();
        }
        // It is an array, written as a string.
        let sequence = self.sequence.map(|json| text(json).unwrap_or(json.into()));
        let mut numbers = sequence.iter().flat_map(|json| elements(json)).map(number);
        let (last_commit, lsn) = (numbers.next().flatten(), numbers.next().flatten());
        position::of_wal(last_commit, lsn.or(self.lsn.and_then(number)), is_snapshot)
    }
}
