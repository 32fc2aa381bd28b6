//! Records over HTTP. They are validated as files are, and 200 means that they are committed.

mod body;

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::post,
};
use lakegate::{
    Result, Spell, error,
    ledger::Receipt,
    post::{IdempotencyKey, Post, Posted, Poster},
    text,
    write::{Outcome, Report, WriteOptions},
};
use serde_json::{Value, json};

use crate::{
    app::App,
    config::Role,
    failure::Answer,
    request::{Allowed, TableRequest},
    spelling::with_flags,
};

pub use body::receive;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/v1/tables/{name}/records", post(|request, headers, body| take(request, headers, body, false)))
        .route("/v1/tables/{name}/check", post(|request, headers, body| take(request, headers, body, true)))
}

async fn take(request: TableRequest, headers: HeaderMap, body: Body, check_only: bool) -> Answer {
    let (table, sender) = (request.allow(Role::Write)?, &request.caller.name);
    let write = WriteOptions { check_only, ..crate::post_options::write_options(&request.query, sender)? };
    let (read, key) =
        (crate::post_options::read_options(&request.query, &headers)?, crate::post_options::idempotency_key(&headers)?);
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
        Posted::Reported(report) => {
            let status =
                if report.outcome == Outcome::Refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
            Ok((status, Json(with_flags(&report.spelled(&table.spelling)))).into_response())
        }
        Posted::Repeated(receipt) => Ok(Json(repeated(&receipt)).into_response()),
        Posted::KeyTaken(Receipt { version, .. }) => {
            let error = error!(
                IdempotencyKeyReused,
                "this Idempotency-Key committed another body in version {version}; nothing was written", version
            );
            Err(error.with_hint("give each body a key of its own").into())
        }
        Posted::NoTable => {
            Err(table.missing().with_hint("check the name; only a token with admin creates a table").into())
        }
    }
}

async fn submit(table: &Allowed, post: Post) -> Result<Posted> {
    if !post.write.check_only {
        return table.app.post_queues.submit(&table.name, post).await;
    }
    let checked = table.clone();
    table.app.blocking(move |_| Poster::new(checked.handle()?).alone(&post)).await
}

/// This request wrote nothing. `earlier` has what the answer that its sender missed said.
fn repeated(Receipt { time, version, written, quarantined, rescued, .. }: &Receipt) -> Value {
    let notes = vec![text!("this Idempotency-Key committed the same body in version {version}")];
    let mut report = json!(Report { notes, ..Report::new(Outcome::Skipped, Some(*version)) });
    report["earlier"] = json!({"time": time, "written": written, "quarantined": quarantined, "rescued": rescued});
    report
}
