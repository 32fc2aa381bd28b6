//! How much of what one record requires a draft has room for.

use super::{DraftField, DraftFields, DraftType, Shape, TypeSource};
use crate::{ELEMENT, Evidence, FieldPath, may_be_id, path::MOST_PATHS};

/// What one record requires, checked against the column limit.
pub(super) struct LimitCheck {
    pub room: usize,
    /// The new leaves that came after the room ran out. All are cut from what it requires, and as many are
    /// listed as show that a report cannot name them all.
    pub excess: Vec<FieldPath>,
    /// Whether a number requires a widening that those before it have ruled out.
    pub conflicts: bool,
    path: Vec<String>,
    most_id_columns: usize,
}

/// The columns that these fields have under names which may be ids.
pub(super) fn id_columns(draft_fields: &DraftFields) -> usize {
    let is_column = |it: &&DraftField| it.type_source != TypeSource::UnusedHint && may_be_id(&it.name);
    draft_fields.values().filter(is_column).map(DraftField::leaf_count).sum()
}

impl LimitCheck {
    pub fn run(draft_fields: &DraftFields, required: &mut Shape, room: usize, most_id_columns: usize) -> Self {
        let mut check = Self { room, excess: Vec::new(), conflicts: false, path: Vec::new(), most_id_columns };
        check.fields(Some(draft_fields), required);
        check
    }

    fn fields(&mut self, draft_fields: Option<&DraftFields>, required: &mut Shape) {
        let Some(fields) = &mut required.fields else { return };
        let limits_ids = !self.path.is_empty() && self.most_id_columns < usize::MAX;
        let mut id_columns = draft_fields.filter(|_| limits_ids).map_or(0, id_columns);
        fields.retain(|folded, (name, field)| {
            let draft_field = draft_fields.and_then(|draft_fields| draft_fields.get(folded));
            let (is_id, room) = (limits_ids && may_be_id(name), self.room);
            let is_new = draft_field.is_none_or(|it| matches!(it.draft_type, DraftType::Untyped(_)));
            if is_id && is_new && id_columns >= self.most_id_columns && !field.is_untyped() {
                return false;
            }
            let is_kept = self.inside(draft_field.map_or(name, |draft_field| &draft_field.name), draft_field, field);
            id_columns += if is_id { room - self.room } else { 0 };
            is_kept
        });
    }

    fn inside(&mut self, segment: &str, draft_field: Option<&DraftField>, required: &mut Shape) -> bool {
        self.path.push(segment.to_owned());
        let is_within_limit = self.value(draft_field, required);
        self.path.pop();
        is_within_limit
    }

    fn value(&mut self, draft_field: Option<&DraftField>, required: &mut Shape) -> bool {
        let Some(draft_field) =
            draft_field.filter(|draft_field| !matches!(draft_field.draft_type, DraftType::Untyped(_)))
        else {
            return self.new_value(required);
        };
        if draft_field.type_source == TypeSource::UnusedHint && !self.spend(draft_field.leaf_count()) {
            return false;
        }
        match &draft_field.draft_type {
            DraftType::Scalar(scalar) => {
                let widens = |declared| scalar.evidence.with(required.scalars).widen(declared).is_some();
                self.conflicts |= required.scalars.has_numbers() && !scalar.declared.as_ref().is_none_or(widens);
            }
            _ if draft_field.collapses_for(required) => {}
            DraftType::Struct(draft_fields) => self.fields(Some(draft_fields), required),
            _ => self.item(draft_field.item(), required),
        }
        true
    }

    fn new_value(&mut self, required: &mut Shape) -> bool {
        if required.is_untyped() {
            return true;
        }
        if required.is_mixed() || !required.has_containers() {
            return self.spend(1);
        }
        let had_room = self.room > 0;
        required.scalars = Evidence::default();
        self.fields(None, required);
        self.item(None, required);
        had_room
    }

    fn item(&mut self, draft_field: Option<&DraftField>, required: &mut Shape) {
        if let Some(item) = &mut required.item
            && !self.inside(draft_field.map_or(ELEMENT, |draft_field| &draft_field.name), draft_field, item)
        {
            **item = Shape::default();
        }
    }

    fn spend(&mut self, leaves: usize) -> bool {
        let left = self.room.checked_sub(leaves);
        match left {
            Some(left) => self.room = left,
            None if self.excess.len() > MOST_PATHS => {}
            None => self.excess.push(self.path.iter().collect()),
        }
        left.is_some()
    }
}
