//! The backend for paths and `file:` URLs.

use std::{
    path::{Component, PathBuf},
    sync::Arc,
};

use lakegate_error::{Result, error};
use object_store::{ObjectStore, local::LocalFileSystem};

use crate::backend::{Backend, LocalFolder};

pub(crate) struct Disk(pub LocalFolder);

impl Disk {
    /// The folder need not exist.
    pub fn at(location: &str) -> Result<Self> {
        resolve(location).map(|path| Self(LocalFolder { existed: path.exists(), path }))
    }
}

impl Backend for Disk {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        Arc::new(LocalFileSystem::new().with_fsync(true))
    }

    fn local_folder(&self) -> Option<&LocalFolder> {
        Some(&self.0)
    }
}

/// The absolute form of a location.
fn resolve(location: &str) -> Result<PathBuf> {
    let invalid = |cause: String| {
        error!(InvalidLocation, "'{table}' cannot be a table's location: {cause}", table = location, cause)
    };
    let is_scheme = |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-".contains(letter));
    let path = match location.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
        None => PathBuf::from(location),
        Some((scheme, _)) if scheme.eq_ignore_ascii_case("file") => {
            let path = url::Url::parse(location).ok().and_then(|url| url.to_file_path().ok());
            path.ok_or_else(|| invalid("it names no local path".into()))?
        }
        Some((scheme, _)) => {
            let error =
                error!(UnsupportedStorage, "{table}: tables at {scheme}:// are not supported", table = location);
            return Err(error.with_hint(
                "give a path on local disk or a URL with s3, az, abfss, gs, oss or cosn; for another store that speaks S3, set AWS_ENDPOINT_URL",
            ));
        }
    };
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).map_err(|cause| invalid(cause.to_string()))?.components() {
        if component == Component::ParentDir {
            // After a symbolic link, `..` is the parent of where the link leads.
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    if resolved.is_file() { Err(invalid("it is a file, not a folder".into())) } else { Ok(resolved) }
}
