//! The schema that a write is working toward.
//!
//! A draft starts as the table's schema. Each record that would be valid under another schema says what it
//! requires, and the draft evolves to meet those requirements in input order.

mod draft_field;
mod evolve;
mod limit_check;
mod shape;

pub use draft_field::{DraftField, DraftFields, DraftScalar, DraftType, TypeSource};
pub use shape::Shape;

use crate::{
    AllowedChanges, Ambiguity, DataType, Field, FieldPath, Policy, RESCUED_COLUMN, Schema, Validation, fold,
    hinted_type,
};
use evolve::Evolver;
use limit_check::LimitCheck;

/// Paths with no type are not columns, so the column limit does not bound them.
const MOST_UNTYPED_PATHS: usize = 10_000;

/// What one record requires of the schema in order to be valid.
#[derive(Debug, Clone, Default)]
pub struct RequiredFields {
    pub shape: Shape,
    pub rescued_column: bool,
    /// Whether the record could require something else of a draft with more columns.
    pub provisional: bool,
}

impl RequiredFields {
    pub fn is_empty(&self) -> bool {
        self.shape.fields.is_none() && !self.rescued_column
    }
}

#[derive(Debug, Clone)]
pub struct Draft {
    draft_fields: DraftFields,
    /// New columns that lakegate fills. They follow those of the input.
    trailing: DraftFields,
    allowed_changes: AllowedChanges,
    validation: Validation,
    room: usize,
    untyped_room: usize,
    most_id_columns: usize,
    /// The objects that take no more ids as columns.
    full_of_ids: Vec<FieldPath>,
    generation: u64,
    revision: u64,
}

impl Draft {
    pub fn new(table: &Schema, hints: &Schema, policy: &Policy, allowed_changes: AllowedChanges) -> Self {
        let mut draft_fields = draft_field::draft_fields_of(table, TypeSource::Table);
        if allowed_changes.add {
            offer_hints(&mut draft_fields, hints);
        }
        let mut draft = Self {
            draft_fields,
            // A strict table would have to refuse records that it has room for.
            most_id_columns: match policy.validation {
                Validation::Lenient => crate::ids::most_id_columns(policy.max_columns),
                Validation::Strict => usize::MAX,
            },
            full_of_ids: Vec::new(),
            trailing: DraftFields::default(),
            allowed_changes,
            validation: policy.validation,
            room: policy.max_columns.saturating_sub(table.leaf_count()),
            untyped_room: MOST_UNTYPED_PATHS,
            generation: 0,
            revision: 0,
        };
        draft.count_ids();
        draft
    }

