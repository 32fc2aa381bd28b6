//! `OAUTHBEARER`, with tokens from an OIDC provider's client credentials grant (RFC 6749, section 4.4).

use std::{io::Read, iter, sync::Mutex, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use chrono::Utc;
use lakegate::{Code, Error, Result, error, text_file, threads::lock};
use rdkafka::client::OAuthToken;
use reqwest::{Certificate, StatusCode, blocking::Client, header, redirect::Policy};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::given::UserSettings;

pub const ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
pub const CLIENT_ID: &str = "sasl.oauthbearer.client.id";
pub const CLIENT_SECRET: &str = "sasl.oauthbearer.client.secret";
pub const SCOPE: &str = "sasl.oauthbearer.scope";
pub const CA_PEM: &str = "https.ca.pem";

const ANSWER_TIME: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: u64 = 1 << 20;
/// Of a provider's refusal only these words are shown, since the rest could quote the request.
const REFUSALS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

pub struct Oidc {
    http: Client,
    endpoint: Url,
    client_id: String,
    client_secret: String,
    scope: Option<String>,
    /// A stream's connections share a token.
    latest: Mutex<Option<Token>>,
}

/// Times are in milliseconds since 1970.
struct Token {
    text: String,
    expires: i64,
    /// Halfway through its life, which is before librdkafka asks for the next.
    stale: i64,
}

impl Oidc {
    /// Takes its settings, so that librdkafka asks us for each token.
    pub fn take(given: &mut UserSettings) -> Result<Self> {
        let mut required = |key: &str| {
            given.remove(key).filter(|value| !value.is_empty()).ok_or_else(|| {
                error!(InvalidKafkaSettings, "OAUTHBEARER needs {key}", key).with_hint(
                    "tokens come from an OIDC provider, for a client's id and secret; no other source is built in",
                )
            })
        };
        let (endpoint, mut client_id, mut client_secret) =
            (required(ENDPOINT)?, required(CLIENT_ID)?, required(CLIENT_SECRET)?);
        let endpoint = Url::parse(&endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let endpoint =
            endpoint.ok_or_else(|| error!(InvalidKafkaSettings, "{ENDPOINT} must be an http or https URL"))?;
        if given.remove("sasl.oauthbearer.header.urlencode").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            [client_id, client_secret] =
                [client_id, client_secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect());
        }
        let (scope, http) = (given.remove(SCOPE), http_client(given)?);
        given.retain(|key, value| match key.strip_prefix("sasl.oauthbearer.") {
            Some("method" | "scope.claim.name" | "sub.claim.name") => false,
            Some("grant.type") => value != "client_credentials",
            _ => true,
        });
        if let Some(key) = given.keys().find(|key| key.contains("sasl.oauthbearer.")) {
            return Err(error!(UnsupportedSetting, "{key} is not supported", key)
                .with_hint("OAUTHBEARER is built in for OIDC's client credentials, with no SASL extensions"));
        }
        Ok(Self { http, endpoint, client_id, client_secret, scope, latest: Mutex::default() })
    }

    pub fn token(&self) -> Result<OAuthToken> {
        let mut latest = lock(&self.latest);
        let fresh = latest.take().filter(|token| Utc::now().timestamp_millis() < token.stale);
        let token = latest.insert(fresh.map_or_else(|| self.request(), Ok)?);
        Ok(OAuthToken { token: token.text.clone(), principal_name: self.client_id.clone(), lifetime_ms: token.expires })
    }

    fn request(&self) -> Result<Token> {
        let doing = format!("get a token from {}", self.endpoint.origin().ascii_serialization());
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(self.scope.iter().map(|scope| ("scope", scope)))
            .finish();
        let asked = Utc::now().timestamp_millis();
        let answer = (self.http.post(self.endpoint.clone()).basic_auth(&self.client_id, Some(&self.client_secret)))
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::ACCEPT, "application/json")
            .body(form)
            .send()
            .map_err(|cause| Error::unavailable(&doing, root_cause(&cause.without_url())))?;
        let (status, mut body) = (answer.status(), Vec::new());
        answer.take(LONGEST_ANSWER).read_to_end(&mut body).map_err(|cause| Error::unavailable(&doing, cause.kind()))?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_server_error() || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status) {
            return Err(Error::unavailable(doing, format!("the answer was {status}")));
        }
        if !status.is_success() {
            let why = REFUSALS.iter().find(|it| body["error"] == **it).map_or(String::new(), |it| format!(", {it}"));
            return Err(Error::cannot(Code::KafkaFailed, doing, format!("the answer was {status}{why}"))
                .with_hint(format!("check {ENDPOINT}, and the client's id, secret and scope")));
        }
        Token::of(&body, asked).ok_or_else(|| {
            Error::cannot(Code::KafkaFailed, doing, "the answer has no access_token with a time to live")
                .with_hint(format!("check {ENDPOINT}"))
        })
    }
}

impl Token {
    fn of(answer: &Value, asked: i64) -> Option<Self> {
        let text = answer["access_token"].as_str()?;
        // Some providers put the number in quotes.
        let millis = |seconds: &Value| Some(seconds.as_f64().or_else(|| seconds.as_str()?.parse().ok())? * 1000.0);
        let claimed = || {
            let claims = URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
            Some(millis(&serde_json::from_slice::<Value>(&claims).ok()?["exp"])? - asked as f64)
        };
        let life = millis(&answer["expires_in"]).or_else(claimed).filter(|life| *life > 0.0)?;
        let after = |share: f64| (asked as f64 + life * share) as i64;
        Some(Self { text: text.to_owned(), expires: after(1.0), stale: after(0.5) })
    }
}

/// It follows no redirect, so the secret goes only where the settings say.
fn http_client(given: &mut UserSettings) -> Result<Client> {
    let file = given.remove("https.ca.location").filter(|path| path != "probe");
    let pem = file.map(|path| text_file(&path)).transpose()?.or(given.remove(CA_PEM));
    let builder = Client::builder().timeout(ANSWER_TIME).redirect(Policy::none());
    let builder = match pem {
        Some(pem) => Certificate::from_pem_bundle(pem.as_bytes()).map(|trusted| builder.tls_certs_only(trusted)),
        None => Ok(builder),
    };
    builder.and_then(|builder| builder.build()).map_err(|cause| {
        error!(
            InvalidKafkaSettings,
            "the token endpoint's certificates cannot be used: {cause}",
            cause = root_cause(&cause)
        )
    })
}

pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    let causes = iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_lives_as_long_as_its_answer_or_its_claims_say() {
        let jwt = format!("e30.{}.", URL_SAFE_NO_PAD.encode(r#"{"exp":101}"#));
        let times = |answer: Value| Token::of(&answer, 1000).map(|token| (token.stale, token.expires));
        assert_eq!(times(json!({"access_token": "opaque", "expires_in": 60})), Some((31_000, 61_000)));
        assert_eq!(times(json!({"access_token": jwt, "expires_in": "60"})), Some((31_000, 61_000)));
        assert_eq!(times(json!({"access_token": jwt})), Some((51_000, 101_000)));
        assert_eq!(times(json!({"access_token": "opaque"})), None);
    }
}
