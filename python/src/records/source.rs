//! Reads the spool back in chunks, and spells each mark for its column.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Seek},
    sync::Arc,
};

use indexmap::IndexMap;
use lakegate::{
    Error, Result,
    write::{Checkpoint, ConversionCount, Description, Reading, Report, SourceReader, WriteOptions},
};
use lakegate_formats::{Body, Chunk, Declared, Input, JsonForm, Syntax, Typing, input::ReadOptions};
use lakegate_rules::{Conversion, DataType, ELEMENT, FieldPath, NameRules, Schema};
use tempfile::SpooledTempFile;

use super::{BYTES, Destination, MARK, Step};

/// Paths past this many share one count.
const MOST_COUNTS: usize = 2_000;

pub struct Records {
    input: Arc<Input>,
    file: BufReader<SpooledTempFile>,
    bytes: u64,

    hints: Schema,
    destination: Destination,
    next_line: u64,
    /// The NaNs that stood for a missing value.
    missing: IndexMap<FieldPath, u64>,
}

fn failure(cause: io::Error) -> Error {
    Error::storage("read the records back from their temporary file", cause)
}

impl Records {
    pub fn new(name: &str, file: SpooledTempFile, bytes: u64, read: &ReadOptions, options: &WriteOptions) -> Self {
        let declared = read.schema.clone().map(|schema| Declared { schema, typed: false });
        let (source, syntax) = (name.into(), Syntax::Json(JsonForm::Values));
        Self {
            input: Arc::new(Input {
                lineage: read.lineage,
                typing: Some(Typing::Tagged),
                ..Input::new(source, syntax, declared)
            }),
            file: BufReader::new(file),
            bytes,

            hints: options.hints.clone(),
            destination: Destination::default(),
            next_line: 1,
            missing: IndexMap::new(),
        }
    }

    /// Bytes, and an infinity that its column cannot hold, are spelt as objects, so that they cannot pass for text.
    fn spell_marks(&mut self, marked: &[u8]) -> Vec<u8> {
        let (mut json, mut pieces) = (Vec::with_capacity(marked.len()), marked.split(|&byte| byte == MARK));
        let mut columns = HashMap::new();
        json.extend_from_slice(pieces.next().unwrap_or_default());
        while let (Some(path), Some([kind, text @ ..]), Some(after)) = (pieces.next(), pieces.next(), pieces.next()) {
            let (column, path) = columns.entry(path).or_insert_with(|| {
                let steps: Vec<Step> = serde_json::from_slice(path).expect("the encoder wrote it");
                let name = |step: &Step| if let Step::Key(key) = step { key.clone() } else { ELEMENT.into() };
                (self.destination.type_at(&steps), steps.iter().map(name).collect::<FieldPath>())
            });
            let spelt: [&[u8]; 3] = match (*kind == BYTES, column) {
                (false, Some(DataType::Float | DataType::Double)) => [b"\"", text, b"\""],
                (true, _) => [b"{\"_lakegate_bytes\":\"", text, b"\"}"],
                (false, _) if text != b"NaN" => [b"{\"float\":\"", text, b"\"}"],
                (false, _) => {
                    let has_room = self.missing.len() < MOST_COUNTS || self.missing.contains_key(path);
                    *self.missing.entry(if has_room { path.clone() } else { FieldPath::of("…") }).or_default() += 1;
                    [b"null", b"", b""]
                }
            };
            spelt.into_iter().chain([after]).for_each(|piece| json.extend_from_slice(piece));
        }
        json
    }
}

impl SourceReader for Records {
    fn describe(&self) -> Description {
        Description {
            declared: self.input.declared.iter().cloned().collect(),
            has_lineage: self.input.lineage,
            size_hint: self.bytes,
            ..Description::default()
        }
    }

    fn rewind(&mut self, Reading { policy, schema, .. }: Reading) -> Result<()> {
        self.destination =
            Destination { schemas: vec![schema, self.hints.clone()], names: NameRules::new(&policy, &[]) };
        (self.next_line, self.missing) = (1, IndexMap::new());
        self.file.rewind().map_err(failure)
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        let mut bytes = Vec::new();
        (&mut self.file).take(target_bytes as u64).read_to_end(&mut bytes).map_err(failure)?;
        self.file.read_until(b'\n', &mut bytes).map_err(failure)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        if memchr::memchr(MARK, &bytes).is_some() {
            bytes = self.spell_marks(&bytes);
        }
        let first_line = self.next_line;
        self.next_line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Ok(Some(Chunk { input: self.input.clone(), body: Body::Text { bytes, first_line } }))
    }

    fn annotate(&self, report: &mut Report) {
        let count = |(path, count): (&FieldPath, &u64)| ConversionCount {
            path: Arc::new(path.clone()),
            kind: Conversion::NullWord,
            count: *count,
        };
        report.conversions.extend(self.missing.iter().map(count));
    }
}

impl Checkpoint for Records {
    fn needs_commit(&self, report: &Report) -> bool {
        report.read > 0
    }
}
