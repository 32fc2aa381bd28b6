//! Debezium's, Canal's and Maxwell's events.

use serde_json::{Value, json};

use crate::lake::{Lake, counts};

const DEBEZIUM: &str = "--format debezium-json --key id";
const CANAL: &str = "--format canal-json";
const MAXWELL: &str = "--format maxwell-json";
const TOAST: &str = "__debezium_unavailable_value";

fn debezium(op: &str, row: Value, source: Value) -> Value {
    json!({if op == "d" { "before" } else { "after" }: row, "op": op, "source": source, "ts_ms": 1})
}

fn binlog(file: u32, pos: u32) -> Value {
    json!({"connector": "mysql", "db": "shop", "table": "orders", "file": format!("bin.{file:06}"), "pos": pos, "row": 0})
}

fn wal(last_commit: u32, lsn: u32) -> Value {
    let sequence = format!(r#"["{last_commit}","{lsn}"]"#);
    json!({"connector": "postgresql", "schema": "public", "table": "orders", "sequence": sequence, "lsn": lsn})
}

fn canal(kind: &str, data: Value, old: Value) -> Value {
    let types = json!({"id": "int(11)", "qty": "bigint(20) unsigned", "price": "decimal(8,2)", "at": "datetime"});
    json!({"database": "shop", "table": "orders", "type": kind, "isDdl": false, "pkNames": ["id"], "mysqlType": types,
        "data": data, "old": old})
}

impl Lake {
    fn column_types(&self) -> String {
        let column = |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["type"].as_str().unwrap());
        let schema = self.report("schema t", 0);
        let columns = schema["fields"].as_array().unwrap().iter().map(column);
        Vec::from_iter(columns.filter(|column| !column.starts_with('_'))).join(", ")
    }
}

#[test]
fn events_count_in_the_order_of_their_log() {
    for [first, second, third] in
        [[binlog(9, 999), binlog(9, 1000), binlog(1_000_000, 4)], [wal(10, 500), wal(600, 90), wal(600, 100)]]
    {
        let lake = Lake::new();
        let event = |op, id: u8, qty: u8, at: &Value| debezium(op, json!({"id": id, "qty": qty}), at.clone());
        lake.load_all(&[event("u", 1, 3, &third), event("u", 1, 2, &second), event("d", 2, 0, &second)], DEBEZIUM);
        let late = lake.load_all(&[event("r", 1, 1, &first), event("r", 2, 1, &first)], DEBEZIUM);
        assert_eq!(counts(&late, ["read", "superseded"]), [2, 2]);
        assert_eq!(lake.tuples("id, qty"), json!([[1, 3]]));
    }
}

#[test]
fn the_log_of_another_server_counts_by_arrival() {
    let at = |file, server: u32, hour: u64| {
        let mut source = binlog(file, 4);
        (source["server_id"], source["ts_ms"]) = (server.into(), (hour * 3_600_000).into());
        source
    };
    for (after_failover, qty) in
        [(at(2, 8, 5), 2), (at(2, 0, 6), 2), (at(2, 7, 6), 2), (at(2, 7, 5), 1), (at(2, 0, 4), 1)]
    {
        let lake = Lake::new();
        let first = [debezium("t", Value::Null, at(8, 7, 5)), debezium("c", json!({"id": 1, "qty": 1}), at(9, 7, 5))];
        lake.load_all(&first, DEBEZIUM);
        lake.load_all(&[debezium("u", json!({"id": 1, "qty": 2}), after_failover)], DEBEZIUM);
        assert_eq!(lake.tuples("qty"), json!([[qty]]));
    }
}

#[test]
fn events_with_no_known_key_are_refused() {
    let lake = Lake::new();
    let file = lake.file("jsonl", debezium("c", json!({"id": 1}), binlog(1, 4)).to_string());
    lake.fails(&format!("load t {file} --format debezium-json"), 2, "key_required").advises("--key");
}

