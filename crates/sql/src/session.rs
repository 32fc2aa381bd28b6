//! What lasts from one statement to the next.

use std::sync::Arc;

use arrow::array::RecordBatch;
use lakegate::{Context, Result, TableHandle};

use crate::{
    catalog::{Catalog, Delta, Entry},
    engine::Engine,
    frame::Frame,
    script::TableName,
    settings::Settings,
};

/// The settings and the declared tables that last from one statement to the next.
pub struct Session {
    pub(crate) engine: Arc<Engine>,
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
    /// Whether the running statement is the script's last.
    pub(crate) is_last: bool,
    /// Its text.
    pub(crate) statement: String,
    /// The table that each earlier `INSERT` or `MERGE` of the script filled.
    pub(crate) written: Vec<String>,
    /// The query that has read a topic, by table, pipeline and topic.
    #[cfg(feature = "kafka")]
    pub(crate) streamed: std::collections::HashMap<[String; 3], Arc<lakegate_formats::Query>>,
}

impl Session {
    /// Tables with plain names are folders of `warehouse`.
    pub fn new(context: &Context, warehouse: &str, settings: Settings) -> Self {
        let engine = Engine::of(context);
        let context = context.clone().with_expressions(engine.clone());
        Self {
            engine,
            settings,
            catalog: Catalog::new(context, warehouse),
            is_last: false,
            statement: String::new(),
            written: Vec::new(),
            #[cfg(feature = "kafka")]
            streamed: Default::default(),
        }
    }

    /// Gives a table a name, wherever it is.
    pub fn declare_table(&mut self, name: &str, handle: TableHandle) {
        self.catalog.declare(
            &TableName::Named(vec![name.into()]),
            Entry::Delta(Delta { handle, declared: None }),
            None,
        );
    }

    /// Gives rows in memory a name. The first batch, which may be empty, gives their columns.
    pub fn declare_rows(&mut self, name: &str, batches: &[RecordBatch]) -> Result<()> {
        self.catalog.declare(&TableName::Named(vec![name.into()]), Entry::Frame(Frame::new(batches)?), None);
        Ok(())
    }
}
