//! `serve`.

use clap::Args;
use lakegate::{Context, text_file};
use lakegate_server::{Config, Server};
use serde_json::json;

use crate::{
    logging::LogFlags,
    output::{Exit, Output, Ran},
};

#[derive(Args)]
pub struct Serve {
    /// Tokens, limits, alerts and shares, in TOML [default: one generated token that may do everything]
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
    /// The folder or cloud URL that holds the tables [default: the current folder]
    #[arg(long, value_name = "DIR")]
    warehouse: Option<String>,
    /// The host and port to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    pub log: LogFlags,
}

impl Serve {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let mut config = match &self.config {
            Some(path) => Config::parse(&text_file(path)?, path.as_ref())?,
            None => Config::default(),
        };
        config.warehouse = self.warehouse.unwrap_or(config.warehouse);
        config.listen = self.listen.unwrap_or(config.listen);
        let warehouse = config.warehouse.clone();
        let server = Server::bind(context, config)?;
        let url = format!("http://{}", server.address);
        if out.json {
            out.object(&json!({"url": url, "token": server.generated_secret}));
        } else {
            out.line(format!("serving {warehouse} at {url}"));
            if let Some(secret) = &server.generated_secret {
                out.line(format!("token: {secret}"));
                out.line(format!("review page: {url}/#token={secret}"));
                out.aside("note", "this token may do everything until the server stops; --config gives lasting ones");
            }
        }
        if !server.address.ip().is_loopback() {
            out.aside("note", "the server speaks plain HTTP; put a proxy with TLS in front of it");
        }
        out.flush();
        server.run()?;
        Ok(Exit::Done)
    }
}
