use std::fs;

use serde_json::{Value, json};

use crate::lake::Lake;

/// Whether two answers are the same, however their numbers are spelt.
fn same(ours: &Value, sparks: &Value) -> bool {
    match (ours, sparks) {
        (Value::Number(ours), Value::Number(sparks)) => ours.as_f64() == sparks.as_f64(),
        (Value::Array(ours), Value::Array(sparks)) => {
            ours.len() == sparks.len() && ours.iter().zip(sparks).all(|(a, b)| same(a, b))
        }
        _ => ours == sparks,
    }
}

/// Each line of the file is an expression and what Spark 4.3 gave for it, in the zone Asia/Shanghai.
/// `scripts/spark_answers.py` asks Spark for the answers to new lines.
#[test]
fn expressions_give_sparks_answers() {
    let (lake, zone) = (Lake::new(), "SET TIME ZONE 'Asia/Shanghai';\n");
    let cases = include_str!("spark_answers.tsv").lines().map(|line| line.split_once('\t').unwrap());
    let (failing, answered): (Vec<_>, Vec<_>) = cases.partition(|(_, answer)| *answer == "error");
    let script: String = answered.iter().map(|(expr, _)| format!("SELECT {expr} AS v;\n")).collect();
    let rows = lake.select(&format!("{zone}{script}"));
    assert_eq!(rows.len(), answered.len());
    for ((expr, answer), row) in answered.into_iter().zip(rows) {
        assert!(same(&row["v"], &serde_json::from_str(answer).unwrap()), "{expr} is {answer} in Spark, and here {row}");
    }
    for (expr, _) in failing {
        lake.sql(&format!("{zone}SELECT {expr}"), 1);
    }
}

#[test]
fn what_would_mean_something_else_is_refused_by_name() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (a INT)", 0);
    for (query, name) in [
        ("SELECT m.Key FROM (SELECT map('Key', 1) AS m)", "m['key']"),
        ("SELECT ln(rand() - 0.5)", "random argument"),
        ("SELECT initcap('a')", "initcap"),
        ("SELECT * FROM t TABLESAMPLE (10 PERCENT)", "TABLESAMPLE"),
        ("SELECT a FROM t EXCEPT ALL SELECT 1", "EXCEPT ALL"),
        ("SELECT a INTO u FROM t", "SELECT INTO"),
        ("SELECT a FROM t GROUP BY TUMBLE(a, INTERVAL '1' HOUR)", "TUMBLE"),
        ("SELECT CAST(struct(1) AS STRUCT<b: INT>)", "cast to a struct"),
        ("SELECT * FROM VALUES (1e-20), (1.5)", "DOUBLE beside a DECIMAL"),
    ] {
        lake.sql_fails(query, 2, "unsupported_sql").names(name);
    }
    lake.sql_fails(r"SELECT 'a' RLIKE '\d'", 2, "invalid_statement").names("backslash");
    lake.sql_fails("SELECT 1，2", 2, "invalid_statement").names("half-width");
}

#[test]
fn names_ignore_case_at_every_depth_and_keep_their_spelling() {
    let lake = Lake::new();
    let record = r#"{"userId":1,"城市":"北京","a.b":2,"Geo":{"Lat":1.5},"Items":[{"Sku":"x"}],"user":"u"}"#;
    lake.report(&format!("load Ods/Events {}", lake.file("jsonl", record)), 0);
    let query = "SELECT USERID, 城市, `A.B`, E.geo.lat, items[0].SKU AS Sku, user, userid + 1 FROM ods.EVENTS e";
    let row = json!({"userId": 1, "城市": "北京", "a.b": 2, "lat": 1.5, "Sku": "x", "user": "u", "userid + 1": 2});
    assert_eq!(lake.select(query), [row]);
    assert_eq!(lake.values("USE ods; SELECT count(*) FROM (SELECT *, userId, NULL, NULL FROM events)"), json!([[1]]));
    lake.sql_fails("SELECT nope FROM ods.events", 1, "no_such_field").field("path", "nope");
}

#[test]
fn a_double_is_never_taken_through_a_decimal() {
    let lake = Lake::new();
    lake.load("{\"x\":1e-20}\n{\"x\":1e300}", "--schema 'x DOUBLE'", 0);
    assert_eq!(lake.values("SELECT count(*) FROM t WHERE x > 0.0 AND x NOT BETWEEN 0.5 AND 1.5"), json!([[2]]));
    assert_eq!(lake.values("SELECT x FROM t UNION ALL SELECT 0.5 ORDER BY x"), json!([[1e-20], [0.5], [1e300]]));
}

#[test]
fn files_that_cannot_match_are_not_opened() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (n INT, at TIMESTAMP, day DATE) PARTITIONED BY (day) TBLPROPERTIES ('lakegate.timeZone' = 'Asia/Shanghai');
              INSERT INTO t VALUES (1, '2026-01-05 01:00:00', '2026-01-05'), (9, '2026-01-06 01:00:00', '2026-01-06')", 0);
    fs::remove_dir_all(lake.path().join("t/day=2026-01-06")).unwrap();
    for filter in
        ["day = '2026-01-05'", "n < 5", "n IN (1, 2)", "at < '2026-01-06'", "at < DATE '2026-01-06' OR n IS NULL"]
    {
        assert_eq!(lake.values(&format!("SELECT n, hour(at) FROM t WHERE {filter}")), json!([[1, 1]]), "{filter}");
    }
    assert_eq!(lake.values("SELECT count(*) FROM t"), json!([[2]]));
    lake.sql_fails("SELECT sum(n) FROM t", 2, "damaged").names("day=2026-01-06");
}

