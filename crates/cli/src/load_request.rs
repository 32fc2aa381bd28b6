//! A load, apart from its input.

use lakegate::{Result, TableHandle, load::LoadOptions, write::WriteOptions};

use crate::alerting::AlertFlags;

/// What a `load` or `check` asks for, for a caller that brings its own input.
pub struct LoadRequest {
    pub handle: TableHandle,
    pub options: WriteOptions,
    pub load: LoadOptions,
    pub inputs: Vec<String>,
    pub(crate) alerts: AlertFlags,
}

impl LoadRequest {
    /// Runs `work`, and sends the alerts that the request asks for.
    pub fn alerting<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let table = Some(self.handle.location().to_owned());
        let _alerting =
            (!self.options.check_only).then(|| self.alerts.start(self.handle.context(), table)).transpose()?;
        work()
    }
}
