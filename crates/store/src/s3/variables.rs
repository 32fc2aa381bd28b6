//! Storage options as the `AWS_*` variables that they stand for.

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

pub(super) fn variables(options: &StorageOptions) -> Settings {
    let variable = |name: &str| format!("AWS_{}", name.strip_prefix("AWS_").unwrap_or(name));
    let explicit: Settings = options.explicit.iter().map(|(name, value)| (variable(name), value.clone())).collect();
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
    fn explicit_keys_take_no_part_of_the_environments_identity() {
        let environment = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let found = over(&environment, &[("aws_access_key_id", "k"), ("AWS_SECRET_ACCESS_KEY", "s")]);
        assert_eq!(found, ["AWS_ACCESS_KEY_ID=k", "AWS_SECRET_ACCESS_KEY=s"]);
        assert_eq!(over(&environment, &[("skip_signature", "false")]).len(), 4);
    }
}
