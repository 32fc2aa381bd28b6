//! An S3 bucket and the client that reaches it.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::TryStreamExt;
use lakegate_error::{Code, Error, Result, error};
use object_store::{
    GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt,
    aws::AmazonS3,
    list::{PaginatedListOptions, PaginatedListStore},
    path::Path,
    signer::Signer,
};

use super::{
    failure::{self, explain, is_missing_object},
    settings,
    variables::{check_names, variables},
};
use crate::{Backend, Bucket, StorageOptions, odd_keys, runtime::Runtime};

struct S3Bucket {
    name: String,
    client: Arc<AmazonS3>,
    runtime: Arc<Runtime>,
    /// Whether the server has been seen to refuse a second put-if-absent.
    is_probed: AtomicBool,
}

pub(crate) fn connect(name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_".contains(letter)) {
        // It is not quoted, as older Hadoop URLs have the secret key here.
        return Err(error!(InvalidLocation, "an S3 URL starts with a bucket's name, as in s3://bucket/folder")
            .with_hint("keys and the server's address go in AWS_* variables or a profile"));
    }
    check_names(options)?;
    let client = settings::builder(name, &variables(options))?.build().map_err(settings::unusable)?;
    Ok(Arc::new(S3Bucket {
        name: name.into(),
        client: client.into(),
        runtime: runtime.clone(),
        is_probed: AtomicBool::new(false),
    }))
}

impl Backend for S3Bucket {
    fn objects(&self) -> Arc<dyn ObjectStore> {
        self.client.clone()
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
        explain(doing, error)
    }
}

impl Bucket for S3Bucket {
    fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    fn object(&self, key: &str) -> Result<Option<ObjectMeta>> {
        let Some(path) = odd_keys::exact(key).filter(|_| !key.is_empty() && !key.ends_with('/')) else {
            return Ok(None);
        };
        match self.runtime.wait(self.client.head(&path)) {
            Ok(object) => Ok(Some(object)),
            Err(cause) if is_missing_object(&cause) => Ok(None),
            Err(cause) => Err(explain(format!("read {}", self.url(key)), &cause)),
        }
    }

    fn each_object(&self, start: &str, visit: &mut dyn FnMut(ObjectMeta) -> Result<()>) -> Result<()> {
        let mut page_token = None;
        loop {
            let options = PaginatedListOptions { page_token, ..PaginatedListOptions::default() };
            let page = self.runtime.wait(self.client.list_paginated(Some(start), options));
            let page = page.map_err(|cause| explain(format!("list {}", self.url(start)), &cause))?;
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
            cause => explain(format!("read {url}"), &cause),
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
