//! lakegate's gateway, review page, metrics and Delta Sharing.

mod alerts;

mod app;
mod auth;
mod body_budget;
mod config;
mod connection;
mod decisions;
mod failure;
mod gateway;
mod jobs;
mod json_schema;
mod log;
pub mod metrics;
mod openapi;
mod page;

mod options;
mod post_queues;
mod request;
mod router;
mod scrape;
mod serve;
mod shares;
mod sharing;
mod spelling;
mod status_cache;
mod tables;
mod warehouse;
mod watching;

pub use config::Config;
pub use serve::Server;
