//! One thread's memory of the paths that it has met, and masking one value.

use foldhash::HashMap;
use lakegate_rules::{MaskMethod, MaskPath, MaskRules};

use super::MaskKey;

const REDACTED: &str = "***";
const HASH_DIGITS: usize = 64;
const SHOWN_LETTERS: usize = 4;
/// Past this, keys are data, and remembering them would only use memory.
const MOST_PLACES: usize = 100_000;
/// Debezium's word for a value that has not changed.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

pub const ROOT: usize = 0;

pub struct Places {
    pub rules: MaskRules,
    /// None where the rules only drop.
    pub key: Option<MaskKey>,
    /// Whether the values have been through a table's masks, so that what looks like a hash is one.
    pub keeps_hashes: bool,
    known: Vec<(MaskPath, HashMap<String, usize>)>,
}

impl Places {
    pub fn new(rules: MaskRules, key: Option<MaskKey>) -> Self {
        Self { rules, key, keeps_hashes: false, known: vec![Default::default()] }
    }

    /// Call it between records.
    #[inline]
    pub fn forget_if_many(&mut self) {
        if self.known.len() > MOST_PLACES {
            self.known = vec![Default::default()];
        }
    }

    #[inline]
    pub fn child(&mut self, parent: usize, name: &str) -> usize {
        if let Some(&place) = self.known[parent].1.get(name) {
            return place;
        }
        let place = self.known.len();
        self.known.push((self.rules.child(&self.known[parent].0, name), HashMap::default()));
        self.known[parent].1.insert(name.into(), place);
        place
    }

    #[inline]
    pub fn method(&self, place: usize) -> Option<MaskMethod> {
        self.known[place].0.method
    }

    pub fn is_masked_column(&mut self, name: &str) -> bool {
        let place = self.child(ROOT, name);
        self.method(place).is_some()
    }

    #[inline]
    pub fn reaches(&self, place: usize) -> bool {
        self.rules.reaches(&self.known[place].0)
    }

    #[inline]
    pub fn write(&self, method: MaskMethod, text: &str, out: &mut Vec<u8>) {
        let is_hash =
            || text.len() == HASH_DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        match (method, &self.key) {
            _ if text == UNAVAILABLE => out.extend_from_slice(text.as_bytes()),
            (MaskMethod::Hash, _) if self.keeps_hashes && is_hash() => out.extend_from_slice(text.as_bytes()),
            (MaskMethod::Hash, Some(key)) => key.write_hash(text, out),
            (MaskMethod::Last4, _) if let Some(hidden @ 1..) = text.chars().count().checked_sub(SHOWN_LETTERS) => {
                out.extend(
                    std::iter::repeat_n('*', hidden).chain(text.chars().skip(hidden)).collect::<String>().bytes(),
                );
            }
            _ => out.extend_from_slice(REDACTED.as_bytes()),
        }
    }

    /// Like [`Self::write`] for each, noting where it ends.
    pub fn write_all(&self, method: MaskMethod, values: &[&str], out: &mut Vec<u8>, ends: &mut Vec<i32>) {
        out.reserve(values.len() * HASH_DIGITS);
        let is_hashed = method == MaskMethod::Hash && !self.keeps_hashes && !values.contains(&UNAVAILABLE);
        if let Some(key) = self.key.as_ref().filter(|_| is_hashed) {
            ends.extend((1..=values.len()).map(|count| (out.len() + count * HASH_DIGITS) as i32));
            return key.write_hashes(values, out);
        }
        for value in values {
            self.write(method, value, out);
            ends.push(out.len() as i32);
        }
    }

    pub fn masked(&self, method: MaskMethod, text: &str) -> String {
        let mut out = Vec::new();
        self.write(method, text, &mut out);
        String::from_utf8(out).expect("only text was written")
    }

    /// Inside a masked field, a key that is a long number or an address is a value too. A hash keeps the keys apart.
    pub fn masked_key(&self, parent: usize, key: &str) -> Option<String> {
        (self.method(parent).is_some() && lakegate_rules::ids::is_data(key)).then(|| self.masked(MaskMethod::Hash, key))
    }
}
