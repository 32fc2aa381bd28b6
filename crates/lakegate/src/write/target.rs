//! The table as one attempt to write sees it: the schema to start from, and what may change.

use std::sync::Arc;

use lakegate_delta::Metadata;
use lakegate_formats::{Declared, LINEAGE_COLUMNS, RowChecks, ValidationRules};
use lakegate_rules::{
    Action, AllowedChanges, Change, DataType, Draft, Fault, Field, FieldPath, Findings, Mismatch, NameRules,
    ORDER_COLUMN, OnViolation, Policy, Reason, Refusal, Schema, ViolationKind, apply_all, hinted_type, join_names,
    keys, reconcile, refusal,
};

use super::{Description, Operation, WriteOptions, key_checks::KeyChecks};
use crate::{
    Code, Command, Error, OptionName, Result, Table, TableHandle,
    create::check_generates,
    error,
    expressions::{RowRules, is_outside_predicate},
    masks::Masks,
    text,
    ticket::check_ticket,
    transaction::append_only,
    warehouse::check_holds_no_tables,
};

pub struct Target<'a> {
    pub handle: &'a TableHandle,
    pub table: Option<&'a Table>,
    pub options: &'a WriteOptions,
    pub policy: Policy,
    pub rights: AllowedChanges,
    /// Its schema is empty where the input gives the columns.
    pub metadata: Metadata,
    /// That schema, with what the input's declared types changed.
    pub schema: Schema,
    /// What the declared types need, and the write may not do.
    pub denied: Vec<Change>,
    /// The fields of typed input whose every value is a fault.
    pub typed_faults: Vec<Fault>,
    pub row_rules: Option<Arc<RowRules>>,
    pub masks: Option<Masks>,
    /// The columns that lakegate fills.
    pub lineage: Vec<Field>,
    /// Whether some records of the input may be deletes.
    may_delete: bool,
}

impl<'a> Target<'a> {
    pub fn new(
        handle: &'a TableHandle,
        table: Option<&'a Table>,
        options: &'a WriteOptions,
        may_rewrite: bool,
    ) -> Result<Self> {
        let (metadata, policy, rights) = match table {
            None => {
                let metadata = options.creation.metadata(Schema::default())?;
                let policy =
                    Policy::from_properties(&metadata.properties).map_err(Error::coded(Code::UnreadablePolicy))?;
                (metadata, policy, AllowedChanges::ALL)
            }
            Some(table) => {
                table.snapshot.check_writable()?;
                let (mut metadata, policy) = (table.metadata().clone(), table.policy()?);
                options.creation.check_properties_agree(table)?;
                if matches!(options.operation, Operation::Delete(_) | Operation::Update) && !options.check_only {
                    check_ticket(&policy, &options.actor)?;
                }
                // Whether a merge changes rows shows only once it has run.
                if !matches!(options.operation, Operation::Append | Operation::Merge) && policy.append_only {
                    return Err(append_only(table));
                }
                let rights = AllowedChanges::of(&policy, options.requester());
                if options.operation == Operation::OverwriteSchema && rights == AllowedChanges::ALL {
                    metadata.schema = Schema::default();
                    if !options.creation.partition_by.is_empty() {
                        metadata.partition_columns.clone_from(&options.creation.partition_by);
                    }
                } else {
                    options.creation.check_partitions_agree(table)?;
                }
                let rights = if may_rewrite { rights } else { rights.without_rewrites(&policy) };
                (metadata, policy, rights)
            }
        };
        Self::of(handle, table, options, metadata, policy, rights)
    }

    pub fn of(
        handle: &'a TableHandle,
        table: Option<&'a Table>,
        options: &'a WriteOptions,
        metadata: Metadata,
        policy: Policy,
        rights: AllowedChanges,
    ) -> Result<Self> {
        let schema = metadata.schema.clone();
        let row_rules = RowRules::of(handle.engine(), &metadata, options.operation.predicate())?.map(Arc::new);
        Ok(Self {
            masks: Masks::of(table, &policy, &schema)?,
            handle,
            table,
            options,
            policy,
            rights,
            metadata,
            schema,
            row_rules,
            denied: Vec::new(),
            typed_faults: Vec::new(),
            lineage: Vec::new(),
            may_delete: options.delete_where.is_some(),
        })
    }

    pub fn has_key(&self) -> bool {
        !self.policy.key.is_empty()
    }

    /// Whether the rows to write are known only at the commit.
    pub fn stages_changes(&self) -> bool {
        self.has_key() || matches!(self.options.operation, Operation::Update | Operation::Merge)
    }

    pub fn on_violation(&self) -> OnViolation {
        // A row that is taken out must not wait in the quarantine for its new values.
        if self.options.operation.is_statement() {
            return OnViolation::Fail;
        }
        self.options.on_violation.unwrap_or(match self.options.stream {
            Some(_) => self.policy.on_violation_for_streams(),
            None => self.policy.on_violation_for_batches(),
        })
    }

