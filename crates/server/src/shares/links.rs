//! A file's link: which file and until when, signed. Clients fetch it with no token, so it is the whole permission.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::warehouse::TableName;

/// Clients built on delta-kernel fetch a URL over HTTP only if it has a key that they know from a cloud store.
const SIGNATURE_KEY: &str = "X-Amz-Signature";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub table: TableName,
    pub path: String,
    /// Milliseconds since 1970.
    pub expires: i64,
}

/// Made at each start and stored nowhere, so a restart that withdraws a share withdraws its links too.
pub struct LinkKey(Hmac<Sha256>);

impl LinkKey {
    pub fn random() -> Self {
        Self(Hmac::new_from_slice(&rand::random::<[u8; 32]>()).expect("HMAC takes a key of any length"))
    }

    /// The end of a URL, in characters that no client escapes.
    pub fn sign(&self, link: &Link) -> String {
        let payload = URL_SAFE_NO_PAD.encode(serde_json::json!(link).to_string());
        let signature = self.0.clone().chain_update(&payload).finalize().into_bytes();
        format!("{payload}?{SIGNATURE_KEY}={}", URL_SAFE_NO_PAD.encode(signature))
    }

    pub fn verify(&self, signed: &str) -> Option<Link> {
        let (payload, query) = signed.split_once('?')?;
        let signature = query.split('&').find_map(|pair| pair.strip_prefix(SIGNATURE_KEY)?.strip_prefix('='))?;
        self.0.clone().chain_update(payload).verify_slice(&URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_one_link_and_one_key() {
        let link = |path: &str| Link { table: "ads.daily".parse().unwrap(), path: path.into(), expires: 5 };
        let key = LinkKey::random();
        let (signed, other) = (key.sign(&link("a.parquet")), key.sign(&link("b.parquet")));
        assert_eq!(key.verify(&signed), Some(link("a.parquet")));
        let mixed = format!("{}?{}", other.split_once('?').unwrap().0, signed.split_once('?').unwrap().1);
        assert_eq!(
            [key.verify(&mixed), LinkKey::random().verify(&signed), key.verify("a?X-Amz-Signature=")],
            [None, None, None]
        );
    }
}
