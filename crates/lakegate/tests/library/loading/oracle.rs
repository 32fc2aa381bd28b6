//! Accounts for every value of a record that was written: it is stored, rescued, ignored, or was never a value.

use lakegate_rules::{DataType, Schema};

use super::{
    case::{Case, Form},
    value::{Value, exactly, instant},
};

pub struct Oracle {
    form: Form,
    lenient: bool,
    ignores: bool,
    aliases: bool,
    partition_by: Vec<String>,
    /// What the row's `_rescued_data` has that no value has claimed yet.
    rescued: Vec<(String, Value)>,
    /// The values that are not stored as they were written, and those that were left out.
    pub converted: u64,
    pub ignored: u64,
}

type Checked = Result<(), String>;

/// Where a value is: its key in `_rescued_data`, and its field names alone.
#[derive(Clone, Default)]
struct Place {
    key: String,
    names: Vec<String>,
}

impl Place {
    fn field(&self, name: &str) -> Self {
        let name = name.to_lowercase();
        let (dot, quote) = (if self.key.is_empty() { "" } else { "." }, if name.contains('.') { "`" } else { "" });
        Self { key: format!("{}{dot}{quote}{name}{quote}", self.key), names: [&self.names[..], &[name]].concat() }
    }

    fn item(&self, place: impl std::fmt::Debug) -> Self {
        Self { key: format!("{}[{place:?}]", self.key).to_lowercase(), names: self.names.clone() }
    }
}

impl Oracle {
    pub fn new(case: &Case, form: Form) -> Self {
        Self {
            form,
            lenient: case.property("validation") == Some("lenient"),
            ignores: case.property("ignore").is_some(),
            aliases: case.property("aliases").is_some(),
            partition_by: case.partition_by.clone(),
            rescued: Vec::new(),
            converted: 0,
            ignored: 0,
        }
    }

    pub fn check(&mut self, record: &Value, row: &Value, schema: &Schema) -> Checked {
        self.rescued = match row.get("_rescued_data") {
            Value::Text(_) if !self.lenient => return Err("a strict table rescued a value".into()),
            Value::Text(json) => Value::parse(json).members().to_vec(),
            _ => Vec::new(),
        };
        self.object(record.members(), row, schema, &Place::default())?;
        self.rescued
            .first()
            .map_or(Ok(()), |(key, _)| Err(format!("{key} is rescued, and the record has no such value")))
    }

    fn is_ignored(&self, place: &Place) -> bool {
        self.ignores && (place.names == ["secret"] || place.names == ["a", "secret"])
    }

    fn object(&mut self, members: &[(String, Value)], stored: &Value, schema: &Schema, at: &Place) -> Checked {
        let aliases = self.aliases && at.key.is_empty();
        let column_of =
            |key: &str| Some(key.to_lowercase()).filter(|key| !(aliases && key == "old")).unwrap_or("b".into());
        for field in schema.fields.iter().filter(|field| field.name != "_rescued_data") {
            let is_given = members.iter().any(|(key, _)| column_of(key) == field.name.to_lowercase());
            match stored.get(&field.name) {
                Value::Null if !field.nullable => return Err(format!("{} is NOT NULL", field.name)),
                Value::Null => {}
                _ if !is_given => return Err(format!("{} has a value from nowhere", field.name)),
                _ => {}
            }
        }
        for (position, (key, value)) in members.iter().enumerate() {
            let name = column_of(key);
            let (place, field) = (at.field(&name), schema.fields.iter().find(|it| it.name.to_lowercase() == name));
            let exact = members.iter().position(|(other, _)| field.is_some_and(|field| field.name == *other));
            let owner = exact.or(members.iter().position(|(other, _)| column_of(other) == name));
            if self.is_ignored(&place) {
                self.ignored += u64::from(*value != Value::Null);
            } else if let Some(field) = field.filter(|_| owner == Some(position)) {
                self.value(value, stored.get(&field.name), &field.data_type, &place)?;
            } else if owner == Some(position) || !self.claim(value, &Place { key: at.field(key).key, ..place.clone() })
            {
                self.without_column(value, &place)?;
            }
        }
        Ok(())
    }

