//! `lakegate.mask` as text.

use std::fmt;

use super::{
    ValueError,
    names::{parse_names, split},
};
use crate::{FieldPath, fold};

/// Each hides more than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MaskMethod {
    Last4,
    Hash,
    Redact,
    Drop,
}

const METHODS: [(&str, MaskMethod); 4] = [
    ("last4", MaskMethod::Last4),
    ("hash", MaskMethod::Hash),
    ("redact", MaskMethod::Redact),
    ("drop", MaskMethod::Drop),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mask {
    /// Its names may have `*` in them.
    pub path: FieldPath,
    pub method: MaskMethod,
}

impl Mask {
    pub fn is_pattern(&self) -> bool {
        self.path.segments().iter().any(|name| name.contains('*'))
    }

    pub(super) fn same_as(&self, other: &Self) -> bool {
        self.method == other.method && self.path.same_as(&other.path)
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.is_pattern() { self.path.segments().join(".") } else { self.path.to_string() };
        write!(out, "{path}={}", METHODS[self.method as usize].0)
    }
}

pub(super) fn parse_masks(text: &str) -> Result<Vec<Mask>, ValueError> {
    let mask = |pair: &str| {
        let (path, method) = pair.rsplit_once('=')?;
        let path = match path.contains('*') {
            true => path.trim().split('.').map(|name| name.trim_matches('`')).collect(),
            false => parse_names(path).ok()?.pop()?,
        };
        Some(Mask { path, method: METHODS.iter().find(|(name, _)| *name == fold(method.trim()))?.1 })
    };
    let advice = "give paths or patterns with hash, redact, last4 or drop, as in phone=hash,*mobile*=redact";
    split(text, ',').map(|pair| mask(pair).ok_or_else(|| ValueError::new(pair, advice))).collect()
}