    /// Why a write that found this is refused whole, if it is.
    pub fn refusal(&self, findings: &Findings) -> Option<Refusal> {
        let is_excused = |limit: &_| self.options.stream.is_some_and(|recent| recent.excuses(findings, limit));
        let max_bad = self.options.max_bad.or(self.policy.max_bad).filter(|limit| !is_excused(limit));
        match findings.violations.violations().any(is_outside_predicate) {
            true => Some(Refusal::Violations),
            false => refusal(findings, self.on_violation(), max_bad),
        }
    }

    pub fn keeps_rows(&self) -> bool {
        self.options.operation.keeps_rows()
    }

    /// The table, if these changes mean that its files must be written again.
    pub fn to_rewrite(&self, changes: &[Change]) -> Option<&'a Table> {
        let rewrites =
            |table: &&Table| changes.iter().any(|it| it.needs_rewrite(table.schema(), self.policy.type_widening));
        self.table.filter(|_| self.keeps_rows()).filter(rewrites)
    }

    /// Whether the input gives the table its columns.
    pub fn starts_empty(&self) -> bool {
        self.metadata.schema.fields.is_empty()
    }

    /// Whether the key, a constraint or a generated column rules this change out.
    pub fn is_pinned(&self, change: &Change) -> bool {
        let is_key = self.policy.key.iter().any(|key| key.same_as(&change.path));
        (is_key && matches!(change.new_type(), Some(DataType::Float | DataType::Double)))
            || self.row_rules.as_ref().is_some_and(|rules| rules.check_change(change).is_err())
    }

    /// Makes the changes that the source's declared types ask for. A writer's own schema must agree with the table
    /// as a whole, and the faults are returned if it does not.
    pub fn declare(&mut self, input: &Description) -> Result<Option<Vec<Fault>>> {
        check_generates(&self.metadata, &self.options.hints)?;
        if self.table.is_none() {
            // Only now is it certain that the source has something to make a table of.
            check_holds_no_tables(self.handle)?;
        }
        self.may_delete |= input.has_changes;
        if self.may_delete && !self.has_key() {
            self.take_key(&[])?;
        }
        let names = NameRules::new(&self.policy, &self.left_out());
        let mut faults = Vec::new();
        for &Declared { ref schema, typed } in &input.declared {
            if !typed {
                check_generates(&self.metadata, schema)?;
            }
            let declared =
                names.translate(&self.masks.as_ref().map_or_else(|| schema.clone(), |it| it.rules.translate(schema)));
            if self.schema.fields.is_empty() && !typed {
                self.schema = declared;
                continue;
            }
            let found = self.take_on(&declared, typed)?;
            if typed { self.typed_faults.extend(found) } else { faults.extend(found) }
        }
        if input.has_lineage {
            self.lineage = LINEAGE_COLUMNS.map(|(name, data_type)| Field::new(name, data_type)).into();
        }
        self.lineage.extend(input.own_columns.iter().cloned());
        faults.extend(self.lineage_faults());
        Ok((!faults.is_empty()).then_some(faults))
    }

    /// Changes need a key. A new table takes the one that they name.
    pub fn take_key(&mut self, named: &[String]) -> Result<()> {
        let (location, names) = (self.handle.location(), NameRules::new(&self.policy, &[]));
        let named = Vec::from_iter(named.iter().map(|name| FieldPath::of(names.column_for(name).unwrap_or(name))));
        if self.table.is_none() && !named.is_empty() {
            self.metadata.properties.insert(keys::KEY.into(), join_names(&named));
            self.policy.key = named;
            return Ok(());
        }
        let key = if named.is_empty() { "COLUMNS".into() } else { join_names(&named) };
        let error = error!(
            KeyRequired,
            "the input updates or deletes rows, and {table} has no {option}",
            table = location,
            option = OptionName::Key
        );
        Err(error.with_hint(match self.table {
            None => text!("name the columns that identify a row: {key}", key = OptionName::Key.is(key)),
            Some(_) => {
                text!("give it one: {policy}", policy = Command::Policy.on(location).with(OptionName::Key.is(key)))
            }
        }))
    }

    /// The order of a row of another table says nothing here.
    fn left_out(&self) -> Vec<FieldPath> {
        let own = self.has_key().then(|| FieldPath::of(ORDER_COLUMN));
        self.options.without.iter().cloned().chain(own).collect()
    }

    fn take_on(&mut self, declared: &Schema, typed: bool) -> Result<Vec<Fault>> {
        let found = reconcile(&self.schema, declared);
        let mut room = self.policy.max_columns.saturating_sub(self.schema.leaf_count());
        let (mut allowed, mut faults) = (Vec::new(), Vec::new());
        for mut change in found.changes {
            if let (true, Action::Add { field, .. }) = (typed, &mut change.action)
                && let Some(hint) = self.options.hints.type_at(&change.path)
            {
                lay_over(&mut field.data_type, hint);
            }
            if !self.rights.allow(&change, &self.schema) || self.is_pinned(&change) {
                faults.push(match &change.action {
                    Action::Widen { from, to } => mismatch_fault(&change.path, from, to),
                    _ => fault(ViolationKind::UnknownField, &change.path, Reason::NoColumn {}),
                });
                self.deny(change);
                continue;
            }
            if let Action::Add { field, .. } = &mut change.action {
                field.metadata.shift_remove(lakegate_formats::BY_VALUE_KEY);
                if field.data_type.leaf_count() > room {
                    faults.push(fault(ViolationKind::ColumnLimit, &change.path, Reason::PastColumnLimit {}));
                }
                if !keep_leaves(&mut field.data_type, &mut room) {
                    continue;
                }
            }
            allowed.push(change);
        }
        for Mismatch { path, column, declared } in found.mismatches {
            let may_be_text = typed && declared == DataType::Binary;
            if column == DataType::String
                && (may_be_text || self.schema.field_at(&path).is_some_and(Field::takes_any_kind))
            {
                continue;
            }
            faults.push(mismatch_fault(&path, &column, &declared));
            let is_fraction = column == DataType::Long && matches!(declared, DataType::Float | DataType::Double);
            let change = match is_fraction {
                true => Some(Change::of_type(path, &column, &DataType::Double)),
                false => Change::to_text(&path, &column).filter(|_| declared.is_scalar()),
            };
            change.into_iter().for_each(|change| self.deny(change));
        }
        self.schema = apply_all(&self.schema, &allowed).map_err(Error::coded(Code::ImpossibleChange))?;
        Ok(faults)
    }

    fn deny(&mut self, change: Change) {
        if !self.is_pinned(&change) && !self.denied.iter().any(|earlier| earlier.path.same_as(&change.path)) {
            self.denied.push(change);
        }
    }

    fn lineage_faults(&mut self) -> Vec<Fault> {
        let mut faults = Vec::new();
        for field in self.lineage.clone() {
            let path = FieldPath::of(&field.name);
            match self.schema.field(&field.name) {
                Some(column) if column.data_type != field.data_type => {
                    faults.push(mismatch_fault(&path, &column.data_type, &field.data_type));
                }
                None if !self.rights.add => {
                    faults.push(fault(ViolationKind::UnknownField, &path, Reason::LineageColumn {}));
                    self.deny(Change::add(&FieldPath::root(), field));
                }
                _ => {}
            }
        }
        faults
    }

    pub fn validation_rules(&self) -> ValidationRules {
        let lacks_key_column = self.policy.key.iter().any(|key| self.schema.field_at(key).is_none());
        let row_checks: Option<Arc<dyn RowChecks>> = match self.may_delete || lacks_key_column {
            true => {
                Some(Arc::new(KeyChecks::new(self.handle.engine(), &self.policy, &self.schema, self.row_rules.clone())))
            }
            false => self.row_rules.clone().map(|rules| rules as _),
        };
        let names = |columns: &[FieldPath]| columns.iter().map(|column| column.name().to_owned()).collect();
        ValidationRules {
            row_checks,
            key: names(&self.policy.key),
            sequence: names(&self.policy.sequence),
            ..ValidationRules::new(&self.policy, &self.metadata.partition_columns, &self.left_out())
        }
    }

    pub fn draft(&self) -> Draft {
        let mut draft = Draft::new(&self.schema, &self.options.hints, &self.policy, self.rights);
        self.lineage.iter().for_each(|field| draft.add_trailing(field));
        draft
    }
}

