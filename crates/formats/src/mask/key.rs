//! The key that hashes values, and encrypts what cannot be masked.

use std::io::{self, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{XChaCha20Poly1305, XNonce, aead::Aead};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::hasher::Hasher;
use crate::text::SEALED;

const SEGMENT_BYTES: usize = 1 << 20;
const NONCE_BYTES: usize = 24;

/// It has no `Debug`, since it is a secret.
#[derive(Clone)]
pub struct MaskKey {
    values: Hasher,
    nonces: Hmac<Sha256>,
    cipher: XChaCha20Poly1305,
    /// What a table remembers. It tells nothing of the key.
    pub id: String,
}

#[inline]
fn hex(digest: &[u8; 32]) -> [u8; 64] {
    let (digit, mut digits) = (|half: u8| half + if half < 10 { b'0' } else { b'a' - 10 }, [0; 64]);
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(digest) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
    }
    digits
}

impl MaskKey {
    pub fn new(secret: &[u8]) -> Self {
        // No hash of a value can equal one of these.
        let derived = |purpose: &str| Sha256::new().chain_update(purpose).chain_update(secret).finalize();
        let hmac = |key: &[u8]| Hmac::new_from_slice(key).expect("HMAC takes a key of any length");
        Self {
            values: Hasher::new(secret),
            nonces: hmac(&derived("lakegate nonces\0")),
            cipher: XChaCha20Poly1305::new(&derived("lakegate records\0")),
            id: String::from_utf8_lossy(&hex(&derived("lakegate key id\0").into())[..16]).into_owned(),
        }
    }

    #[inline]
    pub(super) fn write_hash(&self, text: &str, out: &mut Vec<u8>) {
        self.write_hashes(&[text], out);
    }

    pub(super) fn write_hashes(&self, texts: &[&str], out: &mut Vec<u8>) {
        self.values.each(texts, |digest| out.extend_from_slice(&hex(digest)));
    }

    pub fn hash(&self, text: &str) -> String {
        let mut digits = Vec::new();
        self.write_hash(text, &mut digits);
        String::from_utf8_lossy(&digits).into_owned()
    }

    /// One line of text. Equal records give equal lines, so that a write still knows the copies of what it quarantines.
    pub fn seal(&self, record: &[u8]) -> Vec<u8> {
        let mut sealer = Sealer::new(Some(self.clone()), Vec::new());
        sealer.write_all(record).and_then(|()| sealer.finish()).expect("a Vec takes any bytes")
    }

    /// None unless this key sealed it.
    pub fn unseal(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let segment = |text: &[u8]| {
            let bytes = BASE64_STANDARD.decode(text).ok()?;
            let (nonce, encrypted) = bytes.split_first_chunk::<NONCE_BYTES>()?;
            self.cipher.decrypt(&XNonce::from(*nonce), encrypted).ok()
        };
        let segments = sealed.strip_prefix(SEALED.as_bytes())?.split(|&byte| byte == b'.');
        Some(segments.map(segment).collect::<Option<Vec<_>>>()?.concat())
    }
}

/// Seals a stream of any length. With no key, it passes the bytes on.
pub struct Sealer<W> {
    key: Option<MaskKey>,
    out: W,
    segment: Vec<u8>,
    separator: &'static str,
}

impl<W: Write> Sealer<W> {
    pub fn new(key: Option<MaskKey>, out: W) -> Self {
        Self { key, out, segment: Vec::new(), separator: SEALED }
    }

    fn end_segment(&mut self) -> io::Result<()> {
        let (Some(key), plain) = (&self.key, std::mem::take(&mut self.segment)) else { return Ok(()) };
        let digest = key.nonces.clone().chain_update(&plain).finalize().into_bytes();
        let nonce: [u8; NONCE_BYTES] = std::array::from_fn(|at| digest[at]);
        let encrypted =
            key.cipher.encrypt(&XNonce::from(nonce), &plain[..]).map_err(|_| io::Error::other("cannot encrypt"))?;
        let text = BASE64_STANDARD.encode([&nonce[..], &encrypted].concat());
        write!(self.out, "{}{text}", std::mem::replace(&mut self.separator, "."))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.end_segment().map(|()| self.out)
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.key.is_none() {
            return self.out.write(bytes);
        } else if self.segment.len() == SEGMENT_BYTES {
            self.end_segment()?;
        }
        let taken = bytes.len().min(SEGMENT_BYTES - self.segment.len());
        self.segment.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
