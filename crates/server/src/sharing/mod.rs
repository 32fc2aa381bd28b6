//! Delta Sharing: the tables that a share names, read-only, for the tokens that it names.

mod files;
mod listing;
mod protocol;
mod query;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};

use crate::app::App;

use protocol::PREFIX;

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
