//! Fields of type `void`, which Spark makes of a bare `NULL`. They have no value and no data file has them, so a
//! [`Schema`] leaves them out. The stored schema keeps them.

use serde_json::{Map, Value, json};

use crate::{Schema, fold};

/// Called with the name and the metadata of each field that is put back.
type Visit<'a> = &'a mut dyn FnMut(&str, &mut Map<String, Value>);

impl Schema {
    /// Delta's JSON for this schema, with the `void` fields of an `earlier` one where they were. One whose name a
    /// field of this schema has taken has got a type, and one whose struct is gone has gone with it.
    pub fn with_void_fields_of(&self, earlier: &Value, mut visit: impl FnMut(&str, &mut Map<String, Value>)) -> Value {
        let mut json = json!(self);
        put_back(&mut json, earlier, &mut visit);
        json
    }
}

pub(super) fn is_void(field: &Value) -> bool {
    field["type"] == "void"
}

fn put_back(data_type: &mut Value, earlier: &Value, visit: Visit<'_>) {
    for key in ["elementType", "keyType", "valueType"] {
        if let Some(inner) = data_type.get_mut(key) {
            put_back(inner, &earlier[key], visit);
        }
    }
    let (Some(Value::Array(fields)), Value::Array(earlier)) = (data_type.get_mut("fields"), &earlier["fields"]) else {
        return;
    };
    let named = |fields: &[Value], like: &Value| fields.iter().position(|it| fold(name(it)) == fold(name(like)));
    for (position, old) in earlier.iter().enumerate() {
        if old["type"].is_object() {
            let renamed = || fields.get(position).filter(|it| named(earlier, it).is_none()).map(|_| position);
            if let Some(at) = named(fields, old).or_else(renamed) {
                put_back(&mut fields[at]["type"], &old["type"], visit);
            }
        } else if is_void(old) && named(fields, old).is_none() {
            let (mut field, mut metadata) = (old.clone(), old["metadata"].as_object().cloned().unwrap_or_default());
            visit(name(old), &mut metadata);
            field["metadata"] = metadata.into();
            fields.insert(position.min(fields.len()), field);
        }
    }
}

fn name(field: &Value) -> &str {
    field["name"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_columns;

    /// `DATE` stands for `void`, which no DDL declares.
    fn stored(columns: &str) -> Value {
        json!(parse_columns(columns).unwrap()).to_string().replace("\"date\"", "\"void\"").parse().unwrap()
    }

    #[test]
    fn void_fields_are_left_out_and_put_back() {
        let earlier = stored("v DATE, a INT, s ARRAY<STRUCT<w: DATE, b: INT>>");
        let read: Schema = serde_json::from_value(earlier.clone()).unwrap();
        assert_eq!(read, parse_columns("a INT, s ARRAY<STRUCT<b: INT>>").unwrap());
        for (changed, expected) in [
            ("a INT, s ARRAY<STRUCT<b: INT>>, c INT", "v DATE, a INT, s ARRAY<STRUCT<w: DATE, b: INT>>, c INT"),
            ("a INT, renamed ARRAY<STRUCT<b: INT>>", "v DATE, a INT, renamed ARRAY<STRUCT<w: DATE, b: INT>>"),
            ("a INT, s STRING", "v DATE, a INT, s STRING"),
            ("a INT, V INT", "a INT, V INT"),
        ] {
            assert_eq!(parse_columns(changed).unwrap().with_void_fields_of(&earlier, |_, _| ()), stored(expected));
        }
    }
}
