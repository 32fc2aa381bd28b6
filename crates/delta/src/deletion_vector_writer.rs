//! Marks rows of data files as deleted.

use std::collections::BTreeMap;

use lakegate_error::{Error, Result};
use lakegate_store::Store;
use roaring::RoaringTreemap;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{
    AddFile,
    deletion_vector::{DeletionVector, PORTABLE_MAGIC},
};

const FORMAT: u8 = 1;

/// Writes one file with a vector for each of these data files, which has all of its deleted positions. It gives that
/// file's path, and the actions that put the data files back with their vectors.
pub fn write_deletion_vectors(store: &Store, files: Vec<(AddFile, RoaringTreemap)>) -> Result<(String, Vec<AddFile>)> {
    let (id, mut content, mut adds) = (Uuid::new_v4(), vec![FORMAT], Vec::new());
    for (file, mut positions) in files {
        let mut bitmap = PORTABLE_MAGIC.to_le_bytes().to_vec();
        positions.optimize();
        positions.serialize_into(&mut bitmap).map_err(|cause| Error::storage("encode a deletion vector", cause))?;
        let too_large = |cause| Error::storage("write the deletion vectors", cause);
        let [offset, size] = [content.len(), bitmap.len()].map(|length| i32::try_from(length).map_err(too_large));
        let (offset, size_in_bytes) = (Some(offset? as u32), size? as u32);
        let mut crc = flate2::Crc::new();
        crc.update(&bitmap);
        content.extend([&size_in_bytes.to_be_bytes()[..], &bitmap, &crc.sum().to_be_bytes()].concat());
        let (storage_type, path_or_inline_dv) = ("u".into(), z85::encode(id.as_bytes()));
        let vector =
            DeletionVector { storage_type, path_or_inline_dv, offset, size_in_bytes, cardinality: positions.len() };
        adds.push(AddFile {
            deletion_vector: Some(vector),
            stats: file.stats.as_deref().map(with_wide_bounds),
            ..file
        });
    }
    let path = format!("deletion_vector_{id}.bin");
    store.put(&path, content.into()).map(|()| (path, adds))
}

/// A deleted row may have been the least or the greatest.
fn with_wide_bounds(statistics: &str) -> String {
    // Raw values keep every digit of a decimal.
    let mut keys: BTreeMap<String, &RawValue> = serde_json::from_str(statistics).unwrap_or_default();
    keys.insert("tightBounds".into(), RawValue::FALSE);
    serde_json::to_string(&keys).expect("it was read from JSON")
}
