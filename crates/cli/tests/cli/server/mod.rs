//! `serve`, through a real socket.

mod access;
mod limits;
mod posting;
mod reviewing;

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
};
use serde_json::Value;

use crate::lake::Lake;

const TOKENS: [(&str, &[&str], &[&str]); 5] = [
    ("producer", &["write"], &["ods.*", "dwd.orders"]),
    ("other", &["write"], &["*"]),
    ("lead", &["read", "approve"], &["*"]),
    ("guest", &["read"], &["ods.*"]),
    ("boss", &["admin"], &["*"]),
];

fn secret(token: &str) -> String {
    format!("{token}-0123456789abcdef")
}

/// A server on the folder `lake`, which has `ods.events` and `dwd.orders`.
struct Server {
    lake: Lake,
    process: Process,
    url: String,
    client: Client,
}

struct Process(Child);

impl Process {
    /// The running server, and what it announces.
    fn start(command: &mut Command) -> (Self, Value) {
        let (mut process, mut line) = (Self(command.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (process, serde_json::from_str(&line).unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Server {
    fn start(limits: &str) -> Self {
        let lake = Lake::new();
        lake.run("create lake/ods/events --schema 'id BIGINT' --layer ods", 0);
        lake.run("create lake/dwd/orders --schema 'id BIGINT' --layer dwd --env prod", 0);
        let token = |(name, roles, tables)| {
            format!("[[tokens]]\nname = '{name}'\nsecret_env = '{name}'\nroles = {roles:?}\ntables = {tables:?}\n")
        };
        let tokens = TOKENS.map(token).concat();
        let config = format!("listen = '127.0.0.1:0'\nwarehouse = 'lake'\n{tokens}[limits]\n{limits}");
        std::fs::write(lake.path().join("server.toml"), config).unwrap();
        let (process, url) = Self::spawn(&lake);
        Self { lake, process, url, client: Client::builder().no_proxy().build().unwrap() }
    }

    fn spawn(lake: &Lake) -> (Process, String) {
        let secrets = TOKENS.map(|(name, ..)| (name, secret(name)));
        let log = std::fs::File::create(lake.path().join("server.log")).unwrap();
        let mut command = lake.command("serve --config server.toml --json --log-format json");
        let (process, said) = Process::start(command.envs(secrets).stderr(log));
        (process, said["url"].as_str().unwrap_or_else(|| panic!("{said}")).to_owned())
    }

    fn log(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.lake.path().join("server.log")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn kill_and_restart(&mut self) {
        self.process.0.kill().unwrap();
        (self.process, self.url) = Self::spawn(&self.lake);
    }

    /// A route that does not start with a slash is under `/v1/tables/`.
    fn request(&self, token: &str, method: Method, route: &str) -> RequestBuilder {
        let prefix = if route.starts_with('/') { "" } else { "/v1/tables/" };
        self.client.request(method, format!("{}{prefix}{route}", self.url)).bearer_auth(secret(token))
    }

    /// The status and the JSON, in which the server's folder must never show. A failure must have all of an error's keys.
    #[track_caller]
    fn send(&self, request: RequestBuilder) -> (u16, Value) {
        let answer = request.send().unwrap();
        let (status, text) = (answer.status().as_u16(), answer.text().unwrap());
        assert!(!text.contains(self.lake.path().file_name().unwrap().to_str().unwrap()), "{text}");
        let json: Value = serde_json::from_str(&text).unwrap_or_else(|_| panic!("{status}: {text}"));
        if status >= 400 {
            let keys = ["error", "hint", "code", "fields", "remedies", "transient"];
            assert!(keys.iter().all(|key| json.get(key).is_some()) && json["code"].is_string(), "{text}");
        }
        (status, json)
    }

    #[track_caller]
    fn get(&self, token: &str, route: &str) -> (u16, Value) {
        self.send(self.request(token, Method::GET, route))
    }

    #[track_caller]
    fn post(&self, token: &str, route: &str, body: impl AsRef<[u8]>) -> (u16, Value) {
        self.post_with(token, route, &[], body)
    }

    #[track_caller]
    fn post_with(&self, token: &str, route: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> (u16, Value) {
        let request = self.request(token, Method::POST, route).body(body.as_ref().to_vec());
        self.send(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
    }

    fn ids(&self, table: &str) -> Vec<i64> {
        let mut ids: Vec<_> = self.lake.rows(table).iter().map(|row| row["id"].as_i64().unwrap()).collect();
        ids.sort_unstable();
        ids
    }
}

/// A failure's status and code.
fn coded((status, answer): (u16, Value)) -> (u16, String) {
    (status, answer["code"].as_str().unwrap_or_default().to_owned())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
