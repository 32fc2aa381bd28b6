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
    // Whether it is a table, and else its folders. A table's own folder may hold any number of files, so it is never listed.
    let look = |folder: &str| match warehouse.has_folder(&format!("{folder}{LOG_FOLDER}"))? {
        false if folder.matches('/').count() < DEEPEST_TABLE => Ok((false, warehouse.folders(folder)?)),
        is_table => Ok((is_table, Vec::new())),
    };
    let (mut tables, mut pending) = (Vec::new(), vec![String::new()]);
    while !pending.is_empty() {
        let level = std::mem::take(&mut pending).into_iter().filter(|folder| !is_known(folder.trim_end_matches('/')));
        for (found, folder) in warehouse.read_each(level, |folder| (look(&folder), folder)) {
            let (is_table, inside) = found.or_else(|error| unlisted(error).map(|()| Default::default()))?;
            tables.extend(is_table.then(|| folder.trim_end_matches('/').to_owned()));
            pending.extend(
                inside.iter().filter(|name| !name.starts_with(['.', '_'])).map(|name| format!("{folder}{name}/")),
            );
        }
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
