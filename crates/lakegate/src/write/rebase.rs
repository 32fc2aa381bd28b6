//! Whether what a write staged still holds, after another writer changed the table.

use lakegate_delta::{LAST_COLUMN_ID, MAPPING_MODE, Metadata};
use lakegate_rules::{Action, Change, Field, FieldPath, Policy, Schema, apply_all, diff};

use super::{Operation, stage::Staged, target::Target};

impl Staged {
    /// The same files for the table as another writer left it, unless validating again could store something differently.
    pub fn rebase(mut self, target: &Target<'_>) -> Option<Self> {
        let (old, new) = (&self.base, &target.metadata);
        // Physical names follow from the table's id, and a table that was deleted took our files with it.
        let is_plain_creation = old.schema.fields.is_empty() && new.property(MAPPING_MODE).is_none();
        if (old.id != new.id && !is_plain_creation) || old.partition_columns != new.partition_columns {
            return None;
        }
        if old.properties == new.properties && old.schema == new.schema && self.rights == target.rights {
            return Some(self);
        }
        // A write that was refused finished no files.
        if self.refusal.is_some() || !self.outlasts_properties(target) || !self.outlasts_rights(target) {
            return None;
        }
        // Our new fields took the ids that came next, which may now be other fields', even if the table has ours too.
        let keeps_ids = old.property(LAST_COLUMN_ID) == new.property(LAST_COLUMN_ID);
        if !keeps_ids && self.schema != old.schema {
            return None;
        }
        if old.schema != new.schema {
            self.schema = self.schema_over(&new.schema)?;
        }
        let ours = diff(&new.schema, &self.schema);
        let may_change = self.schema.leaf_count() <= target.policy.max_columns
            && ours.iter().all(|change| target.rights.allow(change, &new.schema) && !target.is_pinned(change));
        (self.base, self.rights, self.refusal) = (new.clone(), target.rights, target.refusal(&self.findings));
        (ours.is_empty() || may_change).then_some(self)
    }

    /// A looser rule matters only to the records that the old one kept out.
    fn outlasts_properties(&self, target: &Target<'_>) -> bool {
        let (old, new, now) = (&self.base, &target.metadata, &target.policy);
        let Policy {
            validation,
            time_zone,
            epoch_unit,
            ignore,
            aliases,
            masks,
            max_record_bytes,
            max_depth,
            max_columns,
            key,
            // These take no part in validation. They give the rights and the verdict, or are not about writes.
            evolution: _,
            on_violation: _,
            max_bad: _,
            auto_rewrite_limit: _,
            type_widening: _,
            append_only: _,
            exclusive: _,
            delete_retention: _,
            sequence: _,
            zoned_partitions: _,
            layer: _,
            environment: _,
            require_ticket: _,
            ticket_pattern: _,
        } = Policy::from_readable_properties(&old.properties);
        let reads_alike = (time_zone, epoch_unit, &ignore, &aliases)
            == (now.time_zone, now.epoch_unit, &now.ignore, &now.aliases)
            && (validation == now.validation || self.is_stored_as_given())
            && key == now.key
            && masks == now.masks
            && old.property(MAPPING_MODE) == new.property(MAPPING_MODE);
        let is_no_tighter =
            max_record_bytes <= now.max_record_bytes && max_depth <= now.max_depth && has_constraints_of(old, new);
        let is_no_looser = max_record_bytes >= now.max_record_bytes
            && max_depth >= now.max_depth
            && max_columns >= now.max_columns
            && has_constraints_of(new, old);
        reads_alike && is_no_tighter && (is_no_looser || !self.has_bad_records())
    }

    /// Rights that were lost are checked against our changes. Those that were gained must have nothing to act on.
    fn outlasts_rights(&self, target: &Target<'_>) -> bool {
        let is_declared = |change: &Change| {
            matches!(change.action, Action::Add { .. } | Action::Widen { .. })
                && target.metadata.schema.type_at(&change.path) != target.schema.type_at(&change.path)
        };
        let (old, new) = (self.rights, target.rights);
        let has_gained = (new.add && !old.add) || (new.add_in_maps && !old.add_in_maps) || (new.widen && !old.widen);
        let gains_nothing = || self.is_stored_as_given() && !diff(&self.schema, &target.schema).iter().any(is_declared);
        // Rights also decide whether an overwrite starts from no columns.
        let starts_alike = target.options.operation != Operation::OverwriteSchema
            || self.base.schema.fields.is_empty() == target.starts_empty();
        old == new || (starts_alike && (!has_gained || gains_nothing()))
    }

    /// Whether every value was stored as it came.
    fn is_stored_as_given(&self) -> bool {
        !self.has_bad_records() && self.findings.conversions.is_empty()
    }

    /// Our changes on top of theirs, if the two do not meet.
    fn schema_over(&self, new: &Schema) -> Option<Schema> {
        let old = &self.base.schema;
        let is_harmless = |change: &Change| {
            let keeps_files = match &change.action {
                Action::Add { field, .. } => field.nullable && !has_delta_rule(field),
                Action::Describe { .. } => old
                    .field_at(&change.path)
                    .zip(new.field_at(&change.path))
                    .is_some_and(|(old, new)| differs_only_in_comment(old, new)),
                Action::AllowNull | Action::Move { .. } => true,
                _ => false,
            };
            keeps_files && !change.needs_rewrite(new, false) && !self.left_out(&change.path)
        };
        if !diff(old, new).iter().all(is_harmless) {
            return None;
        }
        let (ours, theirs_undone, mut remaining) = (diff(old, &self.schema), diff(new, old), Vec::new());
        for change in diff(new, &self.schema) {
            match &change.action {
                Action::Add { field, .. } => remaining.push(Change::add(&change.path.parent(), field.clone())),
                Action::Widen { .. } if ours.contains(&change) => remaining.push(change),
                Action::Drop { .. } | Action::Move { .. } if !new.is_inside_map(&change.path) => {}
                Action::Describe { .. } | Action::ForbidNull if theirs_undone.contains(&change) => {}
                _ => return None,
            }
        }
        apply_all(new, &remaining).ok()
    }

    /// Whether a value at this path may have been quarantined, rescued or passed over for want of a type.
    fn left_out(&self, path: &FieldPath) -> bool {
        let mut faults = self.findings.violations.violations().chain(self.findings.rescues.violations());
        self.untyped.iter().any(|other| other.overlaps(path))
            || faults.any(|fault| fault.path.as_ref().is_none_or(|other| other.overlaps(path)))
    }
}

fn has_constraints_of(table: &Metadata, other: &Metadata) -> bool {
    other.constraints().all(|constraint| table.constraints().any(|own| own == constraint))
}

/// Whether the field is generated or has an invariant, which our rows were not put through.
fn has_delta_rule(field: &Field) -> bool {
    field.description().keys().any(|key| key.starts_with("delta."))
}

fn differs_only_in_comment(old: &Field, new: &Field) -> bool {
    let [old, new] = [old, new].map(|field| {
        let mut description = field.description();
        description.remove("comment");
        description
    });
    old == new
}
