//! The backend for Amazon S3 and the servers that speak it.

mod bucket;
mod failure;
mod http;
mod profile;
mod settings;
mod variables;

pub(crate) use bucket::connect;
