//! The routes as OpenAPI 3.1. Options come from the lists that the routes themselves read.

use axum::Json;
use lakegate_rules::ViolationKind;
use serde_json::{Map, Value, json};

use crate::{
    config::Role,
    decisions::{ACKNOWLEDGE_KEYS, APPROVE_KEYS, DISCARD_KEYS, REJECT_KEYS, REPLAY_KEYS},
    post_options::OPTIONS,
    query_string::{QueryOption, Takes},
    request::Caller,
    tables::{COUNTS_OPTIONS, HISTORY_OPTIONS, QUARANTINE_OPTIONS},
};

pub async fn publish(_: Caller) -> Json<Value> {
    let mut paths = Map::new();
    for Route { method, path, operation } in routes() {
        paths.insert(path.to_owned(), json!({method: operation}));
    }
    Json(json!({
        "openapi": "3.1.0",
        "info": {
            "title": "lakegate",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The routes under /delta-sharing follow the Delta Sharing protocol, and are not listed here.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas()},
    }))
}

struct Route {
    method: &'static str,
    path: &'static str,
    operation: Value,
}

fn answer(description: &str, schema: &str) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": shape(schema)}}})
}

impl Route {
    fn new(id: &str, line: &'static str, summary: &str, schema: &str) -> Self {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let mut route =
            Self { method, path, operation: json!({"operationId": id, "summary": summary, "parameters": []}) };
        route.operation["responses"] =
            json!({"200": answer("Done", schema), "default": answer("A failure", "Failure")});
        if let Some(item) = schema.strip_suffix("[]") {
            route.operation["responses"]["200"]["content"]["application/x-ndjson"] = json!({"schema": shape(item)});
        }
        for (name, kind) in
            [("name", "string"), ("id", "count")].iter().filter(|it| path.contains(&format!("{{{}}}", it.0)))
        {
            route = route.parameter(json!({"name": name, "in": "path", "required": true, "schema": shape(kind)}));
        }
        route = route.fails(401, "No token, or one that is not known").fails(429, "Too busy; nothing was done");
        if path.contains("{name}") {
            route = route.fails(400, "A wrong name, option or body").fails(404, "No such table or proposal");
        }
        route
    }

    fn parameter(mut self, parameter: Value) -> Self {
        self.operation["parameters"].as_array_mut().into_iter().for_each(|all| all.push(parameter.clone()));
        self
    }

    fn fails(mut self, status: u16, description: &str) -> Self {
        self.operation["responses"][status.to_string()] = answer(description, "Failure");
        self
    }

    fn needs(mut self, role: Role) -> Self {
        self.operation["description"] = format!("Needs the role {role}.").into();
        self.fails(403, "The token may not do this")
    }

    fn options(self, options: &[QueryOption]) -> Self {
        options.iter().fold(self, |route, QueryOption { name, takes, about }| {
            let schema = match takes {
                Takes::Switch => shape("boolean"),
                Takes::Count => shape("count"),
                Takes::Text => shape("string"),
                Takes::Texts => shape("string[]"),
                Takes::OneOf(choices) => json!({"enum": choices}),
            };
            route.parameter(json!({"name": name, "in": "query", "description": about, "schema": schema}))
        })
    }

    fn takes_records(mut self) -> Self {
        let (text, records) =
            (json!({"schema": shape("string")}), json!({"oneOf": [shape("object"), shape("object[]")]}));
        self.operation["requestBody"] = json!({
            "description": "It may be packed with gzip or zstd.",
            "required": true,
            "content": {"application/json": {"schema": records}, "application/x-ndjson": text, "text/csv": text},
        });
        self.operation["responses"]["422"] = answer("Refused whole; nothing was written", "Report");
        self.parameter(json!({
            "name": "Idempotency-Key",
            "in": "header",
            "description": "For 7 days, the same key and body from the same token land in the table once",
            "schema": {"type": "string", "minLength": 1, "maxLength": 255},
        }))
        .options(&OPTIONS)
        .needs(Role::Write)
        .fails(408, "The body came too slowly")
        .fails(409, "The key landed another body, or the table cannot be written or made")
        .fails(413, "The body is too large")
        .fails(415, "The body is not JSON or CSV")
    }

