//! Files on local disk and in object stores, behind one blocking interface.
//!
//! A [`Storage`] owns the settings and the connections. A [`Store`] is one folder in it. Each URL scheme has a
//! [`Backend`], which says how to connect and what each failure means.

mod backend;
mod cloud;
mod disk;
mod file;
mod local;
mod odd_keys;
mod options;
mod private_folder;
mod remote;
mod root;
mod runtime;
mod storage;
mod store;
#[cfg(test)]
mod tests;

pub use backend::{Backend, Bucket};
pub use file::{FileReader, Upload};
pub use object_store::{ObjectMeta, ObjectStore};
pub use options::StorageOptions;
pub use private_folder::PrivateFolder;
pub use runtime::Runtime;
pub use storage::Storage;
pub use store::{Store, StoredFile};
