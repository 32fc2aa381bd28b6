//! What a client gets when its request fails: a status that follows from the code, and the error as JSON.

use std::fmt::Display;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use lakegate::{Code, Error, ErrorKind, Report, error, text};

pub type Answer<T = Response> = Result<T, Failure>;

/// An error on its way to a client. The router takes out what a client may not see, and then writes the body.
#[derive(Clone)]
pub struct Failure {
    pub error: Error,
    /// Writes the body.
    pub body: fn(&Error) -> Response,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, body: |error| Json(error).into_response() }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = status_of(self.error.code()).into_response();
        let challenge = match response.status() {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(challenge);
        response.extensions_mut().insert(self);
        response
    }
}

pub fn status_of(code: Code) -> StatusCode {
    match (code, code.kind()) {
        (Code::Unauthenticated, _) => StatusCode::UNAUTHORIZED,
        (Code::RoleRequired | Code::TableNotAllowed | Code::LinkExpired | Code::OwnProposal, _) => {
            StatusCode::FORBIDDEN
        }
        (Code::NoSuchRoute | Code::NoSuchTable | Code::NoSuchProposal | Code::NoSuchFile, _) => StatusCode::NOT_FOUND,

        (Code::MethodNotAllowed, _) => StatusCode::METHOD_NOT_ALLOWED,
        (Code::BodyTooSlow, _) => StatusCode::REQUEST_TIMEOUT,
        (Code::BodyTooLarge, _) => StatusCode::PAYLOAD_TOO_LARGE,
        (Code::UnsupportedMediaType, _) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        (Code::ServerBusy, _) => StatusCode::TOO_MANY_REQUESTS,
        (_, ErrorKind::Invalid) => StatusCode::BAD_REQUEST,
        (_, ErrorKind::Refused | ErrorKind::Unsupported) => StatusCode::CONFLICT,
        (_, ErrorKind::Storage) => StatusCode::INTERNAL_SERVER_ERROR,
        (_, ErrorKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

pub fn status_of_report(report: &Report) -> StatusCode {
    if report.error.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }
}

/// Whether errors with this code quote storage or name the server's files, and so are for the log alone.
pub fn is_private(code: Code) -> bool {
    status_of(code).is_server_error() || matches!(code, Code::InvalidStorageSettings | Code::UnsupportedStorage)
}

/// `limit` is a key under `[limits]`.
pub fn busy(what: &str, limit: &str) -> Error {
    error!(ServerBusy, "the server has {what}; nothing was done")
        .with_hint(text!("try again shortly, or raise limits.{limit} in the server's configuration", limit))
}

pub fn internal(cause: impl Display) -> Error {
    error!(Internal, "{cause}")
}

/// A part of the request that cannot be read.
pub fn malformed(cause: impl Display) -> Error {
    error!(InvalidOption, "{cause}", cause)
}
