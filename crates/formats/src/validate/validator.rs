//! Deciding what becomes of each value that a column's fast path does not take.
//!
//! Every format comes here, so the rules are the same for all. What is noted applies to one record, until that ends.

use std::{cell::OnceCell, sync::Arc};

use lakegate_rules::{
    AllowedChanges, Conversion, Draft, Fault, FieldPath, NameRules, Reason, RequiredChangeKind, Schema, Shape,
    ValueRules, ViolationKind, fold,
};

use super::{
    Column, Declared, Location, PathStep, RawInput, Restriction, ValidationRules, record_state::RecordState,
    source_types::SourceTypes,
};

pub struct Validator<'a> {
    pub rules: ValueRules,
    pub draft: &'a Draft,
    pub(super) declared: Option<&'a Declared>,
    names: &'a NameRules,
    /// The declared schema in the table's names.
    translated: OnceCell<Schema>,
    /// Whether the text `NaN` or `Infinity` is a float, as where JSON only carries typed values.
    pub spells_non_finite: bool,
    /// Whether the record is a Debezium row that came with no schema.
    pub lacks_connect_schema: bool,
    /// Whether the records are read before they are masked.
    pub is_unmasked: bool,
    pub(super) source_types: Option<&'a SourceTypes>,
    can_rescue: bool,
    /// The columns that order changes. A change cannot take its place without their values, so none is rescued.
    sequence: &'a [String],
    is_projection: bool,
    pub(super) pinned: &'a [FieldPath],
    /// None for the usual record, about which there is nothing to say.
    pub state: Option<Box<RecordState>>,
    /// The place of the current value in each array and map around it.
    pub item_steps: Vec<PathStep>,
    /// Whether a draft with more columns could have treated some record differently.
    pub provisional: bool,
    pub first_rounded: Option<String>,
}

impl<'a> Validator<'a> {
    pub fn new(rules: &'a ValidationRules, draft: &'a Draft, declared: Option<&'a Declared>, can_rescue: bool) -> Self {
        Self {
            spells_non_finite: declared.is_some_and(|it| it.typed),
            lacks_connect_schema: false,
            is_unmasked: false,
            source_types: None,
            rules: rules.values,
            is_projection: rules.is_projection,
            pinned: rules.row_checks.as_ref().map_or(&[], |row_checks| row_checks.pinned()),
            draft,
            declared,
            names: &rules.names,
            translated: OnceCell::new(),
            can_rescue,
            sequence: &rules.sequence,
            state: None,
            item_steps: Vec::new(),
            provisional: false,
            first_rounded: None,
        }
    }

    pub fn state(&mut self) -> &mut RecordState {
        self.state.get_or_insert_default()
    }

    /// A writer that declares its types has made its changes before any value is read.
    pub(super) fn allowed_changes(&self) -> AllowedChanges {
        if self.declared.is_some() { AllowedChanges::NONE } else { self.draft.allowed_changes() }
    }

    /// Validates values that are no part of what the writer declared.
    pub fn apart_from_declared(&mut self, run: impl FnOnce(&mut Self)) {
        let declared = self.declared.take();
        run(self);
        self.declared = declared;
    }

    pub(super) fn without_rescue(&mut self, run: impl FnOnce(&mut Self)) {
        let can_rescue = std::mem::take(&mut self.can_rescue);
        run(self);
        self.can_rescue = can_rescue;
    }

    /// Whether typed input has a type for this field, which even `[]` then has.
    pub fn declares_type(&self, location: &Location) -> bool {
        let Some(declared) = self.declared.filter(|declared| declared.typed) else { return false };
        self.translated.get_or_init(|| self.names.translate(&declared.schema)).type_at(&location.path).is_some()
    }

    pub fn input_is_typed(&self) -> bool {
        self.declared.is_some_and(|declared| declared.typed)
    }

    /// No change to the table helps a value that breaks its own writer's schema.
    pub(super) fn if_it_helps(&self, required_change: RequiredChangeKind) -> Option<RequiredChangeKind> {
        (self.declared.is_none() || self.input_is_typed()).then_some(required_change)
    }

    pub fn convert(&mut self, path: &Arc<FieldPath>, conversion: Conversion) {
        self.state().conversions.push((path.clone(), conversion));
    }

    pub fn require(&mut self, location: &Location, shape: Shape) {
        location.in_shape(&mut self.state().required.shape).merge(shape);
    }

    /// Quarantines the record, whatever the validation.
    pub fn quarantine(&mut self, fault: Fault) {
        self.state().faults.push(fault);
    }

    /// Rescues the value on a lenient table, and quarantines the record on a strict one.
    pub fn rescue_or_quarantine(&mut self, location: &Location, fault: Fault, raw: RawInput<'_>) {
        let is_in = |column: &String| location.path.segments().first().is_some_and(|own| fold(own) == fold(column));
        if !self.can_rescue || self.sequence.iter().any(is_in) {
            return self.quarantine(fault);
        }
        let (key, json) = (location.value_key(&self.item_steps), self.self_describing(location, raw.json()));
        let state = self.state();
        state.rescues.push(fault);
        state.rescued.push((key, json));
    }

