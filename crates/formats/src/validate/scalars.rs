//! Storing one scalar, asking for another type, or rejecting it.

use lakegate_rules::{
    Conversion, DataType, DraftScalar, Evidence, Fault, IsoDateTime, MismatchedValues, Reason, RequiredChangeKind,
    Scalar, Shape, Stored, TypeSource, ValidValue, ViolationKind,
};

use super::{Column, ColumnKind, RawInput, Restriction, Validator, fault};

impl Validator<'_> {
    /// Stores a scalar in its column, asks for a wider one, or rejects it.
    pub fn validate_scalar(&mut self, column: &mut Column, value: Scalar<'_>, raw: RawInput<'_>) {
        let ColumnKind::Scalar(scalar) = &column.kind else { return self.mismatch(column, None, raw) };
        let valid = match (&column.restriction, value) {
            (Restriction::Mismatched(_), _) => None,
            (_, Scalar::Bool(_) | Scalar::Number(_) | Scalar::NonFinite(_)) if scalar.any_kind => {
                return self.store_as_text(column, raw);
            }
            (Restriction::Narrower(declared), _) => self.validate_as_declared(declared, &scalar.data_type, value),
            _ => self.rules.validate(&scalar.data_type, value),
        };
        match valid {
            _ if (valid.is_none() || scalar.is_widened())
                && let Some(evidence) = self.widening(column, scalar, value) =>
            {
                self.require(&column.location, Shape::of(evidence));
                let asked = self.state().widenings.entry(column.location.path.clone()).or_default();
                *asked = asked.with(evidence);
                column.buffer.push_null();
            }
            Some(valid) => self.store(column, valid, raw),
            None => self.mismatch(column, Some(value), raw),
        }
    }

    /// Asks for another type if `evidence` changes what an inferred column should be.
    pub fn moves_inferred_type(&mut self, column: &mut Column, evidence: Evidence) -> bool {
        let moves = column.is_moved_by(evidence);
        if moves {
            self.require(&column.location, Shape::of(evidence));
            column.buffer.push_null();
        }
        moves
    }

    fn validate_as_declared<'v>(
        &self,
        declared: &DataType,
        column: &DataType,
        value: Scalar<'v>,
    ) -> Option<ValidValue<'v>> {
        let as_declared = self.rules.validate(declared, value)?;
        if *declared == DataType::Float { Some(as_declared) } else { self.rules.validate(column, value) }
    }

    /// Each number that the table's own type does not store has a say, in input order, even if the draft's type does.
    fn widening(&self, column: &Column, scalar: &DraftScalar, value: Scalar<'_>) -> Option<Evidence> {
        let declared = scalar
            .declared
            .as_ref()
            .filter(|_| self.allowed_changes().widen && column.type_source == TypeSource::Table)?;
        if self.pinned.iter().any(|path| column.location.path.is_within(path)) {
            return None;
        }
        let evidence = Evidence::of_number(self.rules.as_number(declared, value)?);
        let known = scalar.evidence.with(evidence);
        if known == scalar.evidence || self.rules.validate(declared, value).is_some() {
            return None;
        }
        let asked = self.state.as_ref().and_then(|state| state.widenings.get(&column.location.path).copied());
        known.with(asked.unwrap_or_default()).widen(declared).map(|_| evidence)
    }

    pub(super) fn store(
        &mut self,
        column: &mut Column,
        ValidValue { value, conversion }: ValidValue<'_>,
        raw: RawInput<'_>,
    ) {
        if conversion == Some(Conversion::Rounded) {
            self.first_rounded.get_or_insert_with(|| raw.text().into_owned());
        }
        conversion.into_iter().for_each(|conversion| self.convert(&column.location.path, conversion));
        if column.empty_is_null && (value == Stored::Text("") || value == Stored::Bytes(Vec::new())) {
            self.convert(&column.location.path, Conversion::EmptyPartition);
            return self.null(column);
        }
        if let (ColumnKind::Scalar(DraftScalar { max_chars: Some(most), .. }), Stored::Text(text)) =
            (&column.kind, &value)
            && text.chars().count() > *most
        {
            self.quarantine(fault(ViolationKind::Constraint, &column.location, Reason::TooLong { limit: *most }, raw));
        }
        column.buffer.push(&value);
    }

    pub(super) fn store_as_text(&mut self, column: &mut Column, raw: RawInput<'_>) {
        self.store(column, ValidValue { value: Stored::Text(&raw.text()), conversion: Some(Conversion::ToText) }, raw);
    }

    /// Rejects a value that its column cannot store. `value` is none unless another scalar type could store it.
    pub fn mismatch(&mut self, column: &mut Column, value: Option<Scalar<'_>>, raw: RawInput<'_>) {
        let mut required_change = None;
        if let (ColumnKind::Scalar(scalar), Some(value), TypeSource::Table) = (&column.kind, value, column.type_source)
        {
            let number = self.rules.as_number(&scalar.data_type, value).filter(|_| scalar.data_type.is_number());
            required_change = self.if_it_helps(if number.is_some() {
                RequiredChangeKind::WiderNumber
            } else {
                RequiredChangeKind::Text
            });
            if self.declared.is_none() {
                let numbers = number.map(Evidence::of_number).unwrap_or_default();
                let mismatches =
                    MismatchedValues { column: scalar.data_type.clone(), numbers, others: number.is_none() };
                self.state().mismatches.push((column.location.path.clone(), mismatches));
            }
        }
        let reason = self.why_no_instant(column, value).unwrap_or_else(|| expectation(column));
        let fault = fault(ViolationKind::TypeMismatch, &column.location, reason, raw).requiring(required_change);
        self.reject_value(column, fault, raw);
    }

    /// Why a timestamp column does not take a time that is spelt well.
    fn why_no_instant(&self, column: &Column, value: Option<Scalar<'_>>) -> Option<Reason> {
        let (ColumnKind::Scalar(scalar), Scalar::Text(text)) = (&column.kind, value?) else { return None };
        let date_time = IsoDateTime::parse(text.as_bytes()).filter(|_| scalar.data_type == DataType::Timestamp)?;
        date_time.why_no_instant(self.rules.zone)
    }

    /// Rejects a value that no change of its column's type would let in.
    pub fn refuse(&mut self, column: &mut Column, reason: Reason, raw: RawInput<'_>) {
        let fault = fault(ViolationKind::TypeMismatch, &column.location, reason, raw);
        self.reject_value(column, fault, raw);
    }

    fn reject_value(&mut self, column: &mut Column, fault: Fault, raw: RawInput<'_>) {
        column.buffer.push_null();
        if column.nullable { self.rescue_or_quarantine(&column.location, fault, raw) } else { self.quarantine(fault) }
    }
}

fn expectation(column: &Column) -> Reason {
    let expected = match &column.kind {
        ColumnKind::Scalar(scalar) => scalar.data_type.to_string(),
        ColumnKind::List => "array".into(),
        _ => "object".into(),
    };
    match &column.restriction {
        Restriction::Mismatched(declared) => Reason::OtherInputType { expected, declared: declared.to_string() },
        Restriction::Narrower(declared) => Reason::ExpectedDeclaredType { declared: declared.to_string() },
        _ => Reason::ExpectedType { expected },
    }
}
