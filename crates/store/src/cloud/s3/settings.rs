//! From `AWS_*` variables and a profile to an S3 client.

use std::sync::Arc;

use lakegate_error::{Result, error};
use lakegate_rules::parse_duration;
use object_store::{
    ClientOptions,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    client::HttpConnector,
};
use url::Url;

use super::{
    credentials::{CredentialSource, RenewedCredentials},
    http::Connector,
    profile::Profile,
};
use crate::{
    cloud::{LONGEST_SILENCE, RETRIES},
    options::Settings,
};

pub(super) fn builder(bucket: &str, variables: &Settings) -> Result<AmazonS3Builder> {
    let profile = Profile::read(variables)?;
    let first = |names: &[&str], in_profile: &str| {
        names.iter().find_map(|name| variables.get(*name)).map(String::as_str).or_else(|| profile.get(in_profile))
    };
    let is = |name: &str, value: &str| variables.get(name).is_some_and(|given| given.eq_ignore_ascii_case(value));

    let longest_silence = variables.get("AWS_READ_TIMEOUT").map_or(Some(LONGEST_SILENCE), |text| parse_duration(text));
    let longest_silence = longest_silence
        .ok_or_else(|| error!(InvalidStorageSettings, "AWS_READ_TIMEOUT is not a duration such as 90s or 2m"))?;
    let mut builder = AmazonS3Builder::new().with_http_connector(Connector { longest_silence }).with_retry(RETRIES);
    let mut client_options = ClientOptions::new().with_timeout_disabled();
    for (name, value) in variables {
        match name.to_ascii_lowercase().parse() {
            Ok(Key::Client(key)) => client_options = client_options.with_config(key, value),
            Ok(key) => builder = builder.with_config(key, value),
            Err(_) => {}
        }
    }
    let region = first(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region").unwrap_or("us-east-1");
    builder = builder.with_client_options(client_options.clone()).with_region(region);
    // The client knows only the hosts under amazonaws.com.
    let in_china = region.starts_with("cn-").then(|| format!("https://s3.{region}.amazonaws.com.cn"));
    let given = first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"], "endpoint_url");
    if let Some(given) = given.or(in_china.as_deref()) {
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

    // A client that is given no credentials would ask the EC2 metadata service.
    if let CredentialSource::Fixed { key_id, secret } = CredentialSource::choose(variables, &profile)? {
        return Ok(builder.with_access_key_id(key_id).with_secret_access_key(secret));
    }
    // A container's and an instance's credentials come over plain HTTP.
    let http = Connector { longest_silence }
        .connect(&client_options.with_allow_http(true))
        .map_err(|cause| super::S3.unusable(cause))?;
    Ok(builder.with_credentials(Arc::new(RenewedCredentials::new(variables, region, http))))
}

/// `bucket` is given if it belongs in the host's name.
pub(in crate::cloud) fn endpoint(given: &str, bucket: Option<&str>) -> Result<Url> {
    // It is not quoted, as it could hold a password.
    let not_plain = || {
        error!(InvalidStorageSettings, "the S3 endpoint is not a plain http:// or https:// URL")
            .with_hint("set it as in AWS_ENDPOINT_URL=https://s3.example.com")
    };
    let is_plain =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none();
    let mut url = Url::parse(given).ok().filter(is_plain).ok_or_else(not_plain)?;
    if let Some((bucket, host)) = bucket.zip(url.domain())
        && !host.starts_with(&format!("{bucket}."))
    {
        url.set_host(Some(&format!("{bucket}.{host}"))).map_err(|_| not_plain())?;
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use lakegate_error::Code;

    use super::*;
    use crate::cloud::s3::testing::Home;

    fn configured(config: &str, variables: &[(&str, &str)]) -> Result<AmazonS3Builder> {
        builder("lake", &Home::with_config(config).variables(variables))
    }

    #[test]
    fn a_region_in_china_has_its_own_host() {
        let builder = configured("[default]\nregion=cn-north-1", &[("AWS_SKIP_SIGNATURE", "true")]).unwrap();
        assert_eq!(builder.get_config_value(&Key::S3Endpoint).unwrap(), "https://s3.cn-north-1.amazonaws.com.cn");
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
        for (config, variables, named) in [
            ("", &[][..], "credentials"),
            ("", &[("AWS_SECRET_ACCESS_KEY", "hunter2")], "AWS_ACCESS_KEY_ID"),
            ("", &[("AWS_READ_TIMEOUT", "soon")], "AWS_READ_TIMEOUT"),
            ("", &[("AWS_PROFILE", "etl")], "etl"),
            ("", &[("AWS_ENDPOINT_URL", "localhost:9000")], "endpoint"),
            ("", &[("AWS_ENDPOINT_URL", "http://me:hunter2@localhost")], "endpoint"),
            ("", &[("AWS_ENDPOINT_URL", "http://localhost"), ("AWS_ALLOW_HTTP", "false")], "AWS_ALLOW_HTTP"),
            ("[default]\naws_secret_access_key hunter2", &[], "line 2"),
            ("[default]\naws_access_key_id=hunter2", &[], "aws_secret_access_key"),
            ("[default]\nrole_arn=r\nsource_profile=gone", &[], "gone"),
            ("[default]\nrole_arn=r\ncredential_source=Ec2InstanceMetadata", &[], "EC2"),
        ] {
            let error = configured(config, variables).map(drop).unwrap_err();
            assert_eq!(error.code(), Code::InvalidStorageSettings);
            assert!(error.to_string().contains(named) && !error.to_string().contains("hunter2"), "{error}");
        }
    }
}
