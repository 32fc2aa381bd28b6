//! Growing a draft's slots to hold what a record wants.

use std::mem;

use super::{Form, ScalarSlot, Shape, Slot, Slots, Source};
use crate::{ELEMENT, Evidence};

pub(super) struct Growth {
    /// How many more untyped paths are worth remembering.
    pub untyped_room: usize,
    pub changed: bool,
    /// Whether rows fitted before would now be stored differently.
    pub revised: bool,
}

impl Slot {
    /// Whether this inferred container meets another kind of value, which makes it a string.
    pub(super) fn collapses_for(&self, wants: &Shape) -> bool {
        let other_container = match self.form {
            Form::Struct(_) => wants.item.is_some(),
            _ => wants.fields.is_some(),
        };
        self.origin == Source::Values && (other_container || wants.scalars.has_values())
    }
}

impl Growth {
    pub fn fields(&mut self, slots: &mut Slots, wants: Shape, in_map: bool) {
        for (folded, (name, wants)) in wants.fields.into_iter().flatten() {
            let index = match slots.get_full_mut(&folded) {
                Some((index, _, slot)) if slot.origin == Source::UnusedHint => {
                    slot.origin = Source::Hint;
                    slots.move_index(index, slots.len() - 1);
                    self.note(in_map);
                    slots.len() - 1
                }
                Some((index, ..)) => index,
                None => {
                    if wants.is_untyped() {
                        let Some(left) = self.untyped_room.checked_sub(1) else { continue };
                        self.untyped_room = left;
                    }
                    self.note(false);
                    slots.insert_full(folded, Slot::untyped(&name)).0
                }
            };
            self.value(&mut slots[index], wants, in_map);
        }
    }

    fn value(&mut self, slot: &mut Slot, wants: Shape, in_map: bool) {
        let collapses = slot.collapses_for(&wants);
        match &mut slot.form {
            Form::Scalar(scalar) => self.scalar(scalar, &wants),
            Form::Untyped(known) if wants.is_untyped() => {
                self.changed |= !known.covers(&wants);
                known.merge_within(wants, &mut self.untyped_room);
            }
            Form::Untyped(known) => {
                // An empty container was stored as null, and now has a column to be stored in.
                self.note(in_map || known.has_containers());
                let mut all = mem::take(known);
                all.merge(wants);
                self.give_type(slot, all, in_map);
            }
            _ if collapses => {
                self.note(true);
                slot.form = Form::Scalar(ScalarSlot::inferred(Evidence::any_kind()));
            }
            Form::Struct(slots) => self.fields(slots, wants, in_map),
            Form::Array(item) => self.value(item, *wants.item.unwrap_or_default(), in_map),
            Form::Map { value, .. } => self.value(value, *wants.item.unwrap_or_default(), true),
        }
    }

    fn give_type(&mut self, slot: &mut Slot, mut all: Shape, in_map: bool) {
        if all.is_mixed() || !all.has_containers() {
            let evidence = if all.is_mixed() { Evidence::any_kind() } else { all.scalars };
            slot.form = Form::Scalar(ScalarSlot::inferred(evidence));
            return;
        }
        all.scalars = Evidence::default();
        slot.form = match all.item {
            Some(_) => Form::Array(Box::new(Slot::untyped(ELEMENT))),
            None => Form::Struct(Slots::default()),
        };
        self.value(slot, all, in_map);
    }

    fn scalar(&mut self, scalar: &mut ScalarSlot, wants: &Shape) {
        let before = scalar.clone();
        let evidence = before.evidence.with(wants.scalars);
        match &before.declared {
            None if wants.has_containers() => *scalar = ScalarSlot::inferred(evidence.with(Evidence::any_kind())),
            None => *scalar = ScalarSlot::inferred(evidence),
            Some(declared) => {
                if let Some(wider) = evidence.widen(declared).filter(|_| wants.scalars.has_numbers()) {
                    (scalar.data_type, scalar.evidence) = (wider, evidence);
                }
            }
        }
        if scalar.evidence != before.evidence {
            self.note(scalar.data_type != before.data_type);
        }
    }

    fn note(&mut self, revised: bool) {
        self.changed = true;
        self.revised |= revised;
    }
}
