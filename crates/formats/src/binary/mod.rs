//! Records that only their writer's schema can read: Avro and Protobuf.
//!
//! A schema is compiled into a form that is stored with quarantined records, so a replay needs no registry and no parser.

mod avro;
mod connect;
mod limits;
mod protobuf;
mod wire;

use std::sync::Arc;

use lakegate_rules::{Reason, Schema};
use serde::{Deserialize, Serialize};

use crate::{BatchBuilder, DecodeError, Decoder, Record, ValueWriter, columns::checked_schema, json_text::JsonWriter};
pub use avro::AvroSchema;
pub use connect::ConnectJson;
pub use protobuf::{ProtobufFiles, ProtobufSchema};
pub use wire::{Malformed, Wire};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriterSchema {
    Avro(AvroSchema),
    Protobuf(ProtobufSchema),
}

impl WriterSchema {
    /// The types that it declares.
    pub fn columns(&self) -> Result<Schema, String> {
        let fields = match self {
            Self::Avro(avro) => avro.arrow_fields(),
            Self::Protobuf(protobuf) => protobuf.arrow_fields(),
        };
        checked_schema(&arrow::datatypes::Schema::new(fields?)).map_err(|error| error.to_string())
    }

    fn read<'a>(
        &'a self,
        bytes: &'a [u8],
        scratch: &mut protobuf::Found<'a>,
        out: &mut impl ValueWriter<'a>,
    ) -> Result<(), Malformed> {
        match self {
            Self::Avro(avro) => avro.read(bytes, out),
            Self::Protobuf(protobuf) => protobuf.read(bytes, scratch, out),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BinarySyntax {
    pub schema: Arc<WriterSchema>,
    /// How many bytes of each record only name that schema.
    pub header_bytes: usize,
}

impl BinarySyntax {
    /// A record as JSON, if it is whole.
    pub fn json(&self, record: &[u8]) -> Option<String> {
        let (body, mut read) = (record.get(self.header_bytes..)?, Ok(()));
        let json = JsonWriter::text(|out| read = self.schema.read(body, &mut Vec::new(), out));
        read.ok().map(|()| json)
    }
}

impl Decoder for BinarySyntax {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        let (bytes, mut record, mut scratch) = (out.bytes(), Record::default(), Vec::new());
        Ok(out.each_record(from, |out, range| {
            if out.rejects_size(&range) {
                return;
            }
            record.clear();
            let body = bytes[range.clone()].get(self.header_bytes..).ok_or(Malformed::CUT);
            match body.and_then(|body| self.schema.read(body, &mut scratch, &mut record)) {
                Ok(()) => out.push(range, &record),
                Err(Malformed(cause)) => out.push_unreadable(range, Reason::NotAsItsSchema { cause: cause.into() }),
            }
        }))
    }
}

/// Messages for which there is no schema to read them by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schemaless {
    pub cause: String,
}

impl Decoder for Schemaless {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        Ok(out
            .each_record(from, |out, range| out.push_unreadable(range, Reason::NoSchema { cause: self.cause.clone() })))
    }
}
