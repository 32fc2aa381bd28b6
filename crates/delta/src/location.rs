//! Where a file that the log names is stored.

use lakegate_error::{Result, error};
use lakegate_store::Store;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');

pub(crate) fn encode_uri(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED_IN_URIS).to_string()
}

pub(crate) fn decode_uri(uri: &str) -> String {
    percent_decode_str(uri).decode_utf8_lossy().into_owned()
}

/// The scheme in lower case, and the rest.
fn split_scheme(uri: &str) -> Option<(String, &str)> {
    let is_scheme = |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-".contains(letter));
    let (scheme, rest) = uri.split_once(':').filter(|(scheme, rest)| is_scheme(scheme) && rest.starts_with('/'))?;
    Some((scheme.to_ascii_lowercase(), rest))
}

/// What all spellings of one file's URI share. Engines escape differently, and older ones left out `file:`.
pub fn canonical_path(uri: &str) -> String {
    match split_scheme(uri) {
        Some((scheme, rest)) if scheme == "file" => format!("/{}", decode_uri(rest.trim_start_matches('/'))),
        _ => decode_uri(uri.trim_start_matches("./")),
    }
}

/// The path within the table, or `None` if the URI is absolute, as in a shallow clone.
pub fn relative_path(uri: &str) -> Option<String> {
    (!uri.starts_with('/') && split_scheme(uri).is_none()).then(|| canonical_path(uri))
}

/// The store that holds the file at `uri`, and its path there.
pub fn locate(table: &Store, uri: &str) -> Result<(Store, String)> {
    if let Some(path) = relative_path(uri) {
        return Ok((table.clone(), path));
    }
    let (folder, name) = uri.rsplit_once('/').unwrap_or_default();
    let bucket = split_scheme(table.location()).filter(|(scheme, _)| scheme != "file");
    let bucket = bucket.and_then(|(scheme, rest)| Some((scheme, rest.trim_start_matches('/').split('/').next()?)));
    let folder = match (split_scheme(folder), bucket) {
        (Some((scheme, rest)), _) if ["s3", "s3a", "s3n"].contains(&scheme.as_str()) => {
            format!("s3:{}", decode_uri(rest))
        }
        (Some((scheme, rest)), Some((own, _))) if scheme == own => format!("{scheme}:{}", decode_uri(rest)),
        (None, Some((scheme, bucket))) => format!("{scheme}://{bucket}{}", decode_uri(folder)),
        (None, None) => format!("{}/", decode_uri(folder)),
        (Some((scheme, rest)), None) if scheme == "file" => {
            decode_uri(rest.strip_prefix("//localhost").unwrap_or(rest))
        }
        // Whoever can write to a bucket must not get to read this machine's files.
        _ => {
            let location = table.location();
            return Err(error!(
                UnsupportedFeature,
                "{table} names {uri}, which is in another kind of storage",
                table = location
            ));
        }
    };
    Ok((Store::open(table.storage(), &folder)?, decode_uri(name)))
}
