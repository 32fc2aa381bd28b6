//! Noticing that a new field is probably an old one under another name.

use crate::FieldPath;

/// Comparing every pair of names is quadratic, and with this many no guess is worth reading.
const MOST_PAIRS: usize = 10_000;

fn letters(path: &FieldPath) -> String {
    path.name().chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn likeness(a: &str, b: &str) -> f64 {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let mut rest = long.chars();
    let abbreviates = short.chars().count() >= 3
        && short.chars().next() == long.chars().next()
        && short.chars().all(|letter| rest.any(|other| other == letter));
    strsim::normalized_levenshtein(a, b).max(if abbreviates { 0.7 } else { 0.0 })
}

/// Pairs of a column that no record had and a new field beside it: those with like names, or the only two.
pub fn likely_renames<'a>(missing: &'a [FieldPath], new: &'a [FieldPath]) -> Vec<(&'a FieldPath, &'a FieldPath)> {
    if missing.len() * new.len() > MOST_PAIRS {
        return Vec::new();
    }
    let only_two = missing.len() == 1 && new.len() == 1;
    let best_match = |added: &'a FieldPath| {
        let siblings = missing.iter().filter(|old| old.parent().same_as(&added.parent()));
        let scored = siblings.map(|old| (likeness(&letters(old), &letters(added)), old));
        let (score, old) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (only_two || score >= 0.7).then_some((old, added))
    };
    new.iter().filter_map(best_match).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_names_beside_each_other_look_like_a_rename() {
        let missing = ["Last Update", "Latitude", "coupon", "geo.city"].map(|path| path.parse().unwrap());
        let new = ["Last_Update", "Lat", "Active", "city"].map(FieldPath::of);
        let pairs: Vec<_> = likely_renames(&missing, &new).iter().map(|(old, new)| (old.name(), new.name())).collect();
        assert_eq!(pairs, [("Last Update", "Last_Update"), ("Latitude", "Lat")]);
    }
}
