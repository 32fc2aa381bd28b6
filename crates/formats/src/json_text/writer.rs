//! Typed values as JSON that reads back as the same values.

use std::io::Write;

use crate::value::{Container, Value, ValueWriter};

pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any bytes");
}

pub struct JsonWriter<'o> {
    out: &'o mut Vec<u8>,
    needs_comma: bool,
}

impl<'o> JsonWriter<'o> {
    /// The text that `write` makes.
    pub fn text(write: impl FnOnce(&mut JsonWriter<'_>)) -> String {
        let mut out = Vec::new();
        write(&mut JsonWriter::new(&mut out));
        String::from_utf8(out).expect("only text was written")
    }

    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self { out, needs_comma: false }
    }

    fn separate(&mut self, is_whole_value: bool) {
        if std::mem::replace(&mut self.needs_comma, is_whole_value) {
            self.out.push(b',');
        }
    }

    fn spell(&mut self, value: &Value<'_>, is_quoted: bool) {
        match value {
            Value::Text(text) => return write_json_string(text, self.out),
            _ if is_quoted => write!(self.out, "\"{value}\""),
            _ => write!(self.out, "{value}"),
        }
        .expect("a Vec takes any bytes");
    }

    pub fn write_value(&mut self, value: &Value<'_>) {
        self.separate(true);
        self.spell(value, !(value.is_finite_number() || matches!(value, Value::Null | Value::Boolean(_))));
    }

    /// Adds a value that is JSON already.
    pub fn write_json(&mut self, json: &str) {
        self.separate(true);
        self.out.extend_from_slice(json.as_bytes());
    }

    pub fn write_key(&mut self, key: &Value<'_>) {
        self.separate(false);
        self.spell(key, true);
        self.out.push(b':');
    }

    pub fn begin(&mut self, container: Container) {
        self.separate(false);
        self.out.push(container.brackets()[0]);
    }

    pub fn end(&mut self, container: Container) {
        self.needs_comma = true;
        self.out.push(container.brackets()[1]);
    }
}

impl<'a> ValueWriter<'a> for JsonWriter<'_> {
    fn value(&mut self, value: Value<'a>) {
        self.write_value(&value);
    }

    fn key(&mut self, key: Value<'a>) {
        self.write_key(&key);
    }

    fn begin_struct(&mut self) {
        self.begin(Container::Object);
    }

    fn end_struct(&mut self) {
        self.end(Container::Object);
    }

    fn begin_list(&mut self) {
        self.begin(Container::List);
    }

    fn end_list(&mut self) {
        self.end(Container::List);
    }
}
