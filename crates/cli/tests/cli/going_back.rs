//! `diff`, `rollback` and `restore`.

use serde_json::{Value, json};

use crate::{lake::Lake, review::QUARANTINE};

fn diff(lake: &Lake, versions: &str) -> Vec<String> {
    let line = |change: &Value| format!("{} {}", change["kind"].as_str().unwrap(), change["path"].as_str().unwrap());
    lake.report(&format!("diff t {versions}"), 0)["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_renamed_field_is_followed_in_both_directions_and_through_a_restore() {
    let lake = Lake::with_table("id BIGINT, s ARRAY<STRUCT<a: INT>>", "");
    lake.load(r#"{"id":1,"s":[{"a":5}]}"#, "", 0);
    lake.run("alter t --rename s.a=b --rename s=u --rewrite", 0);
    assert_eq!(diff(&lake, "1"), ["rename s.element.a", "rename s"]);
    assert_eq!(diff(&lake, "2 1"), ["rename u.element.b", "rename u"]);
    lake.run("restore t --to 1", 0);
    assert!(diff(&lake, "1").is_empty());
    lake.run("rollback t --to 2", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "u": [{"b": 5}]})]);
}

#[test]
fn a_rollback_keeps_the_field_that_was_renamed_and_not_its_namesake() {
    let lake = Lake::with_table("a INT, b INT", "");
    lake.run("alter t --rename a=tmp --rename b=a --rename tmp=b --rewrite", 0);
    lake.run("alter t --rename b=c --add 'b INT' --rewrite", 0);
    lake.load(r#"{"c":1,"a":2,"b":3}"#, "", 0);
    lake.fails("rollback t --to 0", 1, "would_lose_data").advises("--yes").names("1 value in b");
    lake.says("rollback t --to 0 --dry-run", 0, "needs --yes");
    lake.run("rollback t --to 0 --yes", 0);
    assert_eq!(lake.rows("t"), [json!({"a": 1, "b": 2})]);
}

#[test]
fn a_lenient_table_gets_its_values_back_after_a_rollback() {
    let lake = Lake::with_table("id BIGINT", "--layer ods");
    lake.load(r#"{"id":1,"x":1,"x":2,"x":3,"y":4,"Y":5}"#, "", 0);
    lake.run("rollback t --to 0", 0);
    lake.run("alter t --add 'x INT' --add 'y INT'", 0);
    lake.run("quarantine replay t", 0);
    let row = &lake.rows("t")[0];
    let rescued: Value = serde_json::from_str(row["_rescued_data"].as_str().unwrap()).unwrap();
    assert_eq!(json!([row["x"], row["y"], rescued]), json!([1, 4, {"x#2": 3, "x#3": 2, "Y": 5}]));
}

#[test]
fn a_type_narrows_again_only_if_every_value_fits() {
    let lake = Lake::with_table("n INT", "--set lakegate.evolution=auto");
    lake.load(r#"{"n":5000000000}"#, "", 0);
    lake.fails("rollback t --to 0 --yes", 1, "value_would_change").names("5000000000");
    assert_eq!(lake.report("status t", 0)["version"], 1);
}

#[test]
fn an_approved_rollback_loses_no_value_that_nobody_agreed_to_lose() {
    let lake = Lake::with_table("id BIGINT", "");
    lake.run("alter t --add 'x INT'", 0);
    lake.run("policy t --layer dwd", 0);
    lake.run("rollback t --to 0 --by dev", 1);
    lake.load(r#"{"id":1,"x":7}"#, "", 0);
    lake.fails("approve t 1 --by lead", 1, "would_lose_data").names("1 value in x");
    lake.run("rollback t --to 0 --yes --by dev", 1);
    lake.run("approve t 2 --by lead", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1})]);
}

#[test]
fn a_proposed_restore_shows_what_it_would_remove_today() {
    let lake = Lake::with_table("id BIGINT", "--layer dwd");
    lake.load("{\"id\":1}\n{\"id\":2,\"x\":1}", QUARANTINE, 0);
    lake.run("approve t 1", 0);
    lake.run("restore t --to 1 --by dev", 1);
    lake.load(r#"{"id":3}"#, "", 0);
    assert_eq!(
        lake.list("proposals t 2")[0]["effects"],
        json!(["rows go from 3 to 1", "quarantined records go from 0 to 1"])
    );
    lake.run("approve t 2 --by lead", 0);
    assert_eq!(lake.report("quarantine replay t", 0)["proposals"], json!([3]));
    lake.run("approve t 3", 0);
    lake.run("load t in0.jsonl in1.jsonl", 0);
    assert_eq!(lake.picked("read t", &["id"]), json!([[1], [2], [3]]));
}

#[test]
fn a_dry_run_refuses_what_the_restore_would() {
    let lake = Lake::with_table("id BIGINT", "--set delta.appendOnly=true");
    lake.load(r#"{"id":1}"#, "", 0);
    lake.fails("restore t --to 0 --dry-run", 1, "append_only");
    lake.fails("restore t --to 9", 2, "no_such_version").names("0 to 1");
}

#[test]
fn a_time_stands_for_the_version_that_was_newest_then() {
    let lake = Lake::with_table("id BIGINT", "");
    lake.load(r#"{"id":1}"#, "", 0);
    let time = lake.list("history t")[0]["time"].as_str().unwrap().to_owned();
    lake.load(r#"{"id":2,"x":1}"#, "--merge-schema", 0);
    assert_eq!(diff(&lake, &time), ["add x"]);
    lake.run(&format!("rollback t --to {time} --yes"), 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1}), json!({"id": 2})]);
    lake.run(&format!("restore t --to {time}"), 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1})]);
    lake.fails("restore t --to 2001-01-01", 2, "no_such_version").names("2001-01-01");
}