    pub(super) fn self_describing(&self, location: &Location, json: String) -> String {
        match self.source_types {
            Some(types) => types.self_describing(&location.path, json, self.rules.zone),
            None => json,
        }
    }

    /// Which of two keys wins hangs on the column's spelling, and there is no column yet.
    pub fn duplicate_without_column(&mut self) {
        self.provisional = true;
        self.state().required.provisional = true;
    }

    pub fn duplicate(&mut self, location: &Location, raw: RawInput<'_>) {
        let fault = fault(ViolationKind::DuplicateKey, location, Reason::DuplicateKey {}, raw);
        self.rescue_or_quarantine(location, fault, raw);
    }

    #[inline]
    pub fn null(&mut self, column: &mut Column) {
        column.buffer.push_null();
        if !column.nullable {
            self.missing(column);
        }
    }

    #[cold]
    fn missing(&mut self, column: &Column) {
        self.quarantine(fault(
            ViolationKind::MissingRequired,
            &column.location,
            Reason::MissingValue {},
            RawInput::Json("null"),
        ));
    }

    /// Checks that row `row` of a struct has every field that it must.
    #[inline(always)]
    pub fn check_required(&mut self, parent: &Column, row: usize) {
        for &index in &parent.required {
            if parent.children[index].buffer.len <= row {
                self.missing(&parent.children[index]);
            }
        }
    }

    /// A field with no type yet that this draft has not seen in this shape.
    pub fn untyped(&mut self, location: &Location, shape: Shape) {
        if self.draft.remembers_untyped_paths() {
            self.require(location, shape);
        } else {
            self.provisional |= shape.has_containers();
        }
    }

    /// Asks for a column for a field that has none, or says why it gets none.
    pub fn new_field(&mut self, location: &Location, in_map: bool, shape: Shape) -> Result<(), ViolationKind> {
        let surplus = || self.draft.is_surplus_id(&location.path).then_some(ViolationKind::ColumnLimit);
        let refusal = self.refusal_of_new_field(in_map).or_else(surplus);
        match refusal {
            None => self.require(location, shape),
            Some(ViolationKind::UnknownField) if self.declared.is_none() => {
                location.in_shape(&mut self.state().rejected_fields).merge(shape);
            }
            Some(_) => {}
        }
        refusal.map_or(Ok(()), Err)
    }

    pub fn refusal_of_new_field(&self, in_map: bool) -> Option<ViolationKind> {
        let allowed = |allowed_changes: AllowedChanges| allowed_changes.add && (allowed_changes.add_in_maps || !in_map);
        match self.draft.room() {
            0 if allowed(self.draft.allowed_changes()) && self.if_it_helps(RequiredChangeKind::Column).is_some() => {
                Some(ViolationKind::ColumnLimit)
            }
            _ if allowed(self.allowed_changes()) => None,
            _ => Some(ViolationKind::UnknownField),
        }
    }

    /// Rejects the value of a field that gets no column.
    pub fn no_column(&mut self, kind: ViolationKind, location: &Location, raw: RawInput<'_>) {
        if self.is_projection {
            return self.convert(&location.path, Conversion::Undeclared);
        }
        let (reason, required_change) = match (kind, self.if_it_helps(RequiredChangeKind::Column)) {
            (ViolationKind::ColumnLimit, _) => (Reason::PastColumnLimit {}, None),
            (_, None) => (Reason::NotDeclared {}, None),
            (_, required_change) => (Reason::NoColumn {}, required_change),
        };
        self.rescue_or_quarantine(location, fault(kind, location, reason, raw).requiring(required_change), raw);
    }

    /// A record's own `_rescued_data`, as when one table's rows are loaded into another.
    pub fn rescued_earlier(&mut self, location: &Location, text: &str, has_column: bool) {
        if self.is_projection && !has_column {
            self.convert(&location.path, Conversion::Undeclared);
        } else if has_column || self.can_rescue || self.draft.allowed_changes().add {
            self.state().rescued_earlier = Some(text.to_owned());
        } else {
            self.quarantine(fault(ViolationKind::UnknownField, location, Reason::NoColumn {}, RawInput::Cell(text)));
        }
    }

    /// Says whether the value may go on to its column. If not, it has been dealt with.
    pub fn passes_restriction(&mut self, column: &mut Column, raw: RawInput<'_>) -> bool {
        let kind = match column.restriction {
            Restriction::PastColumnLimit => ViolationKind::ColumnLimit,
            Restriction::Undeclared => ViolationKind::UnknownField,
            Restriction::UnusedHint => {
                self.require(&column.location, Shape::default());
                return true;
            }
            _ => return true,
        };
        column.buffer.push_null();
        self.no_column(kind, &column.location, raw);
        // A value that was rescued or left out has not filled its column.
        if !column.nullable && self.state().faults.is_empty() {
            self.missing(column);
        }
        false
    }
}

pub fn fault(kind: ViolationKind, location: &Location, reason: Reason, raw: RawInput<'_>) -> Fault {
    Fault::new(kind, Some(location.path.clone()), reason, &raw.text())
}
