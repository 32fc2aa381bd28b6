use reqwest::{Method, blocking::Client};
use serde_json::json;

use super::{Process, Server, secret};
use crate::lake::Lake;

#[test]
fn every_published_route_needs_a_token_and_its_role() {
    let server = Server::start("");
    let (_, published) = server.get("producer", "/openapi.json");
    let mut routes = published["paths"].as_object().unwrap().clone();
    assert!(routes.remove("/healthz").is_some() && routes.len() > 12);
    for (path, operations) in routes {
        let (method, operation) = operations.as_object().unwrap().iter().next().unwrap();
        let status = |token, table| {
            let (method, route) = (method.to_uppercase().parse().unwrap(), path.replace("{name}", table));
            server.request(token, method, &route.replace("{id}", "1")).send().unwrap().status().as_u16()
        };
        assert_eq!(status("stranger", "ods.events"), 401, "{path}");
        let lacking = match operation["description"].as_str().unwrap_or_default() {
            "Needs the role read." | "Needs the role approve." => "producer",
            "Needs the role write." | "Needs the role admin." => "lead",
            _ => continue,
        };
        assert_eq!(status(lacking, "ods.events"), 403, "{path}");
    }
    for open in ["/healthz", "/", "/page/main.js"] {
        assert!(server.request("stranger", Method::GET, open).send().unwrap().status().is_success());
    }
}

#[test]
fn a_token_sees_only_its_tables() {
    let server = Server::start("");
    let names = |token| {
        let (_, listed) = server.get(token, "/v1/tables");
        listed["tables"].as_array().unwrap().iter().map(|it| it["table"].clone()).collect::<Vec<_>>()
    };
    assert_eq!((names("guest"), names("lead").len()), (vec![json!("ods.events")], 2));
    for route in ["", "/history", "/proposals", "/quarantine", "/json-schema"] {
        let status = |table| server.get("guest", &format!("{table}{route}")).0;
        assert_eq!(["ods.events", "ods.none", "dwd.orders", "dwd.none"].map(status), [200, 404, 403, 403]);
    }
    for name in ["ods.x%2F..%2F..%2Fdwd%2Forders", "ods..events", "ods.events._lakegate", "ods.%00", "ods.%FF"] {
        assert_eq!(server.get("guest", name).0, 400, "{name}");
    }
}

#[test]
fn a_damaged_table_hides_no_other_and_shows_no_path() {
    let server = Server::start("");
    std::fs::remove_dir_all(server.lake.path().join("lake/dwd/orders/_lakegate")).unwrap();
    let (_, listed) = server.get("lead", "/v1/tables");
    assert_eq!([&listed["tables"], &listed["errors"]].map(|it| it.as_array().unwrap().len()), [1, 1]);
    assert_eq!(
        (&listed["coded_errors"][0]["table"], &listed["coded_errors"][0]["code"]),
        (&json!("dwd.orders"), &json!("ledger_lost"))
    );

    let (status, failure) = server.post("producer", "dwd.orders/records", r#"{"id":1}"#);
    assert_eq!((status, &failure["code"], &failure["remedies"]), (500, &json!("ledger_lost"), &json!([])));
    let log = server.log();
    let event = log
        .iter()
        .find(|event| event["reference"].is_string() && event["reference"] == failure["fields"]["reference"])
        .unwrap();
    assert_eq!(
        json!(["table", "method", "route", "status", "code"].map(|key| &event[key])),
        json!(["dwd.orders", "POST", "/v1/tables/dwd.orders/records", 500, "ledger_lost"])
    );
    assert!(
        event["message"].as_str().unwrap().contains("lake/dwd/orders") && !json!(log).to_string().contains(&secret(""))
    );
}

#[test]
fn the_servers_own_failures_have_codes_and_fields() {
    let server = Server::start("");
    for (token, route, status, code, fields) in [
        ("stranger", "ods.events", 401, "unauthenticated", json!({})),
        ("producer", "ods.events", 403, "role_required", json!({"token": "producer", "role": "read"})),
        ("guest", "dwd.orders", 403, "table_not_allowed", json!({"token": "guest", "table": "dwd.orders"})),
        ("guest", "ods.none", 404, "no_such_table", json!({"table": "ods.none"})),
        ("guest", "ods..a", 400, "invalid_location", json!({"table": "ods..a"})),
        ("guest", "/v2/tables", 404, "no_such_route", json!({})),
        ("guest", "ods.events/records", 405, "method_not_allowed", json!({"method": "GET"})),
        (
            "guest",
            "ods.events/quarantine?proposal=7",
            400,
            "invalid_selection",
            json!({"table": "ods.events", "proposal": 7}),
        ),
    ] {
        let (found, failure) = server.get(token, route);
        assert_eq!((found, &failure["code"], &failure["fields"]), (status, &json!(code), &fields), "{route}");
    }
    let headers = |token, route| server.request(token, Method::GET, route).send().unwrap().headers().clone();
    assert_eq!(headers("stranger", "ods.events")["www-authenticate"], "Bearer");
    assert_eq!(headers("guest", "ods.events/records")["allow"], "POST");
}

#[test]
fn with_no_configuration_a_token_is_made() {
    let lake = Lake::new();
    let (_process, said) = Process::start(&mut lake.command("serve --listen 127.0.0.1:0 --json"));
    let url = format!("{}/v1/tables/t/records", said["url"].as_str().unwrap());
    let post =
        |token| Client::builder().no_proxy().build().unwrap().post(&url).bearer_auth(token).body("{\"a\":1}").send();
    assert_eq!(
        ["admin", said["token"].as_str().unwrap()].map(|token| post(token).unwrap().status().as_u16()),
        [401, 200]
    );
    assert_eq!(lake.rows("t"), [json!({"a": 1})]);
}

#[test]
fn a_weak_missing_or_shared_secret_stops_the_start() {
    let lake = Lake::new();
    let config = lake.file("toml", "tokens = [{name = 'a', secret_env = 'A'}, {name = 'b', secret_env = 'B'}]");
    let long = "hunter2-0123456789abcdef";
    for (second, said) in [("", "B is not set"), ("hunter2", "at least 16"), (long, "the same secret")] {
        let mut command = lake.command(&format!("serve --config {config} --listen 127.0.0.1:0"));
        let ran = command.env("A", long).env("B", second).output().unwrap();
        let stderr = String::from_utf8(ran.stderr).unwrap();
        assert!(ran.status.code() == Some(2) && stderr.contains(said) && !stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn a_table_is_not_served_as_an_empty_warehouse() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT'", 0);
    let (_process, said) = Process::start(&mut lake.command("serve --warehouse t --listen 127.0.0.1:0 --json"));
    assert_eq!((&said["code"], &said["fields"]), (&json!("invalid_location"), &json!({"table": "t"})));
}
