//! Turns an object store's error into one that says whether waiting can help, and that holds no secret.

use lakegate_error::{Code, Error};
use object_store::Error as StoreError;

use super::Cloud;
use crate::backend::unanswered;

/// What a server answered. The rest of its answer can repeat the request, session token and all.
pub(super) struct Answer<'a> {
    status: u16,
    pub code: Option<&'a str>,
    message: Option<&'a str>,
}

impl<'a> Answer<'a> {
    /// The client keeps its error types private, so their text is all there is.
    fn within(text: &'a str) -> Option<Self> {
        let status = match text.split_once("non-2xx status code: ") {
            Some((_, rest)) => rest.get(..3)?.parse().ok()?,
            None if text.contains("redirect without LOCATION") => 301,
            // A long request can fail after its status was sent.
            None if text.contains("returned error response") => 200,
            None => return None,
        };
        Some(Self::of(status, text))
    }

    pub fn of(status: u16, text: &'a str) -> Self {
        let element = |name| text.split_once(&format!("<{name}>"))?.1.split_once('<').map(|(content, _)| content);
        Self { status, code: element("Code"), message: element("Message").and_then(|it| it.lines().next()) }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 409 | 429 | 500 | 502..=506 | 508..)
            || matches!(self.code, Some("RequestTimeout" | "InternalError" | "SlowDown" | "NoSuchUpload"))
    }

    fn is_full(&self) -> bool {
        self.status == 507 || matches!(self.code, Some("XMinioAdminBucketQuotaExceeded" | "QuotaExceeded"))
    }

    fn hint(&self, Cloud { prefixes, endpoint_variable, credentials, .. }: &Cloud) -> Option<String> {
        let hint: &str = match (self.status, self.code) {
            (_, Some("NoSuchBucket" | "ContainerNotFound")) => {
                &format!("check the bucket's name and {endpoint_variable}; lakegate creates no bucket")
            }
            _ if self.is_full() => "free some space or raise the bucket's quota, and try again",
            (300..=399, _) | (_, Some("AuthorizationHeaderMalformed")) => {
                &format!("set {}REGION to the bucket's region", prefixes[0])
            }
            (_, Some("RequestTimeTooSkewed")) => "set this machine's clock",
            (_, Some("ExpiredToken" | "InvalidToken")) => "renew the credentials",
            (_, Some("SignatureDoesNotMatch" | "InvalidAccessKeyId" | "AuthenticationFailed")) => {
                &format!("check {credentials}")
            }
            (401 | 403, _) => "check the credentials, and that they may list, get, put and delete objects there",
            _ => return None,
        };
        Some(hint.into())
    }
}

/// A missing bucket has the same status as a missing object.
pub(super) fn is_missing_object(error: &StoreError) -> bool {
    matches!(error, StoreError::NotFound { .. })
        && !["<Code>NoSuchBucket<", "<Code>ContainerNotFound<"].iter().any(|code| error.to_string().contains(code))
}

/// The client reports both "it exists" and a clash with another request, which is transient, as `AlreadyExists`.
pub(super) fn is_conflict(error: &StoreError) -> bool {
    Answer::within(&error.to_string()).is_some_and(|answer| answer.status == 409)
}

/// `doing` completes "cannot ...".
pub(super) fn explain(cloud: &Cloud, doing: String, error: &StoreError) -> Error {
    if let Some(no_credentials) = Error::within(error) {
        return no_credentials.clone();
    }
    let text = error.to_string();
    if let Some(answer) = Answer::within(&text) {
        let details = [answer.code, answer.message].into_iter().flatten().map(|detail| format!(", {detail}"));
        let cause = format!("{} answered {}{}", cloud.name, answer.status, details.collect::<String>());
        let error = match answer.is_transient() {
            true => Error::unavailable(doing, cause),
            false => Error::cannot(if answer.is_full() { Code::NoSpace } else { Code::StorageFailed }, doing, cause),
        };
        return error.with_hint_if(answer.hint(cloud));
    }
    unanswered(doing, error, &format!("check the network and {}, and try again", cloud.endpoint_variable))
}

#[cfg(test)]
mod tests {
    use super::*;
    use lakegate_error::ErrorKind::{Storage, Unavailable};

    #[test]
    fn an_answer_is_sorted_and_stripped_of_the_request_it_repeats() {
        for (status, code, kind) in [
            ("403 Forbidden", "SignatureDoesNotMatch", Storage),
            ("400 Bad Request", "ExpiredToken", Storage),
            ("501 Not Implemented", "NotImplemented", Storage),
            ("400 Bad Request", "RequestTimeout", Unavailable),
            ("503 Service Unavailable", "SlowDown", Unavailable),
        ] {
            let body = format!("<Error><Code>{code}</Code><Message>no</Message><Token-0>hunter2</Token-0></Error>");
            let source = format!("Server returned non-2xx status code: {status}: {body}").into();
            let error = explain(&crate::cloud::S3, "read a".into(), &StoreError::Generic { store: "S3", source });
            assert!(error.kind() == kind && error.to_string().ends_with(&format!("{code}, no")), "{error:?}");
        }
    }
}
