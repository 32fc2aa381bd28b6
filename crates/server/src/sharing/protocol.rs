//! What the protocol's requests and answers have in common.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, RawPathParams},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use lakegate::Error;
use serde_json::{Value, json};

use crate::{
    app::App,
    failure::{Failure, malformed, status_of},
    shares::Asked,
};

pub(super) const PREFIX: &str = "/delta-sharing";

/// A failure in the protocol's own form.
pub(crate) struct Refusal(Error);

pub(super) type Answer<T = Response> = Result<T, Refusal>;

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Failure { error: self.0, body: error_body }.into_response()
    }
}

fn error_body(error: &Error) -> Response {
    let code = match status_of(error.code()) {
        StatusCode::BAD_REQUEST => "INVALID_PARAMETER_VALUE",
        StatusCode::UNAUTHORIZED => "UNAUTHENTICATED",
        StatusCode::FORBIDDEN => "PERMISSION_DENIED",
        StatusCode::NOT_FOUND => "RESOURCE_DOES_NOT_EXIST",
        StatusCode::CONFLICT => "INVALID_STATE",
        status if status.is_client_error() => "BAD_REQUEST",
        _ => "INTERNAL_ERROR",
    };
    let message = error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"));
    Json(json!({"errorCode": code, "message": message})).into_response()
}

/// A recipient is told nothing of why the owner's table cannot be opened.
pub(super) fn unreadable(error: Error) -> Error {
    error.with_code(lakegate::Code::StorageFailed)
}

impl FromRequestParts<Arc<App>> for Asked {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let token = app.tokens.authenticate(&request.headers)?.name.clone();
        let names = RawPathParams::from_request_parts(request, app).await.map_err(malformed)?;
        let name = |key| names.iter().find(|(found, _)| *found == key).map(|(_, name)| name.to_owned());
        let (share, table) = (name("share").unwrap_or_default(), name("table").unwrap_or_default());
        Ok(Self { token, share, schema: name("schema"), table })
    }
}

/// One line of JSON. The Python client ends a line at Unicode's separators too, so only ASCII is sent.
pub(super) fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for letter in value.to_string().chars() {
        if letter.is_ascii() {
            line.push(letter);
        } else {
            line.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    line + "\n"
}
