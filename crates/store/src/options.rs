//! Credentials, endpoints and the other settings of object stores.

use std::{collections::BTreeMap, ffi::OsString};

/// How the names of the environment variables start that some backend reads.
pub(crate) const VARIABLE_PREFIXES: [&str; 7] =
    ["AWS_", "AZURE_", "GOOGLE_", "OSS_", "ALIBABA_CLOUD_", "COS_", "TENCENTCLOUD_"];

pub(crate) type Settings = BTreeMap<String, String>;

/// It has no `Debug`, since it holds secrets. The default has no setting, whatever the environment says.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StorageOptions {
    pub(crate) environment: Settings,
    /// By names in upper case.
    pub(crate) explicit: Settings,
}

impl StorageOptions {
    /// The settings that environment variables give now.
    pub fn from_env() -> Self {
        let text = |(key, value): (OsString, OsString)| {
            Some((key.into_string().ok()?, value.into_string().ok()?.trim().to_owned()))
        };
        let is_setting = |(key, value): &(String, String)| {
            !value.is_empty() && VARIABLE_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        };
        Self {
            environment: std::env::vars_os().filter_map(text).filter(is_setting).collect(),
            explicit: Settings::new(),
        }
    }

    /// Adds options that override the environment. As in delta-rs's `storage_options`, a name may be in any case and
    /// may leave out its prefix: `AWS_ENDPOINT_URL`, `aws_endpoint_url` and `endpoint` are one option. An empty value unsets one.
    pub fn with(mut self, options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        for (name, value) in options {
            self.explicit.insert(name.as_ref().trim().to_ascii_uppercase(), value.as_ref().trim().to_owned());
        }
        self
    }
}