    /// Adds a column that lakegate itself fills, unless there is one by that name.
    pub fn add_trailing(&mut self, field: &Field) {
        let folded = fold(&field.name).into_owned();
        if !self.draft_fields.contains_key(&folded) && !self.trailing.contains_key(&folded) {
            self.trailing.insert(folded, DraftField::of(field, TypeSource::Hint));
            self.room = self.room.saturating_sub(usize::from(field.name != RESCUED_COLUMN));
            self.generation += 1;
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &DraftField> {
        self.draft_fields.values().chain(self.trailing.values())
    }

    pub fn schema(&self) -> Schema {
        let mut schema = draft_field::schema_of(&self.draft_fields);
        schema.fields.extend(draft_field::schema_of(&self.trailing).fields);
        schema
    }

    pub fn allowed_changes(&self) -> AllowedChanges {
        self.allowed_changes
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

    /// Rises when rows that were validated earlier have to be validated again. Most new columns leave it alone.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The leaves that a record requires past the column limit. They are cut from `required`.
    pub fn excess(&self, required: &mut Shape) -> Vec<FieldPath> {
        LimitCheck::run(&self.draft_fields, required, self.room, self.most_id_columns).excess
    }

    /// Grows to store records, up to the first that must be validated again because of those before it.
    pub fn evolve(&mut self, records: impl IntoIterator<Item = RequiredFields>) {
        let generation = self.generation;
        for record in records {
            if (record.provisional && self.generation != generation) || self.evolve_for(record).is_none() {
                break;
            }
        }
        self.count_ids();
    }

    fn count_ids(&mut self) {
        let is_full = |field: &DraftField| matches!(&field.draft_type, DraftType::Struct(it) if limit_check::id_columns(it) >= self.most_id_columns);
        if self.most_id_columns < usize::MAX && self.allowed_changes.add {
            self.full_of_ids = self.paths_where(is_full);
        }
    }

    /// Whether a new field is one more id in an object whose ids have had their share of the column limit.
    pub fn is_surplus_id(&self, path: &FieldPath) -> bool {
        let is_parent = |it: &FieldPath| it.segments().len() + 1 == path.segments().len() && path.is_within(it);
        self.full_of_ids.iter().any(is_parent) && crate::may_be_id(path.name())
    }

    fn evolve_for(&mut self, RequiredFields { mut shape, rescued_column, .. }: RequiredFields) -> Option<()> {
        let check = LimitCheck::run(&self.draft_fields, &mut shape, self.room, self.most_id_columns);
        if self.validation == Validation::Strict && (check.conflicts || !check.excess.is_empty()) {
            return None;
        }
        let mut evolver = Evolver { untyped_room: self.untyped_room, changed: false, revised: false };
        evolver.fields(&mut self.draft_fields, shape, false);
        (self.room, self.untyped_room) = (check.room, evolver.untyped_room);
        self.generation += u64::from(evolver.changed);
        self.revision += u64::from(evolver.revised);
        if rescued_column {
            self.add_trailing(&Field::new(RESCUED_COLUMN, DataType::String));
        }
        Some(())
    }

    /// The paths that had only `null`, `[]` and `{}`.
    pub fn untyped(&self) -> Vec<FieldPath> {
        self.paths_where(|draft_field| matches!(draft_field.draft_type, DraftType::Untyped(_)))
    }

    /// New columns that stay text because their cells are ambiguous, each with the option that resolves it.
    pub fn ambiguous_columns(&self) -> Vec<(FieldPath, Ambiguity)> {
        self.find(|draft_field| {
            if let DraftType::Scalar(scalar) = &draft_field.draft_type {
                scalar.evidence.infer().ambiguity
            } else {
                None
            }
        })
    }

    fn paths_where(&self, test: impl Fn(&DraftField) -> bool) -> Vec<FieldPath> {
        self.find(|draft_field| test(draft_field).then_some(())).into_iter().map(|(path, ())| path).collect()
    }

    fn find<T>(&self, test: impl Fn(&DraftField) -> Option<T>) -> Vec<(FieldPath, T)> {
        let mut pending: Vec<_> = self
            .draft_fields
            .values()
            .rev()
            .map(|draft_field| (FieldPath::of(&draft_field.name), draft_field))
            .collect();
        let mut found = Vec::new();
        while let Some((path, draft_field)) = pending.pop() {
            let inner = |draft_field: &'_ DraftField| path.child(&draft_field.name);
            match &draft_field.draft_type {
                DraftType::Struct(draft_fields) => {
                    pending.extend(draft_fields.values().rev().map(|draft_field| (inner(draft_field), draft_field)))
                }
                _ => pending.extend(draft_field.item().map(|item| (inner(item), item))),
            }
            found.extend(test(draft_field).map(|value| (path, value)));
        }
        found
    }
}

/// Adds each hinted field that the table lacks, at any depth.
fn offer_hints(draft_fields: &mut DraftFields, hints: &Schema) {
    for hint in &hints.fields {
        let folded = fold(&hint.name).into_owned();
        let Some(draft_field) = draft_fields.get_mut(&folded) else {
            let field = Field { nullable: true, data_type: hinted_type(&hint.data_type), ..hint.clone() };
            draft_fields.insert(folded, DraftField::of(&field, TypeSource::UnusedHint));
            continue;
        };
        let (_, inner) = hint.data_type.innermost(FieldPath::root());
        if let (Some(draft_fields), DataType::Struct(hints)) = (draft_field.fields_mut(), inner) {
            offer_hints(draft_fields, hints);
        }
    }
}
