//! From a schema's JSON to its types.
//!
//! Only what decides the bytes is looked at. A general parser also refuses wrong defaults and names in Chinese, which
//! writers accept, and drops the attributes that Kafka Connect adds.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{AvroSchema, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogicalTypes {
    Decoded,
    /// Each value is the number or the bytes that were written.
    Raw,
}

struct Parser {
    logical_types: LogicalTypes,
    named: HashMap<String, Type>,
    records: Vec<Vec<(String, Type)>>,
}

impl AvroSchema {
    /// `references` define the named types that it uses, each after those that it uses itself.
    pub fn parse(text: &str, references: &[&str]) -> Result<Self, String> {
        Self::parse_with(text, references, LogicalTypes::Decoded)
    }

    pub(crate) fn parse_with(text: &str, references: &[&str], logical_types: LogicalTypes) -> Result<Self, String> {
        let (mut parser, mut root) = (Parser { logical_types, named: HashMap::new(), records: Vec::new() }, Type::Null);
        for text in references.iter().chain([&text]) {
            root = parser.of(&serde_json::from_str(text).map_err(|cause| format!("it is not JSON: {cause}"))?, "")?;
        }
        Ok(Self { root, records: parser.records })
    }
}

impl Parser {
    fn of(&mut self, json: &Value, namespace: &str) -> Result<Type, String> {
        match json {
            Value::String(name) => self.by_name(name, namespace),
            Value::Array(branches) => {
                branches.iter().map(|it| self.of(it, namespace)).collect::<Result<_, _>>().map(union)
            }
            Value::Object(object) => self.defined(object, namespace),
            other => Err(format!("{other} is not a type")),
        }
    }

    fn by_name(&self, name: &str, namespace: &str) -> Result<Type, String> {
        Ok(match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes(None),
            "string" => Type::String,
            _ => {
                let found = self.named.get(&full_name(name, namespace)).or_else(|| self.named.get(name));
                found.ok_or_else(|| format!("it does not define the type {name}"))?.clone()
            }
        })
    }

    fn defined(&mut self, object: &Map<String, Value>, namespace: &str) -> Result<Type, String> {
        let member = |key: &str| object.get(key).ok_or_else(|| format!("a type has no {key}"));
        let list = |key: &str| member(key)?.as_array().ok_or_else(|| format!("the {key} of a type are not an array"));
        let own_namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(namespace);
        let name = || member("name").map(|name| full_name(name.as_str().unwrap_or_default(), own_namespace));
        let kind = member("type")?;
        let named = match kind.as_str() {
            Some("array") => return Ok(Type::Array(self.of(member("items")?, namespace)?.into())),
            Some("map") => return Ok(Type::Map(self.of(member("values")?, namespace)?.into())),
            Some("record" | "error") => self.record(&name()?, list("fields")?)?,
            Some("enum") => {
                Type::Enum(list("symbols")?.iter().map(|it| it.as_str().unwrap_or_default().into()).collect())
            }
            Some("fixed") => {
                self.logical(Type::Bytes(Some(member("size")?.as_u64().ok_or("a size is no number")?)), object)
            }
            _ => return self.of(kind, namespace).map(|plain| self.logical(plain, object)),
        };
        self.named.insert(name()?, named.clone());
        Ok(named)
    }

    fn record(&mut self, name: &str, fields: &[Value]) -> Result<Type, String> {
        let (number, namespace) = (self.records.len(), name.rsplit_once('.').map_or("", |(namespace, _)| namespace));
        self.records.push(Vec::new());
        self.named.insert(name.into(), Type::Json(number));
        for field in fields {
            let field =
                (field["name"].as_str().ok_or("a field has no name")?.into(), self.of(&field["type"], namespace)?);
            self.records[number].push(field);
        }
        Ok(if fields.is_empty() { Type::Json(number) } else { Type::Record(number) })
    }

    /// As the specification says, a logical type that is unknown or does not suit its type is ignored.
    fn logical(&self, plain: Type, object: &Map<String, Value>) -> Type {
        let name =
            object.get("logicalType").and_then(Value::as_str).filter(|_| self.logical_types == LogicalTypes::Decoded);
        let number = |key| object.get(key).and_then(|it| it.to_string().trim_matches('"').parse().ok());
        let (kind, unit) = name.map(|name| name.rsplit_once('-').unwrap_or((name, ""))).unwrap_or_default();
        let digits = ["millis", "micros", "nanos"].iter().zip([3, 6, 9]).find(|it| *it.0 == unit).map(|it| it.1);
        match (kind, digits, &plain) {
            ("decimal", None, &Type::Bytes(size)) if let Some(precision) = number("precision") => {
                Type::Decimal { size, precision, scale: number("scale").unwrap_or(0) }
            }
            ("uuid", None, Type::Bytes(Some(16))) => Type::Uuid,
            ("date", None, Type::Int) => Type::Date,
            ("time", Some(digits), Type::Int | Type::Long) => Type::TimeOfDay { digits },
            ("timestamp" | "local-timestamp", Some(digits), Type::Long) => {
                Type::Timestamp { digits, is_local: kind != "timestamp" }
            }
            _ => plain,
        }
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.into() } else { format!("{namespace}.{name}") }
}

fn union(branches: Vec<Type>) -> Type {
    use Type::{Double, Float, Int, Long};
    if let [] | [_] | [Int, Long] | [Long, Int] | [Float, Double] | [Double, Float] =
        Vec::from_iter(branches.iter().filter(|it| **it != Type::Null))[..]
    {
        return Type::Optional(branches);
    }
    let mut names = (0..).map(|number| format!("member{number}"));
    let mut name = |of: &Type| if *of == Type::Null { "null".into() } else { names.next().unwrap_or_default() };
    Type::Union(branches.into_iter().map(|of| (name(&of), of)).collect())
}
