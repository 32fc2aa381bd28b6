//! The errors of reading and validating input, as the library's own.

use lakegate_formats::{Chunk, ValidationError, input::InputError};

use crate::Error;

pub(crate) fn input_error(source: &str, error: InputError) -> Error {
    match error {
        InputError::Unreadable(why) => Error::refused(format!("cannot load {source}: {why}")),
        InputError::Endless { .. } => Error::refused(format!("cannot load {source}: {error}"))
            .with_hint("look there for a quote or bracket that never closes, or raise lakegate.maxRecordSize"),
        InputError::Usage(why) => Error::invalid(format!("cannot load {source}: {why}")),
        InputError::Io(cause) => Error::storage(format!("read {source}"), cause),
    }
}

pub fn validation_error(chunk: &Chunk, error: ValidationError) -> Error {
    match error {
        ValidationError::NotUtf8(line) => input_error(&chunk.input.source, InputError::not_utf8(line)),
        ValidationError::RowChecks(cause) => Error::refused(cause),
        ValidationError::Arrow(cause) => Error::refused(format!("cannot load {}: {cause}", chunk.input.source)),
    }
}
