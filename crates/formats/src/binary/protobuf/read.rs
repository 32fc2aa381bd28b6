//! Protobuf's wire format. Fields may come in any order and more than once, so each message is first cut into them.

use std::ops::Range;

use chrono::{DateTime, NaiveDate};

use super::{Field, Kind, Meaning, ProtobufSchema, Shape};
use crate::{
    Value, ValueWriter,
    binary::{
        Malformed, Wire,
        limits::DEEPEST_VALUE,
        wire::{decimal, text, unzigzag},
    },
    json_text::JsonWriter,
    value::time_of_day,
};

/// The bytes of the fields that the schema does not know are a field of this name, for the policy to judge.
const UNKNOWN_FIELDS: &str = "_unknown_fields";
const NANOS: i64 = 1_000_000_000;
const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// The fields of the messages that are being read, the outermost first.
pub type Found<'a> = Vec<Occurrence<'a>>;

/// One value on the wire. That of an unknown field has all its bytes, and an index past the last.
#[derive(Clone, Copy, Default)]
pub struct Occurrence<'a> {
    index: usize,
    number: u64,
    bytes: &'a [u8],
    is_packed: bool,
}

struct Reader<'a, 'f> {
    schema: &'a ProtobufSchema,
    found: &'f mut Found<'a>,
    is_in_json: bool,
}

impl ProtobufSchema {
    pub(crate) fn read<'a>(
        &'a self,
        bytes: &'a [u8],
        found: &mut Found<'a>,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        found.clear();
        found.push(Occurrence { bytes, ..Occurrence::default() });
        Reader { schema: self, found, is_in_json: false }.message(0, Meaning::Struct, 0..1, 0, out)
    }
}

impl Kind {
    #[inline(always)]
    fn wire_type(&self) -> u64 {
        match self {
            Self::Double | Self::Fixed64 | Self::Sfixed64 => FIXED_64,
            Self::Float | Self::Fixed32 | Self::Sfixed32 => FIXED_32,
            Self::String | Self::Bytes | Self::Message(..) => DELIMITED,
            _ => VARINT,
        }
    }

    #[inline(always)]
    fn scalar<'a>(&'a self, Occurrence { number, bytes, .. }: Occurrence<'a>) -> Result<Value<'a>, Malformed> {
        let narrow = |integer: i64| i32::try_from(integer).map_err(|_| Malformed::OUT_OF_RANGE);
        // Some writers do not extend the sign of a negative int32.
        let int32 = || u32::try_from(number).map_or_else(|_| narrow(number as i64), |bits| Ok(bits as i32));
        Ok(match self {
            Self::String => text(bytes)?,
            Self::Bytes | Self::Message(..) => Value::Bytes(bytes.into()),
            Self::Double => Value::Double(f64::from_bits(number)),
            Self::Float => Value::Float(f32::from_bits(number as u32)),
            Self::Int64 | Self::Sfixed64 => Value::Integer(number as i64),
            Self::Int32 | Self::Sfixed32 => Value::Integer(int32()?.into()),
            Self::Sint32 => Value::Integer(narrow(unzigzag(number))?.into()),
            Self::Sint64 => Value::Integer(unzigzag(number)),
            Self::Uint32 | Self::Fixed32 | Self::Uint64 | Self::Fixed64 => {
                number.try_into().map_or(Value::Decimal { unscaled: number.into(), scale: 0 }, Value::Integer)
            }
            Self::Bool => Value::Boolean(number != 0),
            Self::Enum(symbols) => {
                let (number, named) = (int32()?, |at: usize| symbols[at].1.as_str().into());
                Value::Text(
                    symbols.binary_search_by_key(&number, |it| it.0).map_or_else(|_| number.to_string().into(), named),
                )
            }
        })
    }
}

#[inline(always)]
fn next_value<'a>(wire: &mut Wire<'a>, wire_type: u64) -> Result<Occurrence<'a>, Malformed> {
    let (number, bytes) = match wire_type {
        VARINT => (wire.varint()?, &[][..]),
        DELIMITED => (0, wire.varint().and_then(|length| wire.take(length))?),
        FIXED_64 => (u64::from_le_bytes(wire.array()?), &[][..]),
        FIXED_32 => (u32::from_le_bytes(wire.array()?).into(), &[][..]),
        _ => return Err(Malformed("a field has an unknown wire type")),
    };
    Ok(Occurrence { number, bytes, ..Occurrence::default() })
}

