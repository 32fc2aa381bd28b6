//! Validating one CSV cell that its column's fast path does not take.

use lakegate_rules::{
    Ambiguity, Conversion, DataType, Evidence, Fault, IsoDateTime, Number, Reason, Scalar, Shape, TypeSource,
    ViolationKind,
};

use super::{
    CellValue, ColumnFormat, CsvSyntax, cell_value::read_boolean, column_format::PlainFractions, needs_whole_column,
    numbers::is_cut_short, read_cell, read_number,
};
use crate::validate::{Column, ColumnKind, DecodeError, Location, RawInput, Restriction, Validator, fault};

/// Where the cells under one heading go.
pub(super) enum Target {
    Column(usize),
    Ignored(Location),
    Duplicate(Location),
    /// No column yet. The table may have seen the name without a value.
    UnknownField {
        location: Location,
        seen: bool,
    },
    RescuedEarlier {
        location: Location,
        has_column: bool,
    },
}

pub(super) struct Heading {
    pub target: Target,
    pub named: bool,
    pub column_format: ColumnFormat,
    pub plain_fractions: PlainFractions,
    pub padded_scale: Option<usize>,
}

pub(super) struct CellReader<'c, 'a> {
    pub syntax: &'c CsvSyntax,
    pub heading: &'c Heading,
    pub validator: &'c mut Validator<'a>,
    pub text: &'c str,
    pub is_quoted: bool,
    /// It is `\N`, or what the user says in place of that.
    pub is_null: bool,
}

