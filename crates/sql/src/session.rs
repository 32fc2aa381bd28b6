//! What lasts from one statement to the next.

use std::sync::Arc;

use lakegate::Context;

use crate::{catalog::Catalog, engine::Engine, settings::Settings};

/// The settings and the declared tables that last from one statement to the next.
pub struct Session {
    pub(crate) engine: Arc<Engine>,
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
    /// Whether the running statement is the script's last.
    pub(crate) is_last: bool,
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
            #[cfg(feature = "kafka")]
            streamed: Default::default(),
        }
    }
}
