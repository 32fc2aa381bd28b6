//! Holding the rows that a table already has to a new constraint.

use std::sync::Mutex;

use lakegate_rules::Policy;

use super::row_rules::{Kind, Rule};
use crate::{
    Error, Result,
    table::{Metadata, Snapshot},
    threads::{in_parallel, lock, unshared},
    words::counted,
};

/// Refuses the constraints of `metadata` that `snapshot` does not have yet, if one of its rows breaks them.
pub fn check_rows(snapshot: &Snapshot, metadata: &Metadata, threads: usize) -> Result<()> {
    let (known, zone) =
        (Rule::all_of(snapshot.metadata()), Policy::from_readable_properties(&metadata.properties).time_zone);
    let is_new = |rule: &Rule| matches!(rule.kind, Kind::Constraint(_)) && !known.contains(rule);
    for rule in Rule::all_of(metadata).into_iter().filter(is_new) {
        let expression = rule.compile(&snapshot.metadata().schema, zone)?;
        let broken = Mutex::new((0, None));
        in_parallel(snapshot.files()?, threads, |file| {
            for batch in snapshot.read_file(&file)? {
                let faults = rule.check(&*expression, &batch?)?;
                let (count, example) = &mut *lock(&broken);
                *count += faults.len() as u64;
                *example = example.take().or(faults.into_iter().next());
            }
            Ok(())
        })?;
        if let (count, Some((_, fault))) = unshared(broken) {
            let (rows, location) = (counted(count, "row"), snapshot.store().location());
            let example =
                fault.path.filter(|path| !path.is_root()).map(|path| format!(", as where {path} is {}", fault.value));
            let message = format!("{rule} is false or null for {rows} of {location}{}", example.unwrap_or_default());
            return Err(
                Error::refused(message).with_hint(format!("list them with SELECT … WHERE ({}) IS NOT TRUE", rule.sql))
            );
        }
    }
    Ok(())
}
