use std::fs;

use crate::options::Settings;

/// A folder with AWS's two shared files.
pub(super) struct Home(tempfile::TempDir);

impl Home {
    pub fn with_config(config: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write("config", config);
        home
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    /// No request that they lead to leaves the machine.
    pub fn variables(&self, more: &[(&str, &str)]) -> Settings {
        let files = [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
        let files = files.map(|(variable, name)| (variable.into(), self.0.path().join(name).display().to_string()));
        let services = ["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_SSO", "AWS_EC2_METADATA_SERVICE_ENDPOINT"];
        let given = services.map(|name| (name, "http://127.0.0.1:1")).into_iter().chain(more.iter().copied());
        given.map(|(name, value)| (name.into(), value.into())).chain(files).collect()
    }
}
