//! lakegate's gateway, review page, metrics and Delta Sharing.

pub mod alerts;
pub mod answer;
pub mod app;
pub mod auth;
pub mod config;
mod connection;
pub mod metrics;
mod router;
mod serve;
pub mod sharing;
pub mod warehouse;

pub use config::Config;
pub use serve::Server;
