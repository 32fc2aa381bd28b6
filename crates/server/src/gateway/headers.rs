//! What a post's headers say about its body.

use axum::http::{HeaderMap, header::CONTENT_TYPE};
use lakegate::{Error, FileOptions, Format, Result, error};

use crate::failure::malformed;

const LONGEST_KEY: usize = 255;

/// Takes from `Content-Type` the format and the encoding that the query string leaves open.
pub fn apply_content_type(file: &mut FileOptions, headers: &HeaderMap) -> Result<()> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let content_type = content_type.to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media_type = parts.next().unwrap_or_default();
    match file.format {
        None => file.format = format_of(media_type)?,
        Some(Format::Parquet) => return Err(not_taken("Parquet")),
        Some(format) if !format.is_text() => return Err(not_taken("a binary format")),
        Some(_) => {}
    }
    if let (None, Some(charset)) = (&file.encoding, parts.find_map(|part| part.strip_prefix("charset="))) {
        file.encoding =
            Some(charset.trim_matches('"').parse().map_err(|cause| malformed(format!("charset: {cause}")))?);
    }
    Ok(())
}

/// None for the types that clients send when nobody named one. The body's start then decides.
fn format_of(media_type: &str) -> Result<Option<Format>> {
    match media_type.split_once('/').map_or("", |(_, subtype)| subtype).trim_start_matches("x-") {
        "ndjson" | "jsonl" | "jsonlines" | "json-lines" => Ok(Some(Format::JsonLines)),
        "csv" | "tab-separated-values" => Ok(Some(Format::Csv)),
        subtype if subtype == "json" || subtype.ends_with("+json") => Ok(Some(Format::Json)),
        "" | "plain" | "octet-stream" | "www-form-urlencoded" | "gzip" | "zstd" => Ok(None),
        _ => Err(not_taken(media_type)),
    }
}

pub fn not_taken(media_type: &str) -> Error {
    error!(UnsupportedMediaType, "a body cannot be {media_type}", media_type)
        .with_hint("send the records themselves, as application/json, application/x-ndjson or text/csv")
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let mut given = headers.get_all("idempotency-key").iter().map(|key| str::from_utf8(key.as_bytes()));
    match (given.next(), given.next()) {
        (None, _) => Ok(None),
        (Some(Ok(key)), None) if (1..=LONGEST_KEY).contains(&key.len()) => Ok(Some(key.to_owned())),
        _ => Err(malformed(format!("Idempotency-Key must be one text of 1 to {LONGEST_KEY} bytes"))),
    }
}
