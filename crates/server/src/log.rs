//! Causes that go to the server's log in place of the client.

use std::fmt::Display;

use lakegate::{Code, Text, text};

/// Logs a cause that a client may not see, and says where to find it.
pub fn log_cause(cause: impl Display, code: Option<Code>, table: Option<&str>, request: Option<&Answered>) -> Text {
    let reference = format!("{:08x}", rand::random::<u32>());
    tracing::error!(
        reference,
        code = code.map(Code::name),
        table,
        method = request.map(|it| it.method),
        route = request.map(|it| it.route),
        status = request.map(|it| it.status),
        "{reference}: {cause}"
    );
    text!("the cause is in the server's log, under {reference}", reference)
}

/// A request that failed. Its query string is left out, since a link to a shared file has its signature there.
pub struct Answered<'a> {
    pub method: &'a str,
    pub route: &'a str,
    pub status: u16,
}
