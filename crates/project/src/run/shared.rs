//! What the tasks of one run share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use lakegate::{Actor, Creation, Result, error};

use super::RunObserver;
use crate::Project;

const TICK: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    /// End once all input that is there has reached every table.
    pub until_end: bool,
    /// The jobs that replace their tables' rows, and read their sources from the start.
    pub full_refresh: Vec<String>,
    pub actor: Actor,
    /// Set it to have the run end. A job that is running commits nothing, and streams commit what they have read.
    pub stop: Arc<AtomicBool>,
}

pub struct Run<'a> {
    pub project: &'a Project,
    pub options: &'a RunOptions,
    pub observer: &'a dyn RunObserver,
}

impl Run<'_> {
    pub fn is_stopped(&self) -> bool {
        self.options.stop.load(Ordering::Relaxed)
    }

    pub fn pause(&self, time: Duration) {
        let until = Instant::now() + time;
        while !self.is_stopped() && Instant::now() < until {
            thread::sleep(TICK.min(time));
        }
    }

    /// What a load or a stream says of a table that it may have to make. One with a file is made by a deployment.
    pub fn creation(&self, table: &str, own: &Creation) -> Result<Creation> {
        if self.project.table(table).is_some() && lakegate::Table::find(&self.project.locate(table)?)?.is_none() {
            return Err(not_deployed(table));
        }
        Ok(self.project.with_defaults(table, own))
    }
}

pub fn not_deployed(table: &str) -> lakegate::Error {
    error!(NoSuchTable, "{table} is not deployed", table).with_hint("run lakegate deploy first")
}
