//! Writes an iterable's records out as they come, in bounded memory.

use std::io::{BufWriter, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use lakegate::write::WriteOptions;
use lakegate_formats::input::ReadOptions;
use lakegate_rules::{Field, Schema, stored_type};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    intern,
    prelude::*,
    types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString},
};
use tempfile::SpooledTempFile;

use super::{
    BYTES, Destination, MARK, NON_FINITE, Step,
    kinds::{self, Kinds, Node, add_missing},
    source::Records,
};

const MEMORY_BYTES: usize = 16 << 20;
/// Far past any table's limit. A record that contains itself gets here.
const DEEPEST: usize = 100;
const RECORDS_BETWEEN_PAUSES: u64 = 1024;

pub struct Spool {
    file: SpooledTempFile,
    bytes: u64,
    kinds: Kinds,
}

impl Spool {
    pub fn of(records: &Bound<'_, PyAny>, plain: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = records.py();
        let mut encoder = Encoder {
            plain: plain.clone(),
            decimal: py.import("decimal")?.getattr("Decimal")?,
            datetime: py.import("datetime")?.getattr("datetime")?,
            kinds: Kinds::new(),
            path: Vec::new(),
            line: Vec::new(),
            number: 0,
        };
        let (mut file, mut bytes) = (BufWriter::with_capacity(1 << 16, SpooledTempFile::new(MEMORY_BYTES)), 0);
        for record in records.try_iter()? {
            encoder.number += 1;
            encoder.line.clear();
            encoder.value(&record?, Some(0))?;
            encoder.line.push(b'\n');
            file.write_all(&encoder.line)?;
            bytes += encoder.line.len() as u64;
            // A list runs no Python code, so neither a signal nor another thread would get its turn.
            if encoder.number.is_multiple_of(RECORDS_BETWEEN_PAUSES) {
                py.detach(|| ());
                py.check_signals()?;
            }
        }
        Ok(Self { file: file.into_inner().map_err(std::io::Error::from)?, bytes, kinds: encoder.kinds })
    }

    /// `typed` has the types that some columns came with.
    pub fn add_hints(&self, hints: &mut Schema, typed: &Schema, destination: &Destination) {
        let is_new = |field: &&Field| destination.type_at(&[Step::Key(field.name.clone())]).is_none();
        let stored = |field: &Field| Field::new(&field.name, stored_type(&field.data_type));
        for more in
            [Schema::new(typed.fields.iter().filter(is_new).map(stored).collect()), self.kinds.hints(destination)]
        {
            add_missing(hints, destination.names.translate(&more));
        }
    }

    pub fn into_source(self, name: &str, read: &ReadOptions, options: &WriteOptions) -> Records {
        Records::new(name, self.file, self.bytes, read, options)
    }
}

struct Encoder<'py> {
    plain: Bound<'py, PyAny>,
    decimal: Bound<'py, PyAny>,
    datetime: Bound<'py, PyAny>,
    kinds: Kinds,
    /// The keys around the current value. An array's item has none.
    path: Vec<Option<Bound<'py, PyString>>>,
    line: Vec<u8>,
    number: u64,
}

impl<'py> Encoder<'py> {
    fn value(&mut self, value: &Bound<'py, PyAny>, node: Node) -> PyResult<()> {
        if self.builtin(value, node)? {
            return Ok(());
        }
        if value.is_instance(&self.decimal)? {
            return self.decimal(value, node, kinds::DECIMAL);
        }
        let plain = self.plain.call1((value,))?;
        if let Ok(text) = plain.cast::<PyString>()
            && value.is_instance(&self.datetime)?
        {
            self.kinds.note(node, kinds::MOMENT);
            return self.text(text);
        }
        if plain.is(value) {
            let (place, kind) = (self.place(), value.get_type().name()?);
            return Err(PyTypeError::new_err(format!(
                "{place} is a {kind}, which no column can store; nothing was written"
            )));
        }
        self.value(&plain, node)
    }

