//! What reviewers do. Each act is recorded under the name of its token.

use std::sync::Arc;

use axum::{Json, Router, body::Body, http::StatusCode, response::IntoResponse, routing::post};
use lakegate::{
    Actor, Result, Spell, Table, error, inspect,
    ledger::ProposalState,
    quarantine::{self, Replay, Selection},
    review::{self, Review},
    text,
    write::{Outcome, WriteOptions},
};
use lakegate_rules::FieldPath;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    app::App,
    config::Role,
    failure::Answer,
    gateway::receive,
    request::{Allowed, TableRequest},
    spelling::with_flags,
};

const LARGEST_BODY: u64 = 64 << 10;

/// The keys that each route's body takes, besides `ticket` and `reason`.
pub const APPROVE_KEYS: &[&str] = &["only", "expect"];
pub const REJECT_KEYS: &[&str] = &["only", "expect", "ignore"];
pub const REPLAY_KEYS: &[&str] = &["ids", "without"];
pub const DISCARD_KEYS: &[&str] = &["ids"];
pub const ACKNOWLEDGE_KEYS: &[&str] = &["through"];

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/v1/tables/{name}/proposals/{id}/approve", post(approve))
        .route("/v1/tables/{name}/proposals/{id}/reject", post(reject))
        .route("/v1/tables/{name}/quarantine/replay", post(replay))
        .route("/v1/tables/{name}/quarantine/discard", post(discard))
        .route("/v1/tables/{name}/acknowledge", post(acknowledge))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    ticket: Option<String>,
    reason: Option<String>,
    only: Vec<FieldPath>,
    expect: Option<String>,
    ignore: bool,
    through: Option<u64>,
    ids: Option<Vec<String>>,
    without: Vec<FieldPath>,
}

impl Asked {
    async fn read(request: &TableRequest, role: Role, body: Body, keys: &[&str]) -> Result<(Allowed, Self, Actor)> {
        let allowed = request.allow(role)?;
        request.query.only(&[]).map_err(|error| error.with_hint("give it in the body, as JSON"))?;
        let (body, keys) = (receive(&allowed.app, body, LARGEST_BODY).await?, [&["ticket", "reason"], keys].concat());
        let wrong = |cause: String| {
            error!(InvalidOption, "the body is wrong: {cause}", cause)
                .with_hint(text!("send a JSON object; its keys are {keys}", keys = keys.join(", ")))
        };
        let text = if body.trim_ascii().is_empty() { &b"{}"[..] } else { &body };
        let object: Map<_, _> = serde_json::from_slice(text).map_err(|cause| wrong(cause.to_string()))?;
        if let Some(key) = object.keys().find(|key| !keys.contains(&key.as_str())) {
            return Err(wrong(format!("it has the key {key:?}")));
        }
        let asked: Self = serde_json::from_value(object.into()).map_err(|cause| wrong(cause.to_string()))?;
        if asked.ids.as_ref().is_some_and(Vec::is_empty) {
            return Err(wrong("ids is empty".into()));
        }
        let said =
            |text: &Option<String>| text.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
        let actor = Actor { by: request.caller.name.clone(), ticket: said(&asked.ticket), reason: said(&asked.reason) };
        Ok((allowed, asked, actor))
    }

    fn selection(&self) -> Selection {
        Selection { ids: self.ids.iter().flatten().cloned().collect(), ..Selection::default() }
    }
}

async fn approve(request: TableRequest, body: Body) -> Answer<Json<Value>> {
    decide(request, body, ProposalState::Approved).await
}

async fn reject(request: TableRequest, body: Body) -> Answer<Json<Value>> {
    decide(request, body, ProposalState::Rejected).await
}

async fn decide(request: TableRequest, body: Body, verdict: ProposalState) -> Answer<Json<Value>> {
    let approves = verdict == ProposalState::Approved;
    let keys = if approves { APPROVE_KEYS } else { REJECT_KEYS };
    let (allowed, asked, actor) = Asked::read(&request, Role::Approve, body, keys).await?;
    let id = request.id.unwrap_or_default();
    let work = move |allowed: &Allowed, table: Table| {
        let id =
            id.parse().map_err(|_| error!(NoSuchProposal, "{proposal} is not a proposal's number", proposal = id))?;
        table.proposal(id)?;
        let review = Review { only: asked.only, expect: asked.expect, ..Review::new(id, actor) };
        let decided = match approves {
            true => review::approve(table.handle(), &review),
            false => review::reject(table.handle(), &review, asked.ignore),
        };
        Ok(Json(with_flags(&allowed.spelling.spell_decided(decided?))))
    };
    Ok(allowed.with_table(work).await?)
}

async fn replay(request: TableRequest, body: Body) -> Answer {
    let (allowed, asked, actor) = Asked::read(&request, Role::Approve, body, REPLAY_KEYS).await?;
    let work = move |allowed: &Allowed, table: Table| {
        let replay = Replay { selection: asked.selection(), ..Replay::default() };
        let options = WriteOptions { without: asked.without, ..WriteOptions::new(actor) };
        let mut replayed = quarantine::replay(table.handle(), &replay, &options)?;
        replayed.report.spell(&allowed.spelling);
        let is_refused = replayed.report.outcome == Outcome::Refused;
        let status = if is_refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
        Ok((status, Json(with_flags(&replayed))).into_response())
    };
    Ok(allowed.with_table(work).await?)
}

async fn discard(request: TableRequest, body: Body) -> Answer<Json<Value>> {
    let (allowed, asked, actor) = Asked::read(&request, Role::Admin, body, DISCARD_KEYS).await?;
    if asked.ids.is_none() {
        return Err(error!(InvalidSelection, "name the records to discard")
            .with_hint(r#"send {"ids": ["3-17"]}"#)
            .into());
    }
    let work = move |_: &Allowed, table: Table| {
        Ok(Json(json!(quarantine::discard(table.handle(), &asked.selection(), &actor, false)?)))
    };
    Ok(allowed.with_table(work).await?)
}

async fn acknowledge(request: TableRequest, body: Body) -> Answer<Json<Value>> {
    let (allowed, asked, actor) = Asked::read(&request, Role::Approve, body, ACKNOWLEDGE_KEYS).await?;
    let work = move |_: &Allowed, table: Table| {
        let acknowledged = inspect::acknowledge(table.handle(), &actor, asked.through)?;
        Ok(Json(json!({"version": acknowledged.version})))
    };
    Ok(allowed.with_table(work).await?)
}
