//! Growing a draft's fields to store what a record requires.

use std::mem;

use super::{DraftField, DraftFields, DraftScalar, DraftType, Shape, TypeSource};
use crate::{ELEMENT, Evidence};

pub(super) struct Evolver {
    /// How many more untyped paths are worth remembering.
    pub untyped_room: usize,
    pub changed: bool,
    /// Whether rows validated before would now be stored differently.
    pub revised: bool,
}

impl DraftField {
    /// Whether this inferred container meets another kind of value, which makes it a string.
    pub(super) fn collapses_for(&self, required: &Shape) -> bool {
        let other_container = match self.draft_type {
            DraftType::Struct(_) => required.item.is_some(),
            _ => required.fields.is_some(),
        };
        self.type_source == TypeSource::Values && (other_container || required.scalars.has_values())
    }
}

impl Evolver {
    pub fn fields(&mut self, draft_fields: &mut DraftFields, required: Shape, in_map: bool) {
        for (folded, (name, required)) in required.fields.into_iter().flatten() {
            let index = match draft_fields.get_full_mut(&folded) {
                Some((index, _, draft_field)) if draft_field.type_source == TypeSource::UnusedHint => {
                    draft_field.type_source = TypeSource::Hint;
                    draft_fields.move_index(index, draft_fields.len() - 1);
                    self.note(in_map);
                    draft_fields.len() - 1
                }
                Some((index, ..)) => index,
                None => {
                    if required.is_untyped() {
                        let Some(left) = self.untyped_room.checked_sub(1) else { continue };
                        self.untyped_room = left;
                    }
                    self.note(false);
                    draft_fields.insert_full(folded, DraftField::untyped(&name)).0
                }
            };
            self.value(&mut draft_fields[index], required, in_map);
        }
    }

    fn value(&mut self, draft_field: &mut DraftField, required: Shape, in_map: bool) {
        let collapses = draft_field.collapses_for(&required);
        match &mut draft_field.draft_type {
            DraftType::Scalar(scalar) => self.scalar(scalar, &required),
            DraftType::Untyped(known) if required.is_untyped() => {
                self.changed |= !known.covers(&required);
                known.merge_within(required, &mut self.untyped_room);
            }
            DraftType::Untyped(known) => {
                // An empty container was stored as null, and now has a column to be stored in.
                self.note(in_map || known.has_containers());
                let mut all = mem::take(known);
                all.merge(required);
                self.give_type(draft_field, all, in_map);
            }
            _ if collapses => {
                self.note(true);
                draft_field.draft_type = DraftType::Scalar(DraftScalar::inferred(Evidence::any_kind()));
            }
            DraftType::Struct(draft_fields) => self.fields(draft_fields, required, in_map),
            DraftType::Array(item) => self.value(item, *required.item.unwrap_or_default(), in_map),
            DraftType::Map { value, .. } => self.value(value, *required.item.unwrap_or_default(), true),
        }
    }

    fn give_type(&mut self, draft_field: &mut DraftField, mut all: Shape, in_map: bool) {
        if all.is_mixed() || !all.has_containers() {
            let evidence = if all.is_mixed() { Evidence::any_kind() } else { all.scalars };
            draft_field.draft_type = DraftType::Scalar(DraftScalar::inferred(evidence));
            return;
        }
        all.scalars = Evidence::default();
        draft_field.draft_type = match all.item {
            Some(_) => DraftType::Array(Box::new(DraftField::untyped(ELEMENT))),
            None => DraftType::Struct(DraftFields::default()),
        };
        self.value(draft_field, all, in_map);
    }

    fn scalar(&mut self, scalar: &mut DraftScalar, required: &Shape) {
        let before = scalar.clone();
        let evidence = before.evidence.with(required.scalars);
        match &before.declared {
            None if required.has_containers() => *scalar = DraftScalar::inferred(evidence.with(Evidence::any_kind())),
            None => *scalar = DraftScalar::inferred(evidence),
            Some(declared) => {
                if let Some(wider) = evidence.widen(declared).filter(|_| required.scalars.has_numbers()) {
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
