//! `MERGE`, `UPDATE` and `DELETE`, and keys in SQL.

use serde_json::json;

use crate::lake::{Lake, counts};

const EFFECTS: [&str; 3] = ["inserted", "updated", "deleted"];
const ROWS: &str = "SELECT id, qty FROM t ORDER BY id";
const UPSERT: &str = "INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";

fn orders(properties: &str) -> Lake {
    let lake = Lake::new();
    lake.sql(
        &format!(
            "CREATE TABLE t (id INT, qty INT) TBLPROPERTIES ({properties});
            INSERT INTO t VALUES (1, 1), (2, 1), (3, NULL), (4, 1);
            CREATE TABLE s (id INT, qty INT, coupon STRING);
            INSERT INTO s VALUES (1, 5, 'a'), (2, 0, 'b'), (7, 5, 'c'), (8, 0, 'd')"
        ),
        0,
    );
    lake
}

#[test]
fn each_row_takes_the_first_clause_that_applies() {
    for properties in ["'a' = 'b'", "'lakegate.key' = 'id'", "'delta.enableDeletionVectors' = 'true'"] {
        let lake = orders(properties);
        let report = lake.select(
            "MERGE INTO t USING s ON t.id = s.id
            WHEN MATCHED AND s.qty = 0 THEN DELETE
            WHEN MATCHED THEN UPDATE SET t.qty = t.qty + s.qty
            WHEN NOT MATCHED AND s.qty > 0 THEN INSERT (id, qty) VALUES (s.id, s.qty)
            WHEN NOT MATCHED BY SOURCE AND t.qty IS NULL THEN UPDATE SET qty = -1",
        );
        assert_eq!(counts(&report[0], EFFECTS), [1, 2, 1]);
        assert_eq!(lake.values(ROWS), json!([[1, 6], [3, -1], [4, 1], [7, 5]]));
    }
}

#[test]
fn a_null_condition_changes_no_row() {
    let lake = orders("'a' = 'b'");
    let reports = lake.select(
        "UPDATE t SET id = qty + 10, qty = id WHERE qty > 0 AND id IN (SELECT id FROM s); DELETE FROM t WHERE qty <> 2",
    );
    assert_eq!([counts(&reports[0], EFFECTS), counts(&reports[1], EFFECTS)], [[0, 2, 0], [0, 0, 2]]);
    assert_eq!(lake.values(ROWS), json!([[3, null], [11, 2]]));
}

#[test]
fn two_source_rows_for_one_row_and_two_rows_for_one_key_are_refused() {
    let lake = orders("'lakegate.key' = 'id'");
    lake.sql_fails(&format!("INSERT INTO s VALUES (1, 6, 'e'); MERGE {UPSERT}"), 1, "duplicate_key");
    lake.sql_fails("UPDATE t SET id = 2 WHERE id = 1", 1, "duplicate_key");
    lake.sql("UPDATE t SET id = id + 1", 0);
    assert_eq!(lake.values(ROWS), json!([[2, 1], [3, 1], [4, null], [5, 1]]));
}

#[test]
fn statements_obey_the_policy() {
    let evolving = format!("MERGE WITH SCHEMA EVOLUTION {UPSERT}");
    for (properties, statement, code) in [
        ("'lakegate.evolution' = 'frozen'", &*evolving, "schema_violation"),
        ("'a' = 'b'", "UPDATE t SET qty = 8.25", "schema_violation"),
        ("'delta.constraints.few' = 'id < 9'", "UPDATE t SET id = id + 7", "schema_violation"),
        ("'delta.appendOnly' = 'true'", "DELETE FROM t WHERE id = 1", "append_only"),
        ("'lakegate.requireTicket' = 'true'", "DELETE FROM t WHERE id = 1", "ticket_required"),
        ("'lakegate.requireTicket' = 'true'", "UPDATE t SET qty = 2", "ticket_required"),
    ] {
        let lake = orders(properties);
        lake.sql_fails(statement, 1, code);
        assert_eq!(lake.values(ROWS), json!([[1, 1], [2, 1], [3, null], [4, 1]]), "{statement}");
    }
    let lake = orders("'a' = 'b'");
    lake.sql(&evolving, 0);
    assert_eq!(lake.values("SELECT coupon FROM t WHERE id IN (1, 4, 7) ORDER BY id"), json!([["a"], [null], ["c"]]));
}

#[test]
fn a_delete_takes_the_quarantined_records_that_it_covers() {
    let lake = orders("'lakegate.onViolation' = 'quarantine'");
    lake.load_all(&[json!({"id": 1, "qty": "x"}), json!({"id": 9, "qty": "y"})], "");
    let report = &lake.select("DELETE FROM t WHERE id IN (SELECT id FROM s)")[0];
    assert_eq!(counts(report, ["deleted", "superseded"]), [2, 1]);
    assert_eq!(lake.quarantined_records(), [r#"type_mismatch {"id":9,"qty":"y"}"#]);
}

#[test]
fn a_rescued_value_is_not_taken_for_a_null() {
    let lake = orders("'lakegate.validation' = 'lenient'");
    lake.load_all(&[json!({"id": 9, "qty": "many"})], "");
    lake.sql_fails("DELETE FROM t WHERE qty IS NULL", 1, "query_failed").field("path", "qty");
    lake.sql("DELETE FROM t WHERE qty IS NULL AND _rescued_data IS NULL; UPDATE t SET qty = 7 WHERE id = 9", 0);
    assert_eq!(
        lake.values("SELECT id, qty, _rescued_data FROM t WHERE id > 2 ORDER BY id"),
        json!([[4, 1, null], [9, 7, null]])
    );
}

#[test]
fn an_insert_into_a_table_with_a_primary_key_is_an_upsert() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (id INT, qty INT, PRIMARY KEY (id) NOT ENFORCED);
        INSERT INTO t VALUES (1, 1), (2, 1); INSERT INTO t VALUES (2, 5), (3, 5)",
        0,
    );
    assert_eq!(lake.values(ROWS), json!([[1, 1], [2, 5], [3, 5]]));
}

#[test]
fn a_row_that_leaves_the_filter_of_a_changelog_is_deleted() {
    let lake = Lake::new();
    let event = |op: &str, id: u8, qty: u8| json!({"op": op, if op == "d" { "before" } else { "after" }: {"id": id, "qty": qty}});
    let events =
        [event("c", 1, 1), event("c", 2, 1), event("c", 3, 1), event("u", 1, 0), event("d", 2, 1), event("u", 3, 4)];
    let file = lake.file("jsonl", events.map(|event| event.to_string()).join("\n"));
    lake.sql(
        &format!(
            "CREATE TABLE changes (id INT, qty INT) WITH ('connector' = 'filesystem', 'path' = '{file}', 'format' = 'debezium-json');
            CREATE TABLE sink (id INT, qty INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'delta', 'table-path' = 't');
            INSERT INTO sink SELECT id, qty * 10 FROM changes WHERE qty > 0"
        ),
        0,
    );
    assert_eq!(lake.values(ROWS), json!([[3, 40]]));
}
