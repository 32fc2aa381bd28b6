//! Reading one version of a table: whole, or in parts for other processes.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{RecordBatch, RecordBatchIterator},
    compute::filter_record_batch,
    error::ArrowError,
};
use lakegate::{AsOf, Code, Error, Request, Result, error, row_filter::RowFilter};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::columns::arrow_schema;
use lakegate_rules::Schema;
use pyo3::prelude::*;

use crate::{
    capsule::Stream,
    context::Target,
    convert::{detached, from_json, raised, to_json},
};

/// A table is cut into about this many parts, as far as their sizes stay in range.
const PARTS: u64 = 16;
const PART_BYTES: Range<u64> = 4 << 20..128 << 20;
/// What opening a file is taken to cost.
const OPENING_BYTES: u64 = 256 << 10;

/// A file, or some of its row groups.
type Piece = (AddFile, Option<Range<usize>>);

#[pyclass(frozen, module = "lakegate._native")]
pub struct Scan {
    snapshot: Snapshot,
    filter: Option<Arc<RowFilter>>,
}

#[pymethods]
impl Scan {
    #[new]
    #[pyo3(signature = (target, version, timestamp, predicate = None))]
    fn new(
        py: Python<'_>,
        target: Target,
        version: Option<i64>,
        timestamp: Option<&str>,
        predicate: Option<&str>,
    ) -> PyResult<Self> {
        let options =
            [("version".into(), version.into()), ("timestamp".into(), timestamp.into())].into_iter().collect();
        detached(py, || {
            let handle = target.table()?;
            let snapshot = handle.snapshot(AsOf::from_options(&options)?)?;
            let filter = predicate.map(|predicate| RowFilter::new(&handle, &snapshot, predicate)).transpose()?;
            Ok(Self { snapshot, filter: filter.map(Arc::new) })
        })
    }

    #[getter]
    fn version(&self) -> u64 {
        self.snapshot.version()
    }

    #[getter]
    fn ddl(&self) -> String {
        self.snapshot.metadata().column_list().to_string()
    }

    fn parts(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        detached(py, || self.split_into_parts()).map(|parts| parts.iter().map(to_json).collect())
    }

    /// The rows of one of [`Self::parts`], or of the whole table.
    fn read(&self, py: Python<'_>, part: Option<&str>, columns: Option<Vec<String>>) -> PyResult<Stream> {
        let (snapshot, schema) = (self.snapshot.clone(), &self.snapshot.metadata().schema);
        let position = |name: &String| {
            let missing = || {
                error!(NoSuchField, "{table} has no column {path}", table = snapshot.store().location(), path = name)
            };
            schema.position(name).ok_or_else(missing).map_err(raised)
        };
        let mut positions: Vec<_> = match columns {
            Some(names) => names.iter().map(position).collect::<PyResult<_>>()?,
            None => (0..schema.fields.len()).collect(),
        };
        let schema = arrow_schema(&Schema::new(positions.iter().map(|&at| schema.fields[at].clone()).collect()));
        let whole = || Ok(self.files()?.into_iter().map(|file| (file, None)).collect());
        let pieces: Vec<Piece> = detached(py, || part.map_or_else(whole, from_json))?;
        let (given, filter) = (Vec::from_iter(0..positions.len()), self.filter.clone());
        let only_filtered =
            Vec::from_iter(filter.iter().flat_map(|it| it.columns()).filter(|it| !positions.contains(it)));
        positions.extend(only_filtered);
        let filtered = move |batch: RecordBatch| {
            let Some(filter) = &filter else { return Ok(batch) };
            let answers = filter.answers(&batch)?;
            batch
                .project(&given)
                .and_then(|rows| filter_record_batch(&rows, &answers))
                .map_err(Error::coded(Code::QueryFailed))
        };
        let batches = pieces.into_iter().flat_map(move |(file, row_groups)| {
            let (batches, failure) = match snapshot.scan_file(&file, &positions, row_groups) {
                Ok(batches) => (Some(batches), None),
                Err(error) => (None, Some(Err(error))),
            };
            batches.into_iter().flatten().chain(failure)
        });
        let batches = batches.map(move |batch| {
            batch
                .and_then(&filtered)
                .map_err(|error| ArrowError::IoError(error.to_string(), std::io::Error::other(error)))
        });
        Ok(Stream::new(RecordBatchIterator::new(batches, schema)))
    }
}

impl Scan {
    fn files(&self) -> Result<Vec<AddFile>> {
        let files = self.snapshot.files()?;
        let Some(filter) = &self.filter else { return Ok(files) };
        let may_match = filter.may_match(&files)?;
        Ok(files.into_iter().zip(may_match).filter_map(|(file, may_match)| may_match.then_some(file)).collect())
    }

    fn split_into_parts(&self) -> Result<Vec<Vec<Piece>>> {
        let files = self.files()?;
        let total: u64 = files.iter().map(|file| file.size + OPENING_BYTES).sum();
        let target = (total / PARTS).clamp(PART_BYTES.start, PART_BYTES.end);
        let (mut parts, mut open, mut bytes) = (Vec::new(), Vec::new(), 0);
        for file in files {
            if file.size > 2 * target {
                let groups = self.snapshot.split_file(&file, target)?;
                parts.extend(groups.into_iter().map(|groups| vec![(file.clone(), Some(groups))]));
                continue;
            }
            bytes += file.size + OPENING_BYTES;
            open.push((file, None));
            if bytes >= target {
                parts.push(std::mem::take(&mut open));
                bytes = 0;
            }
        }
        parts.extend((!open.is_empty() || parts.is_empty()).then_some(open));
        Ok(parts)
    }
}
