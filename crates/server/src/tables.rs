//! Looking at tables. Each answer is what its command prints with `--json`.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{RawQuery, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
    routing::get,
};
use lakegate::{
    Code, Error, Result, Spell, Table, error, inspect,
    ledger::LEDGER_TXN,
    quarantine::{self, Page, Selection},
    review,
    threads::lock,
};
use lakegate_rules::Policy;
use serde_json::{Value, json};

use crate::{
    app::App,
    config::Role,
    failure::Answer,
    json_schema::json_schema,
    query_string::{Query, QueryOption, Takes, option},
    request::{Allowed, Caller, TableRequest},
};

const USUAL_LIMIT: usize = 100;
const HIGHEST_LIMIT: usize = 1000;
const JSON_LINES: &str = "application/x-ndjson";

const LIMIT: QueryOption = option("limit", Takes::Count, "At most this many: 100 unless given, and up to 1000");
pub const HISTORY_OPTIONS: [QueryOption; 3] = [
    LIMIT,
    option("decisions", Takes::Switch, "Only changes of schema or policy, and reviews"),
    option("skip", Takes::Count, "With decisions, leave out this many of the newest"),
];
pub const COUNTS_OPTIONS: [QueryOption; 1] =
    [option("last_batch", Takes::Count, "Leave out the records of later batches")];
pub const QUARANTINE_OPTIONS: [QueryOption; 7] = [
    LIMIT,
    option("after", Takes::Text, "The id of the last record of the page before"),
    option("newest_first", Takes::Switch, "Start with the latest write's records"),
    option("kind", Takes::Text, "Only this kind of fault, such as type_mismatch"),
    option("path", Takes::Text, "Only faults at this path, or inside it"),
    option("source", Takes::Text, "Only sources with this in their name"),
    option("proposal", Takes::Count, "Only records that wait for this proposal"),
];

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/v1/token", get(token))
        .route("/v1/tables", get(warehouse))
        .route("/v1/tables/{name}", get(table))
        .route("/v1/tables/{name}/json-schema", get(contract))
        .route("/v1/tables/{name}/history", get(history))
        .route("/v1/tables/{name}/proposals", get(proposals))
        .route("/v1/tables/{name}/quarantine", get(quarantined))
        .route("/v1/tables/{name}/quarantine/counts", get(quarantine_counts))
}

fn status(allowed: &Allowed, table: &Table) -> Result<Value> {
    let known = || lock(&allowed.app.statuses.0);
    let moment = (table.version(), table.snapshot.txn_version(LEDGER_TXN));
    if let Some((_, status)) = known().get(&allowed.name).filter(|(then, _)| *then == moment) {
        return Ok(status.clone());
    }
    let mut status = json!(inspect::status(table)?.spelled(&allowed.spelling));
    let last_commit = lakegate_delta::log_entry(table.store(), table.version())?;
    (status["table"], status["updated_at"]) = (json!(allowed.name), json!(last_commit.map(|it| it.timestamp)));
    known().insert(allowed.name.clone(), (moment, status.clone()));
    Ok(status)
}

async fn token(caller: Caller) -> Json<Value> {
    let roles: Vec<_> = Role::ALL.into_iter().filter(|role| caller.has(*role)).collect();
    Json(json!({"name": caller.name, "roles": roles}))
}

