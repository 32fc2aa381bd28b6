//! The schema that a write is working toward.
//!
//! A draft starts as the table's schema. Each record that would land, if only the schema were different, says what it
//! wants, and the draft absorbs those wants in input order.

mod absorb;
mod admit;
mod shape;
mod slot;

pub use shape::Shape;
pub use slot::{Form, ScalarSlot, Slot, Slots, Source};

use crate::{DataType, Field, FieldPath, Policy, RESCUED_COLUMN, Rights, Schema, Validation, fold, hinted_type};
use absorb::Growth;
use admit::Admission;

/// Paths with no type are not columns, so the column limit does not bound them.
const MOST_UNTYPED_PATHS: usize = 10_000;

/// What one record needs of the schema in order to land.
#[derive(Debug, Clone, Default)]
pub struct Wants {
    pub shape: Shape,
    pub rescued_column: bool,
    /// Whether the record could want something else of a draft with more columns.
    pub provisional: bool,
}

impl Wants {
    pub fn is_empty(&self) -> bool {
        self.shape.fields.is_none() && !self.rescued_column
    }
}

#[derive(Debug, Clone)]
pub struct Draft {
    slots: Slots,
    /// New columns that lakegate fills. They follow those of the input.
    trailing: Slots,
    rights: Rights,
    validation: Validation,
    room: usize,
    untyped_room: usize,
    generation: u64,
    revision: u64,
}

impl Draft {
    pub fn new(table: &Schema, hints: &Schema, policy: &Policy, rights: Rights) -> Self {
        let mut slots = slot::slots_of(table, Source::Table);
        if rights.add {
            offer_hints(&mut slots, hints);
        }
        Self {
            slots,
            trailing: Slots::default(),
            rights,
            validation: policy.validation,
            room: policy.max_columns.saturating_sub(table.leaf_count()),
            untyped_room: MOST_UNTYPED_PATHS,
            generation: 0,
            revision: 0,
        }
    }

    /// Adds a column that lakegate itself fills, unless there is one by that name.
    pub fn add_trailing(&mut self, field: &Field) {
        let folded = fold(&field.name).into_owned();
        if !self.slots.contains_key(&folded) && !self.trailing.contains_key(&folded) {
            self.trailing.insert(folded, Slot::of(field, Source::Hint));
            self.room = self.room.saturating_sub(usize::from(field.name != RESCUED_COLUMN));
            self.generation += 1;
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().chain(self.trailing.values())
    }

    pub fn schema(&self) -> Schema {
        let mut schema = slot::schema_of(&self.slots);
        schema.fields.extend(slot::schema_of(&self.trailing).fields);
        schema
    }

    pub fn rights(&self) -> Rights {
        self.rights
    }

    /// How many more leaves the column limit allows.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn remembers_untyped_paths(&self) -> bool {
        self.untyped_room > 0
    }

    /// Rises with every change.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Rises when rows that were fitted earlier have to be fitted again. Most new columns leave it alone.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The leaves that a record wants past the column limit. They are cut from `wants`.
    pub fn excess(&self, wants: &mut Shape) -> Vec<FieldPath> {
        Admission::weigh(&self.slots, wants, self.room).excess
    }

    /// Grows to hold records, up to the first that must be judged again because of those before it.
    pub fn absorb(&mut self, records: impl IntoIterator<Item = Wants>) {
        let generation = self.generation;
        for record in records {
            if (record.provisional && self.generation != generation) || self.absorb_one(record).is_none() {
                return;
            }
        }
    }

    fn absorb_one(&mut self, Wants { mut shape, rescued_column, .. }: Wants) -> Option<()> {
        let admission = Admission::weigh(&self.slots, &mut shape, self.room);
        if self.validation == Validation::Strict && (admission.conflicts || !admission.excess.is_empty()) {
            return None;
        }
        let mut growth = Growth { untyped_room: self.untyped_room, changed: false, revised: false };
        growth.fields(&mut self.slots, shape, false);
        (self.room, self.untyped_room) = (admission.room, growth.untyped_room);
        self.generation += u64::from(growth.changed);
        self.revision += u64::from(growth.revised);
        if rescued_column {
            self.add_trailing(&Field::new(RESCUED_COLUMN, DataType::String));
        }
        Some(())
    }

    /// The paths that had only `null`, `[]` and `{}`.
    pub fn untyped(&self) -> Vec<FieldPath> {
        self.find(|slot| matches!(slot.form, Form::Untyped(_)).then_some(()))
            .into_iter()
            .map(|(path, ())| path)
            .collect()
    }

    /// New columns that stay text because their cells have two readings, each with the flag that picks one.
    pub fn unsettled(&self) -> Vec<(FieldPath, &'static str)> {
        self.find(|slot| if let Form::Scalar(scalar) = &slot.form { scalar.evidence.infer().unsettled } else { None })
    }

    fn find<T>(&self, test: impl Fn(&Slot) -> Option<T>) -> Vec<(FieldPath, T)> {
        let mut pending: Vec<_> = self.slots.values().rev().map(|slot| (FieldPath::of(&slot.name), slot)).collect();
        let mut found = Vec::new();
        while let Some((path, slot)) = pending.pop() {
            let inner = |slot: &'_ Slot| path.child(&slot.name);
            match &slot.form {
                Form::Struct(slots) => pending.extend(slots.values().rev().map(|slot| (inner(slot), slot))),
                _ => pending.extend(slot.item().map(|item| (inner(item), item))),
            }
            found.extend(test(slot).map(|value| (path, value)));
        }
        found
    }
}

/// Makes a slot for each hinted field that the table lacks, at any depth.
fn offer_hints(slots: &mut Slots, hints: &Schema) {
    for hint in &hints.fields {
        let folded = fold(&hint.name).into_owned();
        let Some(slot) = slots.get_mut(&folded) else {
            let field = Field { nullable: true, data_type: hinted_type(&hint.data_type), ..hint.clone() };
            slots.insert(folded, Slot::of(&field, Source::UnusedHint));
            continue;
        };
        let mut inner = &hint.data_type;
        while let Some((_, item)) = inner.item() {
            inner = item;
        }
        if let (Some(slots), DataType::Struct(hints)) = (slot.slots_mut(), inner) {
            offer_hints(slots, hints);
        }
    }
}
