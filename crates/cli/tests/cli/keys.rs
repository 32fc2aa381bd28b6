//! Tables with a key.

use serde_json::{Value, json};

use crate::lake::{Lake, counts};

const EFFECTS: [&str; 4] = ["inserted", "updated", "deleted", "superseded"];
const REVIEWED: &str = "--layer dwd --set lakegate.onViolation=quarantine";
const STORAGES: [&str; 4] = [
    "",
    "--set delta.enableDeletionVectors=true",
    "--partition-by city",
    "--set delta.columnMapping.mode=name --set delta.enableRowTracking=true --set delta.enableChangeDataFeed=true",
];

#[test]
fn the_last_record_of_a_key_wins_and_the_others_are_counted() {
    for storage in STORAGES {
        let lake = Lake::new();
        let rows = |rows: &[(u8, &str)]| Vec::from_iter(rows.iter().map(|(id, city)| json!({"id": id, "city": city})));
        let first = lake.load_all(&rows(&[(1, "a"), (2, "a"), (1, "b"), (4, "a")]), &format!("--key id {storage}"));
        assert_eq!(counts(&first, EFFECTS), [3, 0, 0, 1]);
        let second = lake.load_all(&rows(&[(2, "c"), (3, "c"), (4, "-"), (5, "-")]), r#"--delete-where 'city = "-"'"#);
        assert_eq!(counts(&second, EFFECTS), [1, 1, 1, 1]);
        assert_eq!(lake.tuples("id, city"), json!([[1, "b"], [2, "c"], [3, "c"]]), "{storage}");
        lake.run("verify t", 0);
    }
}

#[test]
fn a_key_of_several_columns_keeps_their_values_apart() {
    let lake = Lake::new();
    let row = |a: &str, b: &str, n: u8| json!({"a": a, "b": b, "n": n});
    lake.load_all(&[row("x", "yz", 1), row("xy", "z", 1), row("x", "YZ", 1), row("", "", 1)], "--key a,b");
    lake.load_all(&[row("xy", "z", 2), row("", "", 2)], "");
    assert_eq!(lake.tuples("a, b, n"), json!([["", "", 2], ["x", "YZ", 1], ["x", "yz", 1], ["xy", "z", 2]]));
    let no_key = lake.file("jsonl", r#"{"a":"x","b":null}"#);
    lake.fails(&format!("load t {no_key}"), 1, "schema_violation").violation("missing_required");
}

#[test]
fn a_key_still_matches_after_it_is_widened_or_renamed() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT PRIMARY KEY, n INT'", 0);
    lake.load_all(&[json!({"id": 1, "n": 1}), json!({"id": 2, "n": 1})], "");
    lake.load_all(&[json!({"id": 1, "n": 2}), json!({"id": 5_000_000_000_u64, "n": 2})], "--merge-schema");
    lake.run("alter t --rename id=code --rewrite", 0);
    lake.load_all(&[json!({"code": 2, "n": 3})], "");
    assert_eq!(lake.tuples("code, n"), json!([[1, 2], [2, 3], [5_000_000_000_u64, 2]]));
    lake.run("alter t --drop code --rewrite", 1);
}

#[test]
fn a_delete_keeps_out_older_changes_until_its_retention_ends() {
    let lake = Lake::new();
    let (upsert, delete) = (|id: u8, v: u8| json!({"id": id, "v": v, "gone": false}), "--delete-where gone");
    lake.load_all(&[upsert(1, 5), upsert(2, 5)], "--key id --sequence v");
    lake.load_all(&[json!({"id": 1, "v": 4, "gone": true}), json!({"id": 2, "v": 6, "gone": true})], delete);
    lake.run("optimize t", 0);
    lake.run("vacuum t --retain '0 hours' --force", 0);
    assert_eq!(counts(&lake.load_all(&[upsert(2, 5)], ""), EFFECTS), [0, 0, 0, 1]);
    assert_eq!(lake.tuples("id, v"), json!([[1, 5]]));

    lake.run("policy t --set 'lakegate.deleteRetention=0 seconds'", 0);
    lake.load_all(&[upsert(3, 1)], "");
    assert_eq!(counts(&lake.load_all(&[upsert(2, 5)], ""), EFFECTS), [1, 0, 0, 0]);
}

#[test]
fn a_late_replay_undoes_no_newer_change() {
    for storage in STORAGES {
        let lake = Lake::new();
        lake.run(&format!("create t --schema 'id BIGINT, city STRING' --key id {REVIEWED} {storage}"), 0);
        lake.load_all(&[json!({"id": 4, "city": "early"})], "");
        lake.load_all(&[1, 2, 3, 4].map(|id| json!({"id": id, "city": "waits", "coupon": "c"})), "");
        lake.load_all(&[json!({"id": 1, "city": "newer"}), json!({"id": 2})], "--delete-where 'city IS NULL'");
        assert_eq!(counts(&lake.report("approve t 1", 0)["replay"], EFFECTS), [1, 1, 0, 2]);
        assert_eq!(lake.tuples("id, city, coupon"), json!([[1, "newer", null], [3, "waits", "c"], [4, "waits", "c"]]));
        assert_eq!(lake.list("quarantine list t"), [] as [Value; 0]);
    }
}

#[test]
fn a_table_takes_a_key_only_if_its_rows_are_unique() {
    let lake = Lake::new();
    lake.load_all(&[json!({"id": 1, "n": 1, "x": 0.5}), json!({"id": 1, "n": 2, "x": 1.5})], "");
    lake.fails("policy t --key id", 1, "duplicate_key");
    lake.fails("policy t --key x", 1, "invalid_key");
    lake.run("policy t --key n", 0);
    lake.load_all(&[json!({"id": 7, "n": 2})], "");
    assert_eq!(lake.tuples("id, n"), json!([[1, 1], [7, 2]]));
}

#[test]
fn an_append_only_table_refuses_a_change_to_a_row() {
    let lake = Lake::new();
    lake.load_all(&[json!({"id": 1, "n": 1})], "--key id --set delta.appendOnly=true");
    lake.load_all(&[json!({"id": 2, "n": 1})], "");
    lake.fails(&format!("load t {}", lake.file("jsonl", r#"{"id":1,"n":2}"#)), 1, "append_only");
    assert_eq!(lake.tuples("id, n"), json!([[1, 1], [2, 1]]));
}

#[test]
fn racing_writers_leave_one_row_for_each_key() {
    let lake = Lake::new();
    lake.run("create t --schema 'id BIGINT, v BIGINT' --key id --sequence v", 0);
    let start = |v| {
        let file = lake.file("jsonl", String::from_iter((0..9).map(|id| format!("{}\n", json!({"id": id, "v": v})))));
        lake.command(&format!("load t {file}")).stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    assert!([3, 5, 1, 4, 2].map(start).iter_mut().all(|writer| writer.wait().unwrap().success()));
    assert_eq!(lake.tuples("id, v"), Value::from_iter((0..9).map(|id| json!([id, 5]))));
}

#[test]
fn a_column_list_has_the_key() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT, qty INT' --key id", 0);
    let list = lake.file("ddl", lake.run("schema t --ddl", 0).stdout);
    lake.run(&format!("apply t --schema @{list}"), 0);
    lake.run(&format!("create copy --schema @{list}"), 0);
    assert_eq!(lake.report("policy copy", 0)["properties"]["lakegate.key"], "id");
    lake.fails("apply t --schema 'id INT, qty INT PRIMARY KEY'", 1, "definition_mismatch").advises("--key");
}

#[test]
fn what_orders_or_deletes_a_row_is_never_rescued() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT, at TIMESTAMP, qty INT' --key id --sequence at --layer ods", 0);
    lake.load_all(&[json!({"id": 1, "at": "2024-06-01T00:00:00Z", "qty": 1})], "");
    let changes = [
        json!({"id": 1, "at": 1_600_000_000_000_u64, "qty": 2}),
        json!({"id": 1, "at": "2025-01-01T00:00:00Z", "qty": "n/a"}),
    ];
    let report = lake.load_all(&changes, "--delete-where 'qty IS NULL'");
    assert_eq!(counts(&report, ["quarantined", "rescued", "deleted"]), [2, 0, 0]);
    lake.run("policy t --set lakegate.epochUnit=ms", 0);
    assert_eq!(lake.report("quarantine replay t --path at", 0)["superseded"], 1);
    assert_eq!(lake.tuples("id, qty"), json!([[1, 1]]));
    lake.fails("policy t --set lakegate.ignore=at", 1, "invalid_key");
}

#[test]
fn a_restore_must_bring_back_one_row_for_each_key() {
    let lake = Lake::new();
    lake.load_all(&[json!({"qty": 1}), json!({"qty": 2})], "");
    lake.run("sql -e 'ALTER TABLE t ADD COLUMN id BIGINT; UPDATE t SET id = 1; UPDATE t SET id = qty'", 0);
    lake.run("policy t --key id", 0);
    for (version, code) in [(0, "invalid_key"), (1, "duplicate_key"), (2, "duplicate_key")] {
        lake.fails(&format!("restore t --to {version}"), 1, code);
    }
    lake.run("restore t --to 3", 0);
}

#[test]
fn deletes_outlast_a_change_of_type_and_not_a_truncate() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT, day DATE, v INT' --key id,day --sequence v", 0);
    lake.load_all(&[json!({"id": 1, "day": "2024-01-01", "v": 5})], "--delete-where true");
    lake.fails("alter t --type 'day TIMESTAMP' --rewrite", 1, "field_in_use");
    lake.run("alter t --type 'id STRING' --rewrite", 0);
    let older = [json!({"id": "1", "day": "2024-01-01", "v": 1}), json!({"id": "2", "day": "2024-01-01", "v": 1})];
    assert_eq!(lake.load_all(&older, "")["written"], 1);
    lake.run("sql -e 'UPDATE t SET v = 9; TRUNCATE TABLE t'", 0);
    assert_eq!(lake.load_all(&older, "")["inserted"], 2);
}
