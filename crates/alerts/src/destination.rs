//! Where alerts go, and what its answers mean. The URL is a secret: no message here has any part of it.

use std::{io::Read, time::Duration};

use chrono::{DateTime, Utc};
use lakegate::{Result, error};
use reqwest::{StatusCode, blocking::Client, header, redirect::Policy};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::Language;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: u64 = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Format {
    Json,
    Slack,
    DingTalk,
    Feishu,
    WeCom,
}

impl std::str::FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "slack" => Ok(Self::Slack),
            "dingtalk" => Ok(Self::DingTalk),
            "feishu" | "lark" => Ok(Self::Feishu),
            "wecom" => Ok(Self::WeCom),
            _ => Err("expected json, slack, dingtalk, feishu or wecom"),
        }
    }
}

impl TryFrom<String> for Format {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Format {
    fn of_host(host: &str) -> Self {
        match host {
            "hooks.slack.com" => Self::Slack,
            "oapi.dingtalk.com" | "oapi.dingtalk.io" => Self::DingTalk,
            "open.feishu.cn" | "open.larksuite.com" => Self::Feishu,
            "qyapi.weixin.qq.com" => Self::WeCom,
            _ => Self::Json,
        }
    }

    /// Between two messages. DingTalk and WeCom take 20 a minute, Slack one a second, Feishu 100 a minute.
    pub(crate) fn least_gap(self) -> Duration {
        Duration::from_millis(if matches!(self, Self::DingTalk | Self::WeCom) { 3_200 } else { 1_000 })
    }

    /// Three of the services answer 200 and put their verdict in the body. Of that only the number is passed on,
    /// since the rest can quote the URL.
    fn verdict(self, status: StatusCode, body: &[u8]) -> Result<(), Failure> {
        let key = match self {
            Self::Json | Self::Slack => None,
            Self::DingTalk | Self::WeCom => Some("errcode"),
            Self::Feishu => Some("code"),
        };
        let code = key.and_then(|key| serde_json::from_slice::<Value>(body).ok()?[key].as_i64());
        let throttled = |seconds| Failure::new("too many messages").after(Some(Duration::from_secs(seconds)));
        let failure = match (self, code) {
            (_, None) if status.is_success() && key.is_some() => {
                return Err(Failure::new("the answer is not this service's; check the format"));
            }
            (_, None | Some(0)) if status.is_success() => return Ok(()),
            (_, None | Some(0)) => {
                let rejected = status.is_client_error() && ![408, 429].contains(&status.as_u16());
                return Err(Failure { rejected, ..Failure::new(format!("the answer was {status}")) });
            }
            (Self::DingTalk, Some(90_030 | 130_101 | 410_100)) => throttled(600),
            (Self::WeCom, Some(45_009 | 45_033)) | (Self::Feishu, Some(11_232)) => throttled(60),
            (Self::DingTalk, Some(310_000)) | (Self::Feishu, Some(19_021 | 19_022 | 19_024)) => {
                Failure::new("the bot's security settings said no; check its secret, keywords and allowed addresses")
            }
            (Self::DingTalk, Some(300_005 | 400_013 | 400_101 | 400_102 | 400_106))
            | (Self::Feishu, Some(19_001))
            | (Self::WeCom, Some(93_000)) => Failure::new(
                "the URL names no working bot; copy it whole, and check that the bot is still in its group",
            ),
            (Self::DingTalk | Self::WeCom, Some(-1)) => Failure::new("the service is busy"),
            (_, Some(_)) => Failure { rejected: true, ..Failure::new("the service turned the message down") },
        };
        Err(Failure { why: format!("{} (code {})", failure.why, code.unwrap_or_default()), ..failure })
    }
}

#[derive(Clone)]
pub struct Destination {
    pub(crate) url: Url,
    pub(crate) format: Format,
    pub(crate) secret: Option<String>,
    pub language: Language,
    /// Whether alerts may quote values from the records.
    pub values: bool,
    /// How long the first repeats of an alert are summed.
    pub repeat_after: Duration,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub why: String,
    /// The service asked for this pause.
    pub retry_after: Option<Duration>,
    /// Whether the message itself may be the cause.
    pub rejected: bool,
}

impl Failure {
    fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry_after: None, rejected: false }
    }

    fn after(self, pause: Option<Duration>) -> Self {
        Self { retry_after: pause.or(self.retry_after), ..self }
    }

    fn of_transport(error: reqwest::Error) -> Self {
        let causes = std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
        let kind = causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()).last().map(std::io::Error::kind);
        Self::new(match kind {
            _ if error.is_timeout() => "no answer came in time",
            _ if error.is_builder() => "no HTTPS client could be set up; check this machine's certificates",
            Some(std::io::ErrorKind::ConnectionRefused) => "the connection was refused",
            _ if error.is_connect() => "no connection could be made; check the host's name, certificate and proxy",
            _ => "the connection broke",
        })
    }
}

