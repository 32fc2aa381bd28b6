//! The backend for Amazon S3 and the servers that speak it.

mod bucket;
mod credentials;
mod failure;
mod http;
mod profile;
mod settings;
mod sign_in;
#[cfg(test)]
mod testing;
mod variables;

pub(crate) use bucket::connect;
