//! Delta Sharing: the tables that a share names, read-only, for the tokens that it names.

mod files;
mod links;
mod listing;
mod query;
mod shares;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{FromRequestParts, RawPathParams},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{answer::Failure, app::App, config::duration};
pub use shares::{Shares, broken_shares};

const PREFIX: &str = "/delta-sharing";

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SharingConfig {
    /// The server's address as recipients reach it. Without it, each request's own is used.
    pub public_url: Option<String>,
    #[serde(deserialize_with = "duration")]
    pub url_lifetime: Duration,
    /// Whether files on S3 pass through the server too, for recipients who cannot reach the bucket.
    pub proxy_files: bool,
}

impl Default for SharingConfig {
    fn default() -> Self {
        Self { public_url: None, url_lifetime: Duration::from_secs(3600), proxy_files: false }
    }
}

pub fn routes() -> Router<Arc<App>> {
    let table = "/shares/{share}/schemas/{schema}/tables/{table}";
    let routes = Router::new()
        .route("/shares", get(listing::shares))
        .route("/shares/{share}", get(listing::share))
        .route("/shares/{share}/schemas", get(listing::schemas))
        .route("/shares/{share}/schemas/{schema}/tables", get(listing::tables))
        .route("/shares/{share}/all-tables", get(listing::tables))
        // Older clients ask for the version with a HEAD on the table.
        .route(table, get(query::version))
        .route(&format!("{table}/version"), get(query::version))
        .route(&format!("{table}/metadata"), get(query::metadata))
        .route(&format!("{table}/query"), post(query::query))
        .route(&format!("{table}/changes"), get(query::changes))
        .route("/files/{link}", get(files::download));
    Router::new().nest(PREFIX, routes)
}

/// A failure in the protocol's own form.
struct Refusal(Failure);

type Answer<T = Response> = Result<T, Refusal>;

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let code = match self.0.status {
            StatusCode::BAD_REQUEST => "INVALID_PARAMETER_VALUE",
            StatusCode::UNAUTHORIZED => "UNAUTHENTICATED",
            StatusCode::FORBIDDEN => "PERMISSION_DENIED",
            StatusCode::NOT_FOUND => "RESOURCE_DOES_NOT_EXIST",
            StatusCode::CONFLICT => "INVALID_STATE",
            status if status.is_client_error() => "BAD_REQUEST",
            _ => "INTERNAL_ERROR",
        };
        let message = self.0.hint.iter().fold(self.0.message.clone(), |message, hint| format!("{message}; {hint}"));
        let (parts, _) = self.0.into_response().into_parts();
        Response::from_parts(parts, Json(json!({"errorCode": code, "message": message})).into_response().into_body())
    }
}

/// A known token, and the names in its request's path.
struct Asked {
    token: String,
    share: String,
    schema: Option<String>,
    table: String,
}

impl FromRequestParts<Arc<App>> for Asked {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let token = app.tokens.authenticate(&request.headers)?.name.clone();
        let names = RawPathParams::from_request_parts(request, app).await.map_err(Failure::bad_request)?;
        let name = |key| names.iter().find(|(found, _)| *found == key).map(|(_, name)| name.to_owned());
        let (share, table) = (name("share").unwrap_or_default(), name("table").unwrap_or_default());
        Ok(Self { token, share, schema: name("schema"), table })
    }
}

/// One line of JSON. The Python client ends a line at Unicode's separators too, so only ASCII is sent.
fn json_line(value: &Value) -> String {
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