impl<'a> Reader<'a, '_> {
    /// Adds the fields of a message that came in these parts, in the order of the schema.
    fn cut(&mut self, fields: &[Field], parts: Range<usize>) -> Result<(), Malformed> {
        let (start, mut index, mut is_sorted, mut one_ofs) = (self.found.len(), 0, true, 0);
        for part in parts {
            let mut wire = Wire(self.found[part].bytes);
            while !wire.0.is_empty() {
                let (whole, tag) = (wire.0, wire.varint()?);
                let (number, wire_type, last) = (tag >> 3, tag & 7, index);
                let mut value = next_value(&mut wire, wire_type)?;
                let is_at = |at: &usize| fields.get(*at).is_some_and(|field| u64::from(field.number) == number);
                let search = || fields.binary_search_by_key(&number, |field| field.number.into()).ok();
                index = [last + 1, last].into_iter().find(is_at).or_else(search).unwrap_or(fields.len());
                match fields.get(index) {
                    Some(field) if field.kind.wire_type() == wire_type => {
                        one_ofs += u32::from(matches!(field.shape, Shape::OneOf(_)))
                    }
                    Some(field) if field.shape == Shape::Repeated && wire_type == DELIMITED => value.is_packed = true,
                    Some(_) => return Err(Malformed("a field has another wire type than its schema says")),
                    None if number == 0 => {
                        return Err(Malformed("a field has the number 0, as after a Schema Registry header"));
                    }
                    None => value.bytes = &whole[..whole.len() - wire.0.len()],
                }
                is_sorted &= index >= last;
                self.found.push(Occurrence { index, ..value });
            }
        }
        if one_ofs > 1 {
            self.keep_last_of_each_oneof(fields, start);
        }
        if !is_sorted {
            self.found[start..].sort_by_key(|it| it.index);
        }
        Ok(())
    }

    fn keep_last_of_each_oneof(&mut self, fields: &[Field], start: usize) {
        let own = self.found.split_off(start);
        let oneof = |it: &Occurrence<'_>| {
            if let Shape::OneOf(group) = fields.get(it.index)?.shape { Some(group) } else { None }
        };
        let last: foldhash::HashMap<_, _> = own.iter().filter_map(|it| Some((oneof(it)?, it.index))).collect();
        self.found.extend(own.into_iter().filter(|it| oneof(it).is_none_or(|group| last[&group] == it.index)));
    }

    /// The occurrences of the field at `index`, which start at `start`.
    #[inline(always)]
    fn run_of(&self, index: usize, start: usize) -> Range<usize> {
        start..start + self.found[start..].iter().take_while(|it| it.index == index).count()
    }

    fn message(
        &mut self,
        number: usize,
        meaning: Meaning,
        parts: Range<usize>,
        depth: usize,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        if matches!(meaning, Meaning::Json | Meaning::JsonValue) && !self.is_in_json {
            let mut read = Ok(());
            self.is_in_json = true;
            out.value(Value::Text(
                JsonWriter::text(|json| read = self.message(number, meaning, parts, depth, json)).into(),
            ));
            self.is_in_json = false;
            return read;
        } else if depth > DEEPEST_VALUE {
            return Err(Malformed::TOO_DEEP);
        }
        let (fields, start) = (&self.schema.messages[number], self.found.len());
        self.cut(fields, parts)?;
        match meaning {
            Meaning::Struct | Meaning::Json => self.fields(fields, start, depth + 1, out)?,
            _ if self.found[start..].last().is_some_and(|it| it.index == fields.len()) => {
                return Err(Malformed("a well-known type has an unknown field"));
            }
            Meaning::Wrapper | Meaning::JsonValue => {
                let index = self.found.get(start).map_or(0, |it| it.index);
                match fields.get(index).filter(|field| !matches!(field.kind, Kind::Enum(_))) {
                    Some(field) => self.field(field, start..self.found.len(), depth + 1, out)?,
                    None => out.value(Value::Null),
                }
            }
            _ => out.value(well_known(meaning, &self.found[start..])?),
        }
        self.found.truncate(start);
        Ok(())
    }

    fn fields(
        &mut self,
        fields: &'a [Field],
        mut next: usize,
        depth: usize,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        out.begin_struct();
        for (index, field) in fields.iter().enumerate() {
            let run = self.run_of(index, next);
            next = run.end;
            out.field(&field.name);
            self.field(field, run, depth, out)?;
        }
        if next < self.found.len() {
            out.field(UNKNOWN_FIELDS);
            out.value(Value::Bytes(self.found[next..].iter().flat_map(|it| it.bytes).copied().collect()));
        }
        out.end_struct();
        Ok(())
    }

    #[inline(always)]
    fn field(
        &mut self,
        field: &'a Field,
        run: Range<usize>,
        depth: usize,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        match (field.shape, &field.kind) {
            (Shape::Repeated, kind) => self.list(kind, run, depth, out)?,
            (Shape::Map, &Kind::Message(entry, _)) => self.map(entry, run, depth, out)?,
            (Shape::Optional | Shape::OneOf(_), _) if run.is_empty() => out.value(Value::Null),
            (_, &Kind::Message(number, meaning)) => self.message(number, meaning, run, depth, out)?,
            (_, kind) => out.value(kind.scalar(self.found[run].last().copied().unwrap_or_default())?),
        }
        Ok(())
    }

    fn list(
        &mut self,
        kind: &'a Kind,
        run: Range<usize>,
        depth: usize,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        out.begin_list();
        for at in run {
            match (kind, self.found[at]) {
                (&Kind::Message(number, meaning), _) => self.message(number, meaning, at..at + 1, depth, out)?,
                (_, Occurrence { is_packed: true, bytes, .. }) => {
                    let mut wire = Wire(bytes);
                    while !wire.0.is_empty() {
                        out.value(kind.scalar(next_value(&mut wire, kind.wire_type())?)?);
                    }
                }
                (_, item) => out.value(kind.scalar(item)?),
            }
        }
        out.end_list();
        Ok(())
    }

    fn map(
        &mut self,
        entry: usize,
        run: Range<usize>,
        depth: usize,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        let (fields, start) = (&self.schema.messages[entry], self.found.len());
        let [key, value] = &fields[..] else { return Err(Malformed("a map's entry is not a key and a value")) };
        out.begin_map();
        for at in run {
            self.cut(fields, at..at + 1)?;
            let keys = self.run_of(0, start);
            let values = self.run_of(1, keys.end);
            out.key(key.kind.scalar(self.found[keys].last().copied().unwrap_or_default())?);
            self.field(value, values, depth, out)?;
            self.found.truncate(start);
        }
        out.end_map();
        Ok(())
    }
}

