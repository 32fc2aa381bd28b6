//! The errors of reading and validating input, as the library's own.

use lakegate_formats::{Chunk, ValidationError, input::InputError};

use crate::{Code, Error, error};

pub(crate) fn input_error(source: &str, error: InputError) -> Error {
    match error {
        InputError::Unreadable(why) => {
            error!(UnreadableInput, "cannot load {file}: {cause}", file = source, cause = why)
        }
        InputError::Endless { .. } => error!(UnreadableInput, "cannot load {file}: {error}", file = source)
            .with_hint("look there for a quote or bracket that never closes, or raise lakegate.maxRecordSize"),
        InputError::Usage(why) => error!(InvalidOption, "cannot load {file}: {cause}", file = source, cause = why),
        InputError::Io(cause) => Error::storage(format!("read {source}"), cause),
    }
}

pub fn validation_error(chunk: &Chunk, error: ValidationError) -> Error {
    match error {
        ValidationError::NotUtf8(line) => input_error(&chunk.input.source, InputError::not_utf8(line)),
        ValidationError::RowChecks(cause) => Error::of(Code::QueryFailed, cause),
        ValidationError::Arrow(cause) => {
            error!(UnreadableInput, "cannot load {file}: {cause}", file = chunk.input.source, cause)
        }
    }
}
