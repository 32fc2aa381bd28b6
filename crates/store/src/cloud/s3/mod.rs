//! The backend for Amazon S3 and the servers that speak it.

mod credentials;
mod profile;
mod settings;
mod sign_in;
#[cfg(test)]
mod testing;
mod variables;

use std::sync::Arc;

use lakegate_error::Result;

use super::{S3, bucket::CloudBucket, failure, http};
use crate::{Bucket, StorageOptions, runtime::Runtime};
pub(super) use settings::endpoint;

pub(crate) fn connect(name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
    S3.check_bucket(name, "s3://bucket/folder")?;
    variables::check_names(options)?;
    let client =
        settings::builder(name, &variables::variables(options))?.build().map_err(|cause| S3.unusable(cause))?;
    Ok(Arc::new(CloudBucket::new(&S3, format!("s3://{name}"), client, runtime)))
}
