use serde_json::json;

use super::{Server, coded};

const QUARANTINE: &str = "dwd.orders/records?on_violation=quarantine";

#[test]
fn a_decision_fails_with_its_cause_or_is_recorded_under_the_token() {
    let server = Server::start("");
    let (_, report) = server.post("producer", QUARANTINE, r#"{"id":1,"x":2}"#);
    assert!(report["notes"][0].as_str().unwrap().contains("GET /v1/tables/dwd.orders/proposals"), "{report}");
    server.lake.run("alter lake/dwd/orders --add 'y INT' --by lead --ticket T-1", 1);
    for (route, body, status, code) in [
        ("1/approve", "", 409, "ticket_required"),
        ("1/approve", r#"{"ticket":"T-2","by":"boss"}"#, 400, "invalid_option"),
        ("1/approve", r#"{"ticket":"T-2","only":[]}"#, 400, "invalid_option"),
        ("1/approve", r#"{"ticket":"T-2","ignore":true}"#, 400, "invalid_option"),
        ("1/reject", "{}", 400, "reason_required"),
        ("2/approve", r#"{"ticket":"T-2"}"#, 403, "own_proposal"),
        ("3/approve", r#"{"ticket":"T-2"}"#, 404, "no_such_proposal"),
        ("1/approve", r#"{"ticket":"T-2"}"#, 200, ""),
        ("1/approve", r#"{"ticket":"T-2"}"#, 409, "proposal_closed"),
        ("2/reject", r#"{"reason":"not now"}"#, 200, ""),
    ] {
        let answer = server.post("lead", &format!("dwd.orders/proposals/{route}"), body);
        assert_eq!(coded(answer), (status, code.into()), "{route} {body}");
    }
    assert_eq!(server.lake.rows("lake/dwd/orders"), [json!({"id": 1, "x": 2})]);
    let (_, decisions) = server.get("lead", "dwd.orders/history?decisions");
    assert_eq!((&decisions[1]["by"], &decisions[1]["ticket"]), (&json!("lead"), &json!("T-2")));
    assert_eq!(decisions, json!(server.lake.list("history lake/dwd/orders --decisions")));
}

#[test]
fn quarantined_records_come_in_pages_and_can_be_discarded() {
    let server = Server::start("");
    server.post("producer", QUARANTINE, "{\"id\":\"a\"}\n{\"id\":\"b\"}\n{\"id\":\"c\"}");
    server.post("producer", &format!("{QUARANTINE}&format=csv"), format!("id,x\n1,\"a,b\"\n2,{}", "y".repeat(40_000)));
    let ids = |order: &str| {
        let mut ids: Vec<String> = Vec::new();
        loop {
            let after = ids.last().map(|id| format!("&after={id}")).unwrap_or_default();
            match &server.get("lead", &format!("dwd.orders/quarantine?limit=2{order}{after}")).1.as_array().unwrap()[..]
            {
                [] => return ids,
                page => ids.extend(page.iter().map(|quarantined| quarantined["id"].as_str().unwrap().to_owned())),
            }
        }
    };
    assert_eq!(ids(""), ["1-1", "1-2", "1-3", "2-1", "2-2"]);
    assert_eq!(ids("&newest_first"), ["2-1", "2-2", "1-1", "1-2", "1-3"]);
    let (_, csv) = server.get("lead", "dwd.orders/quarantine?kind=unknown_field");
    assert_eq!((&csv[0]["cells"], &csv[1]["truncated"]), (&json!([["id", "1"], ["x", "a,b"]]), &json!(true)));

    let discard = |body| server.post("boss", "dwd.orders/quarantine/discard", body).0;
    assert_eq!(["{}", r#"{"ids":[]}"#, r#"{"ids":["1-2"]}"#].map(discard), [400, 400, 200]);
    let (_, replayed) = server.post("lead", "dwd.orders/quarantine/replay", r#"{"ids":["2-1"],"without":["x"]}"#);
    assert_eq!((&replayed["written"], ids("")), (&json!(1), ["1-1", "1-3", "2-2"].map(str::to_owned).into()));
}