    /// The value less its ignored paths, and how many of those had values.
    fn kept(&self, value: &Value, at: &Place, dropped: &mut u64) -> Value {
        match value {
            Value::List(items) => Value::List(items.iter().map(|item| self.kept(item, at, dropped)).collect()),
            Value::Object(members) => {
                let member = |(key, value): &(String, Value)| {
                    let is_ignored = self.is_ignored(&at.field(key));
                    *dropped += u64::from(is_ignored && *value != Value::Null);
                    (!is_ignored).then(|| (key.clone(), self.kept(value, &at.field(key), dropped)))
                };
                Value::Object(members.iter().filter_map(member).collect())
            }
            scalar => scalar.clone(),
        }
    }

    fn claim(&mut self, value: &Value, at: &Place) -> bool {
        let mut dropped = 0;
        let value = self.kept(value, at, &mut dropped);
        let is_it = |(key, rescued): &(String, Value)| {
            key.split('#').next().unwrap().to_lowercase() == at.key && self.is_as_written(&value, rescued)
        };
        let Some(position) = self.rescued.iter().position(is_it) else { return false };
        self.rescued.remove(position);
        self.ignored += dropped;
        true
    }

    /// Arrow has values and no spelling of them.
    fn is_as_written(&self, given: &Value, found: &Value) -> bool {
        match (given, found) {
            _ if self.form != Form::Arrow => given == found,
            (Value::Number(given), Value::Number(found)) => exactly(given) == exactly(found),
            (Value::Text(given), Value::Text(found)) if instant(given).is_some() => instant(given) == instant(found),
            (Value::List(given), Value::List(found)) => {
                given.len() == found.len() && given.iter().zip(found).all(|(a, b)| self.is_as_written(a, b))
            }
            (Value::Object(ours), Value::Object(theirs)) => {
                ours.iter().chain(theirs).all(|(key, _)| self.is_as_written(given.get(key), found.get(key)))
            }
            _ => given == found,
        }
    }

    fn without_column(&mut self, value: &Value, at: &Place) -> Checked {
        let mut dropped = 0;
        match value {
            _ if self.claim(value, at) => {}
            Value::Object(members) => self.object(members, &Value::Null, &Schema::default(), at)?,
            _ if self.kept(value, at, &mut dropped).is_hollow() => self.ignored += dropped,
            _ => return Err(format!("{} is lost: {value}", at.key)),
        }
        Ok(())
    }

    fn value(&mut self, given: &Value, stored: &Value, column: &DataType, at: &Place) -> Checked {
        match (given, stored, column) {
            (Value::Null, Value::Null, _) => {}
            (_, Value::Null, _) if self.is_read_as_null(given, column, at) => self.converted += 1,
            (_, Value::Null, _) if self.plainly_fits(given, column) => return Err(format!("{} fits", at.key)),
            (_, Value::Null, _) if self.claim(given, at) => {}
            (Value::Object(members), _, DataType::Struct(schema)) => self.object(members, stored, schema, at)?,
            (Value::List(items), Value::List(stored), DataType::Array { element, .. })
                if items.len() == stored.len() =>
            {
                for (index, (item, stored)) in items.iter().zip(stored).enumerate() {
                    self.value(item, stored, element, &at.item(index))?;
                }
            }
            (Value::Object(members), Value::Object(entries), DataType::Map { value: item, .. }) => {
                let mut entries = entries.iter().peekable();
                for (key, value) in members {
                    match entries.next_if(|(stored, _)| stored == key) {
                        _ if self.is_ignored(&at.field(key)) && !entries.clone().any(|(it, _)| it == key) => {
                            self.ignored += u64::from(*value != Value::Null);
                        }
                        Some((_, stored)) => self.value(value, stored, item, &at.item(key))?,
                        None => self.without_column(value, &at.item(key))?,
                    }
                }
            }
            _ => {
                let mut dropped = 0;
                let converted = self.scalar(&self.kept(given, at, &mut dropped), stored, column);
                self.converted += u64::from(converted.ok_or(format!("{}: {given} became {stored}", at.key))?);
                self.ignored += dropped;
            }
        }
        Ok(())
    }

