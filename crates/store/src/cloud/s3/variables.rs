//! Storage options as the `AWS_*` variables that they stand for.

use lakegate_error::{Result, error};
use lakegate_rules::nearest;
use object_store::aws::AmazonS3ConfigKey;

use crate::options::{Settings, StorageOptions};

/// An explicit option displaces its whole group from the environment. Otherwise another spelling could win, or keys
/// could be sent with another identity's session token.
const GROUPS: [&[&str]; 3] = [
    &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"],
    &["AWS_REGION", "AWS_DEFAULT_REGION"],
    &[
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_TOKEN",
        "AWS_PROFILE",
        "AWS_ROLE_ARN",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_SKIP_SIGNATURE",
    ],
];

/// What is read besides those and the client's own settings, and what delta-rs's users pass that is not needed here.
const OTHERS: [&str; 11] = [
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_EC2_METADATA_DISABLED",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "AWS_ENDPOINT_URL_SSO",
    "AWS_ENDPOINT_URL_STS",
    "AWS_READ_TIMEOUT",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_S3_ALLOW_UNSAFE_RENAME",
    "AWS_FORCE_CREDENTIAL_LOAD",
];

fn variable(name: &str) -> String {
    format!("AWS_{}", name.strip_prefix("AWS_").unwrap_or(name))
}

/// A misspelt key would leave the environment's identity in force.
pub(super) fn check_names(options: &StorageOptions) -> Result<()> {
    let ours = || GROUPS.into_iter().flatten().chain(&OTHERS).copied();
    let is_known =
        |name: &str| ours().any(|it| it == name) || name.to_ascii_lowercase().parse::<AmazonS3ConfigKey>().is_ok();
    super::S3.explicit(options).map(|(name, _)| name).find(|name| !is_known(&variable(name))).map_or(Ok(()), |name| {
        Err(error!(InvalidStorageSettings, "there is no storage option {name}", name)
            .with_hint(format!("did you mean {}?", nearest(&variable(name), ours()))))
    })
}

pub(super) fn variables(options: &StorageOptions) -> Settings {
    let explicit: Settings = super::S3.explicit(options).map(|(name, value)| (variable(name), value.clone())).collect();
    // `skip_signature=false` names no identity.
    let is_given = |name: &&str| explicit.get(*name).is_some_and(|value| !value.eq_ignore_ascii_case("false"));
    let mut variables = options.environment.clone();
    for group in GROUPS.into_iter().filter(|group| group.iter().any(is_given)) {
        variables.retain(|name, _| !group.contains(&name.as_str()));
    }
    variables.extend(explicit);
    variables.retain(|_, value| !value.is_empty());
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn over(environment: &[&str], explicit: &[(&str, &str)]) -> Vec<String> {
        let environment = environment.iter().map(|name| (name.to_string(), "env".into())).collect();
        let options = StorageOptions { environment, ..StorageOptions::default() }.with(explicit.iter().copied());
        variables(&options).iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn an_option_overrides_every_spelling_of_its_variable() {
        let found = over(&["AWS_ENDPOINT_URL_S3", "AWS_REGION"], &[("endpoint", "a"), ("Allow_Http", "true")]);
        assert_eq!(found, ["AWS_ALLOW_HTTP=true", "AWS_ENDPOINT=a", "AWS_REGION=env"]);
        assert_eq!(over(&["AWS_READ_TIMEOUT"], &[("read_timeout", "")]), [""; 0]);
    }

    #[test]
    fn a_misspelt_option_is_refused() {
        let check = |name| check_names(&StorageOptions::default().with([(name, "x")]));
        for name in ["allow_http", "aws_endpoint", "conditional_put", "AWS_CONFIG_FILE", "virtual_hosted_style_request"]
        {
            check(name).unwrap();
        }
        assert_eq!(check("aws_acess_key_id").unwrap_err().fields()["name"], "AWS_ACESS_KEY_ID");
    }

    #[test]
    fn explicit_keys_take_no_part_of_the_environments_identity() {
        let environment = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let found = over(&environment, &[("aws_access_key_id", "k"), ("AWS_SECRET_ACCESS_KEY", "s")]);
        assert_eq!(found, ["AWS_ACCESS_KEY_ID=k", "AWS_SECRET_ACCESS_KEY=s"]);
        assert_eq!(over(&environment, &[("skip_signature", "false")]).len(), 4);
    }
}
