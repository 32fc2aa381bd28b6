//! The types that values had before they were spelt as JSON, which has no bytes, no times and one kind of number.

use std::{borrow::Cow, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Datelike, Offset};
use chrono_tz::Tz;
use lakegate_rules::{DataType, FieldPath, IsoDateTime, NameRules, Schema, fold, keys::DEEPEST_NESTING};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Column, ColumnKind, FastPath, column::SourceType};
use crate::{
    columns::is_uuid,
    json_text::{Cursor, JsonWriter, write_json_string},
    value::Value as TypedValue,
};

/// How records that were made from typed values are read. Without it, JSON's conventions apply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Typing {
    /// Each value is of the type that this schema gives it.
    Schema(Arc<Schema>),
    /// Bytes are a [`BytesTag`], so text is never base64.
    Tagged,
}

/// How a typed value is spelt where it is kept as JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonStyle {
    /// As in a quarantined Arrow row, whose schema says what each value is.
    Plain,
    /// With bytes as a [`BytesTag`], and instants in this zone.
    SelfDescribing(Tz),
}

impl JsonStyle {
    pub fn json_of(self, value: &TypedValue<'_>) -> String {
        let json = JsonWriter::text(|out| out.write_value(value));
        let Self::SelfDescribing(zone) = self else { return json };
        let data_type = match value {
            TypedValue::Bytes(_) | TypedValue::Uuid(_) => DataType::Binary,
            TypedValue::Timestamp(_) => DataType::Timestamp,
            _ => return if value.non_finite().is_some() { value.to_string() } else { json },
        };
        respelled(&json, &data_type, matches!(value, TypedValue::Uuid(_)), zone).unwrap_or(json)
    }
}

/// Bytes where no schema says that they are: in `_rescued_data`, and in a program's own records.
/// The key is one that no other data has.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BytesTag {
    #[serde(rename = "_lakegate_bytes")]
    pub bytes: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
}

/// One input's types, by their paths in the table's names.
#[derive(Default)]
pub struct SourceTypes {
    is_tagged: bool,
    by_path: foldhash::HashMap<String, (DataType, bool)>,
}

fn key(path: &FieldPath) -> String {
    fold(&path.to_string()).into_owned()
}

impl SourceTypes {
    pub fn new(typing: Option<&Typing>, names: &NameRules) -> Self {
        let mut types = Self { is_tagged: typing == Some(&Typing::Tagged), ..Self::default() };
        if let Some(Typing::Schema(schema)) = typing {
            types.add_fields(&FieldPath::root(), schema, names);
        }
        types
    }

    fn add_fields(&mut self, parent: &FieldPath, schema: &Schema, names: &NameRules) {
        for field in &schema.fields {
            if let Some(name) = names.column_for(&field.name) {
                self.add(parent.child(name), &field.data_type, is_uuid(field), names.below(name));
            }
        }
    }

    fn add(&mut self, path: FieldPath, data_type: &DataType, is_uuid: bool, names: &NameRules) {
        match data_type {
            DataType::Struct(schema) => self.add_fields(&path, schema, names),
            DataType::Map { key, .. } => self.add(path.child("key"), key, false, names),
            _ => {}
        }
        if let Some((segment, item)) = data_type.item() {
            self.add(path.child(segment), item, is_uuid, &names.for_items(segment));
        }
        self.by_path.entry(key(&path)).or_insert_with(|| (data_type.clone(), is_uuid));
    }

    fn at(&self, path: &FieldPath) -> Option<&(DataType, bool)> {
        if self.by_path.is_empty() { None } else { self.by_path.get(&key(path)) }
    }

    /// Tells each scalar column what comes to it, and closes the fast paths that would take that for JSON.
    pub fn label(&self, column: &mut Column) {
        column.children.iter_mut().for_each(|child| self.label(child));
        if !matches!(column.kind, ColumnKind::Scalar(_)) {
            return;
        }
        column.source_type = match self.at(&column.location.path) {
            _ if self.is_tagged => SourceType::Tagged,
            Some((DataType::String, _)) => SourceType::Text,
            Some(&(DataType::Binary, is_uuid)) => SourceType::Bytes { is_uuid },
            Some((DataType::Date | DataType::Timestamp | DataType::TimestampNtz, _)) => SourceType::Time,
            Some((DataType::Float, _)) => SourceType::Float,
            Some((DataType::Double, _)) => SourceType::Double,
            Some((DataType::Decimal { .. }, _)) => SourceType::Decimal,
            _ => SourceType::Json,
        };
        if let (SourceType::Bytes { .. } | SourceType::Float, _)
        | (SourceType::Time, FastPath::Text)
        | (SourceType::Double, FastPath::Decimal { .. }) = (column.source_type, column.fast_path)
        {
            column.fast_path = FastPath::None;
        }
    }

