//! Loading files: enforcement, evolution and quarantine.

use serde_json::json;

use crate::lake::Lake;

#[test]
fn a_new_field_is_refused_until_the_write_may_merge() {
    let lake = Lake::new();
    lake.load(r#"{"id": 1}"#, "", 0);
    let drifted = lake.file("jsonl", r#"{"id": 2, "geo": {"city": "北京"}}"#);
    lake.fails(&format!("load t {drifted}"), 1, "schema_violation").names("geo").advises("--merge-schema");
    lake.run(&format!("load t {drifted} --merge-schema"), 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "geo": null}), json!({"id": 2, "geo": {"city": "北京"}})]);
}

#[test]
fn each_evolution_mode_rules_on_a_new_field() {
    for (mode, plain, merging, proposals) in
        [("auto", 0, 0, 0), ("manual", 1, 0, 0), ("ddl", 1, 1, 0), ("review", 1, 1, 1), ("frozen", 1, 1, 0)]
    {
        let lake = Lake::new();
        lake.load(r#"{"id": 1}"#, &format!("--set lakegate.evolution={mode}"), 0);
        lake.load(r#"{"id": 2, "a": 1}"#, "", plain);
        lake.load(r#"{"id": 3, "a": 1}"#, "--merge-schema", merging);
        assert_eq!(lake.list("proposals t").len(), proposals, "{mode}");
    }
}

#[test]
fn check_gives_the_report_of_load_and_writes_nothing() {
    let lake = Lake::new();
    let file = lake.file("jsonl", "{\"id\": 1, \"tags\": []}\n{\"id\": 2, \"ID\": 3}\n");
    assert_eq!(lake.report(&format!("check t {file}"), 1), lake.report(&format!("load t {file}"), 1));
    let mut checked = lake.report(&format!("check t {file} --on-violation quarantine"), 0);
    assert_eq!((&checked["outcome"], &checked["untyped"]), (&json!("checked"), &json!(["tags"])));
    assert!(!lake.path().join("t").exists());
    (checked["outcome"], checked["version"]) = (json!("committed"), json!(0));
    assert_eq!(lake.report(&format!("load t {file} --on-violation quarantine"), 0), checked);
}

#[test]
fn creation_flags_must_agree_with_a_table_that_exists() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT NOT NULL, day DATE' --layer dwd --partition-by day", 0);
    lake.run("create t --schema 'id INT'", 1);
    lake.run("create u --schema 'id WHOLE'", 2);
    for (flags, code) in [("--layer ods", 1), ("--partition-by id", 1), ("--layer dwd --partition-by DAY", 0)] {
        lake.load(r#"{"id": 1}"#, flags, code);
    }
}

#[test]
fn partition_values_are_logged_under_the_columns_own_spelling() {
    let lake = Lake::new();
    lake.load(r#"{"id": 1, "Day": "a/b"}"#, "--partition-by day", 0);
    let log = std::fs::read_to_string(lake.path().join("t/_delta_log/00000000000000000000.json")).unwrap();
    assert!(
        log.contains(r#""partitionColumns":["Day"]"#) && log.contains(r#""partitionValues":{"Day":"a/b"}"#),
        "{log}"
    );
}

#[test]
fn a_quarantined_record_keeps_its_bytes_and_its_place() {
    let lake = Lake::new();
    let file = lake.file("jsonl", b"{\"id\": 1}\n{\"id\": \"\xff\"}\n");
    lake.run(&format!("load t {file} --on-violation quarantine --by ops"), 0);
    let quarantined = &lake.list("quarantine list t")[0];
    assert_eq!(json!([quarantined["source"], quarantined["line"], quarantined["kind"]]), json!([file, 2, "malformed"]));
    assert_eq!(quarantined["record"], r#"{"id": "\xff"}"#);
    let entry = &lake.list("history t")[0];
    assert_eq!(json!([entry["version"], entry["operation"], entry["by"]]), json!([0, "WRITE", "ops"]));
}

#[test]
fn output_for_people_is_aligned_and_a_refusal_says_where_and_what_next() {
    let lake = Lake::new();
    lake.load("{\"城市\": \"北京\", \"n\": 1}\n{\"城市\": \"Oslo!\", \"n\": 2}\n", "", 0);
    assert_eq!(lake.run("read t", 0).stdout, "城市   n\n-----  -\n北京   1\nOslo!  2\n");
    assert_eq!(lake.list("read t --limit 1").len(), 1);
    let file = lake.file("jsonl", "{\"n\": 3}\n{\"n\": \"many\"}\n");
    let refused = lake.run(&format!("load t {file}"), 1);
    assert_eq!(refused.stdout, "refused by t: 2 records read, 0 written\n");
    for part in ["expected long", "\"many\"", &format!("{file}:2"), "--on-violation quarantine"] {
        assert!(refused.stderr.contains(part), "{}", refused.stderr);
    }
}
