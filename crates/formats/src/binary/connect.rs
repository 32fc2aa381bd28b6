//! Kafka Connect's Avro as the JSON that its other converter writes, which is how Debezium's events are read.

use serde_json::{Value, json};

use super::{AvroSchema, Malformed, avro::LogicalTypes};
use crate::json_text::JsonWriter;

pub struct ConnectJson {
    avro: AvroSchema,
    /// The JSON before each payload.
    start: String,
}

impl ConnectJson {
    pub fn new(text: &str, references: &[&str]) -> Result<Self, String> {
        let avro = AvroSchema::parse_with(text, references, LogicalTypes::Raw)?;
        let mut named = Vec::new();
        let schemas = references.iter().chain([&text]).filter_map(|text| serde_json::from_str(text).ok());
        let mut schema = schemas.map(|avro| connect_schema(&avro, &mut named)).last().unwrap_or_default();
        // Every event carries this, and of an envelope only one side's types are read.
        if let Some(fields) = schema["fields"].as_array_mut()
            && ["before", "after", "op"].iter().all(|name| fields.iter().any(|it| it["field"] == *name))
        {
            fields.retain(|it| it["field"] == "after");
        }
        Ok(Self { avro, start: format!(r#"{{"schema":{schema},"payload":"#) })
    }

    pub fn write(&self, record: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
        out.extend_from_slice(self.start.as_bytes());
        self.avro.read(record, &mut JsonWriter::new(out)).map(|()| out.push(b'}'))
    }
}

/// `named` has the records that were defined so far.
fn connect_schema(avro: &Value, named: &mut Vec<(String, Value)>) -> Value {
    let kind = avro.get("type").unwrap_or(avro);
    let mut schema = match kind.as_str() {
        _ if let Some(branches) = kind.as_array() => {
            return branches
                .iter()
                .find(|it| *it != "null")
                .map_or(json!({"type": "null"}), |it| connect_schema(it, named));
        }
        None => return kind.get("type").map_or(json!({"type": "null"}), |_| connect_schema(kind, named)),
        Some("record") => {
            let field = |field: &Value| {
                let mut schema = connect_schema(&field["type"], named);
                schema["field"] = field["name"].clone();
                schema
            };
            json!({"type": "struct", "fields": Vec::from_iter(avro["fields"].as_array().into_iter().flatten().map(field))})
        }
        Some("array") => json!({"type": "array", "items": connect_schema(&avro["items"], named)}),
        Some("int") => json!({"type": avro["connect.type"].as_str().unwrap_or("int32")}),
        Some("long") => json!({"type": "int64"}),
        Some("enum") => json!({"type": "string"}),
        Some("fixed") => json!({"type": "bytes"}),
        Some(name) => {
            let found = named.iter().rfind(|(own, _)| name.rsplit('.').next() == own.rsplit('.').next());
            found.map_or(json!({"type": name}), |(_, schema)| schema.clone())
        }
    };
    // Connect's own converter names these types in its way too. Other writers do not.
    let logical = match avro["logicalType"].as_str().unwrap_or_default() {
        "decimal" => Some("Decimal"),
        "date" => Some("Date"),
        "local-timestamp-millis" => Some("Timestamp"),
        "local-timestamp-micros" => Some("MicroTimestamp"),
        _ => None,
    };
    if let Some(name) = logical {
        schema["name"] = format!("io.debezium.time.{name}").into();
        schema["parameters"] =
            json!({"scale": avro.get("scale").unwrap_or(&json!(0)), "connect.decimal.precision": avro["precision"]});
    }
    for key in ["name", "parameters"] {
        avro.get(format!("connect.{key}")).into_iter().for_each(|value| schema[key] = value.clone());
    }
    named.extend(avro["name"].as_str().map(|name| (name.to_owned(), schema.clone())));
    schema
}