#[test]
fn skipping_files_loses_no_row() {
    let lake = Lake::new();
    for lines in
        ["{\"n\":1}", "{\"n\":null,\"s\":\"b\"}\n{\"n\":3}", "{\"n\":3000000000,\"s\":\"a\",\"x\":0.1}", "{\"s\":\"\"}"]
    {
        lake.load(lines, "--merge-schema", 0);
    }
    let filters = [
        "n IS NULL",
        "s IS NULL",
        "s <> 'a'",
        "NOT n = 1",
        "n <=> NULL",
        "s LIKE 'a%'",
        "x = 0.1",
        "x IS NOT NULL",
        "n > 2.5",
        "s = ''",
    ];
    let scripts = ["SELECT count(*) FROM t WHERE #;", "SELECT count_if(#) FROM t;"];
    let [skipping, reading] =
        scripts.map(|script| lake.values(&filters.map(|filter| script.replace('#', filter)).concat()));
    assert_eq!(skipping, reading);
    assert_eq!(reading, json!([[2], [2], [2], [2], [2], [1], [1], [1], [2], [1]]));
}

#[test]
fn two_versions_of_one_table_meet_in_a_query() {
    let lake = Lake::new();
    lake.load(r#"{"id":1}"#, "", 0);
    lake.load(r#"{"id":2,"x":"new"}"#, "--merge-schema", 0);
    let query = "SELECT id FROM t TIMESTAMP AS OF current_timestamp() EXCEPT SELECT * FROM delta.`t` VERSION AS OF 0";
    assert_eq!(lake.values(query), json!([[2]]));
    assert_eq!(lake.values("WITH t AS (SELECT id + 10 AS id FROM t) SELECT max(id) FROM t"), json!([[12]]));
    lake.sql_fails("SELECT * FROM t VERSION AS OF 7", 2, "no_such_version").names("version 7");
    lake.sql_fails("SELECT * FROM t TIMESTAMP AS OF 'yesterday'", 2, "invalid_statement").names("yesterday");
}

#[test]
fn a_copy_has_the_rows_and_types_of_its_query() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (at TIMESTAMP, wall TIMESTAMP_NTZ) TBLPROPERTIES ('lakegate.timeZone' = 'Asia/Shanghai');
              INSERT INTO t VALUES ('2026-01-05 01:00:00', '2026-01-05 01:00:00');
              CREATE TABLE u AS SELECT CAST(at AS DATE) AS day, wall FROM t",
        0,
    );
    assert_eq!(lake.values("SELECT * FROM u"), json!([["2026-01-05", "2026-01-05T01:00:00"]]));
}

#[test]
fn a_random_argument_is_drawn_once() {
    let numbers = vec!["0"; 200].join(",");
    let query =
        format!("SELECT min(n), max(n) FROM (SELECT floor(rand() * 2) AS n FROM (SELECT explode(array({numbers}))))");
    assert_eq!(Lake::new().values(&query), json!([[0, 1]]));
}

#[test]
fn a_sum_never_wraps_and_an_average_rounds() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (k INT, n BIGINT, d DECIMAL(5, 2), wide DECIMAL(19, 0))", 0);
    let largest = i64::MAX;
    lake.sql(&format!("INSERT INTO t VALUES (1, {largest}, 0, 9e18), (1, 1, 1, 9e18), (2, -2, 1, NULL)"), 0);
    lake.sql_fails("SELECT sum(n) FROM t WHERE k = 1", 1, "query_failed").names("9223372036854775808");
    let totals = lake.select("SELECT sum(n), sum(DISTINCT k), avg(d), mean(k), CAST(sum(wide) AS STRING) AS w FROM t");
    let expected = json!({
        "sum(n)": largest - 1, "sum(DISTINCT k)": 3, "avg(d)": 0.666667, "mean(k)": 4.0 / 3.0, "w": "18000000000000000000"
    });
    assert_eq!(totals, [expected]);
    let running = "SELECT sum(k) OVER (ORDER BY n ROWS 1 PRECEDING) AS s FROM t ORDER BY n";
    assert_eq!(lake.values(running), json!([[2], [3], [2]]));
    let grouped = "SELECT k, sum(k) FILTER (WHERE d > 0) FROM t GROUP BY k HAVING sum(k) = 2 ORDER BY sum(d), k";
    assert_eq!(lake.values(grouped), json!([[1, 1], [2, 2]]));
}

#[test]
fn long_rows_of_operators_apply_from_the_left_to_every_row() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (a INT, s STRING); INSERT INTO t VALUES (1, 'x'), (3, NULL)", 0);
    let [sum, difference, text] = [("a", "+"), ("a", "-"), ("s", "||")].map(|(name, by)| vec![name; 400].join(by));
    let query = format!("SELECT {sum} AS sum, {difference} AS rest, length({text}) AS size FROM t ORDER BY a");
    assert_eq!(lake.values(&query), json!([[400, -398, 400], [1200, -1194, null]]));
    assert_eq!(lake.values("SELECT a + a + 1 AS n FROM t GROUP BY a + a ORDER BY n"), json!([[3], [7]]));
}
