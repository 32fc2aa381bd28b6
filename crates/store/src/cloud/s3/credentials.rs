//! Which credentials a bucket is reached with, and their renewal.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use lakegate_error::{Result, error};
use object_store::{CredentialProvider, aws::AwsCredential, client::HttpClient};
use tokio::sync::Mutex;

use super::{
    profile::{Profile, files},
    sign_in::SignIn,
};
use crate::options::Settings;

/// Tools that hand out short-lived keys rewrite the profile, so a long stream reads it again this often.
const REREAD_AFTER: Duration = Duration::from_secs(60);
const RENEW_AHEAD: Duration = Duration::from_secs(300);

const WEB_IDENTITY: [&str; 2] = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"];
const CONTAINER: [&str; 2] = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
const METADATA_DISABLED: &str = "AWS_EC2_METADATA_DISABLED";
/// A profile with one of these must not act with its keys, which are meant only to assume the role.
const SIGN_IN_SETTINGS: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];

pub(super) enum CredentialSource {
    /// Keys among the variables, or none for a public bucket. They never change.
    Fixed {
        key_id: String,
        secret: String,
    },
    ProfileKeys(Credentials),
    SignIn(SignIn),
}

impl CredentialSource {
    /// The first that is present, in the order of the manual. Nothing is asked over the network yet.
    pub fn choose(variables: &Settings, profile: &Profile) -> Result<Self> {
        let has = |name: &&str| variables.contains_key(*name);
        let is = |name: &str, value: &str| variables.get(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
        let (may_ask_metadata, name) = (is(METADATA_DISABLED, "false"), &profile.name);
        // `aws-config` goes on to the next source when one is incomplete, so it is told only of the one that is meant.
        let sign_in = |source: String, files, uses_container: bool, uses_metadata: bool| {
            let mut variables = variables.clone();
            variables.retain(|name, _| uses_container || !CONTAINER.contains(&name.as_str()));
            variables.insert(METADATA_DISABLED.into(), (!uses_metadata).to_string());
            SignIn { source, variables, files, runs_process: false }
        };

        match (variables.get("AWS_ACCESS_KEY_ID"), variables.get("AWS_SECRET_ACCESS_KEY")) {
            (Some(key_id), Some(secret)) => return Ok(Self::Fixed { key_id: key_id.clone(), secret: secret.clone() }),
            (None, None) => {}
            _ => {
                return Err(error!(
                    InvalidStorageSettings,
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together, and only one is set"
                ));
            }
        }
        if is("AWS_SKIP_SIGNATURE", "true") {
            return Ok(Self::Fixed { key_id: String::new(), secret: String::new() });
        }
        if WEB_IDENTITY.iter().all(has) {
            return Ok(Self::SignIn(sign_in("the web identity".into(), files([]), false, false)));
        }
        let signs_in = SIGN_IN_SETTINGS.iter().any(|key| profile.get(key).is_some());
        if let Some(key_id) = profile.get("aws_access_key_id").filter(|_| !signs_in) {
            let secret = profile.get("aws_secret_access_key").ok_or_else(|| {
                error!(InvalidStorageSettings, "the AWS profile {name} has no aws_secret_access_key", name)
            })?;
            let token = profile.get("aws_session_token").map(String::from);
            return Ok(Self::ProfileKeys(Credentials::new(key_id, secret, token, None, "profile")));
        }
        if signs_in || profile.get("credential_process").is_some() {
            let source = profile.get_at_source("credential_source")?.unwrap_or_default();
            let uses_metadata = source.eq_ignore_ascii_case("Ec2InstanceMetadata");
            if uses_metadata && !may_ask_metadata {
                return Err(error!(
                    InvalidStorageSettings,
                    "the AWS profile {name} needs the EC2 instance's role", name
                )
                .with_hint("to let lakegate ask the metadata service for it, set AWS_EC2_METADATA_DISABLED=false"));
            }
            let (files, uses_container) = (profile.files_for_signing_in(), source.eq_ignore_ascii_case("EcsContainer"));
            return Ok(Self::SignIn(SignIn {
                runs_process: profile.get_at_source("credential_process")?.is_some(),
                ..sign_in(format!("the AWS profile {name}"), files, uses_container, uses_metadata)
            }));
        }
        if CONTAINER.iter().any(has) {
            return Ok(Self::SignIn(sign_in("the container".into(), files([]), true, false)));
        }
        if may_ask_metadata {
            return Ok(Self::SignIn(sign_in("the EC2 instance's role".into(), files([]), false, true)));
        }
        Err(error!(InvalidStorageSettings, "there are no credentials for S3").with_hint(
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE\n\
             to use an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false\n\
             for a public bucket, set AWS_SKIP_SIGNATURE=true",
        ))
    }
}

/// Credentials that are fetched for the first request, and again before they expire.
pub(super) struct RenewedCredentials {
    variables: Settings,
    region: String,
    http: HttpClient,
    current: Mutex<Option<Current>>,
}

struct Current {
    credential: Arc<AwsCredential>,
    expiry: Option<SystemTime>,
    renewal: SystemTime,
}

impl RenewedCredentials {
    pub fn new(variables: &Settings, region: &str, http: HttpClient) -> Self {
        Self { variables: variables.clone(), region: region.into(), http, current: Mutex::default() }
    }