impl<'c> CellReader<'c, '_> {
    #[inline(never)]
    pub fn validate(mut self, root: &mut Column, scratch: &'c mut String) -> Result<(), DecodeError> {
        let raw = RawInput::Cell(self.text);
        let is_error = self.syntax.is_sheet && !self.is_quoted && self.text.starts_with('#') && !self.is_null;
        match &self.heading.target {
            Target::Column(index) if is_error => self.refuse_error(&root.children[*index].location),
            Target::UnknownField { location, .. } if is_error => self.refuse_error(location),
            Target::Column(index) => self.column(&mut root.children[*index], scratch)?,
            Target::UnknownField { location, seen } => self.unknown_field(location, *seen, scratch)?,
            _ if self.has_no_value() => {}
            Target::Ignored(location) => self.validator.convert(&location.path, Conversion::Ignored),
            Target::Duplicate(location) => self.validator.duplicate(location, raw),
            Target::RescuedEarlier { location, has_column } => {
                self.validator.rescued_earlier(location, self.text, *has_column)
            }
        }
        Ok(())
    }

    fn refuse_error(&mut self, location: &Location) {
        let raw = RawInput::Cell(self.text);
        self.validator.quarantine(fault(ViolationKind::TypeMismatch, location, Reason::ErrorCell {}, raw));
    }

    fn has_no_value(&self) -> bool {
        self.text.is_empty() || self.is_null
    }

    /// None for a cell of spaces alone.
    fn parse(&self, as_number: bool, scratch: &'c mut String) -> Result<Option<CellValue<'c>>, DecodeError> {
        let (cell, CsvSyntax { options, column_formats, .. }) = (self.text.trim(), self.syntax);
        let read = if as_number { read_number } else { read_cell };
        let cell_value = match cell {
            "" => return Ok(None),
            _ if self.is_null || options.is_null(cell.as_bytes()) => return Ok(Some(CellValue::NullWord)),
            _ => read(cell, self.heading.column_format, options, scratch),
        };
        if column_formats.is_none() && (cell_value == CellValue::WHICH_MARK || needs_whole_column(cell, options)) {
            return Err(DecodeError::NeedsScan);
        }
        Ok(Some(cell_value))
    }

    /// Whether this number is text: by its column's spellings, or as the writer had no other reason to quote it.
    fn is_text(&self) -> bool {
        self.heading.column_format.has_collisions
            || (self.is_needlessly_quoted() && !self.heading.column_format.needs_quotes)
    }

    fn is_needlessly_quoted(&self) -> bool {
        self.is_quoted && self.syntax.quotes_mark_text && !self.text.contains([',', ' '])
    }

    /// Quarantines the record if this cell is ambiguous and would make a string of a column of numbers.
    fn awaits_decimal_mark(&mut self, location: &Location, cell_value: Option<CellValue<'_>>) -> bool {
        let awaits = cell_value == Some(CellValue::WHICH_MARK)
            && self.heading.column_format.has_only_points()
            && !self.is_text();
        if awaits {
            let reason = Reason::Ambiguous { option: Ambiguity::Decimal };
            self.validator.quarantine(fault(ViolationKind::TypeMismatch, location, reason, RawInput::Cell(self.text)));
        }
        awaits
    }

    fn scalar(&self, cell_value: CellValue<'c>) -> Scalar<'c> {
        match cell_value {
            CellValue::Number(digits) | CellValue::SignedNumber(digits) | CellValue::Amount(digits) => {
                Number::parse(digits).map_or(Scalar::Text(self.text), Scalar::Number)
            }
            CellValue::NonFinite(value) => Scalar::NonFinite(value),
            CellValue::Bool(truth) => Scalar::Bool(truth),
            CellValue::DateTime(iso) => Scalar::Text(iso),
            _ => Scalar::Text(self.text),
        }
    }

    fn evidence(&self, cell_value: Option<CellValue<'c>>) -> Result<Evidence, DecodeError> {
        Ok(match cell_value {
            Some(CellValue::Number(_)) if self.syntax.column_formats.is_none() && self.is_needlessly_quoted() => {
                return Err(DecodeError::NeedsScan);
            }
            None | Some(CellValue::NullWord) => Evidence::blank(),
            Some(_) if self.syntax.is_sheet && self.is_quoted => Evidence::text(),
            Some(CellValue::Number(_) | CellValue::WHICH_MARK) if self.is_text() => Evidence::text(),
            Some(CellValue::Ambiguous(option)) => Evidence::ambiguous(option),
            Some(CellValue::SignedNumber(_) | CellValue::Text) => Evidence::text(),
            Some(cell_value) => Evidence::of(self.scalar(cell_value), self.validator.rules.zone).in_cell(),
        })
    }

    fn unknown_field(&mut self, location: &Location, seen: bool, scratch: &'c mut String) -> Result<(), DecodeError> {
        if location.path.name().contains('\0') {
            self.validator.quarantine(Fault::new(ViolationKind::Malformed, None, Reason::NulInName {}, ""));
            return Ok(());
        }
        let gets_column = self.heading.named && self.validator.refusal_of_new_field(false).is_none();
        if self.has_no_value() && !gets_column {
            if !seen && self.heading.named {
                self.validator.untyped(location, Shape::default());
            }
            return Ok(());
        }
        let cell_value = self.parse(false, scratch)?;
        if !(self.validator.refusal_of_new_field(false).is_none() && self.awaits_decimal_mark(location, cell_value))
            && let Err(kind) = self.validator.new_field(location, false, Shape::of(self.evidence(cell_value)?))
        {
            self.validator.no_column(kind, location, RawInput::Cell(self.text));
        }
        Ok(())
    }

    fn column(&mut self, column: &mut Column, scratch: &'c mut String) -> Result<(), DecodeError> {
        let raw = RawInput::Cell(self.text);
        // A cell with no value is no field, so only a hint has a say about it.
        if (!self.has_no_value() || column.restriction == Restriction::UnusedHint)
            && !self.validator.passes_restriction(column, raw)
        {
            return Ok(());
        }
        if self.is_null {
            self.validator.convert(&column.location.path, Conversion::NullWord);
            return Ok(());
        }
        let is_text = matches!(&column.kind, ColumnKind::Scalar(scalar) if scalar.data_type == DataType::String);
        let is_closed = matches!(column.restriction, Restriction::Undeclared | Restriction::PastColumnLimit);
        if self.text.is_empty() && !(self.is_quoted && is_text && !is_closed) {
            return Ok(());
        }
        let data_type =
            if let ColumnKind::Scalar(scalar) = &column.kind { Some(scalar.data_type.clone()) } else { None };
        let inferred = column.type_source == TypeSource::Values;
        let mut cell_value = None;
        if inferred || data_type != Some(DataType::String) {
            cell_value = self.parse(!inferred && data_type.as_ref().is_some_and(DataType::is_number), scratch)?;
        }
        if inferred && self.awaits_decimal_mark(&column.location, cell_value) {
            return Ok(());
        }
        if inferred && self.validator.moves_inferred_type(column, self.evidence(cell_value)?) {
            return Ok(());
        }
        match (data_type, cell_value) {
            (Some(DataType::String), _) => self.validator.validate_scalar(column, Scalar::Text(self.text), raw),
            (_, None) => self.validator.null(column),
            (_, Some(CellValue::NullWord)) => {
                self.validator.convert(&column.location.path, Conversion::NullWord);
                self.validator.null(column);
            }
            (Some(DataType::Binary), _) => self.validator.validate_scalar(column, Scalar::Text(self.text.trim()), raw),
            (Some(DataType::Boolean), _) if let Some(truth) = read_boolean(self.text.trim().as_bytes()) => {
                self.validator.validate_scalar(column, Scalar::Bool(truth), raw);
            }
            (Some(data_type), Some(CellValue::Number(literal))) if is_whole(&data_type) && is_cut_short(literal) => {
                self.validator.refuse(column, Reason::DigitsLost {}, raw);
            }
            (_, Some(amount @ CellValue::Amount(_))) => {
                let rescued =
                    |validator: &Validator<'_>| validator.state.as_ref().map_or(0, |state| state.rescued.len());
                let before = rescued(self.validator);
                self.validator.validate_scalar(column, self.scalar(amount), raw);
                if rescued(self.validator) == before {
                    self.validator.convert(&column.location.path, Conversion::FromText);
                }
            }
            (_, Some(CellValue::Ambiguous(option))) => self.validator.refuse(column, Reason::Ambiguous { option }, raw),
            // Spreadsheets give a date the time 00:00.
            (Some(DataType::Date), Some(CellValue::DateTime(iso)))
                if IsoDateTime::parse(iso.as_bytes()).is_some_and(|date_time| date_time.is_zoneless_midnight()) =>
            {
                self.validator.validate_scalar(column, Scalar::Text(&iso[..10]), raw);
            }
            // The column's format has ruled this cell out, so no other format may let it in.
            (Some(data_type), Some(CellValue::Text)) if data_type.is_number() => {
                self.validator.mismatch(column, Some(Scalar::Text("")), raw);
            }
            (_, Some(cell_value)) => self.validator.validate_scalar(column, self.scalar(cell_value), raw),
        }
        Ok(())
    }
}

fn is_whole(data_type: &DataType) -> bool {
    data_type.is_integer() || matches!(data_type, DataType::Decimal { scale: 0, .. })
}
