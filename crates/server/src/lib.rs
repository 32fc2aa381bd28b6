//! lakegate's gateway, review page, metrics and Delta Sharing.

pub mod alerts;
pub mod answer;
pub mod app;
pub mod auth;
pub mod config;
mod connection;
mod decisions;
mod gateway;
mod json_schema;
pub mod metrics;
mod openapi;
mod page;
mod request;
mod router;
mod serve;
pub mod sharing;
mod tables;
pub mod warehouse;
mod wording;

pub use config::Config;
pub use serve::Server;