    /// Says whether the value is of one of JSON's own types, or bytes.
    fn builtin(&mut self, value: &Bound<'py, PyAny>, node: Node) -> PyResult<bool> {
        if let Ok(text) = value.cast::<PyString>() {
            self.kinds.note(node, kinds::OTHER);
            self.text(text)?;
        } else if value.is_none() {
            self.line.extend_from_slice(b"null");
        } else if let Ok(truth) = value.cast::<PyBool>() {
            self.kinds.note(node, kinds::OTHER);
            write!(self.line, "{}", truth.is_true())?;
        } else if value.is_instance_of::<PyInt>() {
            // Python refuses to print an int of thousands of digits, and prints any Decimal.
            let Ok(long) = value.extract::<i64>() else {
                return self.decimal(&self.decimal.call1((value,))?, node, kinds::INTEGER).map(|()| true);
            };
            self.kinds.note_digits(node, kinds::INTEGER, long.unsigned_abs().checked_ilog10().unwrap_or(0) + 1, 0);
            write!(self.line, "{long}")?;
        } else if let Ok(float) = value.cast::<PyFloat>() {
            self.float(float.value(), node);
        } else if let Ok(dict) = value.cast::<PyDict>() {
            self.object(dict, node)?;
        } else if let Ok(list) = value.cast::<PyList>() {
            self.array(list, node)?;
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            self.kinds.note(node, kinds::BYTES);
            self.mark(BYTES, &BASE64_STANDARD.encode(bytes.as_bytes()));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn text(&mut self, text: &Bound<'py, PyString>) -> PyResult<()> {
        let Ok(text) = text.to_str() else {
            // Half a surrogate pair stays an escape, for which the record is quarantined as malformed.
            let escaped: String = text.py().import("json")?.call_method1("dumps", (text,))?.extract()?;
            return Ok(self.line.write_all(escaped.as_bytes())?);
        };
        Ok(serde_json::to_writer(&mut self.line, text).map_err(std::io::Error::from)?)
    }

    fn float(&mut self, float: f64, node: Node) {
        let (kind, word) = match float {
            f64::INFINITY => (kinds::NON_FINITE, "Infinity"),
            f64::NEG_INFINITY => (kinds::NON_FINITE, "-Infinity"),
            _ if float.is_nan() => (kinds::NAN, "NaN"),
            _ => {
                self.kinds.note(node, kinds::FLOAT);
                return self.line.extend_from_slice(ryu::Buffer::new().format_finite(float).as_bytes());
            }
        };
        self.kinds.note(node, kind);
        self.mark(NON_FINITE, word);
    }

    fn decimal(&mut self, decimal: &Bound<'py, PyAny>, node: Node, kind: u8) -> PyResult<()> {
        let py = decimal.py();
        let Ok(exponent) = decimal.call_method0(intern!(py, "as_tuple"))?.get_item(2)?.extract::<i64>() else {
            self.float(if decimal.call_method0("is_nan")?.is_truthy()? { f64::NAN } else { decimal.extract()? }, node);
            return Ok(());
        };
        let whole_digits = decimal.call_method0(intern!(py, "adjusted"))?.extract::<i64>()? + 1;
        let digits = |count: i64| count.clamp(0, u32::MAX.into()) as u32;
        self.kinds.note_digits(node, kind, digits(whole_digits), digits(-exponent));
        Ok(self.line.write_all(decimal.str()?.to_str()?.as_bytes())?)
    }

    fn object(&mut self, dict: &Bound<'py, PyDict>, node: Node) -> PyResult<()> {
        self.line.push(b'{');
        for (position, (key, value)) in dict.iter().enumerate() {
            self.line.extend((position > 0).then_some(b','));
            let key = self.key(key)?;
            self.text(&key)?;
            self.line.push(b':');
            let node = self.kinds.field(node, &key.to_string_lossy());
            self.inside(Some(key), &value, node)?;
        }
        self.line.push(b'}');
        Ok(())
    }

    /// JSON's keys are text, and a map column reads them by its own type.
    fn key(&self, key: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
        if let Ok(text) = key.cast::<PyString>() {
            return Ok(text.clone());
        }
        let key = self.plain.call1((key,))?;
        if let Ok(truth) = key.cast::<PyBool>() {
            return Ok(PyString::new(key.py(), &truth.is_true().to_string()));
        }
        let is_number =
            key.is_instance_of::<PyInt>() || key.is_instance_of::<PyFloat>() || key.is_instance(&self.decimal)?;
        if is_number || key.is_instance_of::<PyString>() {
            return key.str();
        }
        let (place, kind) = (self.place(), key.get_type().name()?);
        Err(PyTypeError::new_err(format!("{place} has a {kind} for a key; use text. Nothing was written")))
    }

    fn array(&mut self, list: &Bound<'py, PyList>, node: Node) -> PyResult<()> {
        let node = self.kinds.item(node);
        self.line.push(b'[');
        for (position, item) in list.iter().enumerate() {
            self.line.extend((position > 0).then_some(b','));
            self.inside(None, &item, node)?;
        }
        self.line.push(b']');
        Ok(())
    }

    fn inside(&mut self, key: Option<Bound<'py, PyString>>, value: &Bound<'py, PyAny>, node: Node) -> PyResult<()> {
        if self.path.len() == DEEPEST {
            let why = format!("contains itself, or is nested more than {DEEPEST} levels deep; nothing was written");
            return Err(PyValueError::new_err(format!("record {} {why}", self.number)));
        }
        self.path.push(key);
        self.value(value, node)?;
        self.path.pop();
        Ok(())
    }

    fn keys(&self) -> Vec<Option<std::borrow::Cow<'_, str>>> {
        self.path.iter().map(|key| key.as_ref().map(|key| key.to_string_lossy())).collect()
    }

    fn mark(&mut self, kind: u8, text: &str) {
        let path = crate::convert::to_json(&self.keys());
        self.line.extend([&[MARK], path.as_bytes(), &[MARK, kind], text.as_bytes(), &[MARK]].concat());
    }

    fn place(&self) -> String {
        let path: Vec<_> = self.keys().into_iter().flatten().collect();
        let record = format!("record {}", self.number);
        if path.is_empty() { record } else { format!("{} in {record}", path.join(".")) }
    }
}
