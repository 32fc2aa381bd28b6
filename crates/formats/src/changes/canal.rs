//! Canal's flat message, which TiCDC and Flink write too.

use super::{
    event::{Action, Event},
    mysql_types,
    raw_json::{present, read_object, text},
    types::TypeCache,
};
use crate::json_text::{Cursor, Parsed};

pub fn read<'a>(cursor: &mut Cursor<'a>, types: &mut TypeCache<'a>) -> Parsed<Event<'a>> {
    let (mut event, mut is_ddl, mut sql) = (Event::default(), None, None);
    read_object(cursor, |name, cursor| {
        if name == "mysqlType" {
            return types.read(cursor, mysql_types::of_columns).map(|found| event.types = found);
        }
        let value = present(cursor)?;
        match name {
            "type" => event.operation = value,
            "data" => event.rows = value,
            "old" => event.old = value,
            "database" => event.table[0] = value,
            "table" => event.table[1] = value,
            "pkNames" => event.key_names = value,
            "isDdl" => is_ddl = value.map(|value| value == "true"),
            "sql" => sql = value,
            _ => {}
        }
        Ok(())
    })?;
    let kind = event.operation.and_then(text).unwrap_or_default();
    let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(&kind));
    // TiCDC gives the truncate of one partition this type too.
    let alters = || sql.and_then(text).is_some_and(|sql| sql.trim_start().to_ascii_uppercase().starts_with("ALTER"));
    event.action = match event.rows {
        _ if is(&["TRUNCATE"]) && !alters() => Action::Truncate,
        _ if is_ddl == Some(true) => Action::Ddl,
        Some(_) if is(&["INSERT", "UPDATE", "INIT"]) => Action::Upsert,
        Some(_) if is(&["DELETE"]) => Action::Delete,
        None if is(&["INSERT", "UPDATE", "DELETE"]) => Action::Unknown("data"),
        None if is(&["CREATE", "ALTER", "ERASE", "RENAME", "CINDEX", "DINDEX"]) => Action::Ddl,
        None if is_ddl.is_some() => Action::Skip,
        _ => Action::Unknown("type"),
    };
    Ok(event)
}
