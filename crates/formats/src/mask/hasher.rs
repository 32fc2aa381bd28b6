//! HMAC-SHA256 of many short values, each of which takes two blocks.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, block_api::compress256};

type State = [u32; 8];

const BLOCK: usize = 64;
/// What fits in one block beside the padding.
const SHORT: usize = BLOCK - 9;
const LANES: usize = 16;
/// FIPS 180-4, 5.3.3.
const START: State = [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19];

#[derive(Clone)]
pub(super) struct Hasher {
    of_any_length: Hmac<Sha256>,
    /// The states after the key's inner and outer block.
    inner: State,
    outer: State,
}

/// Makes `block`, which is zero, the last of a message that has one block before it.
#[inline(always)]
fn pad(message: &[u8], block: &mut [u8; BLOCK]) {
    block[..message.len()].copy_from_slice(message);
    block[message.len()] = 0x80;
    block[BLOCK - 8..].copy_from_slice(&(8 * (BLOCK + message.len()) as u64).to_be_bytes());
}

#[inline(always)]
fn digest(state: &State) -> [u8; 32] {
    let mut digest = [0; 32];
    digest.as_chunks_mut().0.iter_mut().zip(state).for_each(|(bytes, word)| *bytes = word.to_be_bytes());
    digest
}

fn compress(mut state: State, block: &[u8; BLOCK]) -> State {
    compress256(&mut state, std::slice::from_ref(block));
    state
}

impl Hasher {
    pub fn new(secret: &[u8]) -> Self {
        let hashed = Sha256::digest(secret);
        let key = if secret.len() > BLOCK { &hashed[..] } else { secret };
        let after = |pad: u8| compress(START, &std::array::from_fn(|at| key.get(at).unwrap_or(&0) ^ pad));
        let of_any_length = Hmac::new_from_slice(secret).expect("HMAC takes a key of any length");
        Self { of_any_length, inner: after(0x36), outer: after(0x5c) }
    }

    #[inline]
    pub fn each(&self, values: &[&str], mut take: impl FnMut(&[u8; 32])) {
        let (groups, rest) = values.as_chunks::<LANES>();
        let alone = |value: &&str| self.of_any_length.clone().chain_update(value).finalize().into_bytes().into();
        for group in groups {
            if group.iter().any(|value| value.len() > SHORT) {
                group.iter().for_each(|value| take(&alone(value)));
                continue;
            }
            let mut blocks = [[0; BLOCK]; LANES];
            blocks.iter_mut().zip(group).for_each(|(block, value)| pad(value.as_bytes(), block));
            match self.in_lanes(&blocks) {
                Some(states) => states.iter().for_each(|state| take(&digest(state))),
                None => group.iter().for_each(|value| take(&alone(value))),
            }
        }
        rest.iter().for_each(|value| take(&alone(value)));
    }

    fn in_lanes(&self, blocks: &[[u8; BLOCK]; LANES]) -> Option<[State; LANES]> {
        cfg_select! {
            target_arch = "x86_64" => super::avx512::hmacs(&self.inner, &self.outer, blocks),
            _ => {
                let _ = (self.inner, self.outer, blocks);
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_every_length_get_the_hmac_of_the_library() {
        let texts = Vec::from_iter((0..130).map(|length| "0123456789".repeat(13)[..length].to_owned()));
        for key_length in [0, 16, 64, 65, 200] {
            let secret = Vec::from_iter(0..key_length);
            for skipped in 0..LANES {
                let (values, mut found) = (Vec::from_iter(texts[skipped..].iter().map(String::as_str)), Vec::new());
                Hasher::new(&secret).each(&values, |digest| found.push(digest.to_vec()));
                let hmac = Hmac::<Sha256>::new_from_slice(&secret).unwrap();
                let expected =
                    values.iter().map(|value| hmac.clone().chain_update(value).finalize().into_bytes().to_vec());
                assert_eq!(found, Vec::from_iter(expected));
            }
        }
    }
}
