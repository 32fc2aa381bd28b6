use serde_json::json;

use crate::lake::Lake;

fn source(columns: &str, path: &str, format: &str) -> String {
    format!(
        "CREATE TEMPORARY TABLE s ({columns}) WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{format}');"
    )
}

#[test]
fn a_record_that_fails_at_any_step_is_quarantined_as_it_came_and_replays_through_the_query() {
    let lake = Lake::new();
    let lines = [
        r#"{"id":"ok","n":5,"extra":{"a":1}}"#,
        r#"{"id":"source", "n":"x"}"#,
        r#"{"id":"query", "n":0}"#,
        r#"{"id":"target", "n":4}"#,
        r#"{"id":"skip","n":1}"#,
        r#"{"id":"skip","n":"x"}"#,
    ];
    let pipeline = source("id STRING, n INT", &lake.file("jsonl", lines.join("\n")), "json")
        + "INSERT INTO t SELECT upper(id), 10.0 / n FROM s WHERE id <> 'skip'";
    lake.sql("CREATE TABLE t (name STRING, share INT)", 0);
    lake.sql_fails(&pipeline, 1, "schema_violation")
        .advises("--on-violation quarantine")
        .names("SET onViolation = quarantine");
    let report = &lake.select(&format!("SET onViolation = quarantine; {pipeline}"))[0];
    assert_eq!([&report["read"], &report["written"], &report["quarantined"]], [6, 1, 4]);
    assert_eq!(
        (&report["conversions"][0]["kind"], &report["conversions"][0]["count"]),
        (&json!("undeclared"), &json!(1))
    );
    assert_eq!(lake.quarantined_records(), [1, 2, 3, 5].map(|line| format!("type_mismatch {}", lines[line])));

    lake.sql("ALTER TABLE t ALTER COLUMN share TYPE DOUBLE", 0);
    assert_eq!(lake.report("quarantine replay t", 0)["written"], 1);
    lake.report("quarantine replay t --without n", 0);
    assert_eq!(
        lake.values("SELECT * FROM t ORDER BY name"),
        json!([["OK", 2.0], ["QUERY", null], ["SOURCE", null], ["TARGET", 2.5]])
    );
    assert!(lake.quarantined_records().is_empty());
}

