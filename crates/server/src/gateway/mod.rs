//! Records over HTTP. They are validated as files are, and 200 means that they are committed.

mod body;
mod headers;

use std::sync::Arc;

use axum::{Json, body::Body, http::HeaderMap, response::IntoResponse};
use chrono::{DateTime, Utc};
use lakegate::{
    Load, Result, error,
    ledger::Receipt,
    post::{IdempotencyKey, Post, Posted, Poster},
    text,
    write::{Outcome, Report, WriteOptions},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    app::App,
    config::Role,
    failure::{Answer, status_of_report},
    openapi::Query,
    options::from_query,
    request::{Allowed, TableRequest},
};

pub use body::receive;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(post)).routes(routes!(check))
}

#[derive(Serialize, ToSchema)]
struct PostReport {
    #[serde(flatten)]
    report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<Earlier>,
}

/// What the first post with this Idempotency-Key wrote.
#[derive(Serialize, ToSchema)]
struct Earlier {
    time: DateTime<Utc>,
    written: u64,
    quarantined: u64,
    rescued: u64,
}

/// Declares a route that takes records. `post` and `check` differ only in whether they write.
macro_rules! takes_records {
    ($(#[doc = $doc:tt])+ $handler:ident, $path:tt, check_only: $check_only:literal) => {
        $(#[doc = $doc])+
        #[doc = ""]
        #[doc = "Needs the role write."]
        #[utoipa::path(post, path = $path,
            params(Query<Load>, ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
                description = "For 7 days, the same key and body from the same token are written once.")),
            request_body(description = "It may be compressed with gzip or zstd.",
                content((Value = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"))),
            responses(
                (status = OK, body = PostReport),
                (status = UNPROCESSABLE_ENTITY, body = PostReport, description = "Refused whole; nothing was written"),
            ),
        )]
        async fn $handler(request: TableRequest, headers: HeaderMap, body: Body) -> Answer {
            take(request, headers, body, $check_only).await
        }
    };
}

takes_records! {
    /// Write records; 200 means committed
    post, "/v1/tables/{name}/records", check_only: false
}

takes_records! {
    /// Validate records, and write nothing
    check, "/v1/tables/{name}/check", check_only: true
}

async fn take(request: TableRequest, headers: HeaderMap, body: Body, check_only: bool) -> Answer {
    let (table, sender) = (request.allow(Role::Write)?, &request.caller.name);
    let mut load: Load = from_query(&request.query)?;
    load.actor.by = sender.clone();
    headers::apply_content_type(&mut load.file, &headers)?;
    let (read, write) = (load.read_options()?, WriteOptions { check_only, ..load.write_options()? });
    let key = headers::idempotency_key(&headers)?;
    let body = body::records(&table.app, &headers, body).await?;
    let post = Post {
        source: format!("post:{sender}:{:08x}", rand::random::<u32>()).into(),
        key: key.map(|key| IdempotencyKey::new(sender, &key, &body)),
        body,
        read,
        write,
        may_create: false,
    };
    let again = request.caller.has(Role::Admin).then(|| post.clone());
    let posted = match (submit(&table, post).await?, again) {
        (Posted::NoTable, Some(post)) => {
            let new = table.clone();
            table.app.blocking(move |app| app.warehouse.check_free(&new.name)).await?;
            submit(&table, Post { may_create: true, ..post }).await?
        }
        (posted, _) => posted,
    };
    match posted {
        Posted::Reported(mut report) => {
            table.spelling.report(&mut report);
            Ok((status_of_report(&report), Json(report)).into_response())
        }
        Posted::Repeated(receipt) => Ok(Json(repeated(&receipt)).into_response()),
        Posted::KeyTaken(Receipt { version, .. }) => {
            let error = error!(
                IdempotencyKeyReused,
                "this Idempotency-Key committed another body in version {version}; nothing was written", version
            );
            Err(error.with_hint("give each body a key of its own").into())
        }
        Posted::NoTable => Err(error!(NoSuchTable, "there is no table {table}", table = table.name)
            .with_hint("check the name; only a token with admin creates a table")
            .into()),
    }
}

async fn submit(table: &Allowed, post: Post) -> Result<Posted> {
    if !post.write.check_only {
        return table.app.post_queues.submit(&table.name, post).await;
    }
    table.call(move |handle| Poster::new(handle.clone()).alone(&post)).await
}

/// This request wrote nothing. Its sender may have missed the first answer, so that one's counts are repeated.
fn repeated(&Receipt { time, version, written, quarantined, rescued, .. }: &Receipt) -> PostReport {
    let notes = vec![text!("this Idempotency-Key committed the same body in version {version}")];
    let report = Report { notes, ..Report::new(Outcome::Skipped, Some(version)) };
    PostReport { report, earlier: Some(Earlier { time, written, quarantined, rescued }) }
}
