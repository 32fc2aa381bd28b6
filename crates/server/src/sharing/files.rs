//! Serves the file that a signed link names, whole or in part.

use std::{io, ops::Range, sync::Arc};

use axum::{
    body::Body,
    extract::{Path, RawQuery, State, rejection::PathRejection},
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use lakegate::error;

use super::protocol::{Answer, unreadable};
use crate::{app::App, failure::malformed, log::log_cause, shares::Link};

const PIECE_BYTES: u64 = 1 << 20;

pub async fn download(
    State(app): State<Arc<App>>,
    link: Result<Path<String>, PathRejection>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Answer {
    let Path(link) = link.map_err(malformed)?;
    let signed = format!("{link}?{}", query.unwrap_or_default());
    let is_current = |link: &Link| link.expires > chrono::Utc::now().timestamp_millis();
    let Link { table, path, .. } = app.shares.key.verify(&signed).filter(is_current).ok_or_else(|| {
        error!(LinkExpired, "this link has expired or is not valid").with_hint("query the table again")
    })?;
    let find = move |app: &App| {
        let store = app.warehouse.handle(&table).map_err(unreadable)?;
        let size = store.size(&path).map_err(unreadable)?;
        Ok((store, path, size.ok_or_else(|| error!(NoSuchFile, "the file has been vacuumed; query a later version"))?))
    };
    let (store, path, size) = app.blocking(find).await?;
    let asked = headers.get(header::RANGE).and_then(|value| byte_range(value.to_str().ok()?, size));
    if asked.as_ref().is_some_and(Range::is_empty) {
        let range = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
        return Ok((StatusCode::RANGE_NOT_SATISFIABLE, range).into_response());
    }
    let Range { start, end } = asked.clone().unwrap_or(0..size);
    let pieces = futures::stream::try_unfold(start, move |from| {
        let (app, store, path, to) = (app.clone(), store.clone(), path.clone(), end.min(from + PIECE_BYTES));
        async move {
            if from >= end {
                return Ok(None);
            }
            let piece = app.blocking(move |_| store.get_range(&path, from..to)).await;
            piece
                .map(|piece| Some((piece, to)))
                .map_err(|error| io::Error::other(log_cause(&error, Some(error.code()), None, None).to_string()))
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::CONTENT_LENGTH, (end - start).to_string()),
    ];
    let part = asked.map(|_| [(header::CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))]);
    let status = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    Ok((status, headers, part, Body::from_stream(pieces)).into_response())
}

/// None for anything but one range of bytes, which HTTP lets a server answer with the whole file.
fn byte_range(header: &str, size: u64) -> Option<Range<u64>> {
    Some(match header.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", last) => size.saturating_sub(last.parse().ok()?)..size,
        (from, "") => from.parse().ok()?..size,
        (from, to) => from.parse().ok()?..size.min(to.parse::<u64>().ok()?.saturating_add(1)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_cut_at_the_end_of_the_file() {
        let ranges =
            ["bytes=2-4", "bytes=7-", "bytes=-3", "bytes=-99", "bytes=5-18446744073709551615", "bytes=0-1,4-5"];
        assert_eq!(
            ranges.map(|it| byte_range(it, 10)),
            [Some(2..5), Some(7..10), Some(7..10), Some(0..10), Some(5..10), None]
        );
        assert!(["bytes=10-", "bytes=-0", "bytes=6-2"].iter().all(|it| byte_range(it, 10).unwrap().is_empty()));
    }
}