    /// The JSON of the value at `path`, as it is kept where there is no schema.
    pub fn self_describing(&self, path: &FieldPath, json: String, zone: Tz) -> String {
        self.at(path).and_then(|(data_type, is_uuid)| respelled(&json, data_type, *is_uuid, zone)).unwrap_or(json)
    }
}

/// The JSON of a value of this type as [`Typing::Tagged`] reads it.
pub fn tagged_json(json: String, data_type: &DataType) -> String {
    respelled(&json, data_type, false, Tz::UTC).unwrap_or(json)
}

/// Whether the JSON has a [`BytesTag`] where the type has a struct or a map, which would take it for an object.
pub fn has_bytes_for_object(json: &str, data_type: &DataType) -> bool {
    fn has(value: &Value, data_type: &DataType) -> bool {
        match (value, data_type) {
            (Value::Object(_), DataType::Struct(_) | DataType::Map { .. }) if BytesTag::deserialize(value).is_ok() => {
                true
            }
            (Value::Object(members), DataType::Struct(schema)) => {
                members.iter().any(|(name, it)| schema.field(name).is_some_and(|field| has(it, &field.data_type)))
            }
            (Value::Object(members), DataType::Map { value, .. }) => members.values().any(|it| has(it, value)),
            (Value::Array(items), DataType::Array { element, .. }) => items.iter().any(|it| has(it, element)),
            _ => false,
        }
    }
    !data_type.is_scalar() && serde_json::from_str(json).is_ok_and(|value: Value| has(&value, data_type))
}

/// None if it stays as it is.
fn respelled(json: &str, data_type: &DataType, is_uuid: bool, zone: Tz) -> Option<String> {
    if !data_type.contains(&|it| *it == DataType::Binary || (*it == DataType::Timestamp && zone != Tz::UTC)) {
        return None;
    }
    let mut out = Vec::with_capacity(json.len());
    respell(&mut Cursor::new(json, 0), Some(data_type), is_uuid, zone, &mut out)?;
    String::from_utf8(out).ok()
}

fn respell(cursor: &mut Cursor<'_>, of: Option<&DataType>, uuids: bool, zone: Tz, out: &mut Vec<u8>) -> Option<()> {
    match (cursor.peek(), of) {
        (b'"', Some(DataType::Timestamp)) => write_json_string(&in_zone(&cursor.string().ok()?, zone), out),
        (b'"', Some(DataType::Binary)) => {
            let bytes = cursor.string().ok()?.into_owned();
            let uuid = uuids.then(|| uuid_text(&BASE64_STANDARD.decode(&bytes).ok()?)).flatten();
            serde_json::to_writer(out, &BytesTag { bytes, uuid }).ok()?;
        }
        (open @ (b'{' | b'['), Some(container)) if !container.is_scalar() => {
            let close = if open == b'{' { b'}' } else { b']' };
            out.push(open);
            let mut more = cursor.open(close);
            while more {
                let mut inner = (container.item().map(|(_, item)| item), uuids);
                if open == b'{' {
                    let name = cursor.key().ok()?;
                    write_json_string(&name, out);
                    out.push(b':');
                    if let DataType::Struct(schema) = container {
                        inner = schema.field(&name).map_or((None, false), |it| (Some(&it.data_type), is_uuid(it)));
                    }
                }
                respell(cursor, inner.0, inner.1, zone, out)?;
                more = cursor.more(close).ok()?;
                out.extend(more.then_some(b','));
            }
            out.push(close);
        }
        _ => out.extend_from_slice(cursor.skip(2 * DEEPEST_NESTING).ok()?.as_bytes()),
    }
    Some(())
}

/// An instant's text with the day, wall clock and offset that it has in `zone`. Any other text stays as it is.
pub fn in_zone(text: &str, zone: Tz) -> Cow<'_, str> {
    let local = || {
        let date_time =
            IsoDateTime::parse(text.as_bytes()).filter(|it| it.offset_seconds.is_some() && zone != Tz::UTC)?;
        let local = DateTime::from_timestamp_micros(date_time.instant(zone)?.0)?.with_timezone(&zone);
        (1..=9999).contains(&local.year()).then(|| format!("{:?}{}", local.naive_local(), local.offset().fix()))
    };
    local().map_or(Cow::Borrowed(text), Cow::Owned)
}

pub fn uuid_text(bytes: &[u8]) -> Option<String> {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}
