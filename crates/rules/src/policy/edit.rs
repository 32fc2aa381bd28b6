//! Setting and unsetting properties, so that only well-formed ones are ever stored.

use super::{
    Evolution, Policy, PolicyError, Properties, Validation, ValueError, after_prefix,
    delta_keys::{CONSTRAINT_PREFIX, DELTA_KEYS, FEATURE_PREFIX, Kind},
    keys::{self, ALIASED, AUTO_MERGE, EVOLUTION, known_keys, unknown_key},
    lookup,
    names::check_no_full_width_comma,
};

/// The properties after `unset` and then `set`, in their stored spelling. They always resolve to a [`Policy`].
pub fn edit_properties(
    current: &Properties,
    set: &[(String, String)],
    unset: &[String],
) -> Result<Properties, PolicyError> {
    let mut edited = current.clone();
    for key in unset.iter().map(|key| key.trim()) {
        // A misspelt key that another engine stored must be removable.
        if lookup(current, key).is_none() {
            canonical_key(key)?;
        }
        remove(&mut edited, key);
    }

    let mut given = canonical_settings(set)?;
    let forbids_merging = translate_aliases(&mut given)?;
    for (key, value) in given {
        remove(&mut edited, &key);
        edited.insert(key, value);
    }
    // Decided last, against everything else in this edit, so that the order of flags does not matter.
    if forbids_merging {
        edited.retain(|key, _| !key.eq_ignore_ascii_case(AUTO_MERGE));
        if !Policy::from_readable_properties(&edited).evolution.is_guarded() {
            remove(&mut edited, EVOLUTION);
            edited.insert(EVOLUTION.into(), Evolution::Ddl.to_string());
        }
    }
    Policy::from_properties(&edited).map(|_| edited)
}

/// Removes `key` in all its spellings. Only keys outside `lakegate.*` and `delta.*` are told apart by case.
fn remove(properties: &mut Properties, key: &str) {
    if !is_reserved(key) {
        properties.remove(key);
        return;
    }
    let pair = ALIASED.into_iter().find(|(a, b)| a.eq_ignore_ascii_case(key) || b.eq_ignore_ascii_case(key));
    let (one, other) = pair.unwrap_or((key, key));
    properties.retain(|name, _| !name.eq_ignore_ascii_case(one) && !name.eq_ignore_ascii_case(other));
}

fn is_reserved(key: &str) -> bool {
    after_prefix(key, "lakegate.").or(after_prefix(key, "delta.")).is_some()
}

fn canonical_settings(set: &[(String, String)]) -> Result<Properties, PolicyError> {
    let mut given = Properties::new();
    for (key, text) in set {
        let key = canonical_key(key.trim())?;
        let value =
            canonical_value(&key, text).map_err(|problem| PolicyError::BadValue { key: key.clone(), problem })?;
        if let Some(earlier) = given.insert(key.clone(), value.clone()).filter(|earlier| *earlier != value) {
            return Err(PolicyError::Conflict { first: format!("{key}={earlier}"), second: format!("{key}={value}") });
        }
    }
    Ok(given)
}

/// Puts `delta.schema.*` keys in their stored form, but for `autoMerge=false`, whose presence it returns.
fn translate_aliases(given: &mut Properties) -> Result<bool, PolicyError> {
    let mut forbids_merging = false;
    for (alias, key) in ALIASED {
        let Some(flag) = given.remove(alias) else { continue };
        let meanings: &[&str] = match (alias, flag == "true") {
            (AUTO_MERGE, true) => &[Evolution::Auto.as_str()],
            (AUTO_MERGE, false) => &[Evolution::Ddl, Evolution::Review, Evolution::Frozen].map(Evolution::as_str),
            (_, true) => &[Validation::Strict.as_str()],
            (_, false) => &[Validation::Lenient.as_str()],
        };
        if let Some(value) = given.get(key).filter(|value| !meanings.contains(&value.as_str())) {
            return Err(PolicyError::Conflict { first: format!("{alias}={flag}"), second: format!("{key}={value}") });
        }
        match meanings {
            [only] => _ = given.insert(key.into(), only.to_string()),
            _ => forbids_merging = true,
        }
    }
    Ok(forbids_merging)
}

fn canonical_key(key: &str) -> Result<String, PolicyError> {
    if key.is_empty() {
        return Err(PolicyError::EmptyKey);
    }
    if let Some(known) = known_keys().find(|known| known.eq_ignore_ascii_case(key)) {
        return Ok(known.to_owned());
    }
    let named = |prefix| after_prefix(key, prefix).filter(|name| !name.is_empty());
    if let Some(name) = named(CONSTRAINT_PREFIX) {
        return Ok(format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase()));
    }
    if let Some(name) = named(FEATURE_PREFIX) {
        return Ok(format!("{FEATURE_PREFIX}{name}"));
    }
    if is_reserved(key) || is_near_miss(key) { Err(unknown_key(key)) } else { Ok(key.to_owned()) }
}

/// Whether a key outside the reserved prefixes was surely meant to be inside, where storing it would do nothing.
fn is_near_miss(key: &str) -> bool {
    let key = key.to_lowercase();
    let is_near = |a: &str, b: &str| strsim::damerau_levenshtein(a, b) <= 2;
    key.split_once('.').is_some_and(|(prefix, _)| is_near(prefix, "lakegate"))
        || known_keys().any(|known| is_near(&key, &known.to_lowercase()))
        || known_keys().any(|known| lacks_prefix(&key, known))
        // Spark's session setting, `spark.databricks.delta.schema.autoMerge.enabled`.
        || key.ends_with(&AUTO_MERGE.to_lowercase())
}

/// `layer` and `environment` are common tags of people's own.
fn lacks_prefix(key: &str, known: &str) -> bool {
    !["layer", "environment"].contains(&key)
        && known.split_once('.').is_some_and(|(_, name)| name.eq_ignore_ascii_case(key))
}

fn canonical_value(key: &str, text: &str) -> Result<String, ValueError> {
    if key == keys::IGNORE {
        check_no_full_width_comma(text)?;
    }
    if let Some(key) = keys::find(key) {
        let mut policy = Policy::default();
        (key.read)(&mut policy, text)?;
        return Ok((key.show)(&policy).unwrap_or_default());
    }
    match DELTA_KEYS.iter().find(|(name, _)| *name == key) {
        Some((_, kind)) => kind.canonical(text),
        None if ALIASED.iter().any(|(alias, _)| *alias == key) => Kind::Boolean.canonical(text),
        None if key.starts_with(FEATURE_PREFIX) => Kind::OneOf(&["supported", "enabled"]).canonical(text),
        None => Ok(text.to_owned()),
    }
}
