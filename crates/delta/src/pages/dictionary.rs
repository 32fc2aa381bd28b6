//! The distinct values of a column chunk.

use foldhash::HashMap;

/// Past either, the rest of the chunk does without the dictionary. An index has 16 bits.
const MOST_ENTRIES: usize = 1 << 16;
const MOST_BYTES: usize = 1 << 20;
/// Fewer values say nothing, and a dictionary that turns out wrong is given up once it is full.
const LEAST_SAMPLE: usize = 32;
pub(super) const SAMPLE: usize = 4096;

/// Unlike a `u128`, it leaves little gap beside an index, so that more entries stay in the cache.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(2))]
struct Word(u64, u64);

#[derive(Default)]
pub(super) struct Dictionary {
    /// Numbers and short text, which are compared as one word.
    short: HashMap<Word, u16>,
    long: HashMap<Box<[u8]>, u16>,
    /// The entries in the plain encoding.
    pub page: Vec<u8>,
}

impl Dictionary {
    #[inline]
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn memory_size(&self) -> usize {
        self.page.capacity() + self.len() * 40
    }

    fn next_index(&self) -> Option<u16> {
        (self.len() < MOST_ENTRIES && self.page.len() < MOST_BYTES).then(|| self.len() as u16)
    }

    /// None if the value is new and there is no room. `write` gives its plain encoding.
    #[inline(always)]
    pub fn index_of_short(&mut self, key: u128, write: impl FnOnce(&mut Vec<u8>)) -> Option<u16> {
        let key = Word(key as u64, (key >> 64) as u64);
        self.short.get(&key).copied().or_else(|| {
            let index = self.next_index()?;
            self.short.insert(key, index);
            write(&mut self.page);
            Some(index)
        })
    }

    pub fn index_of_long(&mut self, key: &[u8], write: impl FnOnce(&mut Vec<u8>)) -> Option<u16> {
        self.long.get(key).copied().or_else(|| {
            let index = self.next_index()?;
            self.long.insert(key.into(), index);
            write(&mut self.page);
            Some(index)
        })
    }

    /// With the first `sample` values of a chunk in it, the entries to expect, or None if a dictionary will not pay.
    pub fn expected_len(&self, sample: usize, is_text: bool) -> Option<usize> {
        let repeats = sample - self.len();
        if sample < LEAST_SAMPLE || repeats * 4 >= sample {
            return Some(self.len());
        }
        // Among n values drawn from d, about n² / 2d repeat. Text is slow to compress, so any d that fits is worth it.
        let distinct = (is_text && repeats >= LEAST_SAMPLE).then(|| sample * sample / (2 * repeats))?;
        (distinct <= MOST_ENTRIES && distinct * self.page.len() / self.len() <= MOST_BYTES).then_some(distinct)
    }

    /// An empty one with room for `len` entries like these.
    pub fn with_room_for(&self, len: usize) -> Self {
        let mut empty = Self::default();
        empty.short.reserve(len * self.short.len() / self.len());
        empty
    }
}
