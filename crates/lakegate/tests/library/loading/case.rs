//! Random tables, policies and input.

use lakegate_rules::{DataType, Field, Schema, parse_type};
use rand::{prelude::*, rngs::StdRng};

use super::value::Value;

/// Where the policy has them, `secret` is ignored, at the top and under `a`, and `old` is an alias of `b`.
const NAMES: [&str; 10] = ["a", "b", "c", "d", "e", "名字", "x.y", "two words", "secret", "old"];
const SCALARS: [&str; 14] = [
    "tinyint",
    "int",
    "int",
    "bigint",
    "bigint",
    "float",
    "double",
    "decimal(10,2)",
    "string",
    "string",
    "boolean",
    "date",
    "timestamp",
    "binary",
];
/// JSON values that some column finds hard.
const ODD: &str = r#"null [] {} [null] [[]] {"a":null} {"a":null,"a":5} {"secret":1} 3.0 1e3 -0 0.1 300 3000000000
    16777217 9007199254740993 9223372036854775808 1e30 1e300 1e999 0.12345678901234567890123 1.005 true
    123456789012345678901234567890123456789012 "" "42" "042" "1.5" "true" "NULL" "N/A" "Up" "2026-01-05"
    "2026-02-30" "2026-01-05T08:00:00.1234567Z" [1,"x"] [{"a":1},{"A":"x","secret":2}] {"b":{"c":[1.5]}}
    [1e300,9007199254740993] [0.5,1e30,3000000000]"#;
const BROKEN_LINES: [&str; 6] = [r#"{"id":"#, r#"{"a":tru}"#, "17", "not json", r#"{"a":"open}"#, r#"{"a":1}}"#];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Lines,
    Array,
    Sequence,
    Csv,
    Arrow,
}

#[derive(Debug, Clone)]
pub struct Record {
    /// None if it is malformed.
    pub value: Option<Value>,
    pub text: String,
    /// A well-formed CSV row with no value in the column `secret`.
    pub blanked: Option<String>,
}

impl Record {
    /// Whether `text` is this record, with nothing gone but the ignored fields.
    pub fn is_scrubbed_to(&self, text: &str) -> bool {
        match (&self.blanked, &self.value) {
            (Some(row), _) => row == text,
            (None, Some(value))
                if let kept = without_secrets(value, true)
                    && kept != *value =>
            {
                Value::parse(text) == kept
            }
            (None, _) => self.text == text,
        }
    }
}

fn without_secrets(value: &Value, is_top: bool) -> Value {
    let member = |(key, value): &(String, Value)| {
        (
            key.clone(),
            if is_top && key.eq_ignore_ascii_case("a") { without_secrets(value, false) } else { value.clone() },
        )
    };
    match value {
        Value::List(items) => Value::List(items.iter().map(|item| without_secrets(item, false)).collect()),
        Value::Object(members) => {
            Value::Object(members.iter().filter(|(key, _)| !key.eq_ignore_ascii_case("secret")).map(member).collect())
        }
        other => other.clone(),
    }
}

#[derive(Debug)]
pub struct Case {
    /// None if the first load creates the table.
    pub table: Option<Schema>,
    pub properties: Vec<(String, String)>,
    pub partition_by: Vec<String>,
    pub merge_schema: bool,
    pub hints: Schema,
    pub loads: Vec<Load>,
}

#[derive(Debug, Clone)]
pub struct Load {
    pub form: Form,
    /// The columns of a CSV header, or of Arrow batches.
    pub columns: Schema,
    pub records: Vec<Record>,
}

impl Load {
    /// The file's text, and the line on which each record starts.
    pub fn text(&self) -> (String, Vec<u64>) {
        let header = self.columns.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(",") + "\r\n";
        let (start, between, end) = match self.form {
            Form::Lines | Form::Arrow => ("", "\n", "\n"),
            Form::Array => ("[\n", ",\n", "\n]"),
            Form::Sequence => ("", "\n\n", ""),
            Form::Csv => (header.as_str(), "\r\n", ""),
        };
        let (mut text, mut lines) = (start.to_owned(), Vec::new());
        for record in &self.records {
            text += if lines.is_empty() { "" } else { between };
            lines.push(text.matches('\n').count() as u64 + 1);
            text += &record.text;
        }
        (text + end, lines)
    }
}

