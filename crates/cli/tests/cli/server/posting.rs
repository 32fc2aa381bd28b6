use std::thread;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Server, coded, gzip};

const EVENTS: &str = "ods.events/records";
const ORDERS: &str = "dwd.orders/records";

fn set(option: &str, value: impl Into<Value>) -> Value {
    json!({"action": "set", "option": option, "value": value.into()})
}

#[test]
fn every_form_of_body_gives_the_same_rows() {
    let server = Server::start("");
    let lines = "{\"id\":1,\"city\":\"杭州\"}\n{\"id\":2,\"city\":null}\n";
    let bodies: [(&str, Vec<u8>); 8] = [
        ("application/x-ndjson", lines.into()),
        ("application/json", "[{\"id\":1,\"city\":\"杭州\"},\n {\"id\":2}]".into()),
        ("application/json; charset=UTF-8", "{\n \"id\": 1,\n \"city\": \"杭州\"\n}\n{\n \"id\": 2\n}".into()),
        ("application/x-www-form-urlencoded", lines.into()),
        ("application/x-ndjson", gzip(lines.as_bytes())),
        ("application/x-ndjson", zstd::encode_all(lines.as_bytes(), 1).unwrap()),
        ("text/csv", "\u{feff}Rides;\r\n\r\n id ;city\r\n1;杭州\r\n2;\r\n".into()),
        ("text/csv; charset=gbk", b"id,city\n1,\xba\xbc\xd6\xdd\n2,\n".into()),
    ];
    for (at, (content_type, body)) in bodies.iter().enumerate() {
        let (status, report) =
            server.post_with("boss", &format!("ods.t{at}/records"), &[("content-type", content_type)], body);
        assert_eq!(status, 200, "{at}: {report}");
        let expected = [json!({"id": 1, "city": "杭州"}), json!({"id": 2, "city": null})];
        assert_eq!(server.lake.rows(&format!("lake/ods/t{at}")), expected, "{at}");
    }
}

#[test]
fn csv_options_say_how_to_read_a_body() {
    let server = Server::start("");
    let post = |query: &str| {
        let path = format!("ods.dump/records?format=csv&quote=none&escape=backslash&null=nil{query}");
        server.post("boss", &path, "\"a\\,b,1\nnil,2\nTotal,3\n")
    };
    for (query, remedy) in [("", set("no_header", true)), ("&header=false", set("skip_footer", "1"))] {
        let refused = post(query).1;
        assert!(refused["remedies"].as_array().unwrap().contains(&remedy), "{refused}");
    }
    assert_eq!(post("&header=false&skip_footer=1").0, 200);
    assert_eq!(server.lake.rows("lake/ods/dump"), [json!({"_c0": "\"a,b", "_c1": 1}), json!({"_c0": null, "_c1": 2})]);
}

#[test]
fn a_hint_can_be_followed_as_it_is_spelled() {
    let server = Server::start("");
    server.lake.run("create lake/ods/days --schema 'day DATE'", 0);
    let post = |query: &str| server.post("producer", &format!("ods.days/records?{query}"), "day,n\n03/02/2026,1\n");
    let (status, unclear) = post("");
    assert!(status == 400 && unclear["remedies"][0]["option"] == "format", "{unclear}");
    assert!(!unclear.to_string().contains("parquet"), "{unclear}");
    let (status, refused) = post("format=csv");
    let hint = refused["hint"].as_str().unwrap();
    assert!(status == 422 && !refused.to_string().contains("--"), "{refused}");
    assert!(hint.contains("date_order=dmy") && hint.contains("merge_schema=true"), "{hint}");
    let remedies = refused["remedies"].as_array().unwrap();
    assert!(remedies.contains(&set("date_order", "dmy")) && remedies.contains(&set("merge_schema", true)), "{refused}");
    assert!(refused["violations"].as_array().unwrap().iter().any(|it| it["flag"] == "date_order"), "{refused}");
    assert_eq!(post("format=csv&date_order=dmy&merge_schema=true").0, 200);
    assert_eq!(server.lake.rows("lake/ods/days"), [json!({"day": "2026-02-03", "n": 1})]);
}

