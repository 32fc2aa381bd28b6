//! A client of Confluent's Schema Registry, and of those that have its API.

use std::{env, time::Duration};

use lakegate::{Error, OptionName, Result, error};
use reqwest::{StatusCode, blocking::Client, redirect::Policy};
use serde::Deserialize;
use url::Url;

use crate::settings::root_cause;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The registry's own codes for a subject, a version and a schema that it does not have.
const NOT_FOUND: [u64; 3] = [40401, 40402, 40403];
const MOST_REFERENCES: usize = 1000;
const USER: &str = "LAKEGATE_REGISTRY_USER";
const PASSWORD: &str = "LAKEGATE_REGISTRY_PASSWORD";
const TOKEN: &str = "LAKEGATE_REGISTRY_TOKEN";

pub struct Registry {
    url: Url,
    client: Client,
}

#[derive(Deserialize)]
pub struct Registered {
    pub schema: String,
    /// None for Avro.
    #[serde(rename = "schemaType")]
    pub kind: Option<String>,
    references: Option<Vec<Reference>>,
    /// By name, each after those that it refers to itself.
    #[serde(skip)]
    pub imports: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Registry {
    pub fn new(url: &str) -> Result<Self> {
        let is_plain = |url: &Url| {
            ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none()
        };
        // It is not quoted, as it could have a password.
        let url = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            error!(InvalidOption, "{option} is not a plain http:// or https:// URL", option = OptionName::Registry)
                .with_hint(format!("credentials go in {USER} and {PASSWORD}, or in {TOKEN}"))
        })?;
        let client = Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build();
        let client = client.map_err(|cause| {
            error!(InvalidKafkaSettings, "cannot use the registry: {cause}", cause = root_cause(&cause))
        })?;
        Ok(Self { url, client })
    }

    /// None if the registry says that it lacks the schema, or one that this refers to.
    pub fn schema(&self, path: [&str; 3]) -> Result<Option<Registered>> {
        let Some(found) = self.get(&path)? else { return Ok(None) };
        let mut imports = Vec::new();
        let is_whole = self.import(&found, &mut Vec::new(), &mut imports)?;
        Ok(is_whole.then_some(Registered { imports, ..found }))
    }

    fn import(&self, user: &Registered, seen: &mut Vec<String>, imports: &mut Vec<(String, String)>) -> Result<bool> {
        for Reference { name, subject, version } in user.references.iter().flatten() {
            if seen.contains(name) {
                continue;
            }
            seen.push(name.clone());
            match self.get(&["subjects", subject, "versions", &version.to_string()])? {
                Some(found) if seen.len() <= MOST_REFERENCES && self.import(&found, seen, imports)? => {
                    imports.push((name.clone(), found.schema))
                }
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn get(&self, path: &[&str]) -> Result<Option<Registered>> {
        let (mut url, doing) = (self.url.clone(), "read from the schema registry");
        url.path_segments_mut().into_iter().for_each(|mut segments| _ = segments.pop_if_empty().extend(path));
        if path[0] == "subjects" {
            url.query_pairs_mut().append_pair("deleted", "true");
        }
        let request = match [TOKEN, USER, PASSWORD].map(|name| env::var(name).ok().filter(|value| !value.is_empty())) {
            [Some(token), ..] => self.client.get(url).bearer_auth(token),
            [_, Some(user), password] => self.client.get(url).basic_auth(user, password),
            _ => self.client.get(url),
        };
        let failed = |cause: String| Error::cannot(lakegate::Code::KafkaFailed, doing, cause);
        let answer = request.send().and_then(|answer| Ok((answer.status(), answer.bytes()?)));
        let (status, body) = answer.map_err(|cause| match root_cause(&cause) {
            cause if cause.contains("certificate") => failed(cause).with_hint("name its CA's file in SSL_CERT_FILE"),
            cause => Error::unavailable(doing, cause),
        })?;
        let code = serde_json::from_slice::<serde_json::Value>(&body).ok().and_then(|json| json["error_code"].as_u64());
        let answered = format!("it answered {status}");
        match status {
            StatusCode::OK if let Ok(found) = serde_json::from_slice(&body) => Ok(Some(found)),
            StatusCode::NOT_FOUND if code.is_some_and(|code| NOT_FOUND.contains(&code)) => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(failed(answered).with_hint(format!("check {USER} and {PASSWORD}, or {TOKEN}")))
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Err(Error::unavailable(doing, answered)),
            _ if status.is_server_error() => Err(Error::unavailable(doing, answered)),
            _ => Err(failed(format!("{answered}, with no schema")).with_hint("check that the URL is the registry's")),
        }
    }
}
