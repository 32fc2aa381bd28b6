//! How a format hands its records to the validator.

use super::BatchBuilder;

/// Reads the records of one format. It is called once for each batch, on many threads.
///
/// A decoder says what a record contains, and never whether that is valid. For each record it fills a
/// [`Record`](crate::Record) with typed values and calls [`BatchBuilder::push`], or else calls
/// [`BatchBuilder::push_unreadable`]. Both take the record's range in [`BatchBuilder::bytes`]. Those bytes are what the
/// quarantine keeps, and a replay gives them back as [`Body::Records`](crate::Body::Records). So a record must be
/// readable alone: put whatever else that takes, such as a header or a writer's schema, in the decoder, which is stored
/// with the input.
///
/// A new column gets the type that the input [declares](crate::Input::declared), or else one inferred from its values.
///
/// A chunk can be decoded several times, and must give the same records each time.
/// `tests/decoder/toy.rs` is an example.
pub trait Decoder {
    /// Decodes from offset `from` until the builder [is full](BatchBuilder::is_full), and returns the offset at which
    /// it stopped. [`BatchBuilder::each_record`] does that for lines, and for records that are already apart.
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError>;

    /// The byte by which the lines of a text are counted.
    fn line_end(&self) -> u8 {
        b'\n'
    }
}

/// Why a decoder gives up on a whole chunk.
#[derive(Debug, Clone, Copy)]
pub enum DecodeError {
    /// This line is not UTF-8, which puts the encoding of the whole input in doubt.
    NotUtf8(u64),
    /// A value's meaning depends on the rest of the file, which must be scanned first.
    NeedsScan,
}
