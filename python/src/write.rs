//! A write of files, Arrow batches or records. Each takes the arguments of `load` or `check`, and gives the report.

use arrow::{array::RecordBatchReader, datatypes::Schema as ArrowSchema};
use lakegate::{
    Code, Error, Result, Table,
    load::Files,
    write::{BatchStream, Batches, Operation, Source, write},
};
use lakegate_cli::LoadRequest;
use lakegate_formats::columns::declared_schema;
use lakegate_rules::{AllowedChanges, NameRules, Requester, Schema};
use pyo3::{prelude::*, types::PyList};

use crate::{
    capsule::{import, import_batches},
    context::current_context,
    convert::{detached, raised, to_json},
    guard::Guarded,
    records::{Destination, Spool, Step},
    supervise::supervise,
};

fn report(request: &LoadRequest, source: &mut dyn Source) -> Result<String> {
    request.alerting(|| write(&request.handle, source, &request.options)).map(|report| to_json(&report))
}

/// The name that reports and quarantined records give the input.
fn name(request: &LoadRequest) -> &str {
    &request.inputs[0]
}

pub fn stream_source(
    request: &LoadRequest,
    schema: &ArrowSchema,
    batches: BatchStream<'static>,
) -> Result<Batches<'static>> {
    Batches::once(name(request), schema, batches).map(|batches| as_asked(request, batches))
}

fn as_asked<'a>(request: &LoadRequest, batches: Batches<'a>) -> Batches<'a> {
    batches.with_lineage(request.load.read.lineage).with_schema(request.load.read.schema.clone())
}

/// The columns that the write will find, as the table stands now.
fn destination(request: &LoadRequest) -> Result<Destination> {
    let LoadRequest { handle, options, load, .. } = request;
    let mut destination = Destination::default();
    if let Some(table) = Table::find(handle)? {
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

/// The type that each of these input columns is bound for, unless it would be new and has no hint.
#[pyfunction]
pub fn column_types(py: Python<'_>, arguments: Vec<String>, names: Vec<String>) -> PyResult<Vec<Option<String>>> {
    let destination = detached(py, || destination(&LoadRequest::parse(&current_context(), &arguments)?))?;
    Ok(names.into_iter().map(|name| destination.type_at(&[Step::Key(name)]).map(ToString::to_string)).collect())
}

#[pyfunction]
pub fn write_files(py: Python<'_>, arguments: Vec<String>) -> PyResult<String> {
    supervise(py, None, |caller| {
        let request = LoadRequest::parse(&current_context(), &arguments)?;
        let files = Files::find(&request.inputs, &request.handle, request.load.clone())?;
        report(&request, &mut Guarded::new(files, caller, None))
    })
}

/// A list of batches can be read again. Those of any other iterable are kept as they come.
#[pyfunction]
pub fn write_batches(arguments: Vec<String>, empty: &Bound<'_, PyAny>, batches: &Bound<'_, PyAny>) -> PyResult<String> {
    let (py, schema) = (empty.py(), import(empty)?.schema());
    let import_all = |list: &Bound<'_, PyList>| list.iter().map(|it| import_batches(&it)).collect::<PyResult<Vec<_>>>();
    let in_memory = batches.cast::<PyList>().ok().map(import_all).transpose()?.map(|lists| lists.concat());
    supervise(py, Some(batches.try_iter()?), |caller| {
        let request = LoadRequest::parse(&current_context(), &arguments)?;
        let source = match in_memory {
            Some(all) => {
                let open = move || Ok(Box::new(all.clone().into_iter().map(Ok)) as BatchStream<'_>);
                as_asked(&request, Batches::repeatable(name(&request), &schema, open)?)
            }
            None => stream_source(&request, &schema, caller.batches())?,
        };
        report(&request, &mut Guarded::new(source, caller, Some(&request.load)))
    })
}

/// `plain` turns a value of another type into one of JSON's. `typed` has the types of some columns, for where they are new.
#[pyfunction]
pub fn write_records(
    arguments: Vec<String>,
    records: &Bound<'_, PyAny>,
    plain: &Bound<'_, PyAny>,
    typed: Option<&Bound<'_, PyAny>>,
) -> PyResult<String> {
    let py = records.py();
    let mut request = detached(py, || LoadRequest::parse(&current_context(), &arguments))?;
    let typed = typed.map(import).transpose()?.map(|empty| declared_schema(&empty.schema())).transpose();
    let typed: Schema = typed.map_err(|cause| raised(Error::of(Code::UnsupportedType, cause)))?.unwrap_or_default();
    let spool = Spool::of(records, plain)?;
    supervise(py, None, |caller| {
        let destination = destination(&request)?;
        spool.add_hints(&mut request.options.hints, &typed, &destination);
        let source = spool.into_source(name(&request), &request.load.read, &request.options);
        report(&request, &mut Guarded::new(source, caller, Some(&request.load)))
    })
}
