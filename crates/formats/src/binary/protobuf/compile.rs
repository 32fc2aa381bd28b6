//! From a message's descriptor to its fields.

use std::collections::HashMap;

use prost_reflect::{FieldDescriptor, Kind as Described, MessageDescriptor};

use super::{Field, Kind, Meaning, ProtobufSchema, Shape, well_known::meaning_of};
use crate::binary::limits::DEEPEST_VALUE;

#[derive(Default)]
struct Compiler {
    messages: Vec<Vec<Field>>,
    numbers: HashMap<String, usize>,
    /// The messages that are being compiled.
    open: Vec<usize>,
}

impl ProtobufSchema {
    pub(super) fn of(message: &MessageDescriptor) -> Result<Self, String> {
        let mut compiler = Compiler::default();
        compiler.message(message).map(|_| Self { messages: compiler.messages })
    }
}

impl Compiler {
    fn message(&mut self, message: &MessageDescriptor) -> Result<usize, String> {
        // An entry is compiled for each map, so that what contains itself is always the value.
        if let Some(&number) = self.numbers.get(message.full_name()).filter(|_| !message.is_map_entry()) {
            return Ok(number);
        } else if self.open.len() > DEEPEST_VALUE {
            return Err(format!("it has more than {DEEPEST_VALUE} levels"));
        }
        let number = self.messages.len();
        self.numbers.insert(message.full_name().into(), number);
        self.messages.push(Vec::new());
        self.open.push(number);
        self.messages[number] = message.fields().map(|field| self.field(&field)).collect::<Result<_, _>>()?;
        self.open.pop();
        Ok(number)
    }

    fn field(&mut self, field: &FieldDescriptor) -> Result<Field, String> {
        let kind = match field.kind() {
            _ if field.is_group() => return Err(format!("{} is a group, which is not supported", field.full_name())),
            Described::Double => Kind::Double,
            Described::Float => Kind::Float,
            Described::Int32 => Kind::Int32,
            Described::Int64 => Kind::Int64,
            Described::Uint32 => Kind::Uint32,
            Described::Uint64 => Kind::Uint64,
            Described::Sint32 => Kind::Sint32,
            Described::Sint64 => Kind::Sint64,
            Described::Fixed32 => Kind::Fixed32,
            Described::Fixed64 => Kind::Fixed64,
            Described::Sfixed32 => Kind::Sfixed32,
            Described::Sfixed64 => Kind::Sfixed64,
            Described::Bool => Kind::Bool,
            Described::String => Kind::String,
            Described::Bytes => Kind::Bytes,
            Described::Enum(symbols) => {
                let mut symbols = Vec::from_iter(symbols.values().map(|it| (it.number(), it.name().to_owned())));
                symbols.sort_by_key(|it| it.0);
                symbols.dedup_by_key(|it| it.0);
                Kind::Enum(symbols)
            }
            Described::Message(message) => {
                let number = self.message(&message)?;
                let is_json = self.open.contains(&number) || message.fields().len() == 0;
                Kind::Message(
                    number,
                    meaning_of(&message, field).unwrap_or(if is_json { Meaning::Json } else { Meaning::Struct }),
                )
            }
        };
        let shape = match field.containing_oneof() {
            _ if field.is_map() => Shape::Map,
            _ if field.is_list() => Shape::Repeated,
            Some(oneof) if oneof.fields().len() > 1 => {
                Shape::OneOf(field.field_descriptor_proto().oneof_index() as usize)
            }
            _ if field.supports_presence() && !field.parent_message().is_map_entry() => Shape::Optional,
            _ => Shape::Implicit,
        };
        Ok(Field { name: field.name().into(), number: field.number(), kind, shape })
    }
}
