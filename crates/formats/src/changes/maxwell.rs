//! Maxwell's message.

use super::{
    event::{Action, Event},
    position::Binlog,
    raw_json::{members, present, read_object, text},
};
use crate::json_text::{Cursor, Parsed};

pub fn read<'a>(cursor: &mut Cursor<'a>) -> Parsed<Event<'a>> {
    let (mut event, mut place, mut seconds, mut server) = (Event::default(), None, 0, 0);
    let number = |json: Option<&str>| json.and_then(|json| json.parse().ok()).unwrap_or(0);
    read_object(cursor, |name, cursor| {
        let value = present(cursor)?;
        match name {
            "type" => event.operation = value,
            "data" => event.rows = value,
            "old" => event.old = value,
            "database" => event.table[0] = value,
            "table" => event.table[1] = value,
            "primary_key_columns" => event.key_names = value,
            "position" => place = value.and_then(binlog_place),
            "ts" => seconds = number(value),
            "server_id" => server = number(value),
            _ => {}
        }
        Ok(())
    })?;
    event.position = place.and_then(|place| Binlog { seconds, server, ..place }.position());
    event.action = match &*event.operation.and_then(text).unwrap_or_default() {
        "insert" | "update" | "bootstrap-insert" | "delete" if event.rows.is_none() => Action::Unknown("data"),
        "insert" | "update" | "bootstrap-insert" => Action::Upsert,
        "delete" => Action::Delete,
        "bootstrap-start" | "bootstrap-complete" => Action::Skip,
        kind if kind.starts_with("table-") || kind.starts_with("database-") => Action::Ddl,
        _ => Action::Unknown("type"),
    };
    Ok(event)
}

/// From text such as `master.000006:800911`.
fn binlog_place(json: &str) -> Option<Binlog> {
    let text = text(json)?;
    let (file, offset) = text.rsplit_once(':')?;
    Binlog::at(file, offset.parse().ok()?)
}

/// The columns that a Kafka key names, as `pk.id`.
pub fn key_names(key: &str) -> Vec<String> {
    members(key).filter_map(|(name, _)| name.strip_prefix("pk.").map(str::to_owned)).collect()
}
