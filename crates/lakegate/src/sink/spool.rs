//! A writer's input as a file of the table: an Arrow stream, compressed with zstd.

use std::io::{BufReader, Cursor, Read};

use arrow::{
    array::RecordBatch,
    datatypes::Schema,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use lakegate_store::Upload;
use uuid::Uuid;

use crate::{Result, Store, ledger::SPOOL_FOLDER, masks, write::BatchStream};
use lakegate_formats::mask::Sealer;

/// A spool lives for one checkpoint and is seldom read, so speed counts for more than size.
const ZSTD_LEVEL: i32 = -1;
const SEALED_ENDING: &str = ".sealed";

pub struct Spool {
    store: Store,
    path: String,
    writer: StreamWriter<zstd::Encoder<'static, Sealer<Upload>>>,
}

impl Spool {
    pub fn create(store: &Store, schema: &Schema) -> Result<Self> {
        // The table may have masks by the time of the commit, and this is the input before them.
        let key = masks::any_key();
        let path =
            format!("{SPOOL_FOLDER}{}.arrows.zst{}", Uuid::new_v4(), if key.is_some() { SEALED_ENDING } else { "" });
        let encoder = zstd::Encoder::new(Sealer::new(key, store.create(&path)?), ZSTD_LEVEL);
        let encoder = encoder.map_err(|cause| store.failure("write", &path, &cause))?;
        let writer = StreamWriter::try_new(encoder, schema).map_err(|cause| store.failure("write", &path, &cause))?;
        Ok(Self { store: store.clone(), path, writer })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(|cause| self.store.failure("write", &self.path, &cause))
    }

    /// Returns its path.
    pub fn finish(self) -> Result<String> {
        let Self { store, path, writer } = self;
        let encoder = writer.into_inner().map_err(|cause| store.failure("write", &path, &cause))?;
        encoder
            .finish()
            .and_then(Sealer::finish)
            .map_err(|cause| store.failure("write", &path, &cause))?
            .finish()
            .map(|_| path)
    }

    pub fn read(store: &Store, path: &str) -> Result<BatchStream<'static>> {
        let file = store.reader(path)?;
        let mut bytes: Box<dyn Read + Send> = Box::new(file.clone());
        if path.ends_with(SEALED_ENDING) {
            let mut sealed = Vec::new();
            bytes.read_to_end(&mut sealed).map_err(|cause| file.failure(&cause))?;
            let other_key =
                || crate::error!(MaskKeyRequired, "{path} was encrypted with another LAKEGATE_MASK_KEY", path);
            bytes = Box::new(Cursor::new(masks::key_for(None)?.unseal(&sealed).ok_or_else(other_key)?));
        }
        let decoder = zstd::Decoder::new(bytes).map_err(|cause| file.failure(&cause))?;
        let batches = StreamReader::try_new(BufReader::new(decoder), None).map_err(|cause| file.failure(&cause))?;
        Ok(Box::new(batches.map(move |batch| batch.map_err(|cause| file.failure(&cause)))))
    }
}
