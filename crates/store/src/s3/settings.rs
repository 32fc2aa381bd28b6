//! From `AWS_*` variables and a profile to an S3 client.

use std::{sync::Arc, time::Duration};

use lakegate_error::{Result, error};
use lakegate_rules::parse_duration;
use object_store::{
    BackoffConfig, ClientOptions, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
};
use url::Url;

use super::{
    http::Connector,
    profile::{Profile, ProfileKeys},
};
use crate::options::Settings;

/// A request has no time limit of its own, since an object can be of any size. Silence has.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(3), base: 3.0 },
    max_retries: 6,
    retry_timeout: Duration::from_secs(45),
};

pub(super) fn builder(bucket: &str, variables: &Settings) -> Result<AmazonS3Builder> {
    let profile = Profile::named_by(variables);
    let shared = match profile.read()? {
        None if profile.name != "default" => {
            return Err(error!(
                InvalidStorageSettings,
                "AWS_PROFILE names {name}, and there is no such profile",
                name = profile.name
            )
            .with_hint("look in ~/.aws/config and ~/.aws/credentials"));
        }
        found => found.unwrap_or_default(),
    };
    let first = |names: &[&str]| names.iter().find_map(|name| variables.get(*name).or_else(|| shared.get(*name)));
    let is = |name: &str, value: &str| variables.get(name).is_some_and(|given| given.eq_ignore_ascii_case(value));

    let longest_silence = variables.get("AWS_READ_TIMEOUT").map_or(Some(LONGEST_SILENCE), |text| parse_duration(text));
    let longest_silence = longest_silence
        .ok_or_else(|| error!(InvalidStorageSettings, "AWS_READ_TIMEOUT is not a duration such as 90s or 2m"))?;
    let mut builder = AmazonS3Builder::new()
        .with_client_options(ClientOptions::new().with_timeout_disabled())
        .with_http_connector(Connector { longest_silence })
        .with_retry(RETRIES);
    for (name, value) in variables {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    if let Some(region) = first(&["AWS_REGION", "AWS_DEFAULT_REGION", "region"]) {
        builder = builder.with_region(region);
    }
    if let Some(given) = first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "endpoint_url"]) {
        let url = endpoint(given, is("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true").then_some(bucket))?;
        if url.scheme() == "http" && is("AWS_ALLOW_HTTP", "false") {
            return Err(error!(
                InvalidStorageSettings,
                "the S3 endpoint {url} is not HTTPS, and AWS_ALLOW_HTTP is false"
            ));
        }
        let allow_http = url.scheme() == "http";
        builder = builder.with_config(Key::S3Endpoint, url.as_str().trim_end_matches('/')).with_allow_http(allow_http);
    }
    // Not every server has the call that deletes many objects, and we delete one at a time.
    builder = builder.with_bucket_name(bucket).with_config(Key::DisableBulkDelete, "true");

    let has = |names: &[&str]| names.iter().all(|name| variables.contains_key(*name));
    let in_profile = |name: &str| shared.contains_key(name);
    if has(&["AWS_ACCESS_KEY_ID"]) != has(&["AWS_SECRET_ACCESS_KEY"]) {
        return Err(error!(
            InvalidStorageSettings,
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together, and only one is set"
        ));
    }
    if has(&["AWS_ACCESS_KEY_ID"]) || has(&["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"]) {
        return Ok(builder);
    }
    if is("AWS_SKIP_SIGNATURE", "true") {
        return Ok(builder.with_access_key_id("").with_secret_access_key(""));
    }
    if let (Some(role), Some(token)) = (shared.get("role_arn"), shared.get("web_identity_token_file")) {
        return Ok(builder.with_config(Key::RoleArn, role).with_config(Key::WebIdentityTokenFile, token));
    }
    // A profile that names a role must not act with the keys that were meant only to assume it.
    if let Some(setting) = ["role_arn", "sso_session", "sso_start_url"].into_iter().find(|name| in_profile(name)) {
        let name = &profile.name;
        return Err(error!(
            UnsupportedSetting,
            "the AWS profile {name} signs in with {setting}, which lakegate cannot", name
        )
        .with_hint(format!(
            "use a profile with: credential_process = aws configure export-credentials --profile {name}"
        )));
    }
    if in_profile("aws_access_key_id") || in_profile("credential_process") {
        return Ok(builder.with_credentials(Arc::new(ProfileKeys::new(profile)?)));
    }
    if has(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"])
        || has(&["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"])
    {
        return Ok(builder);
    }
    if is("AWS_EC2_METADATA_DISABLED", "false") {
        let service = variables.get("AWS_EC2_METADATA_SERVICE_ENDPOINT").into_iter();
        return Ok(service.fold(builder, |builder, url| builder.with_metadata_endpoint(url.trim_end_matches('/'))));
    }
    Err(error!(InvalidStorageSettings, "there are no credentials for s3://{bucket}").with_hint(
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE\n\
         to use an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false\n\
         for a public bucket, set AWS_SKIP_SIGNATURE=true",
    ))
}

/// `bucket` is given if it belongs in the host's name.
fn endpoint(given: &str, bucket: Option<&str>) -> Result<Url> {
    // It is not quoted, as it could hold a password.
    let unusable = || {
        error!(InvalidStorageSettings, "the S3 endpoint is not a plain http:// or https:// URL")
            .with_hint("set it as in AWS_ENDPOINT_URL=https://s3.example.com")
    };
    let is_plain =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none();
    let mut url = Url::parse(given).ok().filter(is_plain).ok_or_else(unusable)?;
    if let Some((bucket, host)) = bucket.zip(url.domain())
        && !host.starts_with(&format!("{bucket}."))
    {
        url.set_host(Some(&format!("{bucket}.{host}"))).map_err(|_| unusable())?;
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(config: &str, variables: &[(&str, &str)]) -> Result<AmazonS3Builder> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let files =
            ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, file.path().to_str().unwrap()));
        builder(
            "lake",
            &files.iter().chain(variables).map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        )
    }

    #[test]
    fn variables_beat_the_profile() {
        let config =
            "[default]\nregion=a\nendpoint_url=https://oss.test/\naws_access_key_id=k\naws_secret_access_key=s";
        let variables = [("AWS_DEFAULT_REGION", "b"), ("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true")];
        let builder = configured(config, &variables).unwrap();
        let values = [Key::Region, Key::S3Endpoint].map(|key| builder.get_config_value(&key).unwrap());
        assert_eq!(values, ["b", "https://lake.oss.test"]);
    }

    #[test]
    fn settings_that_cannot_work_are_named() {
        for (config, variables, expected) in [
            ("", &[][..], "no credentials"),
            ("", &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:1")], "no credentials"),
            ("", &[("AWS_SECRET_ACCESS_KEY", "hunter2")], "only one is set"),
            ("", &[("AWS_READ_TIMEOUT", "soon")], "not a duration"),
            ("", &[("AWS_PROFILE", "etl")], "no such profile"),
            ("", &[("AWS_ENDPOINT_URL", "localhost:9000")], "not a plain"),
            ("", &[("AWS_ENDPOINT_URL", "http://me:hunter2@localhost")], "not a plain"),
            ("", &[("AWS_ENDPOINT_URL", "http://localhost"), ("AWS_ALLOW_HTTP", "false")], "not HTTPS"),
            ("[default]\nrole_arn=r\naws_access_key_id=k", &[], "role_arn"),
            ("[default]\ncredential_process=echo hunter2", &[], "printed no keys"),
        ] {
            let message = configured(config, variables).map(drop).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
