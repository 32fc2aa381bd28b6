//! The backends for object stores. They share one bucket, and differ in how its client is made.

pub(crate) mod azure;
mod bucket;
mod failure;
pub(crate) mod google;
mod http;
pub(crate) mod s3;
pub(crate) mod s3_like;

use std::time::Duration;

use lakegate_error::{Error, Result, error};
use object_store::{BackoffConfig, RetryConfig};

use crate::{
    StorageOptions,
    options::{Settings, VARIABLE_PREFIXES},
};

/// A request has no time limit of its own, since an object can be of any size. Silence has.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(3), base: 3.0 },
    max_retries: 6,
    retry_timeout: Duration::from_secs(45),
};

/// What messages say of a cloud, and what its servers can do.
struct Cloud {
    name: &'static str,
    /// What the names of its variables start with.
    prefixes: &'static [&'static str],
    endpoint_variable: &'static str,
    credentials: &'static str,
    put_if_absent_hint: &'static str,
    takes_suffix_ranges: bool,
}

const S3: Cloud = Cloud {
    name: "S3",
    prefixes: &["AWS_"],
    endpoint_variable: "AWS_ENDPOINT_URL",
    credentials: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile",
    put_if_absent_hint: "use a server that honours If-None-Match, as Amazon S3 and MinIO do",
    takes_suffix_ranges: true,
};

impl Cloud {
    fn check_bucket(&self, name: &str, example: &str) -> Result<()> {
        if !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_".contains(letter)) {
            return Ok(());
        }
        // It is not quoted, as older Hadoop URLs have the secret key here.
        Err(error!(
            InvalidLocation,
            "a URL of {cloud} starts with a bucket's name, as in {example}",
            cloud = self.name,
            example
        )
        .with_hint(format!("keys and the server's address go in {}* variables", self.prefixes[0])))
    }

    fn is_own(&self, name: &str) -> bool {
        self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// The explicit options, but for those of other clouds.
    fn explicit<'o>(&self, options: &'o StorageOptions) -> impl Iterator<Item = (&'o String, &'o String)> {
        options
            .explicit
            .iter()
            .filter(|(name, _)| self.is_own(name) || !VARIABLE_PREFIXES.iter().any(|it| name.starts_with(it)))
    }

    /// Its settings, by the names that `canonical` gives. Explicit credentials displace all of the environment's.
    fn settings(
        &self,
        options: &StorageOptions,
        canonical: impl Fn(&str) -> Option<String>,
        is_credential: impl Fn(&str) -> bool,
    ) -> Result<Settings> {
        let known = |(name, value): (&String, &String)| {
            Ok((
                canonical(name)
                    .ok_or_else(|| error!(InvalidStorageSettings, "there is no storage option {name}", name))?,
                value.clone(),
            ))
        };
        let explicit: Settings = self.explicit(options).map(known).collect::<Result<_>>()?;
        let mut settings: Settings =
            options.environment.iter().filter(|it| self.is_own(it.0)).filter_map(|it| known(it).ok()).collect();
        if explicit.keys().any(|name| is_credential(name)) {
            settings.retain(|name, _| !is_credential(name));
        }
        settings.extend(explicit);
        settings.retain(|_, value| !value.is_empty());
        Ok(settings)
    }

    fn no_credentials(&self) -> Error {
        error!(InvalidStorageSettings, "there are no credentials for {cloud}", cloud = self.name)
            .with_hint(format!("set {}", self.credentials))
    }

    fn unusable(&self, cause: object_store::Error) -> Error {
        error!(
            InvalidStorageSettings,
            "the {prefix}* settings cannot be used: {cause}",
            prefix = self.prefixes[0],
            cause
        )
    }
}

fn is_on(settings: &Settings, name: &str) -> bool {
    settings.get(name).is_some_and(|value| ["true", "1", "yes", "on"].contains(&value.to_ascii_lowercase().as_str()))
}
