//! Spark and Flink SQL over DataFusion.
//!
//! DataFusion only reads. Whatever changes a table goes through the library, as it does from any other door.

mod catalog;
mod connector;
mod engine;
mod errors;
mod flink;
mod hints;
mod insert;
mod query;
mod row_wise;
mod run;
mod scan;
mod script;
mod settings;
mod spark;
mod zone;

use arrow::array::RecordBatch;
use lakegate::{Context, Error, Result, alter::ChangeReport, write::Report};

use catalog::Catalog;
pub use engine::Engine;
pub use hints::respell_report;
pub use settings::Settings;

/// What a statement has to show.
pub enum Output<'a> {
    /// Rows follow, and then [`Self::End`].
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

    /// Whether no more rows are wanted.
    fn is_closed(&self) -> bool {
        false
    }

    /// Runs a continuous insert to its end, and shows its log and report.
    #[cfg(feature = "kafka")]
    fn stream(&mut self, handle: &lakegate::TableHandle, options: lakegate_kafka::StreamOptions) -> Result<Ending>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// A write was refused, or a change waits as a proposal. Its report says why.
    Refused,
    /// A stream was told to stop.
    Stopped,
}

/// The settings and the declared tables that last from one statement to the next.
pub struct Session {
    settings: Settings,
    catalog: Catalog,
    /// Whether the running statement is the script's last.
    is_last: bool,
    /// The query that has read a topic, by table, pipeline and topic.
    #[cfg(feature = "kafka")]
    streamed: std::collections::HashMap<[String; 3], std::sync::Arc<lakegate_formats::Query>>,
}

impl Session {
    /// Tables with plain names are folders of `warehouse`.
    pub fn new(context: &Context, warehouse: &str, settings: Settings) -> Self {
        let context = context.clone().with_expressions(std::sync::Arc::new(Engine::new()));
        Self {
            settings,
            catalog: Catalog::new(context, warehouse),
            is_last: false,
            #[cfg(feature = "kafka")]
            streamed: Default::default(),
        }
    }

    /// Runs the statements in order, up to the first that is not done. None runs unless all can be read.
    pub fn run(&mut self, script: &str, listener: &mut dyn Listener) -> Result<Ending> {
        let statements = script::parse(script)?;
        let count = statements.len();
        if count == 0 {
            return Err(Error::invalid("there is no statement to run"));
        }
        for (position, (line, statement)) in statements.into_iter().enumerate() {
            self.is_last = position + 1 == count;
            let place = format!("statement {} of {count}, at line {line}", position + 1);
            let ending = self.execute(statement, listener).map_err(|error| {
                let error = hints::in_error(error);
                if count == 1 { error } else { Error { message: format!("{place}: {}", error.message), ..error } }
            })?;
            if ending != Ending::Done {
                if !self.is_last {
                    listener.show(Output::Note(format!("the script stopped at {place}")));
                }
                return Ok(ending);
            }
        }
        Ok(Ending::Done)
    }
}

/// Reads a script, and runs none of it.
pub fn check_syntax(script: &str) -> Result<()> {
    script::parse(script).map(drop)
}
