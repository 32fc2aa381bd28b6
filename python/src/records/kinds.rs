//! The types that Python's values have and their JSON does not show, for the columns that a write adds.

use indexmap::IndexMap;
use lakegate_rules::{DataType, Field, MAX_DECIMAL_DIGITS, Schema};

use super::{Destination, Step};

pub const INTEGER: u8 = 1;
pub const FLOAT: u8 = 1 << 1;
pub const NON_FINITE: u8 = 1 << 2;
pub const DECIMAL: u8 = 1 << 3;
pub const BYTES: u8 = 1 << 4;
pub const MOMENT: u8 = 1 << 5;
pub const NAN: u8 = 1 << 6;
pub const OTHER: u8 = 1 << 7;

/// Keys that are data would add paths without end.
const MOST_PATHS: usize = 50_000;

/// What was seen at one path.
#[derive(Default)]
pub struct Seen {
    kinds: u8,
    whole_digits: u32,
    scale: u32,
    fields: IndexMap<String, usize>,
    item: Option<usize>,
}

/// Every path, by number. The record itself is 0.
pub struct Kinds(Vec<Seen>);

pub type Node = Option<usize>;

impl Kinds {
    pub fn new() -> Self {
        Self(vec![Seen::default()])
    }

    fn add(&mut self) -> Node {
        (self.0.len() < MOST_PATHS).then(|| self.0.push(Seen::default())).map(|()| self.0.len() - 1)
    }

    pub fn field(&mut self, parent: Node, name: &str) -> Node {
        self.0[parent?].fields.get(name).copied().or_else(|| {
            let node = self.add()?;
            self.0[parent?].fields.insert(name.to_owned(), node);
            Some(node)
        })
    }

    pub fn item(&mut self, parent: Node) -> Node {
        self.0[parent?].item = self.0[parent?].item.or_else(|| self.add());
        self.0[parent?].item
    }

    pub fn note(&mut self, node: Node, kind: u8) {
        node.into_iter().for_each(|node| self.0[node].kinds |= kind);
    }

    pub fn note_digits(&mut self, node: Node, kind: u8, whole_digits: u32, scale: u32) {
        if let Some(seen) = node.map(|node| &mut self.0[node]) {
            seen.kinds |= kind;
            (seen.whole_digits, seen.scale) = (seen.whole_digits.max(whole_digits), seen.scale.max(scale));
        }
    }

    /// Hints for the paths that have no column yet, and whose JSON would give them the wrong one.
    pub fn hints(&self, destination: &Destination) -> Schema {
        self.field_hints(&self.0[0], &mut Vec::new(), destination)
    }

    fn field_hints(&self, seen: &Seen, path: &mut Vec<Step>, destination: &Destination) -> Schema {
        let mut hints = Schema::default();
        for (name, &node) in &seen.fields {
            let hint = self.hint(node, Step::Key(name.clone()), path, destination);
            hints.fields.extend(hint.filter(|_| hints.field(name).is_none()).map(|hint| Field::new(name, hint)));
        }
        hints
    }

    fn hint(&self, node: usize, step: Step, path: &mut Vec<Step>, destination: &Destination) -> Option<DataType> {
        path.push(step);
        let (seen, column) = (&self.0[node], destination.type_at(path));
        let hint = match (seen.kinds & !NAN, seen.fields.is_empty(), seen.item) {
            (_, true, None) => seen.scalar_type().filter(|_| column.is_none()),
            (0, true, Some(item)) => self.hint(item, Step::Item, path, destination).map(DataType::array),
            (0, false, None) if matches!(column, None | Some(DataType::Struct(_))) => {
                Some(self.field_hints(seen, path, destination)).filter(|it| !it.fields.is_empty()).map(DataType::Struct)
            }
            _ => None,
        };
        path.pop();
        hint
    }
}

impl Seen {
    /// Beside values that are not floats, NaN only stands for a missing one.
    fn scalar_type(&self) -> Option<DataType> {
        let kinds = self.kinds & !NAN;
        let has_only = |allowed: u8| kinds & !allowed == 0;
        let needs_double = kinds & NON_FINITE != 0 || (self.kinds & NAN != 0 && kinds != INTEGER);
        match kinds {
            BYTES => Some(DataType::Binary),
            MOMENT => Some(DataType::Timestamp),
            _ if kinds & DECIMAL != 0 && has_only(DECIMAL | INTEGER) => {
                let fits = self.whole_digits.saturating_add(self.scale) <= MAX_DECIMAL_DIGITS.into();
                fits.then_some(DataType::Decimal { precision: MAX_DECIMAL_DIGITS, scale: self.scale as u8 })
            }
            _ => (needs_double && has_only(INTEGER | FLOAT | NON_FINITE)).then_some(DataType::Double),
        }
    }
}

/// Adds the fields that `hints` lacks, at any depth.
pub fn add_missing(hints: &mut Schema, more: Schema) {
    for field in more.fields {
        match hints.position(&field.name) {
            Some(position) => add_inside(&mut hints.fields[position].data_type, field.data_type),
            None => hints.fields.push(field),
        }
    }
}

fn add_inside(hint: &mut DataType, more: DataType) {
    match (hint, more) {
        (DataType::Struct(hints), DataType::Struct(more)) => add_missing(hints, more),
        (DataType::Array { element, .. }, DataType::Array { element: more, .. }) => add_inside(element, *more),
        _ => {}
    }
}
