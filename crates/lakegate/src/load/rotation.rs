//! The names that a file may have had before it was rotated or compressed.

use lakegate_formats::input::{is_rotation_suffix, without_compression};

const SEPARATORS: [char; 3] = ['.', '-', '_'];

/// How a file's name was made from an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Renaming {
    /// `app.log.gz`
    Compressed,
    /// `app.log.1`, `app.log-20260105.gz`, `app.log.old`
    Suffixed,
    /// `app-2026-01-05.log`, `syslog.1`. Files that have nothing to do with each other are numbered so too.
    Numbered,
}

/// The path's folder with its last separator, and its name.
pub fn split_folder(path: &str) -> (&str, &str) {
    path.split_at(path.rfind(['/', std::path::MAIN_SEPARATOR]).map_or(0, |at| at + 1))
}

pub fn earlier_names(name: &str) -> Vec<(String, Renaming)> {
    let mut names = Vec::from_iter(without_compression(name).map(|plain| (plain.to_owned(), Renaming::Compressed)));
    let (name, is_compressed) = without_compression(name).map_or((name, false), |plain| (plain, true));
    let has_extension =
        |name: &&str| name.rsplit_once('.').is_some_and(|(_, it)| it.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let starts = name.match_indices(SEPARATORS).map(|(at, _)| &name[..at]);
    names.extend(starts.filter(has_extension).map(|start| (start.to_owned(), Renaming::Suffixed)));
    let (stem, extension) = name.split_at(name.rfind('.').filter(|_| has_extension(&name)).unwrap_or(name.len()));
    let is_number = |at: &usize| is_rotation_suffix(&stem[*at..]);
    let ends = stem.match_indices(SEPARATORS).map(|(at, _)| at).filter(is_number);
    let mut numbered: Vec<_> = ends.map(|at| format!("{}{extension}", &stem[..at])).collect();
    let undated = name.trim_start_matches(|it: char| it.is_ascii_digit() || SEPARATORS.contains(&it));
    if undated != name && name[..name.len() - undated.len()].ends_with(['-', '_']) {
        numbered.push(undated.to_owned());
    }
    // The newest generations are compressed late, because their writer may still add to them.
    if let Some((base, number)) = stem.rsplit_once('.').filter(|_| is_compressed)
        && let Ok(generation) = number.parse::<u8>()
    {
        let lower = [0, 1, generation.saturating_sub(1)].into_iter().filter(|lower| *lower < generation);
        numbered.extend(lower.map(|lower| format!("{base}.{lower}{extension}")));
    }
    for earlier in numbered {
        if names.iter().all(|(other, _)| *other != earlier) {
            names.push((earlier, Renaming::Numbered));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::{Renaming::*, *};

    #[test]
    fn the_names_of_common_rotation_schemes_lead_back() {
        for (name, earlier, renaming) in [
            ("app.log.gz", "app.log", Some(Compressed)),
            ("app.log.1.zst", "app.log.1", Some(Compressed)),
            ("app.log.2.gz", "app.log", Some(Suffixed)),
            ("app.log-20260105", "app.log", Some(Suffixed)),
            ("my-app.v2.jsonl.2026-01-05_10", "my-app.v2.jsonl", Some(Suffixed)),
            ("app.1.log", "app.log", Some(Numbered)),
            ("node-2-2026-01-05T10-00-00.000.log.gz", "node-2.log", Some(Numbered)),
            ("syslog.1", "syslog", Some(Numbered)),
            ("app2.log", "app.log", None),
            ("app-east.log", "app.log", None),
        ] {
            let found = earlier_names(name).into_iter().find(|(it, _)| it == earlier);
            assert_eq!(found.map(|(_, renaming)| renaming), renaming, "{name}");
        }
    }
}
