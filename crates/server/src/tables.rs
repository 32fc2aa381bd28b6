//! Looking at tables. Each answer is what its command prints with `--json`.

use std::sync::Arc;

use axum::{
    Json,
    extract::{RawQuery, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use lakegate::{
    Code, CountQuarantine, Error, HistoryPage, QuarantinePage, Result, Spell, Table, TableHandle,
    inspect::HistoryEntry,
    quarantine::QuarantinedExcerpt,
    review::{ProposalView, QuarantineCounts},
};
use lakegate_rules::{Policy, Schema, Setting};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    app::App,
    config::Role,
    failure::Answer,
    json_schema::json_schema,
    openapi::Query,
    options::{check_no_query, from_query},
    request::{Allowed, Caller, TableRequest},
    status_cache::TableStatus,
    warehouse::TableName,
};

const JSON_LINES: &str = "application/x-ndjson";

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(token))
        .routes(routes!(tables))
        .routes(routes!(table))
        .routes(routes!(record_schema))
        .routes(routes!(history))
        .routes(routes!(proposals))
        .routes(routes!(quarantine))
        .routes(routes!(counts))
}

#[derive(Serialize, ToSchema)]
struct Token {
    name: String,
    roles: Vec<Role>,
}

/// The caller's name and roles
#[utoipa::path(get, path = "/v1/token", responses((status = OK, body = Token)))]
async fn token(caller: Caller) -> Json<Token> {
    Json(Token { name: caller.name.clone(), roles: Role::ALL.into_iter().filter(|role| caller.has(*role)).collect() })
}

#[derive(Default, Serialize, ToSchema)]
struct Warehouse {
    tables: Vec<TableStatus>,
    /// Each table that a deployed job reads, with the table that it fills.
    jobs: Vec<crate::jobs::JobEdge>,
    /// A sentence for each table that cannot be read.
    errors: Vec<String>,
    /// The same failures, as data.
    coded_errors: Vec<TableError>,
}

#[derive(Serialize, ToSchema)]
struct TableError {
    #[schema(value_type = String)]
    table: TableName,
    #[serde(flatten)]
    #[schema(value_type = lakegate_error::ErrorKeys)]
    error: Error,
}

/// The status of each of the token's tables
///
/// Needs the role read.
#[utoipa::path(get, path = "/v1/tables", responses((status = OK, body = Warehouse)))]
async fn tables(caller: Caller, State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Answer<Json<Warehouse>> {
    caller.require(Role::Read)?;
    check_no_query(&query.unwrap_or_default())?;
    let shared = app.clone();
    let list = move |app: &App| {
        let (mut listed, mut opened) = (Warehouse::default(), std::collections::BTreeMap::new());
        let read = |name| {
            let allowed = Allowed::new(&shared, name);
            let found = allowed.handle().and_then(|handle| Table::find(&handle));
            let table = found.as_ref().ok().cloned().flatten();
            (found.and_then(|table| table.map(|table| status(&allowed, &table)).transpose()), table, allowed)
        };
        let names = app.warehouse.tables()?.into_iter().filter(|name| caller.sees(name));
        for (status, table, allowed) in app.warehouse.root().read_each(names, read) {
            opened.extend(table.map(|table| (allowed.name.to_string(), table)));
            match status {
                Ok(status) => listed.tables.extend(status),
                // One table that cannot be read must not hide the others.
                Err(error) => {
                    let (error, table) = (allowed.spelling.error(error, None), allowed.name);
                    listed.errors.push(format!("{table}: {error}"));
                    listed.coded_errors.push(TableError { table, error });
                }
            }
        }
        Ok(Warehouse { jobs: app.jobs.between(&opened), ..listed })
    };
    Ok(Json(app.blocking(list).await?))
}

fn status(allowed: &Allowed, table: &Table) -> Result<TableStatus> {
    allowed.app.statuses.of(&allowed.name, table, &allowed.spelling)
}

#[derive(Serialize, ToSchema)]
struct TableDetails {
    #[serde(flatten)]
    status: TableStatus,
    /// As Delta's log has it.
    #[schema(value_type = Object)]
    schema: Schema,
    partition_columns: Vec<String>,
    require_ticket: bool,
    consumers: Vec<lakegate::ledger::Consumer>,
    settings: Vec<Setting>,
}

/// A table's status, schema and policy
///
/// Needs the role read.
#[utoipa::path(get, path = "/v1/tables/{name}", responses((status = OK, body = TableDetails)))]
async fn table(request: TableRequest) -> Answer<Json<TableDetails>> {
    let allowed = request.allow(Role::Read)?;
    check_no_query(&request.query)?;
    let describe = |allowed: &Allowed, table: Table| {
        let metadata = table.metadata();
        Ok(TableDetails {
            status: status(allowed, &table)?,
            schema: metadata.schema.clone(),
            partition_columns: metadata.partition_columns.clone(),
            require_ticket: Policy::from_readable_properties(&metadata.properties).require_ticket,
            consumers: table.ledger.consumers.clone(),
            settings: Policy::explain(&metadata.properties).unwrap_or_default(),
        })
    };
    Ok(Json(allowed.with_table(describe).await?))
}

/// The records that are valid, as JSON Schema
///
/// Needs the role read or write.
#[utoipa::path(get, path = "/v1/tables/{name}/json-schema", operation_id = "jsonSchema", responses((status = OK, body = Object)))]
async fn record_schema(request: TableRequest) -> Answer<Json<Value>> {
    let allowed = request.allow(if request.caller.has(Role::Write) { Role::Write } else { Role::Read })?;
    check_no_query(&request.query)?;
    let describe =
        |allowed: &Allowed, table: Table| Ok(json_schema(allowed.name.as_str(), table.schema(), &table.policy()?));
    Ok(Json(allowed.with_table(describe).await?))
}

/// An array, or one object a line for a client that asks for that.
fn list(headers: &HeaderMap, items: Vec<impl Serialize>) -> Response {
    if !headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(JSON_LINES)) {
        return Json(items).into_response();
    }
    let lines: String = items.iter().map(|item| json!(item).to_string() + "\n").collect();
    ([(header::CONTENT_TYPE, JSON_LINES)], lines).into_response()
}

