use std::fs;

use serde_json::json;

use crate::lake::Lake;

const QUARANTINE: &str = "--on-violation quarantine";

#[test]
fn a_row_that_breaks_a_check_is_quarantined_as_it_came_and_changes_no_schema() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (n INT, CONSTRAINT Positive CHECK (10 / N > 0)) TBLPROPERTIES ('lakegate.evolution' = 'auto')",
        0,
    );
    let lines = "{\"n\": -1, \"bad\": 1}\n{\"n\":1,\"good\":1}\n{\"n\":0}\n{ }\n{\"n\":2}";
    assert_eq!(lake.load(lines, "", 1)["violations"][0]["count"], 3);
    let report = lake.load(lines, QUARANTINE, 0);
    assert_eq!((&report["written"], &report["violations"][0]["examples"][1]["line"]), (&json!(2), &json!(3)));
    assert_eq!(lake.types("t"), "n int, good bigint");
    assert_eq!(
        lake.quarantined_records(),
        [r#"constraint {"n": -1, "bad": 1}"#, r#"constraint {"n":0}"#, "constraint { }"]
    );
    assert_eq!(lake.report("quarantine replay t", 0)["written"], 0);
    lake.sql("ALTER TABLE t DROP CONSTRAINT positive", 0);
    assert_eq!(lake.report("quarantine replay t", 0)["written"], 3);
}

#[test]
fn the_outcome_is_the_same_in_every_format_and_on_any_number_of_threads() {
    let rows = || (0..60_000).map(|n| (n, if n % 7 == 0 { -1 } else { 1 }));
    let csv: String = rows().map(|(n, sign)| format!("{n},{sign},some padding to fill the chunks\n")).collect();
    let json: String = rows()
        .map(|(n, sign)| format!("{{\"n\":{n},\"sign\":{sign},\"c{}\":1}}\n", if sign < 0 { n } else { n / 25_000 }))
        .collect();
    for (ending, content, threads, columns) in
        [("csv", format!("n,sign,pad\n{csv}"), 3, 3), ("jsonl", json.clone(), 1, 5), ("jsonl", json, 4, 5)]
    {
        let lake = Lake::new();
        lake.sql("CREATE TABLE t (n INT, sign INT, CONSTRAINT c CHECK (sign > 0))", 0);
        let report = lake.report(
            &format!("load t {} {QUARANTINE} --merge-schema --threads {threads}", lake.file(ending, content)),
            0,
        );
        assert_eq!((&report["written"], &report["quarantined"]), (&json!(51_428), &json!(8_572)));
        assert_eq!(lake.values("SELECT count(DISTINCT n), min(sign) FROM t"), json!([[51_428, 1]]));
        assert_eq!(lake.select("DESCRIBE t").len(), columns);
    }
}

#[test]
fn a_new_constraint_must_hold_for_the_stored_rows_from_any_front_end() {
    let lake = Lake::new();
    lake.load("{\"n\":1}\n{\"n\":-1}\n{\"n\":null}", "", 0);
    lake.sql_fails("ALTER TABLE t ADD CONSTRAINT c CHECK (n > 0)", 1, "constraint_violated").names("2 rows");
    lake.fails("policy t --set 'delta.constraints.c=n > 0'", 1, "constraint_violated");
    let add = |check: &str, code| lake.sql_fails(&format!("ALTER TABLE t ADD CONSTRAINT c CHECK ({check})"), 1, code);
    add("m > 0", "no_such_field").field("path", "m");
    add("n + 1", "query_failed").names("boolean");
    add("n < rand()", "query_failed").names("rand()");
    add("max(n) > 0", "query_failed").names("aggregate");
    lake.sql("INSERT OVERWRITE t VALUES (5); ALTER TABLE t ADD CONSTRAINT c CHECK (n > 0)", 0);
    lake.sql_fails("RESTORE t VERSION AS OF 0", 1, "constraint_violated").names("constraint c");
    lake.sql_fails("ALTER TABLE t ADD CONSTRAINT c CHECK (n > 1)", 1, "already_exists").names("n > 0");
    lake.load(r#"{"other":1}"#, "--mode overwrite --overwrite-schema", 1);
    assert_eq!(lake.rows("t"), [json!({"n": 5})]);
}

#[test]
fn a_field_that_an_expression_reads_keeps_its_name_and_type() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (s STRUCT<a: INT, b: INT>, CONSTRAINT c CHECK (s.a IS NULL OR S.A > 0)) TBLPROPERTIES ('lakegate.evolution' = 'auto')", 0);
    for edit in ["--drop s.a", "--rename s=z", "--type 's.a BIGINT'"] {
        lake.fails(&format!("alter t {edit} --rewrite"), 1, "field_in_use").names("constraint c");
    }
    let report = lake.load("{\"s\":{\"a\":3000000000}}\n{\"s\":{\"a\":1,\"b\":3000000000,\"c\":1}}", QUARANTINE, 0);
    assert_eq!((&report["written"], &report["proposals"]), (&json!(1), &json!([])));
    assert_eq!(lake.types("t"), "s STRUCT<a: INT, b: BIGINT, c: BIGINT>");
}

