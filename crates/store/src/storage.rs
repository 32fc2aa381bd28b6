//! The settings and connections that stores share.

use std::{
    collections::HashMap,
    process,
    sync::{Arc, Mutex},
};

use lakegate_error::{
    Result,
    threads::{available_threads, lock},
};

use crate::{
    Bucket, PrivateFolder, StorageOptions,
    cloud::{azure, google, s3, s3_like},
    runtime::Runtime,
};

/// Makes the client for the bucket of this name.
type Connect = fn(&str, &StorageOptions, &Arc<Runtime>) -> Result<Arc<dyn Bucket>>;

/// Each cloud's URL schemes, the usual one first.
const CLOUDS: [(&[&str], Connect); 6] = [
    (&["s3", "s3a", "s3n"], s3::connect),
    (&["az", "azure"], azure::connect),
    (&["abfss", "abfs", "wasbs"], azure::connect),
    (&["gs", "gcs"], google::connect),
    (&["oss"], s3_like::connect_oss),
    (&["cosn", "cos"], s3_like::connect_cos),
];

/// By process, scheme and name. A forked process must not use its parent's connections.
type Buckets = HashMap<(u32, &'static str, String), Arc<dyn Bucket>>;

/// Clones share their connections, so that a server which opens a table for each request keeps them.
#[derive(Clone)]
pub struct Storage {
    options: Arc<StorageOptions>,
    buckets: Arc<Mutex<Buckets>>,
    /// Drives connections, timers and the parts of uploads. A table on disk never starts it.
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) private_folder: Option<&'static PrivateFolder>,
}

impl Default for Storage {
    fn default() -> Self {
        Self::new(StorageOptions::default())
    }
}

impl Storage {
    pub fn new(options: StorageOptions) -> Self {
        let runtime = Arc::new(Runtime::new("storage", available_threads().min(4)));
        Self { options: Arc::new(options), buckets: Arc::default(), runtime, private_folder: None }
    }

    /// Gives every store this private folder.
    pub fn with_private_folder(self, folder: &'static PrivateFolder) -> Self {
        Self { private_folder: Some(folder), ..self }
    }

    /// The bucket and the key that a cloud's URL names. As in the AWS command line, the key is not percent-decoded.
    pub fn bucket<'a>(&self, url: &'a str) -> Result<Option<(Arc<dyn Bucket>, &'a str)>> {
        let Some((scheme, rest)) = url.split_once("://") else { return Ok(None) };
        let is_named = |schemes: &[&str]| schemes.iter().any(|known| scheme.eq_ignore_ascii_case(known));
        let Some((schemes, connect)) = CLOUDS.into_iter().find(|(schemes, _)| is_named(schemes)) else {
            return Ok(None);
        };
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        let (id, mut buckets) = ((process::id(), schemes[0], name.to_owned()), lock(&self.buckets));
        let bucket = buckets.get(&id).cloned().map_or_else(|| connect(name, &self.options, &self.runtime), Ok)?;
        buckets.insert(id, bucket.clone());
        Ok(Some((bucket, key)))
    }
}
