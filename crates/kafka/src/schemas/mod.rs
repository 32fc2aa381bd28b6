//! Finding the schema that each message was written with.

mod framing;
mod registry;

use std::{
    borrow::Cow,
    collections::HashMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use lakegate::{OptionName, Result, error, text_file};
use lakegate_formats::{
    Syntax,
    binary::{AvroSchema, BinarySyntax, ConnectJson, ProtobufFiles, Schemaless, WriterSchema},
};
use lakegate_rules::Schema;
use rdkafka::message::BorrowedMessage;

use crate::options::{Encoding, SchemaOptions};
use framing::{Frame, KEY_HEADER, VALUE_HEADER, frame_length, framed};
use registry::{Registered, Registry};

/// A schema that the registry lacks is asked for again after this long.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);

/// How the messages of one schema are read.
pub struct Writer {
    pub syntax: Syntax,
    pub columns: Option<Schema>,
}

enum Known {
    Writer(Arc<Writer>),
    Connect(ConnectJson),
}

pub struct Schemas {
    encoding: Encoding,
    registry: Option<Registry>,
    /// That of every message, if there is no registry.
    only: Option<Arc<Writer>>,
    /// By frame.
    known: HashMap<Vec<u8>, Known>,
    missing: HashMap<Vec<u8>, Instant>,
    unknown: Arc<Writer>,
    unframed: Arc<Writer>,
}

/// Bytes as they are to be kept, and their writer unless they are JSON.
pub type Written<'m, 's> = (Cow<'m, [u8]>, Option<&'s Arc<Writer>>);

impl Writer {
    fn of(schema: Result<WriterSchema, String>, header_bytes: usize) -> Result<Arc<Self>, String> {
        let schema = Arc::new(schema?);
        Ok(Arc::new(Self {
            columns: Some(schema.columns()?),
            syntax: Syntax::Binary(BinarySyntax { schema, header_bytes }),
        }))
    }

    fn schemaless(cause: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { syntax: Syntax::Schemaless(Schemaless { cause: cause.into() }), columns: None })
    }

    fn of_file(file: &str, options: &SchemaOptions) -> Result<Arc<Self>> {
        let schema = match options.encoding {
            Encoding::Protobuf => ProtobufFiles::open(Path::new(file))
                .and_then(|it| it.by_name(options.message.as_deref()))
                .map(WriterSchema::Protobuf),
            _ => AvroSchema::parse(&text_file(file)?, &[]).map(WriterSchema::Avro),
        };
        Self::of(schema, 0).map_err(|cause| {
            error!(
                InvalidOption,
                "cannot use {file} as {option}: {cause}",
                file,
                option = OptionName::Descriptor,
                cause
            )
        })
    }
}

impl Schemas {
    /// None for messages that are plain JSON.
    pub fn new(options: &SchemaOptions) -> Result<Option<Self>> {
        let registry = options.registry.as_deref().map(Registry::new).transpose()?;
        let only = options.descriptor.as_deref().map(|file| Writer::of_file(file, options)).transpose()?;
        Ok((registry.is_some() || only.is_some()).then(|| Self {
            encoding: options.encoding,
            registry,
            only,
            known: HashMap::new(),
            missing: HashMap::new(),
            unknown: Writer::schemaless("the registry does not have the one that it names"),
            unframed: Writer::schemaless("it has no Schema Registry header for the stream's format"),
        }))
    }

    #[inline]
    pub fn value<'m>(&mut self, message: &'m BorrowedMessage<'_>, value: &'m [u8]) -> Result<Written<'m, '_>> {
        self.read(message, VALUE_HEADER, value)
    }

    /// The key of a change event as JSON, or else as it came.
    pub fn key(&mut self, message: &BorrowedMessage<'_>, key: &[u8]) -> Result<Vec<u8>> {
        Ok(if let (json, None) = self.read(message, KEY_HEADER, key)? { json.into_owned() } else { key.into() })
    }

    #[inline]
    fn read<'m>(&mut self, message: &'m BorrowedMessage<'_>, header: &str, bytes: &'m [u8]) -> Result<Written<'m, '_>> {
        if self.only.is_some() {
            return Ok((bytes.into(), self.only.as_ref()));
        } else if self.encoding == Encoding::Json {
            return Ok((bytes[frame_length(bytes, false).unwrap_or(0)..].into(), None));
        }
        let bytes = framed(message, header, bytes);
        let Some(length) = frame_length(&bytes, self.encoding == Encoding::Protobuf) else {
            return Ok((bytes, Some(&self.unframed)));
        };
        let frame = &bytes[..length];
        if !self.known.contains_key(frame) {
            self.look_up(frame)?;
        }
        Ok(match self.known.get(frame) {
            None => (bytes, Some(&self.unknown)),
            Some(Known::Writer(writer)) => (bytes, Some(writer)),
            Some(Known::Connect(connect)) => {
                let mut json = Vec::new();
                // One that is cut short is kept as it came, and is no JSON.
                (if connect.write(&bytes[length..], &mut json).is_ok() { json.into() } else { bytes }, None)
            }
        })
    }

    fn look_up(&mut self, bytes: &[u8]) -> Result<()> {
        let frame = Frame::of(bytes, self.encoding == Encoding::Protobuf);
        let (Some(registry), Some(Frame { id: (kind, id), indexes })) = (&self.registry, frame) else { return Ok(()) };
        if self.missing.get(bytes).is_some_and(|since| since.elapsed() < ASK_AGAIN_AFTER) {
            return Ok(());
        }
        match registry.schema(["schemas", kind, &id])? {
            Some(found) => {
                let unusable =
                    |cause| Known::Writer(Writer::schemaless(format!("schema {id} cannot be used: {cause}")));
                self.known.insert(bytes.into(), self.compile(found, &indexes, bytes.len()).unwrap_or_else(unusable));
            }
            None => {
                self.missing.retain(|_, since| since.elapsed() < ASK_AGAIN_AFTER);
                self.missing.insert(bytes.into(), Instant::now());
            }
        }
        Ok(())
    }

    fn compile(
        &self,
        Registered { schema, kind, imports, .. }: Registered,
        indexes: &[usize],
        header_bytes: usize,
    ) -> Result<Known, String> {
        let references = Vec::from_iter(imports.iter().map(|(_, text)| text.as_str()));
        let schema = match (self.encoding, kind.as_deref().unwrap_or("AVRO")) {
            (Encoding::ConnectAvro, "AVRO") => return ConnectJson::new(&schema, &references).map(Known::Connect),
            (Encoding::Avro, "AVRO") => AvroSchema::parse(&schema, &references).map(WriterSchema::Avro),
            (Encoding::Protobuf, "PROTOBUF") => {
                ProtobufFiles::of_sources(&schema, imports)?.by_indexes(indexes).map(WriterSchema::Protobuf)
            }
            (_, other) => Err(format!("it is {other}, which is not the stream's format")),
        };
        Writer::of(schema, header_bytes).map(Known::Writer)
    }
}
