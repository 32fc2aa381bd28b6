//! Folders with a commit log, in which a file may have been replaced or never committed.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::{OsStr, OsString},
    path::Path,
    sync::Arc,
};

use lakegate_formats::input::Format;
use lakegate_store::Storage;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::{Found, found::is_input};
use crate::{Error, Result, Store, error, rewrite::answers_for};

const DELTA: &str = "_delta_log";
const HUDI: &str = ".hoodie";
const ICEBERG: &str = "metadata";
const PAIMON: &str = "snapshot";
const SPARK_SINK: &str = "_spark_metadata";
/// The folders that commit logs are kept in.
pub const MARKERS: [&str; 5] = [DELTA, HUDI, ICEBERG, PAIMON, SPARK_SINK];
pub(super) const PROBES_AT_ONCE: usize = 32;

/// Its files include rows that were removed, and lack the partition columns.
pub fn delta_table_as_input(location: &str) -> Error {
    error!(InvalidInput, "{table} is a Delta table, whose files are not its rows", table = location)
        .with_hint(format!("pipe it: lakegate read {location} --json | lakegate load TABLE -"))
}

fn other_table_as_input(location: &str, kind: &str) -> Error {
    error!(
        InvalidInput,
        "{table} is {kind} table, whose files include rows that were replaced or removed",
        table = location
    )
    .with_hint("export its rows with an engine that reads it, and load the export")
}

/// Leaves out and names the files that a Spark stream has not committed, and refuses a table's. `roots` may have logs.
pub fn leave_out(storage: &Storage, found: &mut Vec<Found>, roots: BTreeSet<String>) -> Result<Vec<Arc<str>>> {
    let mut uncommitted = Vec::new();
    for (root, marker) in logs_in(storage, roots)? {
        let has_data = || found.iter().filter_map(|file| below(&root, file)).any(may_be_table_data);
        match marker {
            SPARK_SINK => uncommitted.extend(take_uncommitted(storage, found, &root)?),
            HUDI if found.iter().any(|file| below(&root, file).is_some()) => {
                return Err(other_table_as_input(&root, "a Hudi"));
            }
            DELTA if has_data() => return Err(delta_table_as_input(&root)),
            ICEBERG if has_data() && has_log_file(storage, &root, marker, is_iceberg_metadata)? => {
                return Err(other_table_as_input(&root, "an Iceberg"));
            }
            PAIMON if has_data() && has_log_file(storage, &root, marker, is_paimon_snapshot)? => {
                return Err(other_table_as_input(&root, "a Paimon"));
            }
            _ => {}
        }
    }
    Ok(uncommitted)
}

/// A folder above the input that may not be listed is taken to have no log.
fn logs_in(storage: &Storage, roots: BTreeSet<String>) -> Result<BTreeSet<(String, &'static str)>> {
    let probes = Vec::from_iter(roots.iter().flat_map(|root| MARKERS.map(|marker| (root, marker))));
    let logs = answers_for(&probes, PROBES_AT_ONCE, |&(root, marker)| {
        match Store::open(storage, root).and_then(|folder| folder.has_folder(marker)) {
            Ok(true) => Ok(Some((root.clone(), marker))),
            Err(error) if error.kind() == crate::ErrorKind::Unavailable => Err(error),
            _ => Ok(None),
        }
    })?;
    Ok(logs.into_iter().flatten().collect())
}

/// The file's path inside `root`. What a user spelt out in a hidden folder, such as the log itself, is not its data.
fn below<'a>(root: &str, file: &'a Found) -> Option<&'a Path> {
    Path::new(file.path.as_ref()?).strip_prefix(root).ok().filter(|path| path.iter().all(is_input))
}

/// Trino gives a table's files no ending.
fn may_be_table_data(path: &Path) -> bool {
    let ending = path.extension().and_then(OsStr::to_str);
    matches!(ending, None | Some("orc" | "avro")) || Format::of_name(&path.to_string_lossy()) == Some(Format::Parquet)
}

fn has_log_file(storage: &Storage, root: &str, marker: &str, is_log_file: fn(&str) -> bool) -> Result<bool> {
    Ok(Store::open(storage, root)?.names(marker)?.iter().any(|name| is_log_file(name)))
}

fn is_iceberg_metadata(name: &str) -> bool {
    name.contains(".metadata.json") && name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
}

fn is_paimon_snapshot(name: &str) -> bool {
    name.strip_prefix("snapshot-").is_some_and(|id| id.parse::<u64>().is_ok())
}

fn take_uncommitted(storage: &Storage, found: &mut Vec<Found>, root: &str) -> Result<Vec<Arc<str>>> {
    if found.iter().all(|file| below(root, file).is_none()) {
        return Ok(Vec::new());
    }
    let committed = committed_names(&Store::open(storage, root)?)?;
    let is_uncommitted =
        |file: &mut Found| below(root, file).and_then(Path::file_name).is_some_and(|name| !committed.contains(name));
    let uncommitted = found.extract_if(.., is_uncommitted).map(|file| file.file.source).collect();
    if found.is_empty() && !committed.is_empty() {
        return Err(error!(InvalidInput, "a Spark stream writes {root}, and has committed none of these files")
            .with_hint("load the folder itself, which gives the files that its _spark_metadata lists"));
    }
    Ok(uncommitted)
}

#[derive(Deserialize)]
struct SinkEntry {
    path: String,
}

/// The log's paths are absolute, so a folder that was moved is matched by its files' names, which hold a UUID each.
fn committed_names(folder: &Store) -> Result<HashSet<OsString>> {
    let batch = |name: String| Some((name.trim_end_matches(".compact").parse::<u64>().ok()?, name));
    let batches: BTreeSet<_> = folder.names(SPARK_SINK)?.into_iter().filter_map(batch).collect();
    let mut names = HashSet::new();
    for (_, name) in batches.iter().rev() {
        let path = format!("{SPARK_SINK}/{name}");
        let bytes = folder.get(&path)?.unwrap_or_default();
        let unreadable =
            || error!(UnreadableInput, "cannot tell which files {file} commits", file = folder.describe(&path));
        let entries = bytes.strip_prefix(b"v1").ok_or_else(unreadable)?;
        for entry in serde_json::Deserializer::from_slice(entries).into_iter::<SinkEntry>() {
            let path = entry.map_err(|_| unreadable())?.path;
            let name = percent_decode_str(path.rsplit('/').next().unwrap_or_default());
            names.insert(name.decode_utf8_lossy().into_owned().into());
        }
        // A compacted batch lists all that came before it.
        if name.ends_with(".compact") {
            break;
        }
    }
    Ok(names)
}
