//! Compressing pages, with no more effort than their column repays.

use bytes::Bytes;
use parquet::errors::Result;
use zstd::zstd_safe::{CParameter, ParamSwitch};

/// The bytes for each value, or the share of the page, that searching for matches must save.
const MATCHES_SAVE_BYTES: usize = 8;
const MATCHES_SAVE_PERCENT: usize = 50;
/// What entropy coding must save.
const CODING_SAVES_PERCENT: usize = 15;
const SAMPLE_BYTES: usize = 2 << 10;

/// Each gives a plain zstd frame.
#[derive(Clone, Copy)]
pub(super) enum Effort {
    Matches,
    /// Entropy coding, with hardly a search. It is three times as fast on ids, hashes and measurements, whose
    /// matches are short.
    Entropy,
    None,
}

/// One for all the columns of a file.
#[derive(Default)]
pub(crate) struct Compressor(zstd::bulk::Compressor<'static>);

impl Compressor {
    pub(super) fn compress(&mut self, page: &[u8], effort: Effort) -> Result<Bytes> {
        let level = match effort {
            Effort::Matches => 1,
            Effort::Entropy | Effort::None => -1000,
        };
        self.0.set_parameter(CParameter::CompressionLevel(level))?;
        self.0.set_parameter(CParameter::MinMatch(7))?;
        let coding = if let Effort::None = effort { ParamSwitch::Disable } else { ParamSwitch::Enable };
        self.0.set_parameter(CParameter::LiteralCompressionMode(coding))?;
        let mut compressed = self.0.compress(page)?;
        compressed.shrink_to_fit();
        Ok(compressed.into())
    }

    /// Compresses a page of this many values, and says which effort suits the next. `effort` suited the last.
    pub(super) fn adapting(&mut self, page: &[u8], values: usize, effort: Option<Effort>) -> Result<(Bytes, Effort)> {
        let Some(effort) = effort else { return self.try_each(page, values) };
        let compressed = self.compress(page, effort)?;
        if let Effort::Matches = effort {
            return Ok((compressed, effort));
        }
        // A column's values may turn from random to repetitive.
        let sample = &page[page.len().saturating_sub(SAMPLE_BYTES)..];
        let expected = self.compress(sample, Effort::Matches)?.len() * page.len() / sample.len();
        let has_turned = expected * 100 <= compressed.len() * (100 - MATCHES_SAVE_PERCENT);
        if has_turned { self.try_each(page, values) } else { Ok((compressed, effort)) }
    }

    fn try_each(&mut self, page: &[u8], values: usize) -> Result<(Bytes, Effort)> {
        let (matched, coded) = (self.compress(page, Effort::Matches)?, self.compress(page, Effort::Entropy)?.len());
        let saved = coded.saturating_sub(matched.len());
        let effort = match () {
            () if saved >= values * MATCHES_SAVE_BYTES || saved * 100 >= coded * MATCHES_SAVE_PERCENT => {
                Effort::Matches
            }
            () if coded * 100 <= page.len() * (100 - CODING_SAVES_PERCENT) => Effort::Entropy,
            () => Effort::None,
        };
        Ok((matched, effort))
    }
}
