//! Takes back what one commit recorded of its input.

use super::{Intake, Ledger, loaded::is_shared_key};
use crate::{Result, Store};

impl Ledger {
    /// Forgets the files and ids that `after` has loaded since `before`, and drops their quarantined records.
    /// Returns what can be loaded again, or none if a later commit has built on any of it.
    pub(crate) fn forget_load(&mut self, store: &Store, before: &Self, after: &Self) -> Result<Option<Vec<String>>> {
        let (mut intake, before, after) = (self.intake.clone(), &before.intake, &after.intake);
        let Intake { loaded, ids, quarantined, .. } = &mut intake;
        let undone = [
            loaded.undo(store, &before.loaded, &after.loaded, is_shared_key)?,
            ids.undo(store, &before.ids, &after.ids, |_| false)?,
            quarantined.undo(store, &before.quarantined, &after.quarantined, |_| false)?,
        ];
        let [Some(files), Some(ids), Some(_)] = undone else { return Ok(None) };
        let keys = files.into_iter().chain(ids.iter().map(|id| format!("--id {id}")));
        let inputs: Vec<_> = keys.filter(|key| !key.contains('\0')).collect();
        if inputs.is_empty() {
            return Ok(None);
        }
        intake.quarantined_records = intake
            .quarantined_records
            .saturating_add(before.quarantined_records)
            .saturating_sub(after.quarantined_records);
        self.intake = intake;
        Ok(Some(inputs))
    }
}
