//! Every route, and what holds for all of them.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};

use crate::{answer::Failure, app::App, decisions, gateway, openapi, page, request::Caller, sharing, tables};

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        // Each handler takes a `Caller`, or checks in its own way who may call it.
        .merge(gateway::routes())
        .merge(tables::routes())
        .merge(decisions::routes())
        .route("/openapi.json", get(openapi::publish))
        .route("/metrics", get(crate::scrape::scrape))
        .merge(sharing::routes())
        .fallback(no_route)
        .layer(middleware::from_fn_with_state(app.clone(), count_open))
        .merge(page::routes())
        .route("/healthz", get(async || "ok\n"))
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::map_response(guard))
        .with_state(app)
}

async fn no_route(_: Caller) -> Failure {
    Failure::not_found("there is no such route")
        .with_hint("/openapi.json lists the routes; a table's name has dots, as in dwd.orders")
}

async fn wrong_method(method: Method) -> Failure {
    Failure::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route does not take {method}"))
}

async fn count_open(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    match app.open_requests.try_acquire() {
        Ok(_open) => next.run(request).await,
        Err(_) => Failure::busy("too many open requests", "max_open_requests").into_response(),
    }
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
