//! Which values fit which columns, and what becomes of those that do not.

use serde_json::{Value, json};

use crate::lake::Lake;

/// Each row's `v` as `read` prints it, with all its digits.
fn printed(lake: &Lake) -> Vec<String> {
    let rows = lake.run("read t --json", 0).stdout;
    rows.lines().map(|row| row.strip_prefix("{\"v\":").unwrap().strip_suffix('}').unwrap().to_owned()).collect()
}

fn records(values: &[&str]) -> String {
    values.iter().map(|value| format!("{{\"v\":{value}}}\n")).collect()
}

fn faults(report: &Value) -> Vec<String> {
    let fault = |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["path"].as_str().unwrap_or("-"));
    report["violations"].as_array().unwrap().iter().map(fault).collect()
}

#[test]
fn a_strict_column_takes_only_what_it_can_keep() {
    type Literals = &'static [&'static str];
    let cases: [(&str, Literals, Literals, Literals); 8] = [
        ("TINYINT", &["-128", "3.0", "1e2"], &["-128", "3", "100"], &["128", "1.5", "\"3\"", "true"]),
        ("DOUBLE", &["0.1", "9007199254740992"], &["0.1", "9007199254740992.0"], &["9007199254740993", "1e999"]),
        ("DECIMAL(6,2)", &["19.9", "\"0.05\""], &["19.90", "0.05"], &["1.005", "10000"]),
        ("STRING", &["\"\\u5317\\n\""], &["\"北\\n\""], &["5", "{}", "[]"]),
        ("DATE", &["\"2024-02-29\""], &["\"2024-02-29\""], &["\"2026-02-29\"", "20260105"]),
        ("TIMESTAMP", &["\"2026-01-05 08:00:00+08:00\""], &["\"2026-01-05T00:00:00Z\""], &["1767225600"]),
        ("BINARY", &["\"aGk=\""], &["\"aGk=\""], &["\"no base64\""]),
        ("MAP<INT, BOOLEAN>", &["{\"1\":true}"], &["{\"1\":true}"], &["{\"x\":true}", "{\"1\":1}", "[]"]),
    ];
    for (column, fitting, stored, others) in cases {
        let lake = Lake::new();
        lake.run(&format!("create t --schema 'v {column}'"), 0);
        let report = lake.load(&(records(fitting) + &records(others)), "--on-violation quarantine", 0);
        assert_eq!(printed(&lake), stored, "{column}");
        assert_eq!(report["quarantined"], others.len(), "{column}");
    }
}

#[test]
fn a_new_column_loses_no_digit() {
    let cases: [(&[&str], &str, &[&str]); 5] = [
        (&["1", "18446744073709551615"], "decimal(38,0)", &["1", "18446744073709551615"]),
        (&["9007199254740993", "0.5"], "decimal(38,1)", &["9007199254740993.0", "0.5"]),
        (&["1", "2.5"], "double", &["1.0", "2.5"]),
        (&["\"2026-01-05\"", "\"soon\""], "string", &["\"2026-01-05\"", "\"soon\""]),
        (&["1.50", "{\"a\": [1]}", "\"Up\""], "string", &["\"1.50\"", "\"{\\\"a\\\":[1]}\"", "\"Up\""]),
    ];
    for (values, data_type, stored) in cases {
        let lake = Lake::new();
        assert_eq!(lake.load(&records(values), "", 0)["changes"][0]["type"], data_type);
        assert_eq!(printed(&lake), stored);
    }
}

#[test]
fn a_column_widens_for_all_the_numbers_of_a_write_and_old_versions_keep_their_type() {
    let lake = Lake::new();
    lake.run("create t --schema 'v INT' --set lakegate.evolution=auto", 0);
    lake.load(&records(&["7"]), "", 0);
    let report = lake.load(&records(&["0.5", "0.1234567890123456789"]), "", 0);
    assert_eq!((&report["changes"][0]["type"], &report["conversions"]), (&json!("decimal(38,19)"), &json!([])));
    assert!(printed(&lake).contains(&"7.0000000000000000000".to_owned()));
    assert_eq!(lake.report("schema t --version 1", 0)["fields"][0]["type"], "integer");
    assert_eq!(lake.list("read t --version 1"), [json!({"v": 7})]);
}

#[test]
fn numbers_that_fit_no_single_type_keep_their_record_out() {
    let lake = Lake::new();
    lake.run("create t --schema 'v ARRAY<INT>' --set lakegate.evolution=auto", 0);
    let report = lake.load(&records(&["[1e300, 9007199254740993]", "[1]"]), "--on-violation quarantine", 0);
    assert_eq!((faults(&report), &report["changes"]), (vec!["type_mismatch v.element".to_owned()], &json!([])));
}