async fn warehouse(caller: Caller, State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Answer<Json<Value>> {
    caller.require(Role::Read)?;
    Query::parse(&query.unwrap_or_default()).only(&[])?;
    let shared = app.clone();
    let list = move |app: &App| {
        let (mut tables, mut errors, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let names = app.warehouse.tables()?;
        // One table that cannot be read must not hide the others.
        for allowed in names.into_iter().filter(|name| caller.sees(name)).map(|name| Allowed::new(&shared, name)) {
            let found = allowed.handle().and_then(|handle| Table::find(&handle));
            match found.and_then(|table| table.map(|table| status(&allowed, &table)).transpose()) {
                Ok(status) => tables.extend(status),
                Err(error) => {
                    let error = allowed.spelling.error(error, None);
                    errors.push(format!("{}: {error}", allowed.name));
                    let mut failure = json!(error);
                    failure["table"] = json!(allowed.name);
                    failures.push(failure);
                }
            }
        }
        Ok(Json(json!({"tables": tables, "errors": errors, "coded_errors": failures})))
    };
    Ok(app.blocking(list).await?)
}

async fn table(request: TableRequest) -> Answer<Json<Value>> {
    let allowed = request.allow(Role::Read)?;
    request.query.only(&[])?;
    let describe = |allowed: &Allowed, table: Table| {
        let (mut answer, metadata) = (status(allowed, &table)?, table.metadata());
        let policy = Policy::from_readable_properties(&metadata.properties);
        answer["schema"] = json!(metadata.schema);
        answer["partition_columns"] = json!(metadata.partition_columns);
        answer["require_ticket"] = json!(policy.require_ticket);
        answer["settings"] = json!(Policy::explain(&metadata.properties).unwrap_or_default());
        Ok(Json(answer))
    };
    Ok(allowed.with_table(describe).await?)
}

/// Producers test against it, so writing is enough.
async fn contract(request: TableRequest) -> Answer<Json<Value>> {
    let allowed = request.allow(if request.caller.has(Role::Write) { Role::Write } else { Role::Read })?;
    request.query.only(&[])?;
    let describe = |allowed: &Allowed, table: Table| {
        Ok(Json(json_schema(allowed.name.as_str(), table.schema(), &table.policy()?)))
    };
    Ok(allowed.with_table(describe).await?)
}

fn limit(query: &Query) -> Result<usize> {
    let within = |text: &str| text.parse().ok().filter(|limit| *limit <= HIGHEST_LIMIT);
    let limit = query.read("limit", |text| within(text).ok_or(format!("expected 0 to {HIGHEST_LIMIT}")))?;
    Ok(limit.unwrap_or(USUAL_LIMIT))
}

/// An array, or one object a line for a client that asks for that.
fn list(headers: &HeaderMap, items: Value) -> Response {
    let wants_lines =
        headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(JSON_LINES));
    match items {
        Value::Array(items) if wants_lines => {
            let lines: String = items.iter().map(|item| item.to_string() + "\n").collect();
            ([(header::CONTENT_TYPE, JSON_LINES)], lines).into_response()
        }
        items => Json(items).into_response(),
    }
}

async fn history(request: TableRequest, headers: HeaderMap) -> Answer {
    let (allowed, query) = (request.allow(Role::Read)?, &request.query);
    query.only(&HISTORY_OPTIONS.map(|option| option.name))?;
    let (limit, only_decisions) = (limit(query)?, query.switch("decisions")?);
    let skipped: usize = query.get("skip")?.unwrap_or(0);
    if skipped > 0 && !only_decisions {
        return Err(error!(InvalidOption, "skip needs decisions").into());
    }
    let read = move |allowed: &Allowed, table: Table| {
        let entries = if only_decisions { inspect::decisions(&table) } else { inspect::history(&table, limit) };
        let mut entries: Vec<_> = entries?.into_iter().skip(skipped).take(limit).collect();
        entries.iter_mut().for_each(|entry| entry.details.spell(&allowed.spelling));
        Ok(json!(entries))
    };
    Ok(list(&headers, allowed.with_table(read).await?))
}

async fn proposals(request: TableRequest, headers: HeaderMap) -> Answer {
    let allowed = request.allow(Role::Read)?;
    request.query.only(&[])?;
    let read = |allowed: &Allowed, table: Table| {
        let mut proposals = review::proposals(&table)?;
        proposals.iter_mut().for_each(|proposal| allowed.spelling.spell_proposal(proposal));
        Ok(json!(proposals))
    };
    Ok(list(&headers, allowed.with_table(read).await?))
}

/// A filter that names no proposal is a bad request: what the route names is there.
fn as_filter(error: Error) -> Error {
    if error.code() == Code::NoSuchProposal { error.with_code(Code::InvalidSelection) } else { error }
}

async fn quarantined(request: TableRequest, headers: HeaderMap) -> Answer {
    let (allowed, query) = (request.allow(Role::Read)?, &request.query);
    query.only(&QUARANTINE_OPTIONS.map(|option| option.name))?;
    let page = Page { after: query.get("after")?, newest_first: query.switch("newest_first")?, limit: limit(query)? };
    let (kind, path, source) = (query.get("kind")?, query.get("path")?, query.get("source")?);
    let (selection, proposal) = (Selection { kind, path, source, ..Selection::default() }, query.get("proposal")?);
    let read = move |_: &Allowed, table: Table| {
        let selection = match proposal {
            Some(id) => selection.for_proposal(&table, id).map_err(as_filter)?,
            None => selection,
        };
        Ok(json!(quarantine::page(&table, &selection, &page)?))
    };
    Ok(list(&headers, allowed.with_table(read).await?))
}

async fn quarantine_counts(request: TableRequest) -> Answer<Json<Value>> {
    let (allowed, query) = (request.allow(Role::Read)?, &request.query);
    query.only(&COUNTS_OPTIONS.map(|option| option.name))?;
    let last_batch = query.get("last_batch")?;
    let count = move |allowed: &Allowed, table: Table| {
        Ok(Json(json!(allowed.app.quarantine_counter.count(&table, last_batch)?)))
    };
    Ok(allowed.with_table(count).await?)
}
