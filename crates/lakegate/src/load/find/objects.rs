//! The objects in a bucket that a URL names.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use glob::{MatchOptions, Pattern};
use lakegate_store::Bucket;

use super::{
    dead_files::{MARKERS, delta_table_as_input},
    found::{Object, is_input},
};
use crate::{Result, Store, error};

/// The object with this key, or else those that it names as a folder or a glob, in order of key.
///
/// `roots` gains the folders around them that may have a commit log: those above the listing, and those in it that seem to.
pub fn named(bucket: &Arc<dyn Bucket>, key: &str, table: &Store, roots: &mut BTreeSet<String>) -> Result<Vec<Object>> {
    let folders_above = |key: &str| {
        let ends = std::iter::once(0).chain(key.match_indices('/').map(|(at, _)| at));
        ends.map(|end| bucket.url(&key[..end])).collect::<Vec<_>>()
    };
    if let Some(meta) = bucket.object(key)? {
        roots.extend(folders_above(key));
        return Ok(vec![Object { bucket: bucket.clone(), meta }]);
    }
    let (selector, mut objects, mut matched) = (Selector::new(key)?, Vec::new(), false);
    let passes_over_table = !table.holds(&**bucket, &selector.start);
    roots.extend(folders_above(selector.start.trim_end_matches('/')));
    bucket.each_object(&selector.start, &mut |meta| {
        let key = meta.location.as_ref();
        let marked = Path::new(key).ancestors().skip(1).filter(|folder| MARKERS.iter().any(|it| folder.ends_with(it)));
        roots.extend(marked.filter_map(|folder| Some(bucket.url(folder.parent()?.to_str()?))));
        let Some(below) = selector.below_match(key).filter(|_| !(passes_over_table && table.holds(&**bucket, key)))
        else {
            return Ok(());
        };
        matched = true;
        let hidden = below.split('/').find(|name| !is_input(name.as_ref()));
        if hidden == Some("_delta_log") {
            return Err(delta_table_as_input(&bucket.url(key.split("/_delta_log").next().unwrap_or_default())));
        }
        // An empty object has no records, and is how consoles and Hadoop mark a folder.
        if hidden.is_none() && meta.size > 0 {
            objects.push(Object { bucket: bucket.clone(), meta });
        }
        Ok(())
    })?;
    if !matched {
        return Err(error!(NoSuchFile, "no object matches {key}", key = bucket.url(key)));
    }
    objects.sort_by(|a, b| a.meta.location.cmp(&b.meta.location));
    Ok(objects)
}

struct Selector {
    /// What every matching key starts with.
    start: String,
    glob: Option<Pattern>,
}

impl Selector {
    fn new(key: &str) -> Result<Self> {
        let key = key.trim_end_matches('/');
        let Some(wildcard) = key.find(['*', '?', '[']) else {
            return Ok(Self { start: if key.is_empty() { String::new() } else { format!("{key}/") }, glob: None });
        };
        let glob =
            Pattern::new(key).map_err(|cause| error!(InvalidInput, "{key} is not a glob: {cause}", key, cause))?;
        Ok(Self { start: key[..wildcard].to_owned(), glob: Some(glob) })
    }

    /// The part of a key below the folder that matches. It is empty if the key itself does.
    fn below_match<'k>(&self, key: &'k str) -> Option<&'k str> {
        let Some(glob) = &self.glob else { return Some(key.get(self.start.len()..).unwrap_or_default()) };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut ends = key.match_indices('/').map(|(at, _)| at).chain([key.len()]);
        let end = ends.find(|&end| glob.matches_with(&key[..end], options))?;
        // A wildcard must not lead into a job's `_temporary` folder, so a hidden name has to be spelt as one.
        let is_asked_for = |name: &str| {
            let is_hidden_part =
                |part: &str| !is_input(part.as_ref()) && Pattern::new(part).is_ok_and(|it| it.matches(name));
            glob.as_str().split('/').any(is_hidden_part)
        };
        let is_shown = key[..end].split('/').all(|name| is_input(name.as_ref()) || is_asked_for(name));
        is_shown.then(|| key.get(end + 1..).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_keys_and_the_folders_above_them() {
        for (glob, key, below) in [
            ("raw/*.gz", "raw/a.gz", Some("")),
            ("raw/*.gz", "raw/day=1/a.gz", None),
            ("raw/**/*.gz", "raw/day=1/h=2/a.gz", Some("")),
            ("raw/day=[12]/", "raw/day=1/h=2/a.gz", Some("h=2/a.gz")),
            ("raw/*/*.gz", "raw/_temporary/a.gz", None),
            ("raw/*", "raw/a.tmp", None),
            ("_raw/*.tmp", "_raw/a.tmp", Some("")),
            ("raw", "raw/a.gz", Some("a.gz")),
        ] {
            assert_eq!(Selector::new(glob).unwrap().below_match(key), below, "{glob} {key}");
        }
    }
}