/// A hint beats a file's own type for a new column, which the file must then fit. Fields that it leaves out keep theirs.
fn lay_over(own: &mut DataType, hint: &DataType) {
    match (own, hint) {
        (DataType::Struct(own), DataType::Struct(hints)) => {
            for field in &mut own.fields {
                hints.field(&field.name).into_iter().for_each(|hint| lay_over(&mut field.data_type, &hint.data_type));
            }
        }
        (DataType::Array { element, .. }, DataType::Array { element: hint, .. }) => lay_over(element, hint),
        (DataType::Map { key, value, .. }, DataType::Map { key: key_hint, value: value_hint, .. }) => {
            lay_over(key, key_hint);
            lay_over(value, value_hint);
        }
        (own, hint) => *own = hinted_type(hint),
    }
}

fn fault(kind: ViolationKind, path: &FieldPath, reason: Reason) -> Fault {
    Fault::new(kind, Some(path.clone().into()), reason, "")
}

fn mismatch_fault(path: &FieldPath, column: &DataType, declared: &DataType) -> Fault {
    let reason = Reason::OtherDeclaredType { column: column.to_string(), declared: declared.to_string() };
    fault(ViolationKind::TypeMismatch, path, reason)
}

/// Cuts a type down to its first `room` leaves, and says whether any are left.
fn keep_leaves(data_type: &mut DataType, room: &mut usize) -> bool {
    if let DataType::Struct(schema) = data_type {
        schema.fields.retain_mut(|field| keep_leaves(&mut field.data_type, room));
        return !schema.fields.is_empty();
    }
    match data_type.item_mut() {
        Some(item) => keep_leaves(item, room),
        None => room.checked_sub(1).map(|left| *room = left).is_some(),
    }
}