    fn is_read_as_null(&self, given: &Value, column: &DataType, at: &Place) -> bool {
        let Value::Text(text) = given else { return false };
        let is_partition = at.names.len() == 1 && self.partition_by.contains(&at.names[0]);
        (text.is_empty() && is_partition && *column == DataType::String)
            || (self.form == Form::Csv && *column != DataType::String && ["NULL", "N/A"].contains(&text.as_str()))
    }

    /// Whether `stored` is a conversion of `given`. None if it is some other value.
    fn scalar(&self, given: &Value, stored: &Value, column: &DataType) -> Option<bool> {
        let (written, kept, is_text) = (given.bare(), stored.bare(), matches!(given, Value::Text(_)));
        let from_text = is_text && self.form != Form::Csv;
        let rounded = match column {
            DataType::String if is_text => {
                // No string in a typed load looks like a time.
                let was_typed_time = self.form == Form::Arrow && instant(&written).is_some();
                return self.is_as_written(given, stored).then_some(was_typed_time);
            }
            DataType::String => return self.is_as_written(given, &Value::parse(&kept)).then_some(true),
            DataType::Binary => return (given == stored).then_some(false),
            DataType::Date | DataType::Timestamp => {
                let lost = instant(&written)? - instant(&kept)?;
                return (0..1000).contains(&lost).then_some(lost > 0);
            }
            DataType::Boolean => (written == kept).then_some(false)?,
            DataType::Decimal { .. } => return (exactly(&written)? == exactly(&kept)?).then_some(false),
            DataType::Float | DataType::Double if exactly(&written)? != exactly(&kept)? => {
                let nearest = |text: &str| match column {
                    DataType::Float => text.parse::<f32>().map(f64::from).ok(),
                    _ => text.parse::<f64>().ok(),
                };
                let (is_fraction, value) = (written.contains(['.', 'e']), nearest(&kept)?);
                (nearest(&written)? == value && (is_fraction || format!("{value:.0}") == written))
                    .then_some(is_fraction)?
            }
            _ => (exactly(&written)? == exactly(&kept)?).then_some(false)?,
        };
        (self.lenient || !from_text).then_some(rounded || from_text)
    }

    /// Whether no rule can be read as keeping this value out of this column.
    pub fn plainly_fits(&self, given: &Value, column: &DataType) -> bool {
        match (given, column) {
            // The declared type decides, and not the value.
            _ if self.form == Form::Arrow => false,
            (Value::Null, _) | (Value::Bool(_), DataType::Boolean) => true,
            (Value::Text(text), DataType::String) => !text.is_empty(),
            (Value::Text(text), DataType::Timestamp) => instant(text).is_some(),
            (Value::Text(text), DataType::Date) => text.len() == 10 && instant(text).is_some(),
            (Value::Text(cell), _) if self.form == Form::Csv => {
                exactly(cell).is_some() && self.plainly_fits(&Value::Number(cell.clone()), column)
            }
            (Value::Number(digits), DataType::Byte) => digits.parse::<i8>().is_ok(),
            (Value::Number(digits), DataType::Integer) => digits.parse::<i32>().is_ok(),
            (Value::Number(digits), DataType::Long) => digits.parse::<i64>().is_ok(),
            (Value::Number(digits), DataType::Double) => digits.len() < 16 && !digits.contains('e'),
            (Value::List(items), DataType::Array { element, .. }) => {
                items.iter().all(|it| self.plainly_fits(it, element))
            }
            (Value::Object(members), DataType::Struct(schema)) => {
                let is_special = |key: &str| ["old", "secret"].contains(&key);
                let fits = |(position, (key, value)): (usize, &(String, Value))| {
                    let field = schema.fields.iter().find(|field| field.name == *key && !is_special(key));
                    field.is_some_and(|field| self.plainly_fits(value, &field.data_type))
                        && members[..position].iter().all(|(other, _)| other != key)
                };
                members.iter().enumerate().all(fits)
                    && schema.fields.iter().all(|field| field.nullable || *given.get(&field.name) != Value::Null)
            }
            _ => false,
        }
    }
}