#[test]
fn a_query_with_no_target_names_the_bad_record_and_the_drift() {
    let lake = Lake::new();
    let good = source("n INT", &lake.file("jsonl", r#"{"n":1,"coupon":"x"}"#), "json");
    assert!(lake.sql(&format!("{good} SELECT sum(n) FROM s"), 0).contains("drift: the input has coupon"));
    let bad = lake.file("jsonl", "{\"n\":1}\n{\"n\":1.5}");
    lake.sql_fails(&format!("{} SELECT sum(n) FROM s", source("n INT", &bad, "json")), 1, "schema_violation")
        .names(&format!("{bad}:2"));
}

#[test]
fn csv_gives_the_same_rows_with_a_header_and_without() {
    let lake = Lake::new();
    for content in ["a,1\nb,2\n", "\u{feff}N;ID\r\n1;a\r\n2;b\r\n"] {
        let declared = source("id STRING, n INT", &lake.file("csv", content), "csv");
        assert_eq!(
            lake.values(&format!("{declared} SELECT * FROM s ORDER BY n")),
            json!([["a", 1], ["b", 2]]),
            "{content}"
        );
    }
    lake.sql_fails(
        &format!("{} SELECT * FROM s", source("id STRING, n INT", &lake.file("csv", "id,1\nb,2\n"), "csv")),
        2,
        "invalid_statement",
    )
    .names("csv.header");
}

#[test]
fn parquet_rows_pass_through_a_query_and_can_be_quarantined() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE p (n INT, s STRING); INSERT INTO p VALUES (1, 'a'), (-1, 'b'); CREATE TABLE t (m INT, CONSTRAINT c CHECK (m > 0))", 0);
    std::fs::remove_dir_all(lake.path().join("p/_delta_log")).unwrap();
    lake.sql(
        &format!(
            "{} SET onViolation = quarantine; INSERT INTO t SELECT n * 2 FROM s",
            source("n INT, s STRING", "p/*.parquet", "parquet")
        ),
        0,
    );
    assert_eq!(
        (lake.rows("t"), lake.quarantined_records()),
        (vec![json!({"m": 2})], vec![r#"constraint {"n":-1,"s":"b"}"#.into()])
    );
}

#[test]
fn flinks_form_shows_and_writes_only_its_own_columns() {
    let lake = Lake::new();
    lake.load(r#"{"a":1,"b":2}"#, "--layer ods", 0);
    let declare = "CREATE TABLE f (b BIGINT, c SMALLINT) WITH ('connector' = 'delta', 'table-path' = 't');";
    lake.sql(&format!("{declare} INSERT INTO f VALUES (3, 4)"), 0);
    assert_eq!(lake.types("t"), "a bigint, b bigint, c smallint");
    assert_eq!(lake.values(&format!("{declare} SELECT * FROM f ORDER BY b")), json!([[2, null], [3, 4]]));
}

/// None of these statements reaches a broker.
#[cfg(feature = "kafka")]
#[test]
fn a_stream_that_cannot_work_is_refused_before_it_reads_and_shows_no_secret() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (id STRING NOT NULL, n INT)", 0);
    let kafka = |options: &str| {
        format!(
            "CREATE TABLE k (id STRING, n INT, a ARRAY<INT>) WITH ('connector' = 'kafka', 'topic' = 'e', 'format' = 'json',
             'properties.bootstrap.servers' = '127.0.0.1:1', {options});"
        )
    };
    let declared = kafka("'properties.sasl.password' = 'hush-hush'");
    let insert = |rest: &str| format!("{declared} INSERT INTO t {rest}");
    let (unsupported, invalid, violation) = ((2, "unsupported_sql"), (2, "invalid_statement"), (1, "schema_violation"));
    for (script, (status, code), name) in [
        (insert("SELECT id, count(*) FROM k GROUP BY id"), unsupported, "GROUP BY"),
        (insert("SELECT k.id, t.n FROM k JOIN t ON k.id = t.id"), unsupported, "JOIN"),
        (insert("SELECT id, rank() OVER (ORDER BY n) FROM k"), unsupported, "OVER"),
        (insert("SELECT id, n FROM TABLE(TUMBLE(TABLE k, DESCRIPTOR(n), INTERVAL '1' HOUR))"), unsupported, "TUMBLE"),
        (insert("SELECT id, element_at(a, 1) FROM k"), unsupported, "ELEMENT_AT"),
        (insert("SELECT id, n FROM k; SELECT 1"), invalid, "--until-end"),
        (insert("SELECT id, id AS m FROM k"), violation, "string"),
        (insert("SELECT id, n, a FROM k"), violation, "mergeSchema"),
        (insert("(n) SELECT n FROM k"), violation, "NOT NULL"),
        (format!("{declared} SELECT * FROM k"), unsupported, "INSERT INTO"),
        (kafka("'properties.sasl.password' 'hush-hush'"), invalid, "'='"),
        (kafka("'properties.sasl.password' = hush"), invalid, "string"),
        (kafka("'properties.sasl.password' = 'a'hush'b'"), invalid, "line 2"),
        (kafka("'password' = 'hush-hush'"), unsupported, "'password'"),
        ("SET spark.hadoop.fs.s3a.secret.key = hush".into(), (2, "unsupported_setting"), "s3a.secret.key"),
    ] {
        let failure = lake.sql_fails(&script, status, code).names(name);
        let printed = format!("{}{}", failure.json, failure.stderr);
        assert!(!printed.contains("hush"), "{script}\n{printed}");
    }
}
