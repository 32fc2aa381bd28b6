//! Arrow's PyCapsule stream interface, in both directions. No buffer is copied.

use std::{ffi::CStr, sync::Mutex};

use arrow::{
    array::{RecordBatch, RecordBatchReader},
    error::ArrowError,
    ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader},
};
use lakegate::error;
use pyo3::{prelude::*, types::PyCapsule};

use crate::convert::raised;

const NAME: &CStr = c"arrow_array_stream";

fn unreadable(cause: ArrowError) -> PyErr {
    raised(error!(InvalidInput, "the Arrow data cannot be read: {cause}", cause))
}

#[allow(unsafe_code)]
pub fn import(data: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = data.call_method0("__arrow_c_stream__")?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(NAME))?;
    // SAFETY: a capsule of this name holds an ArrowArrayStream, which its consumer is meant to move out.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }.map_err(unreadable)
}

/// For data that is in memory already.
pub fn import_batches(data: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
    import(data)?.collect::<Result<_, _>>().map_err(unreadable)
}

/// The same after an empty batch, so that even no rows have columns.
pub fn import_with_schema(data: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
    let reader = import(data)?;
    [Ok(RecordBatch::new_empty(reader.schema()))]
        .into_iter()
        .chain(reader)
        .collect::<Result<_, _>>()
        .map_err(unreadable)
}

/// Batches that can be taken once.
#[pyclass(frozen, module = "lakegate._native")]
pub struct Stream(Mutex<Option<FFI_ArrowArrayStream>>);

impl Stream {
    pub fn new(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self(Mutex::new(Some(FFI_ArrowArrayStream::new(Box::new(reader)))))
    }
}

#[pymethods]
impl Stream {
    /// The interface lets a producer pass over the schema that is asked for.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let stream = self.0.lock().ok().and_then(|mut stream| stream.take());
        PyCapsule::new_with_value(
            py,
            stream.ok_or_else(|| raised(error!(InvalidInput, "the stream has been read")))?,
            NAME,
        )
    }
}
