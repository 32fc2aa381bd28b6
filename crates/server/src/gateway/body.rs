//! Taking a body into memory, within the limits on its size, its time, and all bodies together.

use std::{
    io::{Cursor, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, header::CONTENT_ENCODING},
};
use bytes::Bytes;
use http_body_util::BodyExt;
use lakegate::{Code, Error, Result, Text, error, text, words::size};
use lakegate_formats::input::Decompressed;

use super::headers::not_taken;
use crate::{app::App, body_budget::OVERHEAD_BYTES, failure::busy};

const DECOMPRESSED_STEP: u64 = 256 << 10;

/// Bytes that count against the budget until the last copy of them is dropped.
struct Buffer {
    bytes: Vec<u8>,
    budget: Arc<AtomicU64>,
    charged: u64,
    limit: u64,
}

impl Buffer {
    fn new(app: &App, limit: u64) -> Result<Self> {
        let mut buffer = Self { bytes: Vec::new(), budget: app.body_budget.0.clone(), charged: 0, limit };
        buffer.charge(OVERHEAD_BYTES).map(|()| buffer)
    }

    fn charge(&mut self, bytes: u64) -> Result<()> {
        let taken = self.budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes));
        taken.map_err(|_| busy("too many bodies in memory", "max_buffered"))?;
        self.charged += bytes;
        Ok(())
    }

    fn extend(&mut self, more: &[u8], what: &str) -> Result<()> {
        if (self.bytes.len() + more.len()) as u64 > self.limit {
            return Err(too_large(what, self.limit));
        }
        self.charge(more.len() as u64)?;
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.fetch_add(self.charged, Ordering::Relaxed);
    }
}

fn too_large(what: &str, limit: u64) -> Error {
    error!(BodyTooLarge, "{what} is larger than {size}; nothing was done", size = size(limit))
        .with_hint(send_less("max_body"))
}

fn send_less(limit: &str) -> Text {
    text!("send less in each request, or raise limits.{limit} in the server's configuration", limit)
}

pub async fn receive(app: &App, mut body: Body, limit: u64) -> Result<Bytes> {
    if body.size_hint().lower() > limit {
        return Err(too_large("the body", limit));
    }
    let (mut buffer, timeout) = (Buffer::new(app, limit)?, app.config.limits.client_timeout);
    let read = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| error!(InvalidInput, "the body was cut off; nothing was done"))?;
            frame.data_ref().map_or(Ok(()), |data| buffer.extend(data, "the body"))?;
        }
        Ok::<_, Error>(())
    };
    tokio::time::timeout(timeout, read).await.map_err(|_| {
        error!(
            BodyTooSlow,
            "the body took over {timeout} to arrive; nothing was done",
            timeout = format!("{timeout:?}")
        )
        .with_hint(send_less("client_timeout"))
    })??;
    Ok(Bytes::from_owner(buffer))
}

/// A body of records, decompressed. As with a file, its first bytes say whether it is compressed.
pub async fn records(app: &Arc<App>, headers: &HeaderMap, body: Body) -> Result<Bytes> {
    for coding in headers.get_all(CONTENT_ENCODING) {
        let coding = coding.to_str().unwrap_or_default().trim().to_ascii_lowercase();
        if !["gzip", "x-gzip", "zstd", "identity"].contains(&coding.as_str()) {
            return Err(not_taken(&format!("encoded as {coding:?}")).with_hint("compress it with gzip or zstd"));
        }
    }
    let limit = app.config.limits.max_body;
    let sent = receive(app, body, limit).await?;
    let mut stream = Decompressed::of(Cursor::new(sent.clone())).map_err(Error::coded(Code::InvalidInput))?;
    let decompress = move |app: &App, stream: &mut Decompressed| {
        let (mut buffer, mut step) = (Buffer::new(app, limit)?, Vec::new());
        let damaged = |_| error!(InvalidInput, "the compressed body is cut off or damaged; nothing was done");
        while stream.take(DECOMPRESSED_STEP).read_to_end(&mut step).map_err(damaged)? > 0 {
            buffer.extend(&step, "the decompressed body")?;
            step.clear();
        }
        Ok(Bytes::from_owner(buffer))
    };
    let text = if stream.is_compressed() { app.blocking(move |app| decompress(app, &mut stream)).await? } else { sent };
    if text.starts_with(b"PAR1") && text.ends_with(b"PAR1") { Err(not_taken("Parquet")) } else { Ok(text) }
}