    fn decides(mut self, role: Role, keys: &[&str]) -> Self {
        let shape_of = |key: &str| match key {
            "ignore" => "boolean",
            "expect" => "string?",
            "through" => "count?",
            _ => "string[]",
        };
        let key = |key: &&str| (key.to_string(), shape(shape_of(key)));
        let mut body = json!({"type": "object", "properties": keys.iter().map(key).collect::<Map<_, _>>()});
        ["ticket", "reason"].into_iter().for_each(|key| body["properties"][key] = shape("string?"));
        body["additionalProperties"] = false.into();
        self.operation["requestBody"] = json!({"content": {"application/json": {"schema": body}}});
        self.needs(role).fails(409, "The table's state or policy does not allow it")
    }

    fn text(mut self) -> Self {
        self.operation["responses"]["200"]["content"] = json!({"text/plain": {"schema": shape("string")}});
        self
    }
}

fn routes() -> Vec<Route> {
    let route = Route::new;
    let mut health = route("health", "get /healthz", "Whether the server answers", "string").text();
    health.operation["security"] = json!([]);
    health.operation["responses"] = json!({"200": health.operation["responses"]["200"]});
    let mut replay =
        route("replay", "post /v1/tables/{name}/quarantine/replay", "Land the held records that fit now", "Report");
    replay.operation["responses"]["422"] = answer("Refused whole; the records stay held", "Report");
    vec![
        route("post", "post /v1/tables/{name}/records", "Write records; 200 means committed", "Report").takes_records(),
        route("check", "post /v1/tables/{name}/check", "Judge records, and write nothing", "Report").takes_records(),
        route("tables", "get /v1/tables", "The state of each of the token's tables", "Warehouse").needs(Role::Read),
        route("table", "get /v1/tables/{name}", "A table's state, schema and policy", "Table").needs(Role::Read),
        route("jsonSchema", "get /v1/tables/{name}/json-schema", "The records that fit, as JSON Schema", "object")
            .fails(403, "The token may neither read nor write the table"),
        route("history", "get /v1/tables/{name}/history", "Versions, newest first", "Version[]")
            .options(&HISTORY_OPTIONS)
            .needs(Role::Read),
        route("proposals", "get /v1/tables/{name}/proposals", "Proposals, oldest first", "Proposal[]")
            .needs(Role::Read),
        route("approve", "post /v1/tables/{name}/proposals/{id}/approve", "Apply a proposal and replay", "Decided")
            .decides(Role::Approve, APPROVE_KEYS),
        route("reject", "post /v1/tables/{name}/proposals/{id}/reject", "Turn one down, with a reason", "Decided")
            .decides(Role::Approve, REJECT_KEYS),
        route("quarantine", "get /v1/tables/{name}/quarantine", "A page of held records", "Held[]")
            .options(&QUARANTINE_OPTIONS)
            .needs(Role::Read),
        route("counts", "get /v1/tables/{name}/quarantine/counts", "Quarantined records by kind of fault", "Counts")
            .options(&COUNTS_OPTIONS)
            .needs(Role::Read),
        replay.decides(Role::Approve, REPLAY_KEYS),
        route("discard", "post /v1/tables/{name}/quarantine/discard", "Let the records in `ids` go", "Discarded")
            .decides(Role::Admin, DISCARD_KEYS),
        route("acknowledge", "post /v1/tables/{name}/acknowledge", "Mark outside changes as seen", "Acknowledged")
            .decides(Role::Approve, ACKNOWLEDGE_KEYS),
        route("token", "get /v1/token", "The caller's name and roles", "Token"),
        route("metrics", "get /metrics", "Prometheus metrics", "string").text().needs(Role::Read),
        route("openapi", "get /openapi.json", "This document", "object"),
        health,
    ]
}

