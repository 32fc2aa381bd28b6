//! A profile in AWS's shared `config` and `credentials` files.

use std::{
    fmt, fs, io,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use lakegate_error::{Result, error, threads::lock};
use object_store::{CredentialProvider, aws::AwsCredential};
use serde::Deserialize;

use crate::options::Settings;

/// Tools that hand out short-lived keys rewrite the file, so a long stream reads it again this often.
const REREAD_AFTER: TimeDelta = TimeDelta::minutes(1);
const RENEW_AHEAD: TimeDelta = TimeDelta::minutes(5);

#[derive(Debug, Clone)]
pub(super) struct Profile {
    pub name: String,
    config: Option<PathBuf>,
    credentials: Option<PathBuf>,
}

impl Profile {
    pub fn named_by(variables: &Settings) -> Self {
        let file = |variable: &str, name: &str| {
            variables.get(variable).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".aws").join(name)))
        };
        Self {
            name: variables.get("AWS_PROFILE").map_or("default", String::as_str).to_owned(),
            config: file("AWS_CONFIG_FILE", "config"),
            credentials: file("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        }
    }

    /// None if neither file has the profile.
    pub fn read(&self) -> Result<Option<Settings>> {
        let mut settings = None;
        for (path, is_config) in [(&self.config, true), (&self.credentials, false)] {
            let Some(path) = path else { continue };
            let is_ours = |header: &str| match header.strip_prefix("profile ").filter(|_| is_config) {
                Some(name) => name.trim() == self.name,
                None => header == self.name && (!is_config || header == "default"),
            };
            match fs::read(path) {
                Ok(bytes) => read_section(&String::from_utf8_lossy(&bytes), is_ours, &mut settings),
                Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
                Err(cause) => {
                    return Err(error!(
                        InvalidStorageSettings,
                        "cannot read {file}: {cause}",
                        file = path.display(),
                        cause
                    ));
                }
            }
        }
        Ok(settings)
    }

    fn keys(&self) -> Result<Keys> {
        let mut settings = self.read()?.unwrap_or_default();
        let failed = |why: &dyn fmt::Display| {
            error!(InvalidStorageSettings, "the AWS profile {name} {cause}", name = self.name, cause = why)
        };
        if let Some(access_key_id) = settings.remove("aws_access_key_id") {
            let secret = settings.remove("aws_secret_access_key");
            let secret_access_key = secret.ok_or_else(|| failed(&"has no aws_secret_access_key"))?;
            let session_token = settings.remove("aws_session_token");
            return Ok(Keys { access_key_id, secret_access_key, session_token, expiration: None });
        }
        let line = settings.get("credential_process").ok_or_else(|| failed(&"has no keys any more"))?;
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let output = Command::new(shell).args([flag, line]).stdin(Stdio::null()).stderr(Stdio::inherit()).output();
        let output = output.map_err(|cause| failed(&format!("has a credential_process that cannot start: {cause}")))?;
        if !output.status.success() {
            return Err(failed(&format!("has a credential_process that ended with {}", output.status)));
        }
        // The parser's own message could quote a secret.
        serde_json::from_slice(&output.stdout).map_err(|_| failed(&"has a credential_process that printed no keys"))
    }
}

fn read_section(text: &str, is_ours: impl Fn(&str) -> bool, settings: &mut Option<Settings>) {
    // A key with no value, such as `s3 =`, heads more deeply indented settings of its own.
    let (mut inside, mut nested_below) = (false, None);
    for whole in text.trim_start_matches('\u{feff}').lines() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (inside, nested_below) = (is_ours(header.trim()), None);
            if inside {
                settings.get_or_insert_default();
            }
        } else if let Some((key, value)) = line.split_once('=')
            && inside
            && !line.starts_with(['#', ';'])
            && nested_below.is_none_or(|depth| indent <= depth)
        {
            nested_below = value.is_empty().then_some(indent);
            let entry = (!value.is_empty()).then(|| (key.trim().to_ascii_lowercase(), value.trim().to_owned()));
            settings.get_or_insert_default().extend(entry);
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<DateTime<Utc>>,
}

/// A profile's keys, kept fresh.
#[derive(Debug)]
pub(super) struct ProfileKeys {
    profile: Profile,
    current: Mutex<(Arc<AwsCredential>, DateTime<Utc>)>,
}

impl ProfileKeys {
    pub fn new(profile: Profile) -> Result<Self> {
        Ok(Self { current: Mutex::new(until_renewal(profile.keys()?)), profile })
    }
}

fn until_renewal(keys: Keys) -> (Arc<AwsCredential>, DateTime<Utc>) {
    let Keys { access_key_id: key_id, secret_access_key: secret_key, session_token: token, expiration } = keys;
    let renewal = expiration.map(|expiration| expiration - RENEW_AHEAD).unwrap_or_default();
    (Arc::new(AwsCredential { key_id, secret_key, token }), renewal.max(Utc::now() + REREAD_AFTER))
}

#[async_trait]
impl CredentialProvider for ProfileKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = lock(&self.current);
        if Utc::now() >= current.1 {
            // The file may be half rewritten. The old keys serve until S3 refuses them.
            let kept = |_| (current.0.clone(), Utc::now() + REREAD_AFTER);
            *current = self.profile.keys().map_or_else(kept, until_renewal);
        }
        Ok(current.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(folder: &tempfile::TempDir, config: &str, credentials: &str) -> Profile {
        let [config, credentials] = [("config", config), ("credentials", credentials)].map(|(name, text)| {
            fs::write(folder.path().join(name), text).unwrap();
            Some(folder.path().join(name))
        });
        Profile { name: "etl".into(), config, credentials }
    }

    #[test]
    fn both_files_make_up_a_profile() {
        let config = "\u{feff}[profile  etl] ; ours\r\nRegion = eu-west-1\r\ns3 =\r\n  region = no\r\n# a = b\r\n\
            aws_access_key_id=old\r\n[etl]\r\nregion = no\r\n";
        let folder = tempfile::tempdir().unwrap();
        let settings = profile(&folder, config, "[default]\nx = no\n[etl]\n  aws_access_key_id = a=b\n").read();
        let expected = [("aws_access_key_id", "a=b"), ("region", "eu-west-1")];
        assert_eq!(settings.unwrap(), Some(expected.map(|(key, value)| (key.into(), value.into())).into()));
        assert_eq!(profile(&folder, "[profile other]\n", "").read().unwrap(), None);
    }

    #[test]
    fn rewritten_keys_are_picked_up_and_a_broken_file_keeps_the_old_ones() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |key: &str| profile(&folder, "", &format!("[etl]\naws_access_key_id={key}\naws_secret_access_key=s"));
        let keys = ProfileKeys::new(write("first")).unwrap();
        let when_due = || {
            keys.current.lock().unwrap().1 = Utc::now();
            crate::runtime::block_on(keys.get_credential()).unwrap().key_id.clone()
        };
        write("");
        assert_eq!(when_due(), "first");
        write("second");
        assert_eq!(when_due(), "second");
    }
}
