//! What the manual says of one table, in memory. It shares no code with lakegate.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub type Cells = BTreeMap<String, Value>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int,
    Long,
    Text,
    /// Text that takes numbers too.
    Any,
}

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub kind: Type,
    /// Stays through renames.
    identity: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    pub cells: Cells,
    pub rescued: Cells,
}

/// Rows and quarantined records go by their `id`, which is in no map of cells.
#[derive(Debug, Clone, Default)]
pub struct Model {
    pub columns: BTreeMap<String, Column>,
    pub rows: BTreeMap<u64, Row>,
    pub quarantined: BTreeMap<u64, Cells>,
    pub loaded_files: BTreeSet<usize>,
}

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub evolves: bool,
    pub lenient: bool,
}

/// The value as a column of this type stores it.
fn stored(value: &Value, kind: Type, lenient: bool) -> Option<Value> {
    let number = value.as_i64().or(value.as_str().filter(|_| lenient).and_then(|text| text.parse().ok()));
    match kind {
        Type::Int => number.filter(|&number| i32::try_from(number).is_ok()).map(Value::from),
        Type::Long => number.map(Value::from),
        Type::Text | Type::Any if value.is_string() => Some(value.clone()),
        Type::Text if !lenient => None,
        Type::Text | Type::Any => Some(value.to_string().into()),
    }
}

impl Model {
    pub fn add(&mut self, name: &str, kind: Type) -> Option<()> {
        let column = Column { kind, identity: rand::random() };
        self.columns.insert(name.into(), column).is_none().then_some(())
    }

    pub fn retype(&mut self, name: &str, kind: Type) -> Option<()> {
        self.columns.get_mut(name)?.kind = kind;
        for value in self.rows.values_mut().filter_map(|row| row.cells.get_mut(name)) {
            *value = stored(value, kind, true)?;
        }
        Some(())
    }

    pub fn rename(&mut self, old: &str, new: &str) -> Option<()> {
        let column = self.columns.remove(old)?;
        for row in self.rows.values_mut() {
            let value = row.cells.remove(old);
            row.cells.extend(value.map(|value| (new.to_owned(), value)));
        }
        self.columns.insert(new.into(), column).is_none().then_some(())
    }

    /// Returns whether values were lost.
    pub fn drop(&mut self, name: &str, rescuing: bool) -> Option<bool> {
        self.columns.remove(name)?;
        let mut lost = false;
        for row in self.rows.values_mut() {
            let Some(value) = row.cells.remove(name) else { continue };
            lost |= !rescuing;
            if rescuing && let Some(earlier) = row.rescued.insert(name.into(), value) {
                let free = (2..).map(|count| format!("{name}#{count}")).find(|key| !row.rescued.contains_key(key))?;
                row.rescued.insert(free, earlier);
            }
        }
        Some(lost)
    }

    pub fn write(&mut self, records: BTreeMap<u64, Cells>, rules: Rules) {
        let has_place = |(name, value): (&String, &Value)| match self.columns.get(name) {
            Some(Column { kind: Type::Int, .. }) if rules.evolves => value.is_i64(),
            Some(column) => stored(value, column.kind, false).is_some(),
            None => rules.evolves,
        };
        let (committing, quarantined): (BTreeMap<_, _>, _) =
            records.into_iter().partition(|(_, cells)| rules.lenient || cells.iter().all(has_place));
        self.quarantined.extend(quarantined);
        let names: BTreeSet<_> = committing.values().flat_map(Cells::keys).filter(|_| rules.evolves).collect();
        for name in names {
            let values = || committing.values().filter_map(|cells| cells.get(name));
            let is_long = |value: &Value| value.is_i64() && stored(value, Type::Int, false).is_none();
            match self.columns.get(name).map(|column| column.kind) {
                Some(Type::Int) if values().any(is_long) => self.retype(name, Type::Long),
                Some(_) => None,
                None if values().all(Value::is_i64) => self.add(name, Type::Long),
                None if values().all(Value::is_string) => self.add(name, Type::Text),
                None => self.add(name, Type::Any),
            };
        }
        for (id, cells) in committing {
            let mut row = Row { rescued: cells, ..Row::default() };
            place(&mut row, &self.columns);
            self.rows.insert(id, row);
        }
    }

    pub fn replay(&mut self, picked: impl Fn(u64) -> bool, rules: Rules) {
        let records = self.quarantined.extract_if(.., |id, _| picked(*id)).collect();
        self.write(records, rules);
        self.rows.values_mut().for_each(|row| place(row, &self.columns));
    }

    pub fn roll_back(&mut self, old: &Self, lenient: bool, accept_loss: bool) -> Option<()> {
        let name_in = |model: &Self, identity| {
            model.columns.iter().find(|(_, column)| column.identity == identity).map(|(name, _)| name.clone())
        };
        let mut kept = Vec::new();
        for (name, column) in &self.columns {
            let is_unclaimed = |it: &Column| name_in(self, it.identity).is_none();
            let namesake = old.columns.get(name).is_some_and(is_unclaimed).then(|| name.clone());
            kept.push((name.clone(), name_in(old, column.identity).or(namesake)));
        }
        for (name, earlier) in &kept {
            match earlier {
                Some(earlier) => self.rename(name, &format!("to {earlier}"))?,
                None => (!self.drop(name, lenient)? || accept_loss).then_some(())?,
            }
        }
        for (name, column) in &old.columns {
            match self.rename(&format!("to {name}"), name) {
                Some(()) => self.retype(name, column.kind)?,
                None => self.add(name, column.kind)?,
            }
        }
        Some(())
    }

    pub fn types(&self) -> BTreeMap<String, Type> {
        self.columns.iter().map(|(name, column)| (name.clone(), column.kind)).collect()
    }
}

/// Moves each rescued value that has an empty cell to go to.
fn place(row: &mut Row, columns: &BTreeMap<String, Column>) {
    row.rescued.retain(|name, value| {
        let column = columns.get(name).filter(|_| !row.cells.contains_key(name));
        let validated = column.and_then(|column| stored(value, column.kind, true));
        validated.map(|value| row.cells.insert(name.clone(), value)).is_none()
    });
}
