//! Alibaba Cloud's OSS and Tencent Cloud's COS. They speak S3, but for a put-if-absent header of their own.

use std::sync::Arc;

use lakegate_error::{Result, error};
use object_store::{
    ClientOptions, HeaderMap, HeaderValue,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
};

use super::{Cloud, LONGEST_SILENCE, RETRIES, bucket::CloudBucket, http::Connector, s3};
use crate::{Bucket, StorageOptions, runtime::Runtime};

struct Dialect {
    cloud: Cloud,
    scheme: &'static str,
    forbid_overwrite: &'static str,
    /// What stands before and after the region in a host's name.
    host: (&'static str, &'static str),
}

const NO_VERSIONING: &str =
    "its put-if-absent is void in a bucket that has or had versioning; use one that never had it";

const OSS: Dialect = Dialect {
    cloud: Cloud {
        name: "OSS",
        prefixes: &["OSS_", "ALIBABA_CLOUD_"],
        endpoint_variable: "OSS_ENDPOINT",
        credentials: "OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET",
        put_if_absent_hint: NO_VERSIONING,
        takes_suffix_ranges: false,
    },
    scheme: "oss",
    forbid_overwrite: "x-oss-forbid-overwrite",
    host: ("oss-", ".aliyuncs.com"),
};

const COS: Dialect = Dialect {
    cloud: Cloud {
        name: "COS",
        prefixes: &["COS_", "TENCENTCLOUD_"],
        endpoint_variable: "COS_ENDPOINT",
        credentials: "TENCENTCLOUD_SECRET_ID and TENCENTCLOUD_SECRET_KEY",
        put_if_absent_hint: NO_VERSIONING,
        takes_suffix_ranges: false,
    },
    scheme: "cosn",
    forbid_overwrite: "x-cos-forbid-overwrite",
    host: ("cos.", ".myqcloud.com"),
};

pub(crate) fn connect_oss(name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
    OSS.connect(name, options, runtime)
}

pub(crate) fn connect_cos(name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
    COS.connect(name, options, runtime)
}

impl Dialect {
    fn canonical(&self, name: &str) -> Option<String> {
        let name = match self.cloud.prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name) {
            "ACCESS_KEY_ID" | "SECRET_ID" => "id",
            "ACCESS_KEY_SECRET" | "SECRET_ACCESS_KEY" | "SECRET_KEY" => "secret",
            "SESSION_TOKEN" | "SECURITY_TOKEN" | "TOKEN" => "token",
            "ENDPOINT" => "endpoint",
            "REGION" | "REGION_ID" => "region",
            _ => return None,
        };
        Some(name.into())
    }

    fn connect(&'static self, name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
        let Self { cloud, scheme, forbid_overwrite, host: (before, after) } = self;
        cloud.check_bucket(name, &format!("{scheme}://bucket/folder"))?;
        let settings =
            cloud.settings(options, |name| self.canonical(name), |name| ["id", "secret", "token"].contains(&name))?;
        let (id, secret) = settings.get("id").zip(settings.get("secret")).ok_or_else(|| cloud.no_credentials())?;
        let region = settings.get("region").map(|region| region.trim_start_matches(before));
        let given = settings.get("endpoint").cloned().or(region.map(|region| format!("{before}{region}{after}")));
        let given = given.ok_or_else(|| {
            error!(
                InvalidStorageSettings,
                "set {endpoint} or {prefix}REGION",
                endpoint = cloud.endpoint_variable,
                prefix = cloud.prefixes[0]
            )
        })?;
        let endpoint =
            s3::endpoint(&if given.contains("://") { given } else { format!("https://{given}") }, Some(name))?;
        let in_host = endpoint.domain().and_then(|host| host.strip_suffix(after)?.rsplit_once(before));
        let region = region.or(in_host.map(|(_, region)| region.trim_end_matches("-internal"))).unwrap_or("us-east-1");
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(Connector { longest_silence: LONGEST_SILENCE })
            .with_retry(RETRIES)
            .with_bucket_name(name)
            .with_region(region)
            .with_endpoint(endpoint.as_str().trim_end_matches('/'))
            .with_virtual_hosted_style_request(endpoint.domain().is_some())
            .with_config(Key::DisableBulkDelete, "true")
            .with_access_key_id(id)
            .with_secret_access_key(secret);
        if let Some(token) = settings.get("token") {
            builder = builder.with_token(token);
        }
        let client = |headers| {
            let options = ClientOptions::new().with_timeout_disabled().with_allow_http(endpoint.scheme() == "http");
            builder
                .clone()
                .with_client_options(options.with_default_headers(headers))
                .build()
                .map_err(|cause| cloud.unusable(cause))
        };
        let (mut bucket, mut headers) = (
            CloudBucket::new(cloud, format!("{scheme}://{name}"), client(HeaderMap::new())?, runtime),
            HeaderMap::new(),
        );
        headers.insert(*forbid_overwrite, HeaderValue::from_static("true"));
        bucket.creating = Some(Arc::new(client(headers)?));
        Ok(Arc::new(bucket))
    }
}
