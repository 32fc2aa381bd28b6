//! The graph of tables and the jobs between them, as the tables' ledgers have it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use lakegate::{
    Table,
    jobs::{JobInput, inputs_of},
    threads::lock,
};
use lakegate_rules::fold;
use serde::Serialize;
use utoipa::ToSchema;

/// One table that a deployed job reads.
#[derive(Clone, Serialize, ToSchema)]
pub struct JobEdge {
    job: String,
    source: String,
    target: String,
    #[serde(flatten)]
    input: JobInput,
}

/// The names of a source and a target, and their versions.
type Known = HashMap<[String; 2], ([u64; 2], JobInput)>;

/// Open pages ask every few seconds, and a job that is behind takes a read of each commit since.
#[derive(Default)]
pub struct JobGraph(Mutex<Known>);

impl JobGraph {
    /// The jobs between these tables, which are by name.
    pub fn between(&self, tables: &BTreeMap<String, Table>) -> Vec<JobEdge> {
        let mut edges = Vec::new();
        for (name, source) in tables {
            for (job, fills) in source.ledger.consumers.iter().filter_map(|it| Some((&it.name, it.fills.as_ref()?))) {
                let Some((target_name, target)) = tables.iter().find(|(name, _)| fold(name) == fold(fills)) else {
                    continue;
                };
                let (names, versions) = ([name.clone(), target_name.clone()], [source.version(), target.version()]);
                let known = lock(&self.0).get(&names).filter(|(then, _)| *then == versions).map(|(_, it)| it.clone());
                // Storage that fails shows in the tables' own status.
                let Some(input) = known.or_else(|| inputs_of(target, name, &source.snapshot).ok()) else { continue };
                lock(&self.0).insert(names, (versions, input.clone()));
                edges.push(JobEdge { job: job.clone(), source: name.clone(), target: target_name.clone(), input });
            }
        }
        edges
    }
}
