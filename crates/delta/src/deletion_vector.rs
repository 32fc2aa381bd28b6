//! Deletion vectors: the rows of a data file that no longer count.

use std::{error::Error as StdError, io::Read};

use lakegate_error::{Error, Result};
use lakegate_store::Store;
use parquet::file::reader::ChunkReader;
use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{locate, location::encode_uri};

pub(crate) const PORTABLE_MAGIC: u32 = 1_681_511_377;
const NATIVE_MAGIC: u32 = 1_681_511_376;
const ENCODED_UUID_LENGTH: usize = 20;
/// A file starts with the byte that gives its format.
const FIRST_OFFSET: u32 = 1;

type Fallible<T> = Result<T, Box<dyn StdError>>;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub(crate) storage_type: String,
    pub(crate) path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<u32>,
    pub(crate) size_in_bytes: u32,
    /// How many rows it deletes.
    pub cardinality: u64,
}

impl DeletionVector {
    /// With a file's path, this names a logical file.
    pub fn unique_id(&self) -> String {
        let offset = self.offset.map(|offset| format!("@{offset}")).unwrap_or_default();
        format!("{}{}{offset}", self.storage_type, self.path_or_inline_dv)
    }

    /// The URI of the file that holds it, or `None` if the log does.
    pub fn uri(&self) -> Result<Option<String>> {
        let text = &self.path_or_inline_dv;
        let relative = || {
            let (prefix, id) = text.split_at_checked(text.len().checked_sub(ENCODED_UUID_LENGTH)?)?;
            let id = Uuid::from_slice(&z85::decode(id).ok()?).ok()?;
            Some(encode_uri(format!("{prefix}/deletion_vector_{id}.bin").trim_start_matches('/')))
        };
        let unreadable = |cause| Error::damaged(format!("read the deletion vector {}", self.unique_id()), cause);
        match self.storage_type.as_str() {
            "i" => Ok(None),
            "p" => Ok(Some(text.clone())),
            "u" => relative().map(Some).ok_or_else(|| unreadable("it names no file")),
            _ => Err(unreadable("its storage type is unknown")),
        }
    }

    /// The positions of the deleted rows.
    pub(crate) fn read(&self, table: &Store) -> Result<RoaringTreemap> {
        let Some(uri) = self.uri()? else {
            let rows = z85::decode(&self.path_or_inline_dv).map_err(Into::into).and_then(|bytes| self.decode(&bytes));
            return rows.map_err(|cause| {
                Error::damaged(format!("read a deletion vector of {}", table.location()), cause.to_string())
            });
        };
        let (store, path) = locate(table, &uri)?;
        self.read_framed(store.reader(&path)?).map_err(|cause| store.failure("read", &path, &*cause))
    }

    /// In a file, the bitmap stands between its size and its checksum.
    fn read_framed(&self, file: impl ChunkReader) -> Fallible<RoaringTreemap> {
        let size = self.size_in_bytes as usize;
        let frame = file.get_bytes(self.offset.unwrap_or(0).max(FIRST_OFFSET).into(), size + 8)?;
        let (stated_size, rest) = frame.split_at(4);
        let (bitmap, checksum) = rest.split_at(size);
        let mut crc = flate2::Crc::new();
        crc.update(bitmap);
        if stated_size != self.size_in_bytes.to_be_bytes() || checksum != crc.sum().to_be_bytes() {
            return Err("the deletion vector is damaged: its size or checksum is wrong".into());
        }
        self.decode(bitmap)
    }

    fn decode(&self, mut bytes: &[u8]) -> Fallible<RoaringTreemap> {
        let rows = match word(&mut bytes)? {
            magic if magic == PORTABLE_MAGIC.to_le_bytes() => RoaringTreemap::deserialize_from(bytes)?,
            magic if magic == NATIVE_MAGIC.to_le_bytes() => decode_native(bytes, u32::from_le_bytes)?,
            magic if magic == NATIVE_MAGIC.to_be_bytes() => decode_native(bytes, u32::from_be_bytes)?,
            _ => return Err("the deletion vector is in an unknown format".into()),
        };
        if rows.len() != self.cardinality {
            return Err(format!("it deletes {} rows, and the log says {}", rows.len(), self.cardinality).into());
        }
        Ok(rows)
    }
}

fn word(bytes: &mut &[u8]) -> std::io::Result<[u8; 4]> {
    let mut word = [0; 4];
    bytes.read_exact(&mut word).map(|()| word)
}

/// The format that came first: a count, and then each 32-bit bitmap after its size.
fn decode_native(mut bytes: &[u8], number: fn([u8; 4]) -> u32) -> Fallible<RoaringTreemap> {
    let mut bitmaps = Vec::new();
    for key in 0..number(word(&mut bytes)?) {
        word(&mut bytes)?;
        bitmaps.push((key, RoaringBitmap::deserialize_from(&mut bytes)?));
    }
    Ok(RoaringTreemap::from_bitmaps(bitmaps))
}
