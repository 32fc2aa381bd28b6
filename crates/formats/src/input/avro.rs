//! Reading an Avro object container file: a header with the schema, and then blocks of records.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read},
    sync::Arc,
};

use apache_avro::Codec;
use lakegate_error::text;

use super::{
    Decompressed, InputError, InputFile, Progress,
    typed::{TypedFile, damaged},
};
use crate::{
    Body, Records, Syntax,
    binary::{AvroSchema, BinarySyntax, Wire, WriterSchema},
};

const MARKER_BYTES: u64 = 16;
/// The codecs have the same limit for what a block unpacks to.
const LARGEST_BLOCK: u64 = 512 << 20;

struct Container(BufReader<Decompressed>);

fn broken(cause: impl std::fmt::Display) -> InputError {
    damaged("Avro", cause)
}

impl Container {
    fn bytes(&mut self, length: u64) -> Result<Vec<u8>, InputError> {
        let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
        self.0.by_ref().take(length.min(LARGEST_BLOCK)).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(broken("a block is cut short, or is past 512 MiB")) }
    }

    fn number(&mut self) -> Result<i64, InputError> {
        let mut bytes = self.bytes(1)?;
        while bytes.len() < 10 && bytes.last() >= Some(&0x80) {
            bytes.extend(self.bytes(1)?);
        }
        Wire(&bytes).zigzag().map_err(|it| broken(it.0))
    }

    fn sized(&mut self) -> Result<Vec<u8>, InputError> {
        self.number().and_then(|length| self.bytes(length as u64))
    }

    fn metadata(&mut self) -> Result<HashMap<Vec<u8>, String>, InputError> {
        let mut metadata = HashMap::new();
        loop {
            let count = self.number()?;
            if count == 0 {
                return Ok(metadata);
            } else if count < 0 {
                self.number()?;
            }
            for _ in 0..count.unsigned_abs() {
                metadata.insert(self.sized()?, String::from_utf8_lossy(&self.sized()?).into_owned());
            }
        }
    }
}

pub fn open(file: &InputFile) -> Result<TypedFile, InputError> {
    let mut container = Container(BufReader::new(Decompressed::open(&file.path, &Progress::default())?));
    if container.bytes(4)? != super::format::AVRO_MAGIC {
        return Err(broken("it does not start with Avro's header"));
    }
    let (metadata, marker) = (container.metadata()?, container.bytes(MARKER_BYTES)?);
    let codec = metadata.get(&b"avro.codec"[..]).map_or("null", String::as_str);
    let codec: Codec =
        codec.parse().map_err(|_| InputError::Unreadable(text!("its codec {codec} is not supported")))?;
    let unusable = |cause: String| InputError::Unreadable(text!("its schema cannot be used: {cause}"));
    let text = metadata.get(&b"avro.schema"[..]).ok_or_else(|| broken("it has no schema"))?;
    let writer = Arc::new(WriterSchema::Avro(AvroSchema::parse(text, &[]).map_err(unusable)?));
    let (schema, syntax) =
        (writer.columns().map_err(unusable)?, Syntax::Binary(BinarySyntax { schema: writer.clone(), header_bytes: 0 }));
    let mut line = 0;
    let next_body = move |target: usize| {
        let WriterSchema::Avro(avro) = &*writer else { return Ok(None) };
        // Records are about half as long as their JSON, which the size of chunks suits.
        let (mut records, mut stored) = (Records::with_capacity(target), 0);
        while 2 * records.byte_len() < target && !container.0.fill_buf()?.is_empty() {
            let (count, mut block) = (container.number()?, container.sized()?);
            stored += block.len() as u64;
            if container.bytes(MARKER_BYTES)? != marker || count as u64 > LARGEST_BLOCK {
                return Err(broken("a block does not end with the file's marker"));
            }
            codec.decompress(&mut block).map_err(broken)?;
            let mut rest = &block[..];
            for _ in 0..count {
                let (record, later) = rest.split_at(avro.record_length(rest).map_err(|it| broken(it.0))?);
                (line, rest) = (line + 1, later);
                records.push(line, record);
            }
            if !rest.is_empty() {
                return Err(broken("a block has bytes past its last record"));
            }
        }
        Ok((!records.is_empty()).then_some((Body::Records(records), stored)))
    };
    let names = schema.fields.iter().map(|field| field.name.clone()).collect();
    Ok(TypedFile { schema, names, syntax, next_body: Box::new(next_body) })
}
