//! Writes that replace rows, run again while their records wait in the quarantine.

use serde_json::{Value, json};

use crate::{inputs::ids, lake::Lake};

fn reviewed(columns: &str, flags: &str) -> Lake {
    let lake = Lake::new();
    lake.run(&format!("create t --schema '{columns}' --layer dwd --set lakegate.onViolation=quarantine {flags}"), 0);
    lake
}

fn quarantined(lake: &Lake) -> Vec<Value> {
    lake.list("quarantine list t").iter().map(|it| it["record"].clone()).collect()
}

#[test]
fn an_overwrite_supersedes_the_whole_quarantine_and_its_examples() {
    let lake = reviewed("id BIGINT", "");
    lake.load("{\"id\":1,\"tip\":\"old\"}\nbroken\n{\"id\":2}\n", "", 0);
    let file = lake.file("jsonl", r#"{"id":3,"tip":"new"}"#);
    assert_eq!(lake.report(&format!("check t {file} --mode overwrite"), 0)["superseded"], 2);
    for superseded in [2, 1] {
        assert_eq!(lake.report(&format!("load t {file} --mode overwrite"), 0)["superseded"], superseded);
    }
    let proposal = &lake.list("proposals t")[0];
    assert_eq!(proposal["waiting"], 1);
    assert!(proposal["examples"].to_string().contains("new") && !proposal["examples"].to_string().contains("old"));
    lake.run("approve t 1", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 3, "tip": "new"})]);
}

#[test]
fn an_id_skips_an_overwrite_even_after_a_later_one() {
    let lake = Lake::new();
    for (id, flags, expected) in [
        (1, "--id monday --mode overwrite", &[1][..]),
        (2, "--id extra", &[1, 2]),
        (1, "--id monday --mode overwrite", &[1, 2]),
        (3, "--id tuesday --mode overwrite", &[3]),
        (1, "--id monday --mode overwrite", &[3]),
        (2, "--id extra", &[2, 3]),
        (1, "--id monday --mode overwrite --again", &[1]),
    ] {
        lake.load(&json!({"id": id}).to_string(), flags, 0);
        assert_eq!(ids(&lake), expected, "{flags}");
    }
}

#[test]
fn rescued_values_are_counted_once_however_often_their_rows_are_replaced() {
    for flags in ["--mode overwrite", "--replace-where 'id < 3'"].into_iter().take(1 + cfg!(feature = "sql") as usize) {
        let lake = reviewed("id BIGINT", "--set lakegate.validation=lenient");
        for _ in 0..3 {
            lake.load("{\"id\":1,\"tip\":1}\n{\"id\":2,\"tip\":2}\n", flags, 0);
            assert_eq!(lake.list("proposals t")[0]["rescued"], 2, "{flags}");
        }
    }
}

#[cfg(feature = "sql")]
mod with_sql {
    use super::*;
    use crate::inputs::put;

    fn sql(lake: &Lake, statement: &str) {
        lake.run(&format!("sql -f {}", lake.file("sql", statement)), 0);
    }

    #[test]
    fn a_statement_that_reads_its_target_quarantines_each_row_once() {
        for (seen, key, copies) in [("'x'", "", 1), ("now()", "", 1), ("uuid()", "AND t.seen = uuid()", 3)] {
            let lake = reviewed("id BIGINT, seen STRING", "");
            sql(&lake, "CREATE TABLE src (id BIGINT, tip INT); INSERT INTO src VALUES (1, 5), (1, 5), (2, 5)");
            let rows = format!("SELECT *, CAST({seen} AS STRING) AS seen FROM src");
            let job = format!(
                "INSERT INTO t BY NAME SELECT * FROM ({rows}) s WHERE id NOT IN (SELECT id FROM t WHERE true {key});"
            );
            sql(&lake, &job.repeat(3));
            assert_eq!(quarantined(&lake).len(), 3 * copies, "{seen}");
        }
    }

    #[test]
    fn a_predicate_supersedes_the_records_that_meet_it_whatever_else_is_wrong_with_them() {
        let lake = reviewed("day INT, id BIGINT NOT NULL, geo STRUCT<zone: INT, lat: DOUBLE>", "");
        let records = [
            r#"{"day":1,"id":1,"tip":1}"#,
            r#"{"day":2,"id":2,"tip":1}"#,
            r#"{"day":"1","id":"x"}"#,
            r#"{"day":"first","id":4}"#,
            r#"{"day":3,"geo":{"zone":7,"lat":"north"}}"#,
            r#"{"id":6,"tip":1}"#,
        ];
        lake.run(&format!("load t {}", lake.file("json", format!("[{}]", records.join(",")))), 0);
        put(&lake, "in/day=1/a.csv", "id,tip\n7,1\n");
        put(&lake, "in/day=2/a.csv", "id,tip\n8,1\n");
        lake.run("load t in", 0);
        let report = lake.load(r#"{"day":1,"id":9}"#, "--replace-where 'day = 1 OR geo.zone = 7'", 0);
        assert_eq!(report["superseded"], 4);
        assert_eq!(quarantined(&lake), [records[1], records[3], records[5], "8,1"]);
        assert_eq!(lake.list("quarantine list t")[0]["id"], "1-2");
        assert_eq!(lake.list("proposals t")[0]["held"], 3);
        lake.run("verify t", 0);
    }

    #[test]
    fn a_predicate_may_read_a_generated_column() {
        let lake = Lake::new();
        sql(&lake, "CREATE TABLE t (id BIGINT, ts TIMESTAMP, dt DATE GENERATED ALWAYS AS (CAST(ts AS DATE)))");
        let records = [5, 6].map(|day| json!({"id": "x", "ts": format!("2026-01-0{day}T10:00:00Z")}).to_string());
        lake.load(&records.join("\n"), "--on-violation quarantine", 0);
        lake.load(r#"{"id":1,"ts":"2026-01-05T11:00:00Z"}"#, "--replace-where 'day(dt) = 5'", 0);
        assert_eq!(quarantined(&lake), records[1..]);
    }

    #[test]
    fn a_replacement_that_runs_again_keeps_one_copy_of_each_record_that_cannot_be_read() {
        let lake = reviewed("day INT", "");
        lake.load("broken\n", "", 0);
        let redo = format!("load t {} --replace-where 'day = 1'", lake.file("jsonl", "{\"day\":1}\nbroken\nbroken\n"));
        for superseded in [0, 2] {
            assert_eq!(lake.report(&redo, 0)["superseded"], superseded);
        }
        assert_eq!(quarantined(&lake), ["broken"; 3]);
    }

    #[test]
    fn a_record_outside_the_predicate_cannot_wait_in_the_quarantine_either() {
        let lake = reviewed("day INT", "");
        let report = lake.load("{\"day\":1}\n{\"day\":2,\"tip\":1}\n", "--replace-where 'day = 1'", 1);
        assert_eq!(report["code"], "outside_predicate");
        assert!(report["error"].to_string().contains(".jsonl:2"), "{report}");
        assert_eq!((lake.rows("t"), quarantined(&lake)), (Vec::new(), Vec::new()));
    }
}
