//! What a sink writes, and where.

use arrow::datatypes::SchemaRef;
use lakegate_formats::{
    Input, JsonForm, Syntax,
    changes::ChangeSyntax,
    input::{Format, checked_schema},
};
use lakegate_rules::keys;

use super::source::{Feed, FeedReader};
use crate::{
    Creation, OptionName, PreparedLoad, Result, Table, TableHandle, error, masks,
    write::{Job, JobPlan, Operation, Recent, Report, WriteOptions, input_error, typed_input},
};

/// What the pushed batches hold.
#[derive(Debug, Clone)]
pub enum Content {
    /// Rows of this schema.
    Rows(SchemaRef),
    /// The same, followed by a boolean column that marks deletes.
    Changelog(SchemaRef),
    /// One binary column, with a JSON record or a change event in each value.
    Records,
}

/// Each process of a job makes its own, from the same request.
#[derive(Debug, Clone)]
pub struct Sink {
    pub(super) handle: TableHandle,
    pub(super) feed: Feed,
    options: WriteOptions,
    pub(super) again: bool,
}

impl Sink {
    /// `source` names the records in the quarantine. A stream quarantines what is invalid, unless it is told otherwise.
    pub fn new(load: PreparedLoad, content: &Content, source: &str, is_stream: bool) -> Result<Self> {
        let PreparedLoad { table: handle, mut options, load, .. } = load;
        if is_stream && options.operation != Operation::Append {
            return Err(error!(
                InvalidOption,
                "a stream cannot overwrite, since each checkpoint would replace the last"
            )
            .with_hint("run the job in batch mode"));
        }
        let (read, lines) = (load.read, Syntax::Json(JsonForm::Lines));
        let mut input = match (content, read.format) {
            (Content::Rows(schema) | Content::Changelog(schema), None) => {
                typed_input(source, checked_schema(schema).map_err(|error| input_error(source, error))?)
            }
            (Content::Records, Some(Format::Json | Format::JsonLines)) => Input::new(source.into(), lines, None),
            (Content::Records, Some(Format::Changes(format))) => {
                let syntax = ChangeSyntax::new(format, JsonForm::Lines, read.source_tables);
                Input::new(source.into(), Syntax::Changes(syntax), None)
            }
            _ => {
                let option = OptionName::Format;
                return Err(error!(InvalidOption, "a sink's {option} is json or a change format", option));
            }
        };
        (input.lineage, options.stream) = (read.lineage, is_stream.then(Recent::default));
        options.history_name = if is_stream { "STREAMING UPDATE" } else { "WRITE" };
        let feed = Feed { input: input.into(), is_changelog: matches!(content, Content::Changelog(_)) };
        Ok(Self { handle, feed, options, again: load.again })
    }

    /// The refusal that the job's first rows would meet, if any. It may raise a proposal.
    pub fn check(&self) -> Result<Option<Report>> {
        let plan = Job::check(&self.handle, &FeedReader::of_nothing(&self.feed), &self.options)?;
        Ok(plan.and_then(|plan| if let JobPlan::Refused(report) = plan { Some(*report) } else { None }))
    }

    /// A writer keeps its input until the commit, and can encrypt that only with the key.
    pub fn check_mask_key(&self) -> Result<()> {
        let table = Table::find(&self.handle)?;
        let given = || self.options.creation.properties.iter().cloned().collect();
        match masks::has_masks(&table.as_ref().map_or_else(given, |table| table.metadata().properties.clone())) {
            true => masks::key_for(table.as_ref()).map(drop),
            false => Ok(()),
        }
    }

    /// The properties were checked when the job was submitted. The policy may change while it runs.
    pub(super) fn options_for(&self, table: Option<&Table>) -> WriteOptions {
        let mut options = self.options.clone();
        if table.is_some() {
            options.creation.properties.retain(|(key, _)| key == keys::KEY);
            options.creation = Creation { properties: options.creation.properties, ..Creation::default() };
        }
        options
    }
}
