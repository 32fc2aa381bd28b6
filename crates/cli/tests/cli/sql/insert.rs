use std::process::Stdio;

use serde_json::json;

use crate::lake::Lake;

#[test]
fn literals_are_validated_by_value_wherever_they_stand() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (n TINYINT, f FLOAT, d DECIMAL(20, 2), day DATE, b BINARY, s STRUCT<x: DOUBLE, y: INT>)",
        0,
    );
    let row = "1, 0.5, 123456789012345678.25, '2026-01-05', 'hi', ROW(1.5, -2)";
    lake.sql(
        &format!("INSERT INTO t VALUES ({row}); INSERT INTO t SELECT {row}; INSERT INTO t SELECT {row} FROM t LIMIT 1"),
        0,
    );
    let stored = json!([[1, 0.5, "123456789012345678.25", "2026-01-05", "aGk=", 1.5, -2, 3]]);
    assert_eq!(
        lake.values("SELECT n, f, CAST(d AS STRING), day, b, s.x, s.y, count(*) FROM t GROUP BY 1, 2, 3, 4, 5, 6, 7"),
        stored
    );
    for (column, value) in [
        ("n", "8.25"),
        ("n", "300"),
        ("n", "'1'"),
        ("n", "17 / 2"),
        ("d", "0.125"),
        ("day", "'2026-02-30'"),
        ("s", "ROW(1, 2.5)"),
        ("s", "ROW(1)"),
    ] {
        lake.sql(&format!("INSERT INTO t ({column}) VALUES ({value})"), 1);
        lake.sql(&format!("INSERT INTO t ({column}) SELECT {value}"), 1);
    }
    assert_eq!(lake.rows("t").len(), 3);
}

#[test]
fn stored_columns_are_validated_by_type_and_computed_ones_by_value() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE s (n BIGINT); INSERT INTO s VALUES (1); CREATE TABLE t (n INT)", 0);
    lake.sql_fails("INSERT INTO t SELECT n FROM s", 1, "schema_violation")
        .advises("--merge-schema")
        .names("SET mergeSchema = true");
    lake.sql("INSERT INTO t SELECT count(*) + 1 FROM s; INSERT INTO t SELECT 6 / 2 FROM s", 0);
    assert_eq!(lake.types("t"), "n int");
    lake.sql("INSERT WITH SCHEMA EVOLUTION INTO t SELECT n, CAST(NULL AS SMALLINT) AS Small, 0.5 AS half FROM s", 0);
    assert_eq!(lake.types("t"), "n bigint, Small smallint, half double");
    assert_eq!(lake.values("SELECT n FROM t ORDER BY n"), json!([[1], [2], [3]]));
}

#[test]
fn a_quarantined_value_is_written_once_its_column_is_wide_enough() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (n INT); SET onViolation = quarantine; INSERT INTO t VALUES (1), (1.5); INSERT INTO t SELECT n / 4 FROM t", 0);
    assert_eq!(lake.quarantined_records(), [r#"type_mismatch {"n":1.5}"#, r#"type_mismatch {"n":0.25}"#]);
    lake.sql("ALTER TABLE t ALTER COLUMN n TYPE DOUBLE", 0);
    assert_eq!(lake.report("quarantine replay t", 0)["written"], 2);
}

#[test]
fn columns_match_by_position_unless_a_name_says_otherwise() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (a INT, b INT); INSERT INTO t SELECT 1 AS x, 2 AS y; INSERT INTO t (B, a) SELECT a, b FROM t",
        0,
    );
    assert_eq!(lake.values("SELECT * FROM t ORDER BY a"), json!([[1, 2], [2, 1]]));
    let insert = |rest: &str, code| lake.sql_fails(&format!("INSERT INTO t {rest}"), 1, code);
    insert("SELECT b, a FROM t", "column_mismatch").names("named b");
    insert("SELECT 1 AS x, 2 AS y, 3 AS a", "column_mismatch").names("named a");
    insert("VALUES (1)", "column_mismatch").field("count", 2);
    insert("VALUES (1, 2, 3)", "column_mismatch").field("name", "value 3");
    insert("VALUES (1, 2), (3)", "query_failed").names("row 2");
    insert("(a, A) VALUES (1, 2)", "column_mismatch").field("name", "A");
    insert("BY NAME SELECT 1", "column_mismatch").field("name", "1");
}

#[test]
fn a_rescue_does_not_break_the_statement_that_caused_it() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (n INT) TBLPROPERTIES ('lakegate.layer' = 'ods'); INSERT INTO t VALUES ('x'); INSERT INTO t VALUES ('7')", 0);
    assert_eq!(lake.values("SELECT * FROM t ORDER BY n"), json!([[null, r#"{"n":"x"}"#], [7, null]]));
}

#[test]
fn values_that_json_cannot_say_are_written_too() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (x DOUBLE, a ARRAY<INT>, m MAP<STRING, INT>);
              INSERT INTO t VALUES (CAST('NaN' AS DOUBLE), array(1), map('k', 1)); INSERT INTO t VALUES (-.5, array(), NULL)", 0);
    assert_eq!(lake.values("SELECT * FROM t ORDER BY x"), json!([[-0.5, [], null], ["NaN", [1], {"k": 1}]]));
}

#[test]
fn an_overwrite_that_reads_its_target_loses_no_racing_write() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (0)", 0);
    let line = format!("sql -f {}", lake.file("sql", "INSERT OVERWRITE t SELECT n + 1 FROM t;".repeat(3)));
    let racers: Vec<_> = (0..3).map(|_| lake.command(&line).stdout(Stdio::null()).spawn().unwrap()).collect();
    racers.into_iter().for_each(|mut racer| assert!(racer.wait().unwrap().success()));
    assert_eq!(lake.values("SELECT n FROM t"), json!([[9]]));
}
