//! How much of what one record wants a draft has room for.

use super::{Form, Shape, Slot, Slots, Source};
use crate::{ELEMENT, Evidence, FieldPath, findings::MOST_PATHS};

/// One record's wants, weighed against the column limit.
pub(super) struct Admission {
    pub room: usize,
    /// The new leaves that came after the room ran out. All are cut from the wants, and as many are
    /// listed as show that a report cannot name them all.
    pub excess: Vec<FieldPath>,
    /// Whether a number wants a widening that those before it have ruled out.
    pub conflicts: bool,
    trail: Vec<String>,
}

impl Admission {
    pub fn weigh(slots: &Slots, wants: &mut Shape, room: usize) -> Self {
        let mut admission = Self { room, excess: Vec::new(), conflicts: false, trail: Vec::new() };
        admission.fields(Some(slots), wants);
        admission
    }

    fn fields(&mut self, slots: Option<&Slots>, wants: &mut Shape) {
        let Some(fields) = &mut wants.fields else { return };
        fields.retain(|folded, (name, field)| {
            let slot = slots.and_then(|slots| slots.get(folded));
            self.inside(slot.map_or(name, |slot| &slot.name), slot, field)
        });
    }

    fn inside(&mut self, segment: &str, slot: Option<&Slot>, wants: &mut Shape) -> bool {
        self.trail.push(segment.to_owned());
        let admitted = self.value(slot, wants);
        self.trail.pop();
        admitted
    }

    fn value(&mut self, slot: Option<&Slot>, wants: &mut Shape) -> bool {
        let Some(slot) = slot.filter(|slot| !matches!(slot.form, Form::Untyped(_))) else {
            return self.new_value(wants);
        };
        if slot.origin == Source::UnusedHint && !self.spend(slot.leaf_count()) {
            return false;
        }
        match &slot.form {
            Form::Scalar(scalar) => {
                let widens = |declared| scalar.evidence.with(wants.scalars).widen(declared).is_some();
                self.conflicts |= wants.scalars.has_numbers() && !scalar.declared.as_ref().is_none_or(widens);
            }
            _ if slot.collapses_for(wants) => {}
            Form::Struct(slots) => self.fields(Some(slots), wants),
            _ => self.item(slot.item(), wants),
        }
        true
    }

    fn new_value(&mut self, wants: &mut Shape) -> bool {
        if wants.is_untyped() {
            return true;
        }
        if wants.is_mixed() || !wants.has_containers() {
            return self.spend(1);
        }
        let had_room = self.room > 0;
        wants.scalars = Evidence::default();
        self.fields(None, wants);
        self.item(None, wants);
        had_room
    }

    fn item(&mut self, slot: Option<&Slot>, wants: &mut Shape) {
        if let Some(item) = &mut wants.item
            && !self.inside(slot.map_or(ELEMENT, |slot| &slot.name), slot, item)
        {
            **item = Shape::default();
        }
    }

    fn spend(&mut self, leaves: usize) -> bool {
        let left = self.room.checked_sub(leaves);
        match left {
            Some(left) => self.room = left,
            None if self.excess.len() > MOST_PATHS => {}
            None => self.excess.push(self.trail.iter().collect()),
        }
        left.is_some()
    }
}