impl Case {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| key.strip_prefix("lakegate.") == Some(name)).map(|(_, it)| it.as_str())
    }

    pub fn random(seed: u64) -> Self {
        let mut dice = Dice { rng: StdRng::seed_from_u64(seed), noise: 0.0, next_id: 0 };
        let depth = dice.pick(&[0, 1, 2, 3]);
        let usual = dice.fields(depth, 7);
        let table = dice.chance(0.6).then(|| with_id(dice.variant(&usual, true)));
        let evolution = dice.pick(&["auto", "auto", "auto", "manual", "ddl", "review", "frozen"]);
        let validation = if evolution != "frozen" && dice.chance(0.5) { "lenient" } else { "strict" };
        let limit = table.as_ref().map_or(2, Schema::leaf_count) + dice.rng.random_range(0..6);
        let properties = [
            (1.0, "evolution", evolution),
            (1.0, "validation", validation),
            (1.0, "onViolation", dice.pick(&["quarantine", "quarantine", "quarantine", "quarantine", "fail"])),
            (0.25, "maxColumns", &limit.to_string()),
            (0.3, "ignore", "secret, a.secret"),
            (0.3, "aliases", "old=b"),
            (0.1, "autoRewriteLimit", "0"),
        ];
        let properties = properties.iter().filter(|(odds, ..)| dice.chance(*odds));
        let properties = properties.map(|(_, key, value)| (format!("lakegate.{key}"), (*value).to_owned())).collect();
        let can_partition = |field: &&Field| field.data_type.is_scalar() && field.data_type != DataType::Binary;
        let partition = table.iter().flat_map(|table| &table.fields[1..]).find(can_partition);
        let partition_by = partition.filter(|_| dice.chance(0.25)).map(|field| field.name.clone());
        let hints = if dice.chance(0.25) { dice.variant(&usual, false) } else { Schema::default() };
        let loads = (0..2).map(|_| dice.load(&usual)).collect();
        let (partition_by, merge_schema) = (partition_by.into_iter().collect(), dice.chance(0.5));
        Self { table, properties, partition_by, merge_schema, hints, loads }
    }
}

fn with_id(mut schema: Schema) -> Schema {
    schema.fields.insert(0, Field::new("id", DataType::Long));
    schema
}

struct Dice {
    rng: StdRng,
    /// The odds that a value or a key strays from the usual shape.
    noise: f64,
    next_id: u64,
}

