//! One post, and what became of it.

use std::sync::Arc;

use bytes::Bytes;
use lakegate_formats::input::ReadOptions;
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    ledger::Receipt,
    write::{Report, WriteOptions},
};

#[derive(Clone)]
pub struct Post {
    /// The name that reports and quarantined records give it.
    pub source: Arc<str>,
    /// JSON or CSV, not compressed.
    pub body: Bytes,
    pub read: ReadOptions,
    pub write: WriteOptions,
    pub key: Option<IdempotencyKey>,
    pub may_create: bool,
}

/// Has a post written once, however often it is sent.
#[derive(Clone)]
pub struct IdempotencyKey {
    pub(super) id: String,
    pub(super) body_hash: String,
}

impl IdempotencyKey {
    /// Two senders may use the same key without meeting.
    pub fn new(sender: &str, key: &str, body: &[u8]) -> Self {
        let hash = |bytes: &[u8]| format!("{:032x}", xxh3_128(bytes));
        Self { id: hash(format!("{} {sender}{key}", sender.len()).as_bytes()), body_hash: hash(body) }
    }
}

#[derive(Debug, Clone)]
pub enum Posted {
    Reported(Box<Report>),
    /// Its key has written this body before.
    Repeated(Receipt),
    /// Its key has written another body.
    KeyTaken(Receipt),
    /// There is no table, and the post may not create one.
    NoTable,
}