impl Destination {
    /// Without a format, the URL's host decides. `secret` signs each message.
    pub fn new(url: &str, format: Option<Format>, secret: Option<String>) -> Result<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            error!(InvalidConfiguration, "the alert URL is no http:// or https:// URL")
                .with_hint("copy the whole webhook address")
        })?;
        let format = format.unwrap_or_else(|| Format::of_host(url.host_str().unwrap_or_default()));
        let secret = secret.map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty());
        if secret.is_some() && matches!(format, Format::Slack | Format::WeCom) {
            let error = error!(InvalidConfiguration, "Slack's and WeCom's webhooks take no signing secret");
            return Err(error.with_hint("leave the secret out: the URL is all that they check"));
        }
        let repeat_after = Duration::from_secs(30);
        Ok(Self { url, format, secret, language: Language::default(), values: false, repeat_after })
    }

    pub(crate) fn send(&self, Request { url, headers, body }: Request) -> Result<(), Failure> {
        // A redirect would take the message to a place that nobody configured.
        let client = Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        let client = client.user_agent(concat!("lakegate/", env!("CARGO_PKG_VERSION"))).build();
        let request = client.map_err(Failure::of_transport)?.post(url).body(body);
        let request = request.header(header::CONTENT_TYPE, "application/json; charset=utf-8");
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let answer = request.send().map_err(Failure::of_transport)?;
        let asked = answer.headers().get(header::RETRY_AFTER).and_then(|it| asked_pause(it.to_str().ok()?, Utc::now()));
        let (status, mut body) = (answer.status(), Vec::new());
        // A body that breaks off is judged as far as it came.
        let _ = answer.take(LONGEST_ANSWER).read_to_end(&mut body);
        self.format.verdict(status, &body).map_err(|failure| failure.after(asked))
    }
}

/// `Retry-After` has seconds or a date.
fn asked_pause(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    let until_date = || (DateTime::parse_from_rfc2822(header.trim()).ok()?.to_utc() - now).to_std().ok();
    header.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

pub struct Request {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_200_is_not_always_a_success() {
        let verdict = |format: Format, body: &str| format.verdict(StatusCode::OK, body.as_bytes());
        assert!(verdict(Format::Slack, "ok").is_ok() && verdict(Format::Feishu, r#"{"code":0}"#).is_ok());
        assert!(verdict(Format::WeCom, "<html>").is_err() && verdict(Format::Feishu, r#"{"code":19021}"#).is_err());
        let throttled = verdict(Format::DingTalk, r#"{"errcode":130101,"errmsg":"/send?token=abc"}"#).unwrap_err();
        assert_eq!(throttled.why, "too many messages (code 130101)");
        assert_eq!(throttled.retry_after, Some(Duration::from_secs(600)));
    }

    #[test]
    fn only_a_fault_of_the_message_counts_against_it() {
        let failure = |format: Format, code: i32| {
            format.verdict(StatusCode::OK, format!(r#"{{"errcode":{code},"code":{code}}}"#).as_bytes()).unwrap_err()
        };
        for (format, code) in [(Format::DingTalk, 400_101), (Format::Feishu, 19_001), (Format::WeCom, 93_000)] {
            assert!(failure(format, code).why.contains("no working bot") && !failure(format, code).rejected);
        }
        assert!(failure(Format::WeCom, 45_033).retry_after.is_some());
        assert!(!failure(Format::DingTalk, -1).rejected && failure(Format::DingTalk, 430_102).rejected);
    }

    #[test]
    fn a_pause_is_asked_for_in_seconds_or_by_date() {
        let now = "2026-01-05T08:00:00Z".parse().unwrap();
        let asked = ["7", "Mon, 05 Jan 2026 08:02:00 GMT", "Mon, 05 Jan 2026 07:00:00 GMT", "soon"];
        assert_eq!(asked.map(|it| asked_pause(it, now).map(|it| it.as_secs())), [Some(7), Some(120), None, None]);
    }

    #[test]
    fn the_host_gives_the_format_unless_one_is_named() {
        let format = |url, named| Destination::new(url, named, None).unwrap().format;
        assert_eq!(format(" https://oapi.dingtalk.com/robot/send\n", None), Format::DingTalk);
        assert_eq!(format("https://oapi.dingtalk.io/robot/send", None), Format::DingTalk);
        assert_eq!(format("https://hooks.slack.com/triggers/1", Some(Format::Json)), Format::Json);
        assert_eq!(format("https://hooks.slack.com.example/", None), Format::Json);
    }
}
