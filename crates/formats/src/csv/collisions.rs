//! Cells that collide as numbers, as the versions `1.1` and `1.10` do. A column of numbers would make them the same.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

/// A double tells apart all fractions of this length.
const LONGEST: usize = 16;

/// How many decimals a fraction such as `1.10` has, and 0 for any other text.
fn scale(cell: &[u8]) -> usize {
    let decimals = cell.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match &cell[..cell.len() - decimals] {
        [whole @ .., b'.'] if cell.len() <= LONGEST && whole.iter().all(u8::is_ascii_digit) => decimals,
        _ => 0,
    }
}

/// The scale of a fraction that a shorter one may equal.
#[inline]
pub(super) fn padded_scale(cell: &[u8]) -> Option<usize> {
    cell.ends_with(b"0").then(|| scale(cell)).filter(|&scale| scale >= 2)
}

/// Whether the cell calls for a scan, given the [`padded_scale`] that its column's first rows have.
/// Of any two that collide one does, and no cell of a column with fixed decimals or with no padding.
#[inline]
pub(super) fn may_collide(cell: &[u8], usual: Option<usize>) -> bool {
    match usual {
        Some(usual) => cell.iter().rev().nth(usual) != Some(&b'.') && scale(cell) > 0,
        None => padded_scale(cell).is_some(),
    }
}

/// Whether a column is worth a search for collisions, which takes memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scales {
    /// A bit for each.
    seen: u32,
    is_padded: bool,
    /// No version or code is negative.
    has_negatives: bool,
}

impl Scales {
    pub fn observe(&mut self, cell: &str) {
        self.seen |= 1 << scale(cell.as_bytes());
        self.is_padded |= padded_scale(cell.as_bytes()).is_some();
        self.has_negatives |= matches!(cell.as_bytes(), [b'-', b'0'..=b'9', ..]);
    }

    pub fn allow_collisions(self) -> bool {
        self.is_padded && !self.has_negatives && (self.seen >> 1).count_ones() > 1
    }
}

/// The search in one column.
#[derive(Debug, Default)]
pub(super) struct CollisionSearch {
    /// By the bits of their number.
    scales: HashMap<u64, usize>,
    pub are_found: bool,
}

impl CollisionSearch {
    pub fn observe(&mut self, cell: &str) {
        let scale = scale(cell.as_bytes());
        // `2.0` and `2.00` are one version too.
        if !self.are_found
            && scale > 0
            && let Some(number) = cell.parse::<f64>().ok().filter(|number| number.fract() != 0.0)
        {
            match self.scales.entry(number.to_bits()) {
                Entry::Occupied(first) => self.are_found = *first.get() != scale,
                Entry::Vacant(place) => _ = place.insert(scale),
            }
        }
    }
}