#[test]
fn a_lenient_table_converts_and_rescues() {
    let lake = Lake::new();
    lake.run("create t --schema 'n INT, geo STRUCT<lat: DOUBLE>' --set lakegate.validation=lenient", 0);
    let report = lake.load(r#"{"N": 1, "n": "42", "geo": {"lat": "north"}, "x": {"a": null, "a": 5}}"#, "", 0);
    assert_eq!(report["conversions"], json!([{"path": "n", "kind": "from_text", "count": 1}]));
    let rescued = r#"{"N":1,"geo.lat":"north","x":{"a":null,"a":5}}"#;
    assert_eq!(lake.rows("t"), [json!({"n": 42, "geo": {"lat": null}, "_rescued_data": rescued})]);
}

#[test]
fn the_exact_spelling_takes_its_column_at_any_depth_and_among_any_number_of_keys() {
    let lake = Lake::new();
    lake.run("create t --schema 'ab STRUCT<c: INT>' --set lakegate.validation=lenient", 0);
    lake.load(r#"{"AB": 1, "Ab": 2, "ab": {"C": 3, "c": 4}}"#, "", 0);
    assert_eq!(lake.rows("t"), [json!({"ab": {"c": 4}, "_rescued_data": r#"{"AB":1,"Ab":2,"ab.C":3}"#})]);
}

#[test]
fn an_ignored_path_is_left_out_wherever_its_parent_goes() {
    let lake = Lake::new();
    let policy = "--set lakegate.validation=lenient --set lakegate.ignore=new.pin,n.pin,m.pin,hollow.pin";
    lake.run(&format!("create t --schema 'n INT, m MAP<STRING, INT>' {policy}"), 0);
    let record = r#"{"new": [{"a": 1, "pin": 9}], "n": {"pin": 9}, "m": {"k": 2, "pin": 9}, "hollow": {"pin": 9}}"#;
    assert_eq!(lake.load(record, "", 0)["conversions"].as_array().unwrap().len(), 4);
    assert_eq!(lake.rows("t"), [json!({"n": null, "m": {"k": 2}, "_rescued_data": r#"{"new":[{"a":1}],"n":{}}"#})]);
}

#[test]
fn a_declared_schema_binds_the_records_and_must_agree_with_the_table() {
    let lake = Lake::new();
    lake.run("create t --schema 'a BIGINT, b STRING'", 0);
    let lines = "{\"a\": 1}\n{\"a\": 3000000000}\n{\"a\": 2, \"b\": \"x\"}\n{}";
    let report = lake.load(lines, "--schema 'a INT NOT NULL' --on-violation quarantine", 0);
    assert_eq!(faults(&report), ["type_mismatch a", "unknown_field b", "missing_required a"]);
    assert_eq!(lake.rows("t"), [json!({"a": 1, "b": null})]);
    let ddl = lake.file("ddl", "\u{feff}a BIGINT,\r\nc DATE\r\n");
    assert_eq!(faults(&lake.load("{\"a\": 4}", &format!("--schema @{ddl}"), 1)), ["unknown_field c"]);
    let report = lake.load("{\"a\": 4}", &format!("--schema @{ddl} --merge-schema"), 0);
    assert_eq!(report["changes"][0]["type"], "date");
}

#[test]
fn a_hint_types_a_new_column_and_one_that_does_nothing_is_named() {
    let lake = Lake::new();
    let report = lake.load(r#"{"price": 1.5, "tags": {"k": "v"}}"#, "--hint 'tags MAP<STRING, STRING>, prize INT'", 0);
    assert_eq!([&report["changes"][0]["type"], &report["changes"][1]["type"]], ["double", "map<string,string>"]);
    assert!(report["notes"].to_string().contains("prize"), "{report}");
    let report = lake.load(r#"{"price": 2}"#, "--hint 'price INT'", 0);
    assert!(report["notes"].to_string().contains("price stays double"), "{report}");
}

#[test]
fn max_bad_counts_quarantined_and_rescued_records() {
    let lake = Lake::new();
    lake.run("create t --schema 'v INT' --layer ods", 0);
    let lines = records(&["1", "2", "\"x\"", "oops"]);
    for (limit, code) in [("1", 1), ("49%", 1), ("50%", 0)] {
        lake.load(&lines, &format!("--max-bad {limit}"), code);
    }
    assert_eq!((lake.rows("t").len(), lake.list("quarantine list t").len()), (3, 1));
}

#[test]
fn a_record_past_a_limit_is_written_once_the_limit_is_raised() {
    let long = format!("\"{}\"", "x".repeat(3 << 20));
    let deep = format!("{}1{}", "[".repeat(34), "]".repeat(34));
    for (value, limit, raised, fault) in [
        (long.as_str(), "maxRecordSize=1KiB", "maxRecordSize=4MiB", "too_large -"),
        (&deep, "maxDepth=32", "maxDepth=40", "too_large -"),
        ("{\"a\":1,\"b\":2}", "maxColumns=2", "maxColumns=3", "column_limit v.b"),
    ] {
        let lake = Lake::new();
        let flags = format!("--env dev --set lakegate.{limit}");
        let lines = format!("{{\"id\":1}}\n{{\"id\":2,\"v\":{value}}}\n{{\"id\":3}}\n");
        let hint = lake.load(&lines, &flags, 1)["hint"].to_string();
        assert!(hint.contains(limit.split('=').next().unwrap()), "{hint}");
        assert_eq!(faults(&lake.load(&lines, &format!("{flags} --on-violation quarantine"), 0)), [fault]);
        lake.run(&format!("policy t --set lakegate.{raised}"), 0);
        assert_eq!(lake.report("quarantine replay t", 0)["written"], 1);
        let stored = lake.rows("t")[1]["v"].to_string();
        assert!(stored == value, "{limit}");
    }
}
