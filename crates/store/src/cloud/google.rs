//! Google Cloud Storage.

use std::sync::Arc;

use lakegate_error::Result;
use object_store::{
    ClientOptions,
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key},
};

use super::{Cloud, LONGEST_SILENCE, RETRIES, bucket::CloudBucket, http::Connector, is_on};
use crate::{Bucket, StorageOptions, runtime::Runtime};

const GOOGLE: Cloud = Cloud {
    name: "Google Cloud Storage",
    prefixes: &["GOOGLE_"],
    endpoint_variable: "GOOGLE_BASE_URL",
    credentials: "GOOGLE_APPLICATION_CREDENTIALS, GOOGLE_SERVICE_ACCOUNT_KEY or GOOGLE_USE_METADATA_SERVICE=true",
    put_if_absent_hint: "use a server that honours x-goog-if-generation-match",
    takes_suffix_ranges: true,
};
const METADATA_SERVICE: &str = "google_use_metadata_service";
const CREDENTIALS: [Key; 4] =
    [Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials, Key::BearerToken];
/// What `gcloud auth application-default login` writes, under the home folder.
const SIGNED_IN: &str = ".config/gcloud/application_default_credentials.json";

fn canonical(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    match name.trim_start_matches("google_") {
        "use_metadata_service" => Some(METADATA_SERVICE.into()),
        _ => name.parse::<Key>().ok().map(|key| key.as_ref().into()),
    }
}

pub(crate) fn connect(name: &str, options: &StorageOptions, runtime: &Arc<Runtime>) -> Result<Arc<dyn Bucket>> {
    GOOGLE.check_bucket(name, "gs://bucket/folder")?;
    let is_credential = |name: &str| CREDENTIALS.iter().any(|key| key.as_ref() == name);
    let settings = GOOGLE.settings(options, canonical, is_credential)?;
    let is_signed_in =
        || std::env::var_os("HOME").is_some_and(|home| std::path::Path::new(&home).join(SIGNED_IN).exists());
    let is_chosen = [METADATA_SERVICE, Key::SkipSignature.as_ref()].iter().any(|name| is_on(&settings, name));
    // A client that is given none would ask the metadata service.
    if !(settings.keys().any(|name| is_credential(name)) || is_chosen || is_signed_in()) {
        return Err(GOOGLE.no_credentials());
    }
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_client_options(ClientOptions::new().with_timeout_disabled().with_allow_http(true))
        .with_http_connector(Connector { longest_silence: LONGEST_SILENCE })
        .with_retry(RETRIES);
    for (key, value) in settings.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value))) {
        builder = builder.with_config(key, value);
    }
    let builder = builder.with_bucket_name(name).with_config(Key::DisableBulkDelete, "true");
    let client = builder.build().map_err(|cause| GOOGLE.unusable(cause))?;
    Ok(Arc::new(CloudBucket::new(&GOOGLE, format!("gs://{name}"), client, runtime)))
}
