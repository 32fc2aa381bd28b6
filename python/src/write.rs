//! A write of files, Arrow batches or records.

use arrow::{array::RecordBatchReader, datatypes::Schema as ArrowSchema};
use lakegate::{
    Code, Error, Load, PreparedLoad, Request, Result, Spelling, Table,
    write::{BatchStream, Batches, Operation, Recent, Source},
};
use lakegate_alerts::AlertOptions;
use lakegate_formats::columns::declared_schema;
use lakegate_rules::{AllowedChanges, NameRules, Requester, Schema};
use pyo3::{prelude::*, types::PyList};

use crate::{
    capsule::{import, import_batches},
    context::{StorageSettings, Target, context_with},
    convert::{Answer, detached, options_from, raised, with_alerts, write_answer},
    guard::Guarded,
    records::{Destination, Spool, Step},
    spelling::spelling_of,
    supervise::supervise,
};

/// A validated load, which any of this module's functions or a job's steps then runs.
#[pyclass(frozen, module = "lakegate._native")]
pub struct Write {
    pub load: PreparedLoad,
    pub spelling: &'static (dyn Spelling + Sync),
    alerts: AlertOptions,
    /// What reports and quarantined records call an input that is not a file.
    source: String,
}

#[pymethods]
impl Write {
    #[new]
    #[pyo3(signature = (target, options, front_end, source=None, input_storage=None, check_only=false, is_stream=false))]
    fn new(
        target: Target,
        options: &Bound<'_, pyo3::types::PyString>,
        front_end: &str,
        source: Option<String>,
        input_storage: Option<StorageSettings>,
        check_only: bool,
        is_stream: bool,
    ) -> PyResult<Self> {
        let (py, options) = (options.py(), options.to_str()?);
        detached(py, || {
            let mut options = options_from(options)?;
            if source.is_some() {
                Load::check_no_file_options(&options)?;
            }
            let alerts = AlertOptions::take(&mut options)?;
            let load = Load::from_arguments(&options)?.input_context(input_storage.as_ref().map(context_with));
            let mut load = target.table()?.prepare(load)?.check_only(check_only);
            if is_stream {
                (load.options.stream, load.options.history_name) = (Some(Recent::default()), "STREAMING UPDATE");
            }
            Ok(Self { load, spelling: spelling_of(front_end), alerts, source: source.unwrap_or_default() })
        })
    }
}

impl Write {
    pub fn alerting<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        with_alerts(self.alerts.start_for(&self.load)?, work)
    }

    fn run(&self, load: &PreparedLoad, source: &mut dyn Source) -> Result<Answer> {
        self.alerting(|| load.write(source)).map(|report| write_answer(report, self.spelling))
    }

    pub fn stream_source(&self, schema: &ArrowSchema, batches: BatchStream<'static>) -> Result<Batches<'static>> {
        Batches::once(&self.source, schema, batches).map(|batches| self.with_read_options(batches))
    }

    fn with_read_options<'a>(&self, batches: Batches<'a>) -> Batches<'a> {
        let read = &self.load.load.read;
        batches.with_lineage(read.lineage).with_schema(read.schema.clone())
    }

    /// The columns that the write will find, as the table stands now.
    fn destination(&self) -> Result<Destination> {
        let PreparedLoad { table, options, load, .. } = &self.load;
        let mut destination = Destination::default();
        if let Some(table) = Table::find(table)? {
            let policy = table.policy()?;
            if options.operation != Operation::OverwriteSchema
                || AllowedChanges::of(&policy, Requester::MergingWrite) != AllowedChanges::ALL
            {
                destination.schemas.push(table.schema().clone());
            }
            destination.names = NameRules::new(&policy, &[]);
        }
        destination.schemas.extend(load.read.schema.iter().chain([&options.hints]).cloned());
        Ok(destination)
    }
}

/// The type that each of these input columns is bound for, unless it would be new and has no hint.
#[pyfunction]
pub fn column_types(py: Python<'_>, write: &Write, names: Vec<String>) -> PyResult<Vec<Option<String>>> {
    let destination = detached(py, || write.destination())?;
    Ok(names.into_iter().map(|name| destination.type_at(&[Step::Key(name)]).map(ToString::to_string)).collect())
}

#[pyfunction]
pub fn write_files(py: Python<'_>, write: &Write) -> PyResult<Answer> {
    supervise(py, None, |caller| write.run(&write.load, &mut Guarded::new(write.load.files()?, caller, None)))
}

/// A list of batches can be read again. Those of any other iterable are kept as they come.
#[pyfunction]
pub fn write_batches(write: &Write, empty: &Bound<'_, PyAny>, batches: &Bound<'_, PyAny>) -> PyResult<Answer> {
    let (py, schema) = (empty.py(), import(empty)?.schema());
    let import_all = |list: &Bound<'_, PyList>| list.iter().map(|it| import_batches(&it)).collect::<PyResult<Vec<_>>>();
    let in_memory = batches.cast::<PyList>().ok().map(import_all).transpose()?.map(|lists| lists.concat());
    supervise(py, Some(batches.try_iter()?), |caller| {
        let source = match in_memory {
            Some(all) => {
                let open = move || Ok(Box::new(all.clone().into_iter().map(Ok)) as BatchStream<'_>);
                write.with_read_options(Batches::repeatable(&write.source, &schema, open)?)
            }
            None => write.stream_source(&schema, caller.batches())?,
        };
        write.run(&write.load, &mut Guarded::new(source, caller, Some(&write.load.load)))
    })
}

/// `plain` turns a value of another type into one of JSON's. `typed` has the types of some columns, for where they are new.
#[pyfunction]
pub fn write_records(
    write: &Write,
    records: &Bound<'_, PyAny>,
    plain: &Bound<'_, PyAny>,
    typed: Option<&Bound<'_, PyAny>>,
) -> PyResult<Answer> {
    let typed = typed.map(import).transpose()?.map(|empty| declared_schema(&empty.schema())).transpose();
    let typed: Schema = typed.map_err(|cause| raised(Error::of(Code::UnsupportedType, cause)))?.unwrap_or_default();
    let spool = Spool::of(records, plain)?;
    supervise(records.py(), None, |caller| {
        let mut load = write.load.clone();
        spool.add_hints(&mut load.options.hints, &typed, &write.destination()?);
        let source = spool.into_source(&write.source, &load.load.read, &load.options);
        write.run(&load, &mut Guarded::new(source, caller, Some(&load.load)))
    })
}