    async fn fetch(&self) -> Result<Credentials> {
        match CredentialSource::choose(&self.variables, &Profile::read(&self.variables)?)? {
            CredentialSource::Fixed { key_id, secret } => Ok(Credentials::new(key_id, secret, None, None, "variables")),
            CredentialSource::ProfileKeys(keys) => Ok(keys),
            CredentialSource::SignIn(sign_in) => Box::pin(sign_in.run(&self.region, &self.http)).await,
        }
    }

    async fn at(&self, now: SystemTime) -> Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if let Some(fresh) = current.as_ref().filter(|current| now < current.renewal) {
            return Ok(fresh.credential.clone());
        }
        let (credential, expiry) = match (self.fetch().await, current.take()) {
            (Ok(keys), _) => {
                let (key_id, secret_key) = (keys.access_key_id().into(), keys.secret_access_key().into());
                let token = keys.session_token().map(String::from);
                (Arc::new(AwsCredential { key_id, secret_key, token }), keys.expiry())
            }
            // A file may be half rewritten, or a service down. The old credentials serve while they last.
            (Err(_), Some(old)) if old.expiry.is_none_or(|expiry| now < expiry) => (old.credential, old.expiry),
            (Err(error), _) => return Err(error),
        };
        let renewal = now
            + expiry.map_or(REREAD_AFTER, |expiry| {
                let left = expiry.duration_since(now).unwrap_or_default();
                left.saturating_sub(RENEW_AHEAD).max(REREAD_AFTER.min(left / 2))
            });
        Ok(current.insert(Current { credential, expiry, renewal }).credential.clone())
    }
}

impl fmt::Debug for RenewedCredentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RenewedCredentials").finish_non_exhaustive()
    }
}

#[async_trait]
impl CredentialProvider for RenewedCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let credential = self.at(SystemTime::now()).await;
        credential.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })
    }
}

#[cfg(test)]
mod tests {
    use lakegate_error::Code;
    use object_store::client::{HttpConnector, ReqwestConnector};

    use super::*;
    use crate::{cloud::s3::testing::Home, runtime::Runtime};

    /// Gives the key's id, or the error's code, at so many seconds after 1970.
    fn key_at(home: &Home) -> impl Fn(u64) -> Result<String, Code> + use<> {
        let http = ReqwestConnector::default().connect(&Default::default()).unwrap();
        let (renewed, runtime) =
            (RenewedCredentials::new(&home.variables(&[]), "us-east-1", http), Runtime::new("t", 1));
        move |seconds| {
            let credential = runtime.wait(renewed.at(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)));
            credential.map(|it| it.key_id.clone()).map_err(|error| error.code())
        }
    }

    #[test]
    fn rewritten_keys_are_picked_up_and_a_broken_file_keeps_the_old_ones() {
        let home = Home::with_config("");
        let key_at = key_at(&home);
        let write =
            |key| home.write("credentials", format!("[default]\naws_access_key_id={key}\naws_secret_access_key=s"));
        write("first");
        assert_eq!(key_at(0).unwrap(), "first");
        home.write("credentials", "[defa");
        assert_eq!(key_at(60).unwrap(), "first");
        write("second");
        assert_eq!([key_at(119).unwrap(), key_at(120).unwrap()], ["first", "second"]);
    }

    #[test]
    fn credentials_are_renewed_before_they_expire_and_never_used_after() {
        let home = Home::with_config("");
        let key_at = key_at(&home);
        let issue = |key: &str, hour: u8| {
            let expiry = format!("1970-01-01T0{hour}:00:00Z");
            let keys =
                format!(r#"{{"Version":1,"AccessKeyId":"{key}","SecretAccessKey":"s","Expiration":"{expiry}"}}"#);
            home.write("config", format!("[default]\ncredential_process = echo '{keys}'"));
        };
        issue("first", 1);
        assert_eq!(key_at(0).unwrap(), "first");
        issue("second", 2);
        assert_eq!([key_at(3299).unwrap(), key_at(3300).unwrap()], ["first", "second"]);
        home.write("config", "[default]\ncredential_process = false");
        assert_eq!([key_at(7199), key_at(7200)], [Ok("second".into()), Err(Code::InvalidStorageSettings)]);
    }
}
