//! Shares, schemas and tables, a page at a time.

use std::sync::Arc;

use axum::{
    extract::{Query, State},
    http::{Uri, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use lakegate::error;
use serde::Deserialize;
use serde_json::{Value, json};

use super::protocol::{Answer, json_line};
use crate::{app::App, failure::malformed, shares::Asked};

const LARGEST_PAGE: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Paging {
    max_results: Option<usize>,
    page_token: Option<String>,
}

pub async fn shares(State(app): State<Arc<App>>, asked: Asked, uri: Uri) -> Answer {
    page(&uri, app.shares.open_to(&asked.token).map(|share| (share.name.clone(), json!({"name": share.name}))))
}

pub async fn share(State(app): State<Arc<App>>, asked: Asked) -> Answer {
    Ok(answer(&json!({"share": {"name": app.shares.share(&asked)?.name}})))
}

pub async fn schemas(State(app): State<Arc<App>>, asked: Asked, uri: Uri) -> Answer {
    let share = app.shares.share(&asked)?;
    let names: std::collections::BTreeSet<_> = share.tables.iter().map(|table| &table.schema).collect();
    page(&uri, names.into_iter().map(|name| (name.clone(), json!({"name": name, "share": share.name}))))
}

/// Those of one schema, or of all.
pub async fn tables(State(app): State<Arc<App>>, asked: Asked, uri: Uri) -> Answer {
    let share = app.shares.share(&asked)?;
    let mut tables = share.tables.iter().filter(|table| asked.schema.iter().all(|name| table.is_in(name))).peekable();
    if let (Some(schema), None) = (&asked.schema, tables.peek()) {
        return Err(error!(NoSuchTable, "the share {share} has no schema {schema}", share = share.name, schema).into());
    }
    page(&uri, tables.map(|it| (it.label(), json!({"name": it.name, "schema": it.schema, "share": share.name}))))
}

/// `items` are sorted by their keys. A token is the next page's first key, so it outlasts a change of the list.
fn page(uri: &Uri, items: impl Iterator<Item = (String, Value)>) -> Answer {
    let Query(paging) = Query::<Paging>::try_from_uri(uri).map_err(malformed)?;
    let first =
        URL_SAFE_NO_PAD.decode(paging.page_token.unwrap_or_default()).ok().and_then(|it| String::from_utf8(it).ok());
    let first = first.ok_or_else(|| malformed("the pageToken is not one that this server gave"))?;
    let mut items = items.skip_while(|(key, _)| *key < first);
    let size = paging.max_results.unwrap_or(LARGEST_PAGE).min(LARGEST_PAGE);
    let mut page = json!({"items": items.by_ref().take(size).map(|(_, item)| item).collect::<Vec<_>>()});
    if let Some((next, _)) = items.next() {
        page["nextPageToken"] = URL_SAFE_NO_PAD.encode(next).into();
    }
    Ok(answer(&page))
}

fn answer(value: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json; charset=utf-8")], json_line(value)).into_response()
}