/// A JSON type, `count`, `time`, `a|b` or a component's name, then `[]` for a list or `?` if it may be null.
fn shape(short: &str) -> Value {
    if let Some(inner) = short.strip_suffix('?') {
        return json!({"anyOf": [shape(inner), {"type": "null"}]});
    }
    match short {
        _ if short.ends_with("[]") => json!({"type": "array", "items": shape(&short[..short.len() - 2])}),
        _ if short.contains('|') => json!({"enum": short.split('|').collect::<Vec<_>>()}),
        _ if short.starts_with(char::is_uppercase) => json!({"$ref": format!("#/components/schemas/{short}")}),
        "count" => json!({"type": "integer", "minimum": 0}),
        "time" => json!({"type": "string", "format": "date-time"}),
        json_type => json!({"type": json_type}),
    }
}

/// Keys as `name:shape`. One in brackets is not always there.
fn object(keys: &str) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (key, short) in keys.split_whitespace().filter_map(|key| key.split_once(':')) {
        properties.insert(key.trim_matches(['(', ')']).into(), shape(short));
        required.extend((!key.starts_with('(')).then_some(key));
    }
    json!({"type": "object", "properties": properties, "required": required})
}

fn schemas() -> Value {
    json!({
        "Failure": object("error:string hint:string?"),
        "Kind": {"enum": ViolationKind::ALL},
        "State": shape("open|approved|rejected|outdated"),
        "Change": object("kind:string path:string type:string? (detail):string"),
        "Example": object("source:string line:count value:string (path):string"),
        "Violation": object("kind:Kind path:string? count:count reason:string examples:Example[] (flag):string"),
        "Conversion": object("path:string kind:string count:count"),
        "Earlier": object("time:time written:count quarantined:count rescued:count"),
        "Report": object(
            "outcome:committed|checked|skipped|refused version:count? read:count written:count quarantined:count
             rescued:count changes:Change[] violations:Violation[] rescues:Violation[] conversions:Conversion[]
             untyped:string[] missing:string[] proposals:count[] notes:string[] error:string? hint:string?
             (earlier):Earlier (moved):count"
        ),
        "Version": object(
            "version:count time:time operation:string by:string? ticket:string? reason:string? proposal:count?
             changes:Change[] details:string[] written:count? quarantined:count? rescued:count? outside:boolean"
        ),
        "Status": object(
            "table:string version:count updated_at:time? rows:count files:count bytes:count layer:ods|dwd|dws|ads?
             environment:dev|test|prod? evolution:auto|manual|ddl|review|frozen validation:strict|lenient
             quarantined:count open_proposals:count outside_changes:Version[]"
        ),
        "Warehouse": object("tables:Status[] errors:string[]"),
        "Setting": object("key:string value:string? origin:string"),
        "Table": {"allOf": [
            shape("Status"),
            object("schema:object partition_columns:string[] require_ticket:boolean settings:Setting[]"),
        ]},
        "Actor": object("by:string ticket:string? reason:string? (time):time (version):count"),
        "Proposal": object(
            "id:count state:State changes:Change[] details:string[] effects:string[] waiting:count author:Actor?
             raised_at:time examples:Example[] rewrite_bytes:count breaks_readers:boolean readers:string closing:Actor?
             digest:string breaks_queries:boolean streams:none|restart|skip_change_commits|new_checkpoint"
        ),
        "Decided": object(
            "proposal:count state:State version:count changes:Change[] details:string[] remainder:count? replay:Report?"
        ),
        "Fault": object("kind:Kind path:string? reason:string"),
        "Held": object(
            "id:string source:string line:count kind:Kind path:string? reason:string record:string truncated:boolean
             cells:string?[][]? held_at:time faults:Fault[]"
        ),
        "Counts": object("records:count kinds:object last_batch:count digest:string"),
        "Discarded": object("version:count discarded:count quarantined:count"),
        "Acknowledged": object("version:count"),
        "Token": object("name:string roles:read|write|approve|admin[]"),
    })
}
