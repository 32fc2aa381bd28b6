//! The server's `/metrics` route.

use std::sync::Arc;

use axum::extract::State;
use lakegate::threads::lock;

use crate::{
    app::App,
    config::Role,
    failure::Answer,
    metrics::{Exposition, Metric},
    request::Caller,
    warehouse::TableName,
};

const UNREADABLE: Metric = ("table_unreadable", "1 if the table's log or ledger cannot be read.");
const SHARE_BROKEN: Metric = ("share_broken", "1 if a share's recipients are refused this table.");
const MESSAGES: Metric = ("alert_messages_total", "Attempts to deliver a message, by outcome.");
const UNDELIVERED: Metric = ("undelivered_alerts", "Alerts that wait to be sent, summed repeats included.");
const FAILING: Metric = ("alert_destination_failing", "1 if the last attempt to deliver a message failed.");

/// Prometheus metrics
///
/// Needs the role read.
#[utoipa::path(get, path = "/metrics", operation_id = "metrics", responses((status = OK, body = String)))]
pub async fn scrape(State(app): State<Arc<App>>, caller: Caller) -> Answer<Exposition> {
    caller.require(Role::Read)?;
    let asked = std::time::Instant::now();
    let page = app.blocking(move |app| {
        let (mut watcher, mut page) = (lock(&app.watcher), Exposition::default());
        // Polled first, so that the numbers do not lag by the watcher's interval.
        watcher.catch_up(asked);
        let seen = watcher.tables.iter_mut().filter(|(folder, table)| {
            table.name.parse::<TableName>().is_ok_and(|name| name.path() == **folder && caller.sees(&name))
        });
        for (backlog, table) in app.warehouse.root().read_each(seen, |(_, table)| (table.backlog(), table)) {
            let name = table.name.as_str();
            table.counters.expose(name, &mut page);
            backlog.iter().for_each(|backlog| backlog.expose(name, &mut page));
            page.add(UNREADABLE, &[("table", name)], u8::from(table.is_unreadable || backlog.is_none()));
            for (share, is_broken) in &table.shares {
                page.add(SHARE_BROKEN, &[("table", name), ("share", share)], u8::from(*is_broken));
            }
        }
        for (name, deliveries) in watcher.deliveries() {
            page.add(MESSAGES, &[("destination", name), ("outcome", "delivered")], deliveries.delivered);
            page.add(MESSAGES, &[("destination", name), ("outcome", "failed")], deliveries.failed);
            page.add(UNDELIVERED, &[("destination", name)], deliveries.undelivered);
            page.add(FAILING, &[("destination", name)], u8::from(deliveries.failure.is_some()));
        }
        Ok(page)
    });
    Ok(page.await?)
}
