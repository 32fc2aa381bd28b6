//! Avro's binary encoding.

use super::{AvroSchema, LONE_VALUE, Type};
use crate::{
    Value, ValueWriter,
    binary::{
        Malformed, Wire,
        limits::DEEPEST_VALUE,
        wire::{decimal, text},
    },
    json_text::JsonWriter,
    value::{instant, time_of_day, wall_clock},
};

/// Nulls take no bytes, so a record's length does not bound how many values it has.
const MOST_EMPTY_VALUES: usize = 1 << 20;

struct Reader<'a> {
    schema: &'a AvroSchema,
    wire: Wire<'a>,
    /// How many more items and records may follow.
    room: usize,
    is_in_json: bool,
}

impl AvroSchema {
    fn reader<'a>(&'a self, bytes: &'a [u8]) -> Reader<'a> {
        Reader { schema: self, wire: Wire(bytes), room: 2 * bytes.len() + MOST_EMPTY_VALUES, is_in_json: false }
    }

    pub(crate) fn read<'a>(&'a self, bytes: &'a [u8], out: &mut impl ValueWriter<'a>) -> Result<(), Malformed> {
        let is_struct = |of: &Type| matches!(of, Type::Record(_) | Type::Union(_));
        let is_lone = !is_struct(&self.root) && !matches!(&self.root, Type::Optional(all) if all.iter().any(is_struct));
        let mut reader = self.reader(bytes);
        if is_lone {
            out.begin_struct();
            out.field(LONE_VALUE);
        }
        reader.value(&self.root, 0, out)?;
        if is_lone {
            out.end_struct();
        }
        if reader.wire.0.is_empty() { Ok(()) } else { Err(Malformed("it has bytes past its last field")) }
    }

    /// The length of the record that the bytes start with. Its values are not checked.
    pub(crate) fn record_length(&self, bytes: &[u8]) -> Result<usize, Malformed> {
        let mut reader = self.reader(bytes);
        reader.skip(&self.root, 0).map(|()| bytes.len() - reader.wire.0.len())
    }
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn bytes(&mut self, size: Option<u64>) -> Result<&'a [u8], Malformed> {
        let length = size.map_or_else(|| self.wire.zigzag().map(|length| length as u64), Ok)?;
        self.wire.take(length)
    }

    #[inline(always)]
    fn int(&mut self) -> Result<i32, Malformed> {
        self.wire.zigzag()?.try_into().map_err(|_| Malformed::OUT_OF_RANGE)
    }

    #[inline(always)]
    fn one_of<T>(&mut self, choices: &'a [T]) -> Result<&'a T, Malformed> {
        choices.get(self.wire.zigzag()? as usize).ok_or(Malformed("a union or an enum has no such member"))
    }

    #[inline(always)]
    fn enter(&mut self, depth: usize, count: u64) -> Result<usize, Malformed> {
        self.room = usize::try_from(count).ok().and_then(|count| self.room.checked_sub(count)).ok_or(Malformed::CUT)?;
        if depth < DEEPEST_VALUE { Ok(depth + 1) } else { Err(Malformed::TOO_DEEP) }
    }

    /// The items of an array or a map come in blocks.
    #[inline(always)]
    fn items(
        &mut self,
        depth: usize,
        mut item: impl FnMut(&mut Self, usize) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        loop {
            let count = self.wire.zigzag()?;
            if count == 0 {
                return Ok(());
            } else if count < 0 {
                self.wire.zigzag()?;
            }
            let depth = self.enter(depth, count.unsigned_abs())?;
            (0..count.unsigned_abs()).try_for_each(|_| item(self, depth))?;
        }
    }

    #[inline(always)]
    fn value(&mut self, of: &'a Type, depth: usize, out: &mut impl ValueWriter<'a>) -> Result<(), Malformed> {
        let of = if let Type::Optional(branches) = of { self.one_of(branches)? } else { of };
        let value = match of {
            Type::Null => Value::Null,
            Type::Long => Value::Integer(self.wire.zigzag()?),
            Type::Int => Value::Integer(self.int()?.into()),
            Type::String => text(self.bytes(None)?)?,
            Type::Double => Value::Double(f64::from_le_bytes(self.wire.array()?)),
            _ => return self.other(of, depth, out),
        };
        out.value(value);
        Ok(())
    }

    fn other(&mut self, of: &'a Type, depth: usize, out: &mut impl ValueWriter<'a>) -> Result<(), Malformed> {
        match of {
            Type::Boolean => match self.wire.array()? {
                [byte @ (0 | 1)] => out.value(Value::Boolean(byte == 1)),
                _ => return Err(Malformed::OUT_OF_RANGE),
            },
            Type::Float => out.value(Value::Float(f32::from_le_bytes(self.wire.array()?))),
            Type::Bytes(size) => out.value(Value::Bytes(self.bytes(*size)?.into())),
            Type::Enum(symbols) => out.value(Value::Text(self.one_of(symbols)?.into())),
            Type::Decimal { size, scale, precision: 39.. } => {
                out.value(Value::Text(decimal(self.bytes(*size)?, (*scale).into())?.to_string().into()));
            }
            Type::Decimal { size, scale, .. } => out.value(decimal(self.bytes(*size)?, (*scale).into())?),
            Type::Uuid => out.value(Value::Uuid(self.wire.array()?)),
            Type::Date => out.value(Value::Date(self.int()?)),
            Type::TimeOfDay { digits } => out.value(Value::Text(time_of_day(self.wire.zigzag()?, *digits).into())),
            Type::Timestamp { digits, is_local } => {
                let count = self.wire.zigzag()?;
                let time = if *is_local { wall_clock(count, *digits) } else { instant(count, *digits) };
                out.value(time.unwrap_or_else(|| Value::Text(format!("{count}e-{digits} seconds from 1970").into())));
            }
            Type::Array(item) => {
                out.begin_list();
                self.items(depth, |reader, depth| reader.value(item, depth, out))?;
                out.end_list();
            }
            Type::Map(value) => {
                out.begin_map();
                self.items(depth, |reader, depth| {
                    out.key(text(reader.bytes(None)?)?);
                    reader.value(value, depth, out)
                })?;
                out.end_map();
            }
            Type::Union(branches) => match self.one_of(branches)? {
                (_, Type::Null) => out.value(Value::Null),
                branch => self.fields(std::slice::from_ref(branch), depth, out)?,
            },
            Type::Json(number) if !self.is_in_json => {
                let (fields, mut read) = (&self.schema.records[*number], Ok(()));
                self.is_in_json = true;
                out.value(Value::Text(JsonWriter::text(|json| read = self.fields(fields, depth, json)).into()));
                self.is_in_json = false;
                read?;
            }
            Type::Record(number) | Type::Json(number) => self.fields(&self.schema.records[*number], depth, out)?,
            Type::Null | Type::Long | Type::Int | Type::String | Type::Double | Type::Optional(_) => {
                self.value(of, depth, out)?
            }
        }
        Ok(())
    }

    fn fields(
        &mut self,
        fields: &'a [(String, Type)],
        depth: usize,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        let depth = self.enter(depth, 1)?;
        out.begin_struct();
        for (name, of) in fields {
            out.field(name);
            self.value(of, depth, out)?;
        }
        out.end_struct();
        Ok(())
    }

    #[inline(always)]
    fn skip(&mut self, of: &'a Type, depth: usize) -> Result<(), Malformed> {
        match if let Type::Optional(branches) = of { self.one_of(branches)? } else { of } {
            Type::Null => Ok(()),
            Type::Int | Type::Long | Type::Enum(_) | Type::Date | Type::TimeOfDay { .. } | Type::Timestamp { .. } => {
                self.wire.varint().map(drop)
            }
            Type::String => self.bytes(None).map(drop),
            Type::Bytes(size) | Type::Decimal { size, .. } => self.bytes(*size).map(drop),
            Type::Boolean => self.wire.take(1).map(drop),
            Type::Float => self.wire.take(4).map(drop),
            Type::Double => self.wire.take(8).map(drop),
            Type::Uuid => self.wire.take(16).map(drop),
            nested => self.skip_nested(nested, depth),
        }
    }

    fn skip_nested(&mut self, of: &'a Type, depth: usize) -> Result<(), Malformed> {
        match of {
            Type::Array(item) => self.items(depth, |reader, depth| reader.skip(item, depth)),
            Type::Map(value) => {
                self.items(depth, |reader, depth| reader.bytes(None).and_then(|_| reader.skip(value, depth)))
            }
            Type::Union(branches) => self.one_of(branches).and_then(|(_, branch)| self.skip(branch, depth)),
            Type::Record(number) | Type::Json(number) => {
                let depth = self.enter(depth, 1)?;
                self.schema.records[*number].iter().try_for_each(|(_, of)| self.skip(of, depth))
            }
            _ => self.skip(of, depth),
        }
    }
}