/// Versions, newest first
///
/// Needs the role read.
#[utoipa::path(get, path = "/v1/tables/{name}/history", params(Query<HistoryPage>), responses(
    (status = OK, content((Vec<HistoryEntry> = "application/json"), (HistoryEntry = JSON_LINES))),
))]
async fn history(request: TableRequest, headers: HeaderMap) -> Answer {
    let (table, page) = (request.allow(Role::Read)?, from_query(&request.query)?);
    Ok(list(&headers, table.call(move |handle| handle.history_page(page)).await?.spelled(&table.spelling)))
}

/// Proposals, oldest first
///
/// Needs the role read.
#[utoipa::path(get, path = "/v1/tables/{name}/proposals", responses(
    (status = OK, content((Vec<ProposalView> = "application/json"), (ProposalView = JSON_LINES))),
))]
async fn proposals(request: TableRequest, headers: HeaderMap) -> Answer {
    let table = request.allow(Role::Read)?;
    check_no_query(&request.query)?;
    Ok(list(&headers, table.call(TableHandle::proposals).await?.spelled(&table.spelling)))
}

/// A page of quarantined records
///
/// Needs the role read.
#[utoipa::path(get, path = "/v1/tables/{name}/quarantine", params(Query<QuarantinePage>), responses(
    (status = OK, content((Vec<QuarantinedExcerpt> = "application/json"), (QuarantinedExcerpt = JSON_LINES))),
))]
async fn quarantine(request: TableRequest, headers: HeaderMap) -> Answer {
    let (table, page) = (request.allow(Role::Read)?, from_query(&request.query)?);
    // A filter that names no proposal is a bad request, not a 404: what the route names is there.
    let as_filter = |error: Error| match error.code() {
        Code::NoSuchProposal => error.with_code(Code::InvalidSelection),
        _ => error,
    };
    Ok(list(
        &headers,
        table.call(move |handle| handle.quarantine_page(page)).await.map_err(as_filter)?.spelled(&table.spelling),
    ))
}

/// Quarantined records by kind of violation
///
/// Needs the role read.
#[utoipa::path(get, path = "/v1/tables/{name}/quarantine/counts", params(Query<CountQuarantine>), responses(
    (status = OK, body = QuarantineCounts),
))]
async fn counts(request: TableRequest) -> Answer<Json<QuarantineCounts>> {
    let (allowed, CountQuarantine { last_batch }) = (request.allow(Role::Read)?, from_query(&request.query)?);
    let count = move |allowed: &Allowed, table: Table| allowed.app.quarantine_counter.count(&table, last_batch);
    Ok(Json(allowed.with_table(count).await?))
}
