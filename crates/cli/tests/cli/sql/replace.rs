use std::process::Stdio;

use serde_json::json;

use crate::lake::Lake;

const ALL: &str = "SELECT day, n FROM t ORDER BY day, n";

#[test]
fn a_day_is_redone_and_the_other_days_stay_loaded() {
    let lake = Lake::new();
    let [first, second] = ["{\"day\":1,\"n\":1}\n{\"day\":2,\"n\":2}\n{\"n\":0}", "{\"day\":3,\"n\":3}"]
        .map(|lines| lake.file("jsonl", lines));
    lake.report(&format!("load t {first} {second}"), 0);
    let redo = format!("load t {} --replace-where 'day = 2'", lake.file("jsonl", r#"{"day":2,"n":20}"#));
    for _ in 0..2 {
        assert_eq!(lake.report(&redo, 0)["written"], 1);
    }
    assert_eq!(lake.report(&format!("load t {second}"), 0)["outcome"], "skipped");
    lake.run(&format!("load t {second} --mode append --replace-where 'day > 0'"), 2);
    assert_eq!(lake.values(ALL), json!([[null, 0], [1, 1], [2, 20], [3, 3]]));
}

#[test]
fn a_row_outside_the_predicate_refuses_the_write_even_under_quarantine() {
    let lake = Lake::new();
    lake.load(r#"{"day":1,"n":1}"#, "--replace-where 'day = 1'", 0);
    for line in [r#"{"day":2,"n":2}"#, r#"{"n":2}"#] {
        let report = lake.load(
            &format!("{{\"day\":1,\"n\":9}}\n{line}"),
            "--replace-where 'day = 1' --on-violation quarantine",
            1,
        );
        assert_eq!(report["violations"][0]["examples"][0]["line"], 2);
    }
    lake.sql_fails("INSERT INTO t REPLACE WHERE dya = 1 VALUES (1, 1)", 1, "no_such_field").field("path", "dya");
    assert_eq!(lake.values(ALL), json!([[1, 1]]));
}

#[test]
fn a_replacement_that_widens_a_column_takes_the_other_rows_along() {
    let lake = Lake::new();
    lake.sql(
        "CREATE TABLE t (day INT, n INT); INSERT INTO t VALUES (1, 1); INSERT INTO t VALUES (2, 2), (3, 3);
              INSERT WITH SCHEMA EVOLUTION INTO t REPLACE WHERE day = 2 VALUES (2, 0.5)",
        0,
    );
    assert_eq!(lake.values(ALL), json!([[1, 1.0], [2, 0.5], [3, 3.0]]));
    lake.run("verify t", 0);
}

#[test]
fn a_static_or_a_dynamic_partition_is_overwritten() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (n INT) PARTITIONED BY (day INT); INSERT INTO t VALUES (1, 1), (2, 2);
              INSERT OVERWRITE TABLE t PARTITION (day = 2) SELECT sum(n) FROM t; INSERT INTO t PARTITION (day = 1) VALUES (7)", 0);
    assert_eq!(lake.values(ALL), json!([[1, 1], [1, 7], [2, 3]]));
    lake.sql("INSERT OVERWRITE t PARTITION (day) VALUES (9, 1)", 0);
    assert_eq!(lake.values(ALL), json!([[1, 9], [2, 3]]));
}

#[test]
fn racing_replacements_of_one_file_all_take_effect() {
    let lake = Lake::new();
    lake.sql("CREATE TABLE t (day INT, n INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)", 0);
    let start = |day| {
        let script = lake.file("sql", format!("INSERT INTO t REPLACE WHERE day = {day} VALUES ({day}, 1)"));
        lake.command(&format!("sql -f {script}")).stdout(Stdio::null()).spawn().unwrap()
    };
    [1, 2, 3, 3].map(start).into_iter().for_each(|mut racer| assert!(racer.wait().unwrap().success()));
    assert_eq!(lake.values(ALL), json!([[1, 1], [2, 1], [3, 1], [4, 0]]));
}
