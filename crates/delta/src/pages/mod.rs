//! Encodes Parquet's pages straight from Arrow's buffers.
//!
//! The `parquet` crate writes the page headers and the footer. docs/architecture.md says why it does no more.

mod bounds;
mod chunk;
mod compression;
mod dictionary;
mod levels;
mod packing;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use chunk::ColumnChunk;
pub(crate) use compression::Compressor;
pub(crate) use levels::each_leaf;
