//! A cloud's bucket and the client that reaches it.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::TryStreamExt;
use lakegate_error::{Code, Error, Result};
use object_store::{
    GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt,
    list::{PaginatedListOptions, PaginatedListStore},
    path::Path,
    signer::Signer,
};

use super::{
    Cloud,
    failure::{self, explain, is_missing_object},
};
use crate::{Backend, Bucket, odd_keys, runtime::Runtime};

pub(super) trait Client: ObjectStore + PaginatedListStore + Signer {}

impl<C: ObjectStore + PaginatedListStore + Signer> Client for C {}

pub(super) struct CloudBucket<C> {
    cloud: &'static Cloud,
    /// Its scheme and name.
    url: String,
    client: Arc<C>,
    /// A client whose puts never overwrite, for a cloud that has its own header for that.
    pub creating: Option<Arc<dyn ObjectStore>>,
    runtime: Arc<Runtime>,
    /// Whether the server has been seen to refuse a second put-if-absent.
    is_probed: AtomicBool,
}

impl<C> CloudBucket<C> {
    pub fn new(cloud: &'static Cloud, url: String, client: C, runtime: &Arc<Runtime>) -> Self {
        Self {
            cloud,
            url,
            client: client.into(),
            creating: None,
            runtime: runtime.clone(),
            is_probed: AtomicBool::new(false),
        }
    }
}

impl<C: Client> Backend for CloudBucket<C> {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        self.client.clone()
    }

    fn creating_objects(&self) -> Option<&dyn ObjectStore> {
        self.creating.as_deref()
    }

    fn takes_suffix_ranges(&self) -> bool {
        self.cloud.takes_suffix_ranges
    }

    fn put_if_absent_hint(&self) -> &'static str {
        self.cloud.put_if_absent_hint
    }

    fn calls_at_once(&self) -> usize {
        32
    }

    fn as_bucket(&self) -> Option<&dyn Bucket> {
        Some(self)
    }

    fn probe_once(&self, probe: &dyn Fn() -> Result<()>) -> Result<()> {
        if !self.is_probed.load(Ordering::Relaxed) {
            probe()?;
            self.is_probed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn signed_url(&self, key: &Path, expiry: Duration) -> object_store::Result<Option<String>> {
        self.runtime.wait(self.client.signed_url(reqwest::Method::GET, key, expiry)).map(|url| Some(url.into()))
    }

    fn is_missing_object(&self, error: &object_store::Error) -> bool {
        is_missing_object(error)
    }

    fn is_conflict(&self, error: &object_store::Error) -> bool {
        failure::is_conflict(error)
    }

    fn explain(&self, doing: String, error: &object_store::Error) -> Error {
        explain(self.cloud, doing, error)
    }
}

impl<C: Client> Bucket for CloudBucket<C> {
    fn url(&self, key: &str) -> String {
        format!("{}/{key}", self.url)
    }

    fn object(&self, key: &str) -> Result<Option<ObjectMeta>> {
        let Some(path) = odd_keys::exact(key).filter(|_| !key.is_empty() && !key.ends_with('/')) else {
            return Ok(None);
        };
        match self.runtime.wait(self.client.head(&path)) {
            Ok(object) => Ok(Some(object)),
            Err(cause) if is_missing_object(&cause) => Ok(None),
            Err(cause) => Err(self.explain(format!("read {}", self.url(key)), &cause)),
        }
    }

    fn each_object(&self, start: &str, visit: &mut dyn FnMut(ObjectMeta) -> Result<()>) -> Result<()> {
        let mut page_token = None;
        loop {
            let options = PaginatedListOptions { page_token, ..PaginatedListOptions::default() };
            let page = self.runtime.wait(self.client.list_paginated(Some(start), options));
            let page = page.map_err(|cause| self.explain(format!("list {}", self.url(start)), &cause))?;
            for object in page.result.objects {
                visit(ObjectMeta { location: odd_keys::unmarked(object.location), ..object })?;
            }
            page_token = page.page_token;
            if page_token.is_none() {
                return Ok(());
            }
        }
    }

    fn download(&self, object: &ObjectMeta, to: &mut dyn Write) -> Result<()> {
        let url = self.url(object.location.as_ref());
        if odd_keys::is_unreachable(&object.location) {
            let cause = "its key starts with a slash, or has a control character or a folder named . or ..";
            return Err(Error::storage(format!("read {url}"), cause)
                .with_hint("copy it to a plain key, or leave it out with a glob"));
        }
        let failed = |cause| match cause {
            object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. } => {
                Error::cannot(Code::InputChanged, format!("read {url}"), "it changed while it was being loaded")
                    .with_hint("load it again")
            }
            cause => self.explain(format!("read {url}"), &cause),
        };
        let options = GetOptions { if_match: object.e_tag.clone(), ..GetOptions::default() };
        self.runtime.wait(async {
            let mut pieces = self.client.get_opts(&object.location, options).await.map_err(failed)?.into_stream();
            while let Some(piece) = pieces.try_next().await.map_err(failed)? {
                to.write_all(&piece)
                    .map_err(|cause| Error::storage(format!("copy {url} to a temporary file"), cause))?;
            }
            Ok(())
        })
    }
}
