//! The values in the names of a file's `key=value` folders, which each of its records has as fields.

use lakegate_rules::{Conversion, DataType, Evidence, Number, Scalar, Shape, TypeSource, fold};

use super::{Column, ColumnKind, InputContext, Location, PlainNumber, RawInput, Validator};
use crate::date_format::date_by_format;

/// One folder's value, and where it goes.
pub struct FolderField<'a> {
    text: &'a str,
    /// The date or time that it spells in one of the user's formats, in ISO 8601.
    date_time: Option<String>,
    location: Location,
    folded_name: String,
    place: Place,
}

enum Place {
    Ignored,
    Column(usize),
    UnknownField,
}

impl<'a> FolderField<'a> {
    /// The fields of this input. A null is left out, as a missing field is null.
    pub fn of(input: InputContext<'a>, root: &Column) -> Vec<Self> {
        let field = |(key, value): &'a (String, Option<String>)| {
            let name = root.names.column_for(key);
            let (location, folded_name) =
                (root.location.field(name.unwrap_or(key)), fold(name.unwrap_or(key)).into_owned());
            let place = match root.by_folded_name.get(&folded_name) {
                _ if name.is_none() => Place::Ignored,
                Some(&index) => Place::Column(index),
                None => Place::UnknownField,
            };
            let text = value.as_deref()?;
            let date_time = date_by_format(text, input.date_formats);
            Some(Self { text, date_time, location, folded_name, place })
        };
        input.folders.iter().filter_map(field).collect()
    }

    /// The position of the column that it fills.
    pub fn column(&self) -> Option<usize> {
        if let Place::Column(index) = self.place { Some(index) } else { None }
    }

    /// A program wrote the name, so numbers have only JSON's spelling. `1.10` may be a version, and `1e5` a hash, so
    /// they are numbers only to a column of fractions.
    fn scalar(&self, column: Option<&DataType>) -> Scalar<'_> {
        let is_number = column.is_some_and(DataType::is_number);
        let takes_fractions = is_number && !column.is_some_and(DataType::is_integer);
        match (&self.date_time, Number::parse(self.text)) {
            (Some(iso), _) if !is_number => Scalar::Text(iso),
            (_, Some(number)) if number.is_integer_literal() || takes_fractions => Scalar::Number(number),
            _ => self.text.parse().map_or(Scalar::Text(self.text), Scalar::Bool),
        }
    }

    fn evidence(&self, validator: &Validator<'_>) -> Evidence {
        Evidence::of(self.scalar(None), validator.rules.zone).in_cell()
    }

    /// Says whether the policy allows one. If not, the value has been rejected.
    fn ask_for_column(&self, validator: &mut Validator<'_>, shape: Shape) -> bool {
        let asked = validator.new_field(&self.location, false, shape);
        asked.map_err(|kind| validator.no_column(kind, &self.location, RawInput::Cell(self.text))).is_ok()
    }

    fn validate(&self, column: &mut Column, validator: &mut Validator<'_>) {
        let (bytes, raw) = (self.text.as_bytes(), RawInput::Cell(self.text));
        let number = PlainNumber::parse(bytes).filter(|number| number.length == bytes.len());
        let number = number.filter(|number| number.integer().is_some());
        if self.date_time.is_none()
            && column.push_text(bytes, bytes.len(), &validator.rules).or_else(|| column.push_plain(number?)).is_some()
        {
            return;
        }
        let data_type = match &column.kind {
            ColumnKind::Untyped(_) => {
                self.ask_for_column(validator, Shape::of(self.evidence(validator)));
                return;
            }
            ColumnKind::Scalar(scalar) => Some(scalar.data_type.clone()),
            _ => None,
        };
        let is_dealt_with = match column.type_source {
            TypeSource::UnusedHint if data_type.is_some() => !self.ask_for_column(validator, Shape::default()),
            TypeSource::Values => validator.moves_inferred_type(column, self.evidence(validator)),
            _ => false,
        };
        match (data_type, bytes) {
            _ if is_dealt_with => {}
            (Some(DataType::String), _) => validator.validate_scalar(column, Scalar::Text(self.text), raw),
            // A table that began in `month=10` must still take `month=01`.
            (Some(data_type), [b'0', b'0'..=b'9'])
                if let Some(digit) = Number::parse(&self.text[1..]).filter(|_| data_type.is_integer()) =>
            {
                validator.convert(&column.location.path, Conversion::FromText);
                validator.validate_scalar(column, Scalar::Number(digit), raw);
            }
            (data_type, _) => validator.validate_scalar(column, self.scalar(data_type.as_ref()), raw),
        }
    }
}

/// Gives row `row` each field that its record did not name. `is_named` answers for names that have no column.
#[inline(never)]
pub fn fill(
    fields: &[FolderField<'_>],
    root: &mut Column,
    row: usize,
    validator: &mut Validator<'_>,
    is_named: &dyn Fn(&str) -> bool,
) {
    validator.apart_from_declared(|validator| {
        for field in fields {
            match field.place {
                Place::Ignored => validator.convert(&field.location.path, Conversion::Ignored),
                Place::UnknownField if is_named(&field.folded_name) => {}
                Place::UnknownField => _ = field.ask_for_column(validator, Shape::of(field.evidence(validator))),
                Place::Column(index) if root.children[index].buffer.len > row => {}
                Place::Column(index) => {
                    let column = &mut root.children[index];
                    column.present = true;
                    column.buffer.pad_to(row);
                    field.validate(column, validator);
                }
            }
        }
    });
}
