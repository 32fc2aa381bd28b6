//! Every route, and what holds for all of them.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{RawPathParams, Request, State, rejection::RawPathParamsRejection},
    http::{HeaderValue, Method, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use lakegate::error;
use utoipa::openapi::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    app::App,
    decisions,
    failure::{Answer, Failure, busy},
    gateway, openapi, page,
    request::Caller,
    scrape, sharing,
    spelling::HttpSpelling,
    tables,
};

pub fn router(app: Arc<App>) -> Router {
    // Each handler takes a `Caller`, or checks in its own way who may call it.
    let (counted, described) = OpenApiRouter::new()
        .merge(gateway::routes())
        .merge(tables::routes())
        .merge(decisions::routes())
        .routes(routes!(scrape::scrape))
        .routes(routes!(publish))
        .split_for_parts();
    let (open, health) = OpenApiRouter::new().routes(routes!(health)).split_for_parts();
    let document = Document(Arc::new(openapi::document(described.merge_from(health))));
    counted
        .layer(Extension(document))
        .merge(sharing::routes())
        .fallback(no_route)
        .layer(middleware::from_fn_with_state(app.clone(), count_open))
        .merge(page::routes())
        .merge(open)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(app.clone(), explain))
        .layer(middleware::map_response(guard))
        .with_state(app)
}

#[derive(Clone)]
struct Document(Arc<OpenApi>);

/// This document
#[utoipa::path(get, path = "/openapi.json", operation_id = "openapi", responses((status = OK, body = Object)))]
async fn publish(_: Caller, Extension(Document(document)): Extension<Document>) -> Response {
    Json(&*document).into_response()
}

/// Whether the server answers
#[utoipa::path(get, path = "/healthz", security(), responses((status = OK, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

async fn no_route(_: Caller) -> Failure {
    let hint = "/openapi.json lists the routes; a table's name has dots, as in dwd.orders";
    error!(NoSuchRoute, "there is no such route").with_hint(hint).into()
}

async fn wrong_method(method: Method) -> Failure {
    error!(MethodNotAllowed, "this route does not take {method}", method).into()
}

async fn count_open(State(app): State<Arc<App>>, request: Request, next: Next) -> Answer {
    let _open = app.open_requests.try_acquire().map_err(|_| busy("too many open requests", "max_open_requests"))?;
    Ok(next.run(request).await)
}

/// Gives each failure its body. No error reaches a client by another way, so no handler can leak a path.
async fn explain(
    State(app): State<Arc<App>>,
    path: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let mut response = next.run(request).await;
    let Some(Failure { error, body }) = response.extensions_mut().remove() else { return response };
    let table = path.iter().flatten().find(|(key, _)| *key == "name").and_then(|(_, name)| name.parse().ok());
    let error = HttpSpelling::new(&app.warehouse, table.as_ref()).error(error, Some((method.as_str(), uri.path())));
    let mut explained = body(&error);
    *explained.status_mut() = response.status();
    response.headers_mut().remove(header::CONTENT_LENGTH);
    explained.headers_mut().extend(response.into_parts().0.headers);
    explained
}

/// Answers hold users' text, which no browser may run and no cache may keep.
async fn guard(mut response: Response) -> Response {
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