#[test]
fn a_generated_partition_is_computed_in_the_tables_zone_and_checked() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (at TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(at AS DATE)) NOT NULL, n INT)
              PARTITIONED BY (day) TBLPROPERTIES ('lakegate.timeZone' = 'Asia/Shanghai');
              INSERT INTO t SELECT TIMESTAMP '2026-01-04 17:00:00Z', 1",
        0,
    );
    let lines = [
        r#"{"at":"2026-01-04T17:00:00Z","n":2}"#,
        r#"{"at":"2026-01-06 01:00:00","day":"2026-01-06","n":3}"#,
        r#"{"at":"2026-01-04T17:00:00Z","day":"2026-01-04"}"#,
        "{}",
    ];
    lake.load(&lines.join("\n"), QUARANTINE, 0);
    assert_eq!(
        lake.values("SELECT n, day FROM t ORDER BY n"),
        json!([[1, "2026-01-05"], [2, "2026-01-05"], [3, "2026-01-06"]])
    );
    assert_eq!(lake.quarantined_records(), [format!("constraint {}", lines[2]), "missing_required {}".into()]);
    lake.run("alter t --drop at --rewrite", 1);
    lake.sql_fails("CREATE TABLE u (a INT, b INT GENERATED ALWAYS AS (a / 2))", 1, "query_failed").names("double");
}

#[test]
fn an_invariant_of_an_older_writer_is_enforced() {
    let lake = Lake::new();
    let invariant = json!({"expression": {"expression": "n < 3"}}).to_string();
    let field = json!({"name": "n", "type": "integer", "nullable": true, "metadata": {"delta.invariants": invariant}});
    let schema = json!({"type": "struct", "fields": [field]}).to_string();
    let metadata = json!({"id": "1", "format": {"provider": "parquet"}, "schemaString": schema, "partitionColumns": [], "configuration": {}});
    let log = format!(
        "{}\n{}\n",
        json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
        json!({"metaData": metadata})
    );
    fs::create_dir_all(lake.path().join("t/_delta_log")).unwrap();
    fs::write(lake.path().join("t/_delta_log/00000000000000000000.json"), log).unwrap();
    lake.load("{\"n\":2}\n{\"n\":3}", QUARANTINE, 0);
    assert_eq!(lake.quarantined_records(), [r#"constraint {"n":3}"#]);
}

#[test]
fn a_rescued_value_stays_rescued_if_its_column_would_break_a_check() {
    let lake = Lake::new();
    lake.load("{\"id\":1,\"n\":5}\n{\"id\":2,\"n\":-5}", "--schema 'id INT' --set lakegate.validation=lenient", 0);
    lake.sql("ALTER TABLE t ADD COLUMN n INT; ALTER TABLE t ADD CONSTRAINT c CHECK (n IS NULL OR n > 0)", 0);
    assert_eq!(lake.report("quarantine replay t", 0)["moved"], 1);
    assert_eq!(lake.values("SELECT n, _rescued_data FROM t ORDER BY id"), json!([[5, null], [null, r#"{"n":-5}"#]]));
}