#[test]
fn a_wrong_request_writes_nothing() {
    let server = Server::start("");
    for (query, header, body, status, code) in [
        ("merge_scheme=true", ("a", "b"), "{\"id\":1}", 400, "invalid_option"),
        ("on_violation=drop", ("a", "b"), "{\"id\":1}", 400, "invalid_option"),
        ("schema=@/etc/hostname", ("a", "b"), "{\"id\":1}", 400, "invalid_schema"),
        ("layer=ads", ("a", "b"), "{\"id\":1}", 422, "definition_mismatch"),
        ("", ("content-type", "multipart/form-data"), "{\"id\":1}", 415, "unsupported_media_type"),
        ("", ("content-encoding", "br"), "{\"id\":1}", 415, "unsupported_media_type"),
        ("", ("idempotency-key", ""), "{\"id\":1}", 400, "invalid_option"),
        ("", ("a", "b"), "[{\"id\":1},", 422, "unreadable_input"),
        ("", ("a", "b"), "", 200, ""),
    ] {
        let answer = server.post_with("producer", &format!("{EVENTS}?{query}"), &[header], body);
        assert_eq!(coded(answer), (status, code.into()), "{query} {header:?}");
    }
    assert_eq!(server.post("producer", EVENTS, &gzip(b"{\"id\":1}\n")[..20]).0, 400);
    let (status, checked) = server.post("producer", "ods.events/check", r#"{"id":1,"x":2}"#);
    assert_eq!((status, &checked["outcome"], &checked["changes"][0]["path"]), (200, &json!("checked"), &json!("x")));
    assert_eq!(server.post("producer", "dwd.orders/check", r#"{"id":1,"x":2}"#).0, 422);
    for table in ["ods.events", "dwd.orders"] {
        assert_eq!(server.get("lead", table).1["version"], 0);
    }
}

#[test]
fn a_client_gets_none_of_the_options_that_reach_beyond_its_post() {
    let server = Server::start("");
    let columns = server.lake.path().join(server.lake.file("sql", "id BIGINT"));
    for query in [
        "by=boss",
        "threads=1",
        "alert_url=x",
        "mode=overwrite",
        "replace_where=true",
        "id=a",
        "again",
        "ticket=T",
        "inputs=a",
    ] {
        let (status, failure) = server.post("boss", &format!("{EVENTS}?{query}"), r#"{"id":1}"#);
        assert_eq!((status, &failure["code"]), (400, &json!("invalid_option")), "{query}");
    }
    for option in ["schema", "hint"] {
        let request = server.request("boss", Method::POST, &format!("{EVENTS}?{option}=@{}", columns.display()));
        assert_eq!(request.body(r#"{"id":1}"#).send().unwrap().status(), 400);
    }
    for body in [r#"{"from":"a.jsonl"}"#, r#"{"threads":1}"#, r#"{"by":"lead"}"#, r#"{"alert_url":"x"}"#] {
        assert_eq!(
            coded(server.post("boss", "ods.events/quarantine/replay", body)),
            (400, "invalid_option".into()),
            "{body}"
        );
    }
    assert_eq!(server.get("lead", "ods.events").1["version"], 0);
}

#[test]
fn posts_that_arrive_together_share_commits_and_not_verdicts() {
    let server = Server::start("commit_interval = '300ms'");
    let body =
        |id: i64| if id % 4 == 0 { format!("{{\"id\":{id}}}\n{{\"id\":\"x\"}}") } else { format!("{{\"id\":{id}}}") };
    let answers: Vec<(u16, Value)> = thread::scope(|scope| {
        let (server, body) = (&server, &body);
        let posts: Vec<_> = (0..40).map(|id| scope.spawn(move || server.post("producer", ORDERS, body(id)))).collect();
        posts.into_iter().map(|post| post.join().unwrap()).collect()
    });
    for (id, (status, report)) in answers.iter().enumerate() {
        let expected = if id % 4 == 0 { (422, 2, 0) } else { (200, 1, 1) };
        assert_eq!((*status, report["read"].as_u64().unwrap(), report["written"].as_u64().unwrap()), expected);
    }
    assert_eq!(server.ids("lake/dwd/orders"), Vec::from_iter((0..40).filter(|id| id % 4 != 0)));
    assert!(server.get("lead", "dwd.orders").1["version"].as_u64().unwrap() < 20);
}

#[test]
fn a_key_writes_once_for_its_token_until_a_restore() {
    let mut server = Server::start("");
    let post = |server: &Server, token, body: &[u8]| server.post_with(token, ORDERS, &[("idempotency-key", "k")], body);
    assert_eq!(post(&server, "producer", br#"{"id":"a refusal does not use the key up"}"#).0, 422);
    assert_eq!(post(&server, "producer", br#"{"id":1}"#).1["outcome"], "committed");
    server.kill_and_restart();
    let (status, again) = post(&server, "producer", &gzip(br#"{"id":1}"#));
    assert_eq!((status, &again["outcome"], &again["version"]), (200, &json!("skipped"), &json!(1)));
    assert_eq!((&again["written"], &again["earlier"]["written"]), (&json!(0), &json!(1)));
    assert_eq!(post(&server, "producer", br#"{"id":2}"#).1["code"], "idempotency_key_reused");
    assert_eq!(post(&server, "producer", br#"{"id":2}"#).0, 409);
    assert_eq!(post(&server, "other", br#"{"id":3}"#).0, 200);
    assert_eq!(server.ids("lake/dwd/orders"), [1, 3]);

    server.lake.run("restore lake/dwd/orders --to 0 --ticket T-1", 0);
    assert_eq!(post(&server, "producer", br#"{"id":1}"#).1["outcome"], "committed");
    assert_eq!(server.ids("lake/dwd/orders"), [1]);
}

#[test]
fn only_admin_creates_a_table_and_never_around_or_inside_another() {
    let server = Server::start("");
    assert_eq!(server.post("producer", "ods.new/records", r#"{"id":1}"#).0, 404);
    assert_eq!(server.post("boss", "ods.new/check", r#"{"id":1}"#).0, 200);
    assert_eq!(server.post("boss", "ods.new/records", "{\"id\":1}\n{").0, 422);
    assert!(!server.lake.path().join("lake/ods/new").exists());
    for name in ["ods", "ods.events.inner"] {
        assert_eq!(server.post("boss", &format!("{name}/records"), r#"{"id":1}"#).0, 409, "{name}");
    }
    assert_eq!(server.post("boss", "ads.订单/records?layer=ads&partition_by=d", r#"{"id":1,"d":"a"}"#).0, 200);
    let (_, table) = server.get("boss", "ads.订单");
    assert_eq!((&table["evolution"], &table["partition_columns"]), (&json!("frozen"), &json!(["d"])));
}