impl Dice {
    fn chance(&mut self, odds: f64) -> bool {
        self.rng.random_bool(odds)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn fields(&mut self, depth: usize, most: usize) -> Schema {
        let count = self.rng.random_range(1..=most);
        let names: Vec<_> = NAMES[..9].choose_multiple(&mut self.rng, count).collect();
        Schema::new(names.into_iter().map(|name| Field::new(*name, self.data_type(depth))).collect())
    }

    fn data_type(&mut self, depth: usize) -> DataType {
        match self.rng.random_range(0..10) {
            0 | 1 if depth > 0 => DataType::Struct(self.fields(depth - 1, 3)),
            2 | 3 if depth > 0 => DataType::array(self.data_type(depth - 1)),
            4 if depth > 0 => DataType::map(DataType::String, self.data_type(depth - 1)),
            _ => parse_type(self.pick(&SCALARS)).unwrap(),
        }
    }

    /// The usual columns, some left out and some of another type.
    fn variant(&mut self, usual: &Schema, may_require: bool) -> Schema {
        let mut fields = Vec::new();
        for field in &usual.fields {
            if fields.is_empty() || self.chance(0.75) {
                let nullable = !(may_require && self.chance(0.08));
                let data_type = self.variant_type(&field.data_type, may_require);
                fields.push(Field { nullable, ..Field::new(&field.name, data_type) });
            }
        }
        Schema::new(fields)
    }

    fn variant_type(&mut self, usual: &DataType, may_require: bool) -> DataType {
        match usual {
            _ if self.chance(0.1) => self.data_type(0),
            DataType::Struct(schema) => DataType::Struct(self.variant(schema, may_require)),
            DataType::Array { element, .. } => DataType::array(self.variant_type(element, false)),
            DataType::Map { value, .. } => DataType::map(DataType::String, self.variant_type(value, false)),
            scalar => scalar.clone(),
        }
    }

    fn load(&mut self, usual: &Schema) -> Load {
        let form = self.pick(&[Form::Lines, Form::Lines, Form::Array, Form::Sequence, Form::Csv, Form::Arrow]);
        self.noise = if form == Form::Arrow { 0.0 } else { self.pick(&[0.0, 0.01, 0.05, 0.2]) };
        let mut columns = if self.chance(0.5) { usual.clone() } else { self.variant(usual, false) };
        match form {
            Form::Csv => columns.fields.retain(|field| field.data_type.is_scalar()),
            // Arrow's JSON reader, which makes the batches, takes binary in another spelling.
            Form::Arrow => columns.fields.retain(|field| !field.data_type.contains(&|it| *it == DataType::Binary)),
            _ => {}
        }
        if form == Form::Csv && self.chance(0.3) {
            columns.fields.push(Field::new(self.pick(&["A", "old", "b"]), self.data_type(0)));
        }
        let count = self.pick(&[1, 3, 10, 25, 60]);
        let records = (0..count).map(|position| self.record(form, &columns, position > 1)).collect();
        Load { form, columns: with_id(columns), records }
    }

    fn record(&mut self, form: Form, columns: &Schema, may_break: bool) -> Record {
        self.next_id += 1;
        let (id, is_broken) = (self.next_id.to_string(), may_break && self.chance(self.noise / 2.0));
        if form == Form::Csv {
            return self.row(id, columns, is_broken);
        }
        if is_broken {
            let text = if form == Form::Lines { self.pick(&BROKEN_LINES) } else { self.pick(&BROKEN_LINES[1..4]) };
            return Record { value: None, text: text.into(), blanked: None };
        }
        let mut members = vec![("id".into(), Value::Number(id))];
        members.extend(self.members(columns));
        let value = Value::Object(members);
        Record {
            text: if form == Form::Sequence { format!("{value:#}") } else { value.to_string() },
            value: Some(value),
            blanked: None,
        }
    }

    fn row(&mut self, id: String, columns: &Schema, is_broken: bool) -> Record {
        let mut members = vec![("id".to_owned(), Value::Text(id))];
        for field in &columns.fields {
            let value = self.value(&field.data_type);
            let is_empty = value == Value::Null || value.bare().is_empty();
            members.push((field.name.clone(), if is_empty { Value::Null } else { Value::Text(value.bare()) }));
        }
        let cell = |(_, value): &(String, Value)| match value {
            Value::Text(text) if text.contains([',', '"', '\n']) => format!("\"{}\"", text.replace('"', "\"\"")),
            Value::Text(text) => text.clone(),
            _ => String::new(),
        };
        let row = |blank: &str| {
            let cells = members.iter().map(|member| if member.0 == blank { String::new() } else { cell(member) });
            cells.collect::<Vec<_>>().join(",") + if is_broken { ",surplus" } else { "" }
        };
        Record {
            text: row(""),
            blanked: (!is_broken).then(|| row("secret")),
            value: (!is_broken).then_some(Value::Object(members)),
        }
    }

    fn members(&mut self, schema: &Schema) -> Vec<(String, Value)> {
        let mut members = Vec::new();
        for field in &schema.fields {
            while self.chance(self.noise / 2.0) {
                let (name, data_type) = (self.pick(&NAMES), self.data_type(1));
                members.push((name.to_owned(), self.value(&data_type)));
            }
            if self.chance(0.9) {
                let name = if self.chance(self.noise) { field.name.to_uppercase() } else { field.name.clone() };
                members.push((name, self.value(&field.data_type)));
            }
        }
        members
    }

    fn value(&mut self, data_type: &DataType) -> Value {
        if self.chance(self.noise) {
            return Value::parse(self.pick(&ODD.split_whitespace().collect::<Vec<_>>()));
        }
        let (length, small) = (self.rng.random_range(0..3), self.rng.random_range(1..28));
        let text = |text: &str| Value::Text(text.to_owned());
        match data_type {
            _ if self.chance(0.1) => Value::Null,
            DataType::Struct(schema) => Value::Object(self.members(schema)),
            DataType::Array { element, .. } => Value::List((0..length).map(|_| self.value(element)).collect()),
            DataType::Map { value, .. } => {
                Value::Object(["k", "l"][..length].iter().map(|key| ((*key).to_owned(), self.value(value))).collect())
            }
            DataType::Boolean => Value::Bool(self.chance(0.5)),
            DataType::Byte => Value::Number((small - 9).to_string()),
            DataType::Integer => Value::Number((small * 1001).to_string()),
            DataType::Long => Value::Number((small * self.pick(&[1, -7, 5_000_000_000i64])).to_string()),
            DataType::Float => Value::Number(format!("{small}.25")),
            DataType::Double | DataType::Decimal { .. } => Value::Number(format!("{small}.{small:02}")),
            DataType::Date => text(&format!("2026-03-{small:02}")),
            DataType::Timestamp => {
                text(&format!("2026-03-{small:02}{}", self.pick(&["T01:02:03.5+08:00", " 23:00:00"])))
            }
            DataType::Binary => text(self.pick(&["aGk=", "bGFrZQ=="])),
            _ => text(self.pick(&["", "plain", "北京", "a,b", "say \"hi\"", "two\nlines", "back\\slash 🙂", "{]"])),
        }
    }
}