/// A value that is no time is text, for its column to reject.
fn well_known(meaning: Meaning, found: &[Occurrence<'_>]) -> Result<Value<'static>, Malformed> {
    let field = |index| found.iter().rfind(|it| it.index == index).copied().unwrap_or_default();
    let [first, second, third, fourth] = [0, 1, 2, 3].map(|index| field(index).number as i64);
    Ok(match meaning {
        Meaning::Timestamp => match u32::try_from(second)
            .ok()
            .filter(|_| second < NANOS)
            .and_then(|nanos| DateTime::from_timestamp(first, nanos))
        {
            Some(time) if second % 1000 == 0 => Value::Timestamp(time.timestamp_micros()),
            Some(time) => Value::Text(format!("{time:?}").into()),
            None => Value::Text(format!("{first} seconds and {second} nanoseconds from 1970").into()),
        },
        Meaning::Duration => {
            Value::Decimal { unscaled: i128::from(first) * i128::from(NANOS) + i128::from(second), scale: 9 }
        }
        Meaning::Date => {
            let date =
                || NaiveDate::from_ymd_opt(first.try_into().ok()?, second.try_into().ok()?, third.try_into().ok()?);
            let text = || Value::Text(format!("{first:04}-{second:02}-{third:02}").into());
            date().filter(|_| first > 0).map_or_else(text, |date| Value::Date(date.to_epoch_days()))
        }
        Meaning::TimeOfDay => {
            let nanos = [(second, 60), (third, 60), (fourth, NANOS)]
                .iter()
                .try_fold(first, |sum, (part, unit)| sum.checked_mul(*unit)?.checked_add(*part));
            Value::Text(time_of_day(nanos.ok_or(Malformed::OUT_OF_RANGE)?, 9).into())
        }
        _ => decimal(field(0).bytes, third)?,
    })
}
