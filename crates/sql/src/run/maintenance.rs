//! `OPTIMIZE` and `VACUUM`.

use std::time::Duration;

use lakegate::{
    OptimizeOptions, Result, TableHandle, VacuumOptions, error,
    words::{counted, size},
};
use serde_json::json;

use crate::{Listener, Output, Session};

impl Session {
    pub(super) fn optimize(&self, handle: &TableHandle, listener: &mut dyn Listener) -> Result<()> {
        let write = &self.settings.write;
        let done =
            handle.optimize(OptimizeOptions { threads: write.threads, ..OptimizeOptions::new(write.actor.clone()) })?;
        let text =
            format!("{}: merged {} into {}", handle.location(), counted(done.files_removed, "file"), done.files_added);
        listener.show(Output::Done { text, report: json!(done) });
        Ok(())
    }

    pub(super) fn vacuum(
        &self,
        handle: &TableHandle,
        hours: Option<f64>,
        dry_run: bool,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let retention = hours.map(|hours| Duration::try_from_secs_f64(hours * 3600.0)).transpose();
        let retention = retention.map_err(|_| error!(InvalidStatement, "RETAIN takes a number of hours"))?;
        let (actor, force) =
            (self.settings.write.actor.clone(), retention.is_some() && !self.settings.checks_retention);
        let done = handle.vacuum(VacuumOptions { actor, retention, force, dry_run })?;
        let paths: String = done.paths.iter().filter(|_| dry_run).map(|path| format!("{path}\n")).collect();
        let verb = if dry_run { "would delete" } else { "deleted" };
        let text =
            format!("{paths}{}: {verb} {} ({})", handle.location(), counted(done.files, "file"), size(done.bytes));
        listener.show(Output::Done { text, report: json!(done) });
        Ok(())
    }
}
