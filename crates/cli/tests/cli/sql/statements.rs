use std::fs::File;

use serde_json::json;

use crate::lake::Lake;

#[test]
fn sparks_create_table_keeps_every_clause() {
    let lake = Lake::new();
    let create = "CREATE TABLE IF NOT EXISTS e (id BIGINT NOT NULL COMMENT '编号', m MAP<STRING, ARRAY<INT>>, generated VARCHAR(3))
                  USING DELTA PARTITIONED BY (day DATE) LOCATION 'lake/e' COMMENT 'Events' TBLPROPERTIES (lakegate.layer = ods);";
    lake.sql(&format!("{create} INSERT INTO e (id) VALUES (1)"), 0);
    assert_eq!(
        lake.values(&format!("{create} SHOW TBLPROPERTIES e ('LAKEGATE.layer')")),
        json!([["lakegate.layer", "ods"]])
    );
    assert_eq!(lake.types("lake.e"), "id bigint, m map<string, array<int>>, generated varchar(3), day date");
    let described = lake.values("DESCRIBE lake.e");
    assert_eq!((&described[0], &described[3][4]), (&json!(["id", "bigint", "编号", false, false]), &json!(true)));
    let log = std::fs::read_to_string(lake.path().join("lake/e/_delta_log/00000000000000000000.json")).unwrap();
    assert!(log.contains(r#""description":"Events""#));
    assert_eq!(lake.values("SHOW TABLES IN LAKE LIKE 'e*'"), json!([["lake", "e", false]]));
    lake.sql_fails("CREATE TABLE lake.E (id INT)", 1, "already_exists");
}

#[test]
fn a_table_made_from_a_query_is_replaced_only_as_its_policy_allows() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t AS SELECT 'a' AS Name, 1 AS n WHERE false; CREATE OR REPLACE TABLE t AS SELECT 2 AS m", 0);
    assert_eq!(lake.rows("t"), [json!({"m": 2})]);
    lake.sql(
        "ALTER TABLE t SET TBLPROPERTIES ('lakegate.layer' = 'ads'); CREATE OR REPLACE TABLE t AS SELECT 'x' AS other",
        1,
    );
    assert_eq!(lake.rows("t"), [json!({"m": 2})]);
    lake.sql_fails("CREATE TABLE u AS SELECT 1 AS a, NULL AS b", 1, "unsupported_type").field("name", "b");
    lake.sql_fails("CREATE TABLE u AS SELECT 1 + 1", 1, "column_mismatch").names("AS");
}

#[test]
fn not_null_is_checked_against_the_stored_rows() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (a INT, b INT); INSERT INTO t VALUES (1, NULL); ALTER TABLE t ALTER COLUMN a SET NOT NULL",
        0,
    );
    lake.sql("ALTER TABLE t ALTER COLUMN b SET NOT NULL", 1);
    lake.sql_fails("INSERT INTO t (b) VALUES (1)", 1, "schema_violation").violation("missing_required");
    lake.sql("ALTER TABLE t ALTER a DROP NOT NULL; INSERT INTO t (b) VALUES (1)", 0);
}

#[test]
fn the_command_that_a_refusal_offers_works() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (a BIGINT, b INT, c INT); INSERT INTO t VALUES (1, 2, 3)", 0);
    for change in ["DROP COLUMN c", "RENAME COLUMN b TO z", "ALTER COLUMN a TYPE INT"] {
        let message = lake.sql(&format!("ALTER TABLE t {change}"), 1);
        lake.run(message.split('`').nth(1).unwrap().strip_prefix("lakegate ").unwrap(), 0);
    }
    assert_eq!(lake.types("t"), "a int, z int");
}

#[test]
fn a_script_stops_at_a_proposal_and_a_ticket_can_be_set() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (a INT) TBLPROPERTIES ('lakegate.environment' = 'prod', 'lakegate.layer' = 'ods');
              CREATE TABLE r (a INT) TBLPROPERTIES ('lakegate.layer' = 'dwd')",
        0,
    );
    lake.sql_fails("ALTER TABLE t ADD COLUMN b INT", 1, "ticket_required").names("SET ticket");
    lake.sql("SET ticket = 'T-1'; ALTER TABLE t ADD COLUMN b INT", 0);
    assert_eq!(lake.select("DESCRIBE HISTORY t LIMIT 1")[0]["ticket"], "T-1");
    lake.sql_fails("ALTER TABLE r ADD COLUMN b INT; INSERT INTO r VALUES (1)", 1, "approval_required").names("1 of 2");
    assert!(lake.rows("r").is_empty());
}

#[test]
fn nothing_runs_unless_every_statement_can_be_read() {
    let lake = Lake::new();
    let after_create =
        |statement: &str, code| lake.sql_fails(&format!("CREATE TABLE t (a INT);\n{statement}"), 2, code);
    after_create("CREATE TABLE u (a INT DEFAULT 1)", "invalid_statement").names("DEFAULT");
    after_create("CREATE TABLE u (a INT,\n b STRNG)", "invalid_statement").field("line", 3).field("column", 4);
    for (statement, name) in [
        ("CREATE TABLE u (a INT) CLUSTER BY (a)", "CLUSTER BY"),
        ("CREATE TABLE u (a INT) USING PARQUET", "USING PARQUET"),
        ("CREATE TABLE u (a BIGINT GENERATED ALWAYS AS IDENTITY)", "IDENTITY"),
        ("CREATE VIEW u AS SELECT 1", "CREATE VIEW"),
        ("OPTIMIZE t ZORDER BY (a)", "ZORDER BY"),
        ("OPTIMIZE t WHERE a = 1", "WHERE"),
        ("VACUUM t LITE", "LITE"),
        ("ALTER TABLE t ALTER COLUMN a AFTER b", "AFTER"),
        ("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING", "ON CONFLICT"),
    ] {
        after_create(statement, "unsupported_sql").names(name);
    }
    assert!(!lake.path().join("t").exists());
}

#[test]
fn vacuum_keeps_its_retention_unless_the_check_is_off_as_in_spark() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (a INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); OPTIMIZE t", 0);
    lake.sql("VACUUM t RETAIN 0 HOURS", 1);
    let unchecked = "SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS";
    lake.sql(&format!("{unchecked} DRY RUN; SELECT sum(a) FROM t VERSION AS OF 2; {unchecked}"), 0);
    lake.sql("SELECT sum(a) FROM t VERSION AS OF 2", 2);
    assert_eq!(lake.values("SELECT sum(a) FROM t"), json!([[3]]));
}

#[test]
fn statements_come_from_standard_input_as_an_editor_saved_them() {
    let lake = Lake::new();
    let script = lake.file("sql", "\u{feff}-- 注释; here\r\nSELECT ';' AS a;;\r\n/* ; */");
    let output = lake.command("sql --json").stdin(File::open(lake.path().join(script)).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "{\"a\":\";\"}\n");
}
