//! A writer's input as a file of the table: an Arrow stream, compressed with zstd.

use std::io::BufReader;

use arrow::{
    array::RecordBatch,
    datatypes::Schema,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use lakegate_store::Upload;
use uuid::Uuid;

use crate::{Result, Store, ledger::SPOOL_FOLDER, write::BatchStream};

/// A spool lives for one checkpoint and is seldom read, so speed counts for more than size.
const ZSTD_LEVEL: i32 = -1;

pub struct Spool {
    store: Store,
    path: String,
    writer: StreamWriter<zstd::Encoder<'static, Upload>>,
}

impl Spool {
    pub fn create(store: &Store, schema: &Schema) -> Result<Self> {
        let path = format!("{SPOOL_FOLDER}{}.arrows.zst", Uuid::new_v4());
        let encoder = zstd::Encoder::new(store.create(&path)?, ZSTD_LEVEL);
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
        encoder.finish().map_err(|cause| store.failure("write", &path, &cause))?.finish().map(|_| path)
    }

    pub fn read(store: &Store, path: &str) -> Result<BatchStream<'static>> {
        let file = store.reader(path)?;
        let decoder = zstd::Decoder::new(file.clone()).map_err(|cause| file.failure(&cause))?;
        let batches = StreamReader::try_new(BufReader::new(decoder), None).map_err(|cause| file.failure(&cause))?;
        Ok(Box::new(batches.map(move |batch| batch.map_err(|cause| file.failure(&cause)))))
    }
}
