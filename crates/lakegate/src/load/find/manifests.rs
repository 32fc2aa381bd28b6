//! The manifests that warehouses write beside an export's files. They are no records.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Map, Value};

use super::{Found, found::unreadable};
use crate::{Code, Error, Result, error};

const LARGEST_BYTES: u64 = 64 << 20;
/// Manifests that are one JSON object: how the name starts and ends, in lower case, and the keys that it has.
const DOCUMENTS: [(&str, &str, &[&str]); 7] = [
    // DynamoDB
    ("manifest-summary", ".json", &["exportArn", "manifestFilesS3Key"]),
    // S3 Inventory
    ("manifest", ".json", &["sourceBucket", "destinationBucket", "fileFormat", "files"]),
    // AWS's cost reports, old and new
    ("", "-manifest.json", &["assemblyId", "columns", "reportKeys"]),
    ("", "-manifest.json", &["executionId", "columns", "dataFiles"]),
    // QuickSight
    ("", "manifest.json", &["fileLocations", "globalUploadSettings"]),
    // RDS
    ("export_info_", ".json", &["exportTaskIdentifier", "sourceArn"]),
    ("export_tables_info_", ".json", &["perTableStatus"]),
];
const CHECKSUM_NAMES: [&str; 3] = ["manifest-files.md5", "manifest-summary.md5", "manifest.checksum"];
const REDSHIFT_KEYS: [&str; 4] = ["entries", "schema", "meta", "author"];

/// Leaves out and names the files that are certainly manifests, and refuses one that may be. A file that is `named` as
/// an input is never left out.
pub fn leave_out(found: &mut Vec<Found>, named: &HashSet<PathBuf>) -> Result<Vec<Arc<str>>> {
    let is_named = |Found { file, spool, .. }: &Found| {
        spool.is_some() || named.contains(&file.path) || named.contains(Path::new(&*file.source))
    };
    let (mut manifests, mut named_manifests, mut names) = (HashSet::new(), Vec::new(), None);
    for file in found.iter().filter(|file| has_manifest_name(file) && file.size <= LARGEST_BYTES) {
        let (text, source) = (content(file)?, &file.file.source);
        match (is_certain(&name(file).to_ascii_lowercase(), &text), is_named(file)) {
            (true, true) => named_manifests.push(source),
            (true, false) => _ = manifests.insert(source.clone()),
            (false, true) => {}
            (false, false) => {
                let names: &HashSet<_> = names.get_or_insert_with(|| found.iter().map(name).collect());
                if words(&text).any(|word| word != name(file) && names.contains(word)) {
                    let doubt = format!("{source} lists other files of this load, and may be their manifest");
                    return Err(Error::new(Code::InvalidInput, doubt).with_hint(
                        "leave it out with a glob such as 'FOLDER/*.parquet'; if it holds records, name it as an input too",
                    ));
                }
            }
        }
    }
    // A shell names every file of `FOLDER/*`, so a name does not say that it is wanted among the records.
    if let Some(source) = named_manifests.first().filter(|_| named_manifests.len() + manifests.len() < found.len()) {
        return Err(error!(
            InvalidInput,
            "{file} is an export's manifest, and is named beside files of records",
            file = source
        )
        .with_hint("name its folder instead, which leaves it out; to load it as records, load it alone"));
    }
    Ok(found.extract_if(.., |file| manifests.contains(&file.file.source)).map(|file| file.file.source).collect())
}

fn name(file: &Found) -> &str {
    file.file.source.rsplit(['/', '\\']).next().unwrap_or_default()
}

fn has_manifest_name(file: &Found) -> bool {
    let name = name(file).to_ascii_lowercase();
    name.contains("manifest") || name.starts_with("export_info_") || name.starts_with("export_tables_info_")
}

fn content(file: &Found) -> Result<String> {
    let mut bytes = Vec::new();
    match &file.object {
        Some(object) => object.bucket.download(&object.meta, &mut bytes)?,
        None => bytes = fs::read(&file.file.path).map_err(|cause| unreadable(&file.file.path, cause))?,
    }
    Ok(String::from_utf8(bytes).unwrap_or_default())
}

/// Whether both the name, in lower case, and all of the content are what one exporter writes.
fn is_certain(name: &str, text: &str) -> bool {
    if CHECKSUM_NAMES.contains(&name) {
        return text.split_whitespace().count() == 1;
    }
    if is_athenas(name, text) {
        return true;
    }
    let objects: Result<Vec<Map<String, Value>>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let has = |object: &Map<String, Value>, keys: &[&str]| keys.iter().all(|key| object.contains_key(*key));
    match objects.as_deref() {
        // DynamoDB's has a line for each file.
        Ok(files) if name == "manifest-files.json" => files.iter().all(|it| has(it, &["itemCount", "dataFileS3Key"])),
        Ok([only]) => {
            is_redshifts(name, only)
                || DOCUMENTS
                    .iter()
                    .any(|(start, end, keys)| name.starts_with(start) && name.ends_with(end) && has(only, keys))
        }
        _ => false,
    }
}

/// A bare list of URLs, named after a query's id.
fn is_athenas(name: &str, text: &str) -> bool {
    let is_id = |id: &str| id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    name.strip_suffix("-manifest.csv").is_some_and(is_id) && text.lines().all(|line| line.starts_with("s3://"))
}

fn is_redshifts(name: &str, object: &Map<String, Value>) -> bool {
    let is_file = |entry: &Value| entry["url"].as_str().is_some_and(|url| url.starts_with("s3://"));
    name.ends_with("manifest")
        && object.keys().all(|key| REDSHIFT_KEYS.contains(&key.as_str()))
        && object.get("entries").and_then(Value::as_array).is_some_and(|entries| entries.iter().all(is_file))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter.is_whitespace() || "/\\\"',;|<>".contains(letter))
}
