//! A folder of tables.

use lakegate_delta::LOG_FOLDER;

use crate::{Result, Store, error};

/// `warehouse/catalog/layer/table`, with one to spare.
const DEEPEST_TABLE: usize = 4;

/// The paths of the tables below a folder, relative to it and sorted.
pub fn tables_in(warehouse: &Store) -> Result<Vec<String>> {
    tables_besides(warehouse, |_| false, Err)
}

/// The same, without those that are known.
/// `unlisted` decides whether a folder that cannot be listed ends the search.
pub fn tables_besides(
    warehouse: &Store,
    is_known: impl Fn(&str) -> bool,
    mut unlisted: impl FnMut(crate::Error) -> Result<()>,
) -> Result<Vec<String>> {
    let (mut tables, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = pending.pop() {
        if is_known(folder.trim_end_matches('/')) {
            continue;
        }
        // A table's own folder may hold any number of files, so it is never listed.
        let look = warehouse.has_folder(&format!("{folder}{LOG_FOLDER}")).and_then(|is_table| {
            if is_table {
                tables.push(folder.trim_end_matches('/').to_owned());
            } else if folder.matches('/').count() < DEEPEST_TABLE {
                let inside = warehouse.folders(&folder)?.into_iter().filter(|name| !name.starts_with(['.', '_']));
                pending.extend(inside.map(|name| format!("{folder}{name}/")));
            }
            Ok(())
        });
        look.or_else(&mut unlisted)?;
    }
    tables.sort_unstable();
    Ok(tables)
}

/// A table around others would hide them from `status`, and from the server and its alerts.
pub fn check_holds_no_tables(store: &Store) -> Result<()> {
    // Partition folders can be many, and a folder that cannot be listed must not stop a writer.
    let inside = tables_besides(store, |folder| folder.contains('='), |_| Ok(()))?;
    if inside.iter().all(String::is_empty) {
        return Ok(());
    }
    Err(error!(NestedTable, "{table} is a folder of tables, so it cannot be one", table = store.location())
        .with_hint("name a table inside it"))
}