#[test]
fn a_connect_schema_gives_the_types() {
    let lake = Lake::new();
    let decimal = json!({"scale": "2", "connect.decimal.precision": "10"});
    let fields = json!([
        {"field": "id", "type": "int32"},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": decimal},
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "wall", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "instant", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "opens", "type": "int64", "name": "io.debezium.time.MicroTime"},
        {"field": "code", "type": "string"},
    ]);
    let row = json!({"id": 1, "price": "+DE=", "day": -1, "wall": 28_800_000_001_u64, "instant": "1970-01-01T08:00:00Z",
        "opens": 3_600_500_000_u64, "code": "2026-01-05"});
    let schema = json!({"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]});
    let event = json!({"schema": schema, "payload": debezium("c", row, binlog(1, 4))});
    lake.load_all(&[event], &format!("{DEBEZIUM} --set lakegate.timeZone=Asia/Shanghai"));
    assert_eq!(
        lake.column_types(),
        "id integer, price decimal(10,2), day date, wall timestamp, instant timestamp, opens string, code string"
    );
    assert_eq!(
        lake.tuples("price, day, wall, instant, opens"),
        json!([[-19.99, "1969-12-31", "1970-01-01T00:00:00.000001Z", "1970-01-01T08:00:00Z", "01:00:00.5"]])
    );
}

#[test]
fn a_decimal_with_no_schema_is_not_guessed() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT PRIMARY KEY, price DECIMAL(10,2), day DATE'", 0);
    let event = |id: u32, price: Value| debezium("c", json!({"id": id, "price": price, "day": 1}), binlog(1, id));
    let events = [event(1, json!("B88=")), event(2, json!("1234")), event(3, json!("19.99")), event(4, json!(2.5))];
    let report = lake.load_all(&events, &format!("{DEBEZIUM} --on-violation quarantine"));
    assert_eq!(report["violations"][0]["code"], "decimal_without_schema");
    assert_eq!(lake.tuples("id, day"), json!([[3, "1970-01-02"], [4, "1970-01-02"]]));
}

#[test]
fn a_value_that_an_update_left_out_stays_even_if_it_comes_late() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT PRIMARY KEY, qty INT, body STRING' --layer dwd", 0);
    let flags = format!("{DEBEZIUM} --on-violation quarantine");
    let event = |id: u8, qty: u32, body| debezium("u", json!({"id": id, "qty": qty, "body": body}), wal(qty, qty));
    let waiting = debezium("u", json!({"id": 2, "qty": 2, "body": "second", "coupon": "c"}), wal(2, 2));
    lake.load_all(&[event(1, 1, "first"), event(2, 1, "first"), event(3, 1, "first"), event(3, 2, TOAST)], &flags);
    lake.load_all(&[waiting, event(1, 3, TOAST), event(2, 3, TOAST)], &flags);
    lake.run("approve t 1", 0);
    assert_eq!(lake.tuples("id, qty, body"), json!([[1, 3, "first"], [2, 3, "second"], [3, 2, "first"]]));
}

#[test]
fn a_truncate_takes_out_what_came_before_it() {
    let lake = Lake::new();
    let insert = |id: u32| debezium("c", json!({"id": id}), wal(id, id));
    lake.load_all(&[insert(1)], DEBEZIUM);
    let truncate = debezium("t", Value::Null, wal(3, 3));
    let ddl = json!({"source": wal(4, 4), "ddl": "ALTER TABLE orders ADD n INT"});
    let report = lake.load_all(&[insert(2), truncate.clone(), ddl, Value::Null, insert(5)], DEBEZIUM);
    assert_eq!(counts(&report, ["deleted", "superseded", "ddl_events", "skipped_events"]), [1, 1, 2, 1]);
    lake.load_all(&[insert(2), truncate], DEBEZIUM);
    assert_eq!(lake.tuples("id"), json!([[5]]));
}

#[test]
fn canal_gives_the_key_and_the_types_and_can_change_a_key() {
    let lake = Lake::new();
    let row = |id: &str| json!({"id": id, "qty": "18446744073709551615", "price": "2.50", "at": "2026-01-05 08:00:00"});
    let events = [
        canal("INSERT", json!([row("1"), row("2"), row("3")]), Value::Null),
        canal("UPDATE", json!([row("9"), row("3")]), json!([{"id": "1"}, {"price": null}])),
        canal("DELETE", json!([row("2")]), Value::Null),
    ];
    lake.load_all(&events, &format!("{CANAL} --set lakegate.timeZone=Asia/Shanghai"));
    assert_eq!(lake.column_types(), "id integer, qty decimal(20,0), price decimal(8,2), at timestamp");
    assert_eq!(
        lake.tuples("id, qty, at"),
        Value::from_iter([3, 9].map(|id| json!([id, u64::MAX, "2026-01-05T00:00:00Z"])))
    );
}

#[test]
fn each_row_of_an_event_is_quarantined_and_replayed_alone() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT PRIMARY KEY, at TIMESTAMP'", 0);
    let rows = json!([{"id": "1", "at": null}, {"id": "2", "at": "0000-00-00 00:00:00"}, {"id": "3", "at": null}]);
    let events = [canal("INSERT", rows, Value::Null), canal("DELETE", json!([{"id": "1"}]), Value::Null)];
    assert_eq!(lake.load_all(&events, &format!("{CANAL} --on-violation quarantine"))["quarantined"], 1);
    assert_eq!(lake.report("quarantine replay t --without at", 0)["inserted"], 1);
    assert_eq!(lake.tuples("id"), json!([[2], [3]]));
}

