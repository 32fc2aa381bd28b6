//! The profile in use, from AWS's shared `config` and `credentials` files. `aws-config` parses them.

use std::{fs, io, path::PathBuf};

use aws_config::profile::{self, ProfileSet};
use aws_runtime::env_config::file::{EnvConfigFileKind as Kind, EnvConfigFiles};
use aws_types::os_shim_internal::{Env, Fs};
use lakegate_error::{Error, Result, error};

use crate::{options::Settings, runtime::block_on};

const FILES: [(Kind, &str, &str); 2] =
    [(Kind::Config, "AWS_CONFIG_FILE", "config"), (Kind::Credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials")];

pub(super) struct Profile {
    pub name: String,
    texts: Vec<(Kind, String)>,
    all: ProfileSet,
}

impl Profile {
    /// Only `default` may be missing.
    pub fn read(variables: &Settings) -> Result<Self> {
        let mut texts = Vec::new();
        for (kind, variable, name) in FILES {
            let at_home = || Some(std::env::home_dir()?.join(".aws").join(name));
            let Some(path) = variables.get(variable).map(PathBuf::from).or_else(at_home) else { continue };
            let unreadable = |cause: String| {
                error!(InvalidStorageSettings, "cannot read {file}: {cause}", file = path.display(), cause)
            };
            match fs::read(&path) {
                Ok(bytes) => texts.push((kind, normalised(&bytes))),
                Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    continue;
                }
                Err(cause) => return Err(unreadable(cause.to_string())),
            }
            // The parser's error does not say which file it is about.
            parse(&texts).map_err(unreadable)?;
        }
        let name = variables.get("AWS_PROFILE").map_or("default", String::as_str).to_owned();
        let all = parse(&texts).unwrap_or_default();
        if name != "default" && all.get_profile(&name).is_none() {
            return Err(missing("AWS_PROFILE", &name));
        }
        Ok(Self { name, texts, all })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all.get_profile(&self.name)?.get(key).filter(|value| !value.is_empty())
    }

    /// A setting of the profile whose credentials begin this one's chain of roles, which may be this one.
    pub fn get_at_source(&self, key: &str) -> Result<Option<&str>> {
        let mut source = self.all.get_profile(&self.name);
        // A chain that is longer than this is a loop, which `aws-config` reports.
        for _ in self.all.profiles() {
            let role = source.filter(|profile| profile.get("role_arn").is_some());
            let Some(name) = role.and_then(|role| role.get("source_profile")) else { break };
            source = Some(self.all.get_profile(name).ok_or_else(|| missing("source_profile", name))?);
        }
        Ok(source.and_then(|source| source.get(key)))
    }

    /// The files without `endpoint_url`. It names the S3 server, which must not be sent an identity token.
    pub fn files_for_signing_in(&self) -> EnvConfigFiles {
        let is_kept = |line: &&str| !line.to_ascii_lowercase().starts_with("endpoint_url");
        files(self.texts.iter().map(|(kind, text)| (*kind, text.split_inclusive('\n').filter(is_kept).collect())))
    }
}

pub(super) fn files(texts: impl IntoIterator<Item = (Kind, String)>) -> EnvConfigFiles {
    // The builder panics if it has no file.
    let empty = EnvConfigFiles::builder().with_contents(Kind::Config, "");
    texts.into_iter().fold(empty, |files, (kind, text)| files.with_contents(kind, text)).build()
}

/// Its error gives a line's number, and never its text.
fn parse(texts: &[(Kind, String)]) -> Result<ProfileSet, String> {
    block_on(profile::load(&Fs::from_slice(&[]), &Env::from_slice(&[]), &files(texts.to_vec()), None)).map_err(
        |error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error).to_string();
            cause.split_whitespace().collect::<Vec<_>>().join(" ")
        },
    )
}

fn missing(setting: &str, name: &str) -> Error {
    error!(InvalidStorageSettings, "{setting} names {name}, and there is no such profile", name)
        .with_hint("look in ~/.aws/config and ~/.aws/credentials")
}

/// Takes out what the parser stumbles on: a byte order mark, a comment that is not UTF-8, and a section whose
/// settings are all indented.
fn normalised(bytes: &[u8]) -> String {
    let (mut text, mut section_indent) = (String::new(), None);
    for line in String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').lines() {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        match content.chars().next() {
            None | Some('#' | ';') => {}
            Some('[') => (text, section_indent) = (text + content, None),
            Some(_) => text += if indent > *section_indent.get_or_insert(indent) { line } else { content },
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::s3::testing::Home;

    #[test]
    fn both_files_make_up_a_profile_as_editors_save_them() {
        let home = Home::with_config("");
        let config =
            b"\xef\xbb\xbf[profile  etl] ; ours\r\nRegion = eu-west-1\r\ns3 =\r\n  region = no\r\n # \xb2\xe2\r\n\
            aws_access_key_id=old\r\n[etl]\r\nregion = no\r\n";
        home.write("config", config);
        home.write("credentials", "[default]\nx = no\n[etl]\n  aws_access_key_id = a=b\n  x = yes\n");
        let profile = Profile::read(&home.variables(&[("AWS_PROFILE", "etl")])).unwrap();
        assert_eq!(
            ["region", "aws_access_key_id", "x"].map(|key| profile.get(key).unwrap()),
            ["eu-west-1", "a=b", "yes"]
        );
    }
}
