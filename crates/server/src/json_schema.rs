//! A table's columns as JSON Schema: the records that are written as they are, with no change, conversion or rescue.

use lakegate_rules::{DataType, Field, FieldPath, NameRules, Policy, Schema};
use serde_json::{Map, Value, json};

const DATE: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
const TIME: &str = "[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?";
const OFFSET: &str = " ?([Zz]|UTC|[+-](0[0-9]|1[0-8])(:?[0-5][0-9])?)";
const BASE64: &str = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?$";

pub fn json_schema(title: &str, schema: &Schema, policy: &Policy) -> Value {
    let mut described = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title});
    extend(&mut described, Describer { policy }.object(schema, &NameRules::new(policy, &[])));
    described
}

fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

struct Describer<'a> {
    policy: &'a Policy,
}

impl Describer<'_> {
    fn object(&self, schema: &Schema, names: &NameRules) -> Value {
        let describe = |field: &Field| self.field(field, names.below(&field.name));
        let mut properties: Map<_, _> = schema.fields.iter().map(|it| (it.name.clone(), describe(it))).collect();
        let mut spellings: Vec<_> = schema.fields.iter().map(|field| vec![field.name.as_str()]).collect();
        let Policy { ignore, aliases, .. } = self.policy;
        for key in ignore.iter().chain(aliases.iter().map(|alias| &alias.from)).map(FieldPath::name) {
            match names.column_for(key).map(|column| (column, schema.position(column))) {
                None => _ = properties.insert(key.into(), json!({"description": "left out on purpose"})),
                Some((column, Some(at))) if column != key && !spellings[at].contains(&key) => {
                    properties.insert(key.into(), describe(&schema.fields[at]));
                    spellings[at].push(key);
                }
                _ => {}
            }
        }
        let (mut required, mut choices) = (Vec::new(), Vec::new());
        for (field, spellings) in schema.fields.iter().zip(&spellings) {
            let mut each: Vec<_> = spellings.iter().map(|name| json!({"required": [name]})).collect();
            if spellings.len() == 1 {
                required.extend((!field.nullable).then_some(&field.name));
                continue;
            }
            // Two keys for one column are a duplicate, so exactly one may be there, or none.
            each.extend(field.nullable.then(|| json!({"not": {"anyOf": each}})));
            choices.push(json!({"oneOf": each}));
        }
        let mut object =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        if !choices.is_empty() {
            object["allOf"] = choices.into();
        }
        object
    }

    fn field(&self, field: &Field, names: &NameRules) -> Value {
        let mut described = match field.takes_any_kind() {
            true if field.nullable => json!({}),
            true => json!({"not": {"type": "null"}}),
            false => self.value(&field.data_type, field.nullable, names),
        };
        field.max_chars().into_iter().for_each(|most| described["maxLength"] = most.into());
        field.comment().into_iter().for_each(|comment| described["description"] = comment.into());
        described
    }

    fn value(&self, data_type: &DataType, nullable: bool, names: &NameRules) -> Value {
        let integer = |least: i64, most: i64| json!({"type": "integer", "minimum": least, "maximum": most});
        let text = |pattern: String| json!({"type": "string", "pattern": pattern});
        let items =
            |item, nullable| self.value(item, nullable, &names.for_items(data_type.item().map_or("", |it| it.0)));
        let mut described = match data_type {
            DataType::Boolean => json!({"type": "boolean"}),
            DataType::Byte => integer(i8::MIN.into(), i8::MAX.into()),
            DataType::Short => integer(i16::MIN.into(), i16::MAX.into()),
            DataType::Integer => integer(i32::MIN.into(), i32::MAX.into()),
            DataType::Long => integer(i64::MIN, i64::MAX),
            DataType::Float => json!({"type": "number", "minimum": -3.402_823_5e38, "maximum": 3.402_823_5e38}),
            DataType::Double => json!({"type": "number"}),
            DataType::Decimal { precision, scale } => decimal(*precision, *scale),
            DataType::String => json!({"type": "string"}),
            DataType::Binary => json!({"type": "string", "contentEncoding": "base64", "pattern": BASE64}),
            DataType::Date => json!({"type": "string", "format": "date", "pattern": format!("^{DATE}$")}),
            DataType::Timestamp => text(format!("^{DATE}({TIME}({OFFSET})?)?$")),
            DataType::TimestampNtz => text(format!("^{DATE}({TIME})?$")),
            DataType::Struct(schema) => self.object(schema, names),
            DataType::Array { element, contains_null } => {
                json!({"type": "array", "items": items(element, *contains_null)})
            }
            DataType::Map { key, value, contains_null } => {
                let mut map = json!({"type": "object", "additionalProperties": items(value, *contains_null)});
                if key.is_integer() {
                    map["propertyNames"] = json!({"pattern": "^-?(0|[1-9][0-9]*)$"});
                }
                map
            }
        };
        let mut types = described["type"].as_array().cloned().unwrap_or_else(|| vec![described["type"].clone()]);
        types.extend((*data_type == DataType::Timestamp && self.policy.epoch_unit.is_some()).then(|| "number".into()));
        types.extend(nullable.then(|| "null".into()));
        described["type"] = if types.len() == 1 { types.remove(0) } else { types.into() };
        described
    }
}

/// It has no `multipleOf`, under which validators that divide doubles refuse 19.99.
fn decimal(precision: u8, scale: u8) -> Value {
    let digits = precision.saturating_sub(scale);
    let bound: f64 = format!("1e{digits}").parse().unwrap_or(f64::MAX);
    let whole = digits.checked_sub(1).map_or("0".into(), |more| format!("(0|[1-9][0-9]{{0,{more}}})"));
    let fraction = if scale == 0 { r"(\.0+)?".into() } else { format!(r"(\.[0-9]{{1,{scale}}}0*)?") };
    json!({
        "type": [if scale == 0 { "integer" } else { "number" }, "string"],
        "exclusiveMinimum": -bound,
        "exclusiveMaximum": bound,
        "pattern": format!("^-?{whole}{fraction}$"),
        "$comment": format!("at most {scale} digits after the point"),
    })
}
