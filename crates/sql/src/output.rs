//! What statements report, and to whom.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch, new_null_array},
    datatypes::{DataType as Arrow, Field, FieldRef, Schema as ArrowSchema},
};
use lakegate::{
    Code, Error, Result, Spell, TableHandle,
    alter::ChangeReport,
    write::{Outcome, Report},
};
use lakegate_formats::columns::{declared_schema, reshape_array};

use crate::spelling::SqlSpelling;

/// What a statement has to show.
pub enum Output<'a> {
    /// At least one batch of rows follows, and then [`Self::End`].
    Columns(Vec<String>),
    /// In lakegate's Arrow types.
    Rows(&'a RecordBatch),
    End,
    Wrote {
        table: &'a str,
        report: &'a Report,
    },
    Changed {
        table: &'a str,
        report: &'a ChangeReport,
    },
    /// A sentence, and the same for programs.
    Done {
        text: String,
        report: serde_json::Value,
    },
    Note(String),
}

pub trait Listener {
    fn show(&mut self, output: Output<'_>);

    /// Called before each statement runs.
    fn next_statement(&mut self) {}

    /// Whether no more rows are wanted.
    fn is_closed(&self) -> bool {
        false
    }

    /// Runs a continuous insert to its end, and shows its log and report.
    #[cfg(feature = "kafka")]
    fn stream(
        &mut self,
        handle: &lakegate::TableHandle,
        options: lakegate_kafka::StreamOptions,
    ) -> Result<StatementOutcome>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatementOutcome {
    Done,
    /// A write was refused, or a change waits as a proposal. Its report says why.
    Refused,
    /// A stream was told to stop.
    Stopped,
}

pub fn show_write(handle: &TableHandle, mut report: Report, listener: &mut dyn Listener) -> StatementOutcome {
    report.spell(&SqlSpelling);
    listener.show(Output::Wrote { table: handle.location(), report: &report });
    if report.outcome == Outcome::Refused { StatementOutcome::Refused } else { StatementOutcome::Done }
}

/// For a job that found nothing new.
pub fn show_idle(handle: &TableHandle, version: u64, listener: &mut dyn Listener) -> StatementOutcome {
    show_write(handle, Report::new(Outcome::Skipped, Some(version)), listener)
}

/// A NULL has no type, and shows as a null string does.
fn typed(data_type: &Arrow) -> Arrow {
    let field = |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(typed(field.data_type())));
    match data_type {
        Arrow::Null => Arrow::Utf8,
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(field).collect()),
        Arrow::List(item) => Arrow::List(field(item)),
        Arrow::Map(entries, sorted) => Arrow::Map(field(entries), *sorted),
        other => other.clone(),
    }
}

/// The values in one of lakegate's Arrow types.
pub fn printable(values: &ArrayRef) -> Result<ArrayRef> {
    let schema = declared_schema(&ArrowSchema::new(vec![Field::new("", typed(values.data_type()), true)]))
        .map_err(Error::coded(Code::QueryFailed))?;
    match schema.fields.first() {
        Some(field) => reshape_array(values, &field.data_type).map_err(Error::coded(Code::QueryFailed)),
        None => Ok(new_null_array(&Arrow::Utf8, values.len())),
    }
}
