use std::{
    io::{Cursor, Read, Write},
    net::TcpStream,
    time::Duration,
};

use reqwest::{Method, blocking::Body};

use serde_json::json;

use super::{Server, coded, gzip, secret};

const EVENTS: &str = "ods.events/records";

fn connect(server: &Server) -> TcpStream {
    let socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

/// A post whose headers the server has taken, and whose body it waits for.
fn begin_post(server: &Server, length: usize) -> TcpStream {
    let (mut socket, secret) = (connect(server), secret("producer"));
    let headers = format!("Authorization: Bearer {secret}\r\nExpect: 100-continue\r\nConnection: close");
    write!(socket, "POST /v1/tables/{EVENTS} HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n{headers}\r\n\r\n")
        .unwrap();
    let mut go_on = [0; 25];
    socket.read_exact(&mut go_on).unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
    socket
}

fn rest(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_body_is_limited_as_sent_and_as_decompressed() {
    let server = Server::start("max_body = '10KiB'");
    let padded = |length: usize| format!("{{\"id\":1}}{}", " ".repeat(length - 8)).into_bytes();
    assert_eq!(server.post("producer", EVENTS, padded(10_240)).0, 200);
    assert_eq!(coded(server.post("producer", EVENTS, padded(10_241))), (413, "body_too_large".into()));
    assert_eq!(server.post("producer", EVENTS, gzip(&padded(1 << 20))).0, 413);
    let in_chunks = Body::new(Cursor::new(padded(10_241)));
    assert_eq!(server.send(server.request("producer", Method::POST, EVENTS).body(in_chunks)).0, 413);
    assert_ne!(server.post("producer", EVENTS, gzip(&gzip(&padded(1 << 20)))).0, 200);
    assert_eq!(server.ids("lake/ods/events"), [1]);
}

#[test]
fn open_requests_are_limited() {
    let server = Server::start("max_open_requests = 1");
    let mut open = begin_post(&server, 8);
    let (status, busy) = server.post("producer", EVENTS, r#"{"id":2}"#);
    assert_eq!((status, &busy["code"], &busy["transient"]), (429, &json!("server_busy"), &json!(true)));
    assert_eq!(
        (&busy["fields"], &busy["remedies"]),
        (&json!({"limit": "max_open_requests"}), &json!([{"action": "retry"}]))
    );
    assert!(server.request("", Method::GET, "/healthz").send().unwrap().status().is_success());
    open.write_all(br#"{"id":1}"#).unwrap();
    assert!(rest(open).starts_with("HTTP/1.1 200"));
    assert_eq!(server.post("producer", EVENTS, r#"{"id":3}"#).0, 200);
    assert_eq!(server.ids("lake/ods/events"), [1, 3]);
}

#[test]
fn bodies_in_memory_are_limited_and_their_room_comes_back() {
    let server = Server::start("max_body = '1KiB'\nmax_buffered = '2KiB'");
    let open = [begin_post(&server, 8), begin_post(&server, 8)];
    assert_eq!(server.post("producer", EVENTS, r#"{"id":2}"#).0, 429);
    for mut socket in open {
        socket.write_all(br#"{"id":1}"#).unwrap();
        assert!(rest(socket).starts_with("HTTP/1.1 200"));
    }
    (0..5).for_each(|_| assert_eq!(server.post("producer", EVENTS, r#"{"id":3}"#).0, 200));
}

#[test]
fn a_slow_or_vanished_client_writes_nothing() {
    let server = Server::start("client_timeout = '1s'");
    let (mut slow, mut gone, mut mute) = (begin_post(&server, 18), begin_post(&server, 18), connect(&server));
    slow.write_all(b"{\"id\":1}\n").and(gone.write_all(b"{\"id\":2}\n")).and(mute.write_all(b"GET /hea")).unwrap();
    drop(gone);
    let answer = rest(slow);
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains(r#""code":"body_too_slow""#), "{answer}");
    assert!(!rest(mute).contains("200"));
    assert!(server.ids("lake/ods/events").is_empty());
}

#[cfg(unix)]
#[test]
fn stopping_finishes_the_open_requests() {
    let mut server = Server::start("");
    let mut open = begin_post(&server, 8);
    let stop = format!("kill -TERM {}", server.process.0.id());
    assert!(std::process::Command::new("sh").args(["-c", &stop]).status().unwrap().success());
    open.write_all(br#"{"id":1}"#).unwrap();
    assert!(rest(open).starts_with("HTTP/1.1 200"));
    assert!(server.process.0.wait().unwrap().success());
}
