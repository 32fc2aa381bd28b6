//! What differs from one kind of storage to the next.

use std::{error::Error as Cause, io::Write, iter::successors, path::PathBuf, sync::Arc, time::Duration};

use lakegate_error::{Error, Result};
use object_store::{
    Error as StoreError, ObjectMeta, ObjectStore,
    client::{HttpError, HttpErrorKind},
    path::Path,
};

pub trait Backend: Send + Sync {
    fn objects(&self) -> Arc<dyn ObjectStore>;

    /// Set if the files are on local disk, where they are streamed without the object store.
    fn local_folder(&self) -> Option<&LocalFolder> {
        None
    }

    fn as_bucket(&self) -> Option<&dyn Bucket> {
        None
    }

    /// A client whose plain put is a put-if-absent, if the usual one has none.
    fn creating_objects(&self) -> Option<&dyn ObjectStore> {
        None
    }

    /// Whether a request can ask for the last bytes of an object.
    fn takes_suffix_ranges(&self) -> bool {
        true
    }

    /// What to do about a server that ignores put-if-absent.
    fn put_if_absent_hint(&self) -> &'static str {
        "use a server that has conditional writes"
    }

    /// How many calls to have under way where they only wait on storage.
    fn calls_at_once(&self) -> usize {
        16
    }

    /// Runs `probe` until it has passed once, if some servers of this kind ignore put-if-absent.
    fn probe_once(&self, _probe: &dyn Fn() -> Result<()>) -> Result<()> {
        Ok(())
    }

    /// A URL from which anyone can `GET` the object until it expires, if the backend has such URLs.
    fn signed_url(&self, _key: &Path, _expiry: Duration) -> object_store::Result<Option<String>> {
        Ok(None)
    }

    fn is_missing_object(&self, error: &StoreError) -> bool {
        matches!(error, StoreError::NotFound { .. })
    }

    /// Whether an `AlreadyExists` stands for a clash with another request, and not for an object that is there.
    fn is_conflict(&self, _error: &StoreError) -> bool {
        false
    }

    /// An error that says whether waiting can help, and holds no secret. `doing` completes "cannot ...".
    fn explain(&self, doing: String, error: &StoreError) -> Error {
        unanswered(doing, error, "check the network, and try again")
    }
}

/// A bucket of a cloud's object store. Keys are whole, and may be ones that no table could name.
pub trait Bucket: Backend {
    fn url(&self, key: &str) -> String;

    fn object(&self, key: &str) -> Result<Option<ObjectMeta>>;

    /// Visits every object whose key starts with this text.
    fn each_object(&self, start: &str, visit: &mut dyn FnMut(ObjectMeta) -> Result<()>) -> Result<()>;

    /// Copies an object as it was when it was listed.
    fn download(&self, object: &ObjectMeta, to: &mut dyn Write) -> Result<()>;
}

pub struct LocalFolder {
    pub path: PathBuf,
    /// Whether it was there when the store was opened.
    pub existed: bool,
}

/// The caller's own object store.
pub(crate) struct Custom(pub Arc<dyn ObjectStore>);

impl Backend for Custom {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        self.0.clone()
    }

    /// It gets its calls in order, so that a test can repeat a run.
    fn calls_at_once(&self) -> usize {
        1
    }
}

/// Explains a request that no server answered. `hint` goes with a transient failure.
pub(crate) fn unanswered(doing: String, error: &StoreError, hint: &str) -> Error {
    let causes = || successors(Some(error as &dyn Cause), |&cause| cause.source());
    let root = causes().last().unwrap_or(error).to_string();
    let is_permanent = match causes().find_map(|cause| cause.downcast_ref::<HttpError>()) {
        Some(http) => http.kind() == HttpErrorKind::InvalidRequest || root.contains("certificate"),
        None => {
            !matches!(error, StoreError::Generic { .. })
                || causes().any(|cause| cause.is::<object_store::path::Error>())
        }
    };
    if is_permanent { Error::storage(doing, root) } else { Error::unavailable(doing, root).with_hint(hint) }
}
