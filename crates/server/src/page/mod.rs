//! The review page's files. They contain no data, so they need no token.

use std::sync::Arc;

use axum::{Router, http::header, routing::get};

use crate::app::App;

/// Trusted Types make the browser refuse any text that a script would turn into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),*) => { [$((concat!("/page/", $name), include_str!($name))),*] };
}

pub fn routes() -> Router<Arc<App>> {
    let files = files![
        "icon.svg",
        "style.css",
        "main.js",
        "api.js",
        "session.js",
        "click_guard.js",
        "dom.js",
        "i18n.js",
        "catalogue.js",
        "messages.js",
        "warehouse.js",
        "graph.js",
        "table.js",
        "schema.js",
        "chart.js",
        "diff.js",
        "proposals.js",
        "decision.js",
        "timeline.js",
        "quarantine.js",
        "highlight.js"
    ];
    files.into_iter().chain([("/", include_str!("index.html"))]).fold(Router::new(), |router, (path, content)| {
        let content_type = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(async move || (headers, content)))
    })
}
