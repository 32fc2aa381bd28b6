//! DataFusion's errors as lakegate's, and back.

use datafusion::{common::SchemaError, error::DataFusionError};
use lakegate::{Code, Error, error, words::listed};

/// A failure to plan: the statement disagrees with its tables, or asks for what cannot be done.
pub fn from_datafusion(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => own.clone(),
        DataFusionError::NotImplemented(what) => error!(UnsupportedSql, "not supported: {what}"),
        DataFusionError::SchemaError(cause, _) if let SchemaError::FieldNotFound { field, valid_fields } = &**cause => {
            no_column(&field.flat_name(), valid_fields.iter().map(|it| &it.name))
        }
        DataFusionError::ResourcesExhausted(_) => error!(
            MemoryLimit,
            "the query needs more memory than memoryLimit allows"
        )
        .with_hint(
            "raise it, as with SET memoryLimit = '4GiB'; sorts, joins and groups spill to TMPDIR, and windows do not",
        ),
        DataFusionError::SQL(cause, _) => Error::new(Code::InvalidStatement, cause.to_string()),
        DataFusionError::IoError(cause) => {
            Error::storage("run the query", std::io::Error::new(cause.kind(), cause.to_string()))
        }
        root => Error::new(Code::QueryFailed, cause(root)),
    }
}

/// Names with a `#` are the planner's own, and are not offered.
pub fn no_column<'a>(path: &str, in_scope: impl Iterator<Item = &'a String>) -> Error {
    let names: Vec<_> = in_scope.filter(|name| !name.contains('#')).collect();
    let hint = (!names.is_empty()).then(|| format!("the columns here are {}", listed(&names)));
    error!(NoSuchField, "there is no column {path}", path).with_hint_if(hint)
}

/// The first line of the innermost message, without the engine's own labels.
pub fn cause(error: &DataFusionError) -> String {
    let message = error.find_root().message();
    let first = message.lines().next().unwrap_or_default();
    ["Cast error: ", "Parser error: ", "Invalid argument error: "]
        .iter()
        .fold(first.to_owned(), |text, label| text.replace(label, ""))
}

pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