#[test]
fn maxwell_changes_a_key_and_a_second_table_must_be_chosen() {
    let lake = Lake::new();
    let event = |table: &str, kind: &str, id: u8, old: Value| json!({"database": "shop", "table": table, "type": kind, "primary_key_columns": ["id"], "data": {"id": id}, "old": old});
    let events = [
        json!({"database": "shop", "table": "orders", "type": "bootstrap-start", "data": {}}),
        event("orders", "bootstrap-insert", 1, Value::Null),
        event("orders", "update", 2, json!({"id": 1})),
    ];
    lake.load_all(&events, MAXWELL);
    let other = lake.file("jsonl", event("users", "delete", 2, Value::Null).to_string());
    lake.fails(&format!("load t {other} {MAXWELL}"), 1, "several_source_tables").advises("--source-table");
    assert_eq!(lake.report(&format!("load t {other} {MAXWELL} --source-table shop.orders"), 0)["skipped_events"], 1);
    assert_eq!(lake.tuples("id"), json!([[2]]));
}

#[test]
fn what_is_no_event_is_quarantined() {
    for format in [DEBEZIUM, CANAL, MAXWELL] {
        let lake = Lake::new();
        lake.run("create t --schema 'id INT PRIMARY KEY'", 0);
        let report =
            lake.load("{\"id\":1}\n{\"op\":\"c\",\"after\":\n7\n", &format!("{format} --on-violation quarantine"), 0);
        assert_eq!(counts(&report, ["read", "quarantined"]), [3, 3], "{format}");
    }
}

#[test]
fn a_value_that_only_debezium_explains_is_not_rescued() {
    let lake = Lake::new();
    let table = "--layer ods --set lakegate.timeZone=Asia/Shanghai";
    lake.run(&format!("create t --schema 'id INT PRIMARY KEY, price DECIMAL(10,2), at TIMESTAMP' {table}"), 0);
    let rows = [json!({"id": 1, "price": "1234"}), json!({"id": 2, "at": 28_800_000})];
    assert_eq!(lake.load_all(&rows.map(|row| debezium("c", row, wal(1, 8))), DEBEZIUM)["quarantined"], 2);
    lake.run("policy t --set lakegate.epochUnit=ms", 0);
    lake.run("quarantine replay t", 0);
    assert_eq!(lake.tuples("id, at"), json!([[2, "1970-01-01T00:00:00Z"]]));
}

#[test]
fn a_rescued_value_that_an_update_left_out_stays() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT PRIMARY KEY' --layer dwd --set lakegate.validation=lenient", 0);
    let event = |id: u8, at, body| debezium("u", json!({"id": id, "body": body, "n": at}), wal(at, at));
    lake.load_all(&[event(1, 8, "first"), event(2, 8, "second"), event(2, 16, TOAST)], DEBEZIUM);
    lake.load_all(&[event(1, 24, TOAST)], DEBEZIUM);
    lake.run("approve t 1", 0);
    assert_eq!(lake.tuples("id, n, body"), json!([[1, 24, "first"], [2, 16, "second"]]));
}

#[test]
fn a_late_value_finds_its_renamed_column() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT PRIMARY KEY, n INT, doc STRING' --set lakegate.onViolation=quarantine", 0);
    let event = |at, n: u64, doc| debezium("u", json!({"id": 1, "n": n, "doc": doc}), wal(at, at));
    lake.load_all(&[event(8, 1, "first"), event(16, 1 << 40, "second"), event(24, 3, TOAST)], DEBEZIUM);
    lake.run("alter t --type 'n BIGINT' --rename doc=body --rewrite", 0);
    lake.run("policy t --set lakegate.aliases=doc=body", 0);
    lake.run("quarantine replay t", 0);
    assert_eq!(lake.tuples("n, body"), json!([[3, "second"]]));
}

#[test]
fn a_source_key_that_gains_a_column_is_refused() {
    let lake = Lake::new();
    lake.load_all(&[canal("INSERT", json!([{"id": "1", "qty": "1"}]), Value::Null)], CANAL);
    let mut event = canal("INSERT", json!([{"id": "1", "qty": "2"}, {"id": "1", "qty": "3"}]), Value::Null);
    event["pkNames"] = json!(["id", "qty"]);
    let load = format!("load t {} {CANAL}", lake.file("jsonl", event.to_string()));
    lake.fails(&load, 1, "source_key_changed").advises("--key");
    lake.run(&format!("check{} --key id", &load[4..]), 0);
    lake.run("policy t --key id,qty", 0);
    assert_eq!(lake.report(&load, 0)["inserted"], 2);
}
