//! What reviewers do. Each decision is recorded under the name of its token.

use std::sync::Arc;

use axum::{Json, body::Body, response::IntoResponse};
use lakegate::{
    Acknowledge, Discard, Reject, ReplayRequest, Result, Review, Spell, error,
    quarantine::{Discarded, Replayed},
    review::Decided,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    app::App,
    config::Role,
    failure::{Answer, status_of_report},
    gateway::receive,
    openapi::with_json_body,
    options::{Offered, check_no_query, from_body},
    request::{Allowed, TableRequest},
};

const LARGEST_BODY: u64 = 64 << 10;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(with_json_body::<Review>(routes!(approve)))
        .routes(with_json_body::<Reject>(routes!(reject)))
        .routes(with_json_body::<ReplayRequest>(routes!(replay)))
        .routes(with_json_body::<Discard>(routes!(discard)))
        .routes(with_json_body::<Acknowledge>(routes!(acknowledge)))
}

async fn read<R: Offered>(request: &TableRequest, role: Role, body: Body) -> Result<(Allowed, R)> {
    let table = request.allow(role)?;
    check_no_query(&request.query).map_err(|error| error.with_hint("give it in the body, as JSON"))?;
    let body = receive(&table.app, body, LARGEST_BODY).await?;
    Ok((table, from_body(&body)?))
}

/// Adds what the route and the token say.
fn complete(review: &mut Review, request: &TableRequest) -> Result<()> {
    let proposal = request.id.as_deref().unwrap_or_default();
    review.id =
        proposal.parse().map_err(|_| error!(NoSuchProposal, "{proposal} is not a proposal's number", proposal))?;
    review.actor.by = request.caller.name.clone();
    Ok(())
}

/// Apply a proposal, and write the records that waited for it
///
/// Needs the role approve.
#[utoipa::path(post, path = "/v1/tables/{name}/proposals/{id}/approve", responses((status = OK, body = Decided)))]
async fn approve(request: TableRequest, body: Body) -> Answer<Json<Decided>> {
    let (table, mut review) = read(&request, Role::Approve, body).await?;
    complete(&mut review, &request)?;
    Ok(Json(table.call(move |handle| handle.approve(review)).await?.spelled(&table.spelling)))
}

/// Reject a proposal, with a reason
///
/// Needs the role approve.
#[utoipa::path(post, path = "/v1/tables/{name}/proposals/{id}/reject", responses((status = OK, body = Decided)))]
async fn reject(request: TableRequest, body: Body) -> Answer<Json<Decided>> {
    let (table, mut reject) = read::<Reject>(&request, Role::Approve, body).await?;
    complete(&mut reject.review, &request)?;
    Ok(Json(table.call(move |handle| handle.reject(reject)).await?.spelled(&table.spelling)))
}

/// Write the quarantined records that are valid now
///
/// Needs the role approve.
#[utoipa::path(post, path = "/v1/tables/{name}/quarantine/replay", responses(
    (status = OK, body = Replayed),
    (status = UNPROCESSABLE_ENTITY, body = Replayed, description = "Refused whole; the records stay quarantined"),
))]
async fn replay(request: TableRequest, body: Body) -> Answer {
    let (table, mut replay) = read::<ReplayRequest>(&request, Role::Approve, body).await?;
    replay.actor.by = request.caller.name.clone();
    let mut replayed = table.call(move |handle| handle.replay(replay)).await?;
    table.spelling.report(&mut replayed.report);
    Ok((status_of_report(&replayed.report), Json(replayed)).into_response())
}

/// Discard the quarantined records in `ids`
///
/// Needs the role admin.
#[utoipa::path(post, path = "/v1/tables/{name}/quarantine/discard", responses((status = OK, body = Discarded)))]
async fn discard(request: TableRequest, body: Body) -> Answer<Json<Discarded>> {
    let (table, mut discard) = read::<Discard>(&request, Role::Admin, body).await?;
    // The library would take an empty body for all of them.
    if discard.filter.selection.ids.is_empty() {
        let error = error!(InvalidSelection, "name the records to discard");
        return Err(error.with_hint(r#"send {"ids": ["3-17"]}"#).into());
    }
    discard.actor.by = request.caller.name.clone();
    Ok(Json(table.call(move |handle| handle.discard(discard)).await?))
}

#[derive(Serialize, ToSchema)]
struct Acknowledged {
    version: u64,
}

/// Acknowledge the changes that other engines made
///
/// Needs the role approve.
#[utoipa::path(post, path = "/v1/tables/{name}/acknowledge", responses((status = OK, body = Acknowledged)))]
async fn acknowledge(request: TableRequest, body: Body) -> Answer<Json<Acknowledged>> {
    let (table, mut acknowledge) = read::<Acknowledge>(&request, Role::Approve, body).await?;
    acknowledge.actor.by = request.caller.name.clone();
    Ok(Json(Acknowledged { version: table.call(move |handle| handle.acknowledge(acknowledge)).await?.version }))
}
