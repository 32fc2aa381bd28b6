//! librdkafka's settings: ours, the user's, and which of those are secret.

mod config;
mod file;
mod given;
mod java;
mod keystore;
mod oidc;

pub(crate) use config::{Secrets, Settings};
pub use file::settings_in;
pub use oidc::Oidc;
pub(crate) use oidc::root_cause;
