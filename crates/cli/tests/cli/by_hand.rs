//! `alter`, `apply`, `status` and `verify`.

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::{lake::Lake, review::QUARANTINE};

fn parquet_files(lake: &Lake, folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(lake.path().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "parquet")).collect()
}

#[test]
fn fields_are_added_where_asked() {
    let lake = Lake::with_table("a INT, s STRUCT<x: INT>", "");
    lake.load(r#"{"a":1,"s":{"x":2}}"#, "", 0);
    let made = lake.report("alter t --add 'b INT AFTER a' --add 's.w INT FIRST' --add 'z INT'", 0);
    assert_eq!(made["rewrite_bytes"], 0);
    assert_eq!(lake.run("read t --json", 0).stdout.trim(), r#"{"a":1,"b":null,"s":{"w":null,"x":2},"z":null}"#);
    lake.fails("alter t --add 'n INT NOT NULL'", 1, "impossible_change").names("NOT NULL");
    lake.fails("alter t --add 'A INT'", 1, "impossible_change").names("A");
    lake.fails("alter t --add 'l ARRAY<STRUCT<n: INT NOT NULL>>'", 2, "invalid_schema").names("NOT NULL");
}

#[test]
fn a_rewrite_that_cannot_keep_a_value_names_it_and_leaves_nothing_behind() {
    for (column, value, to) in [
        ("STRING", r#""042""#, "INT"),
        ("BIGINT", "9007199254740993", "DOUBLE"),
        ("DOUBLE", "0.123456789012", "FLOAT"),
        ("TIMESTAMP", r#""2026-01-01T10:00:00Z""#, "DATE"),
    ] {
        let lake = Lake::with_table(&format!("v MAP<STRING, ARRAY<{column}>>"), "");
        lake.load(r#"{"v":{"k":[]}}"#, "", 0);
        lake.load(&format!(r#"{{"v":{{"k":[{value}]}}}}"#), "", 0);
        for flags in ["--dry-run", "--threads 1"] {
            lake.fails(
                &format!("alter t --type 'v MAP<STRING, ARRAY<{to}>>' --rewrite {flags}"),
                1,
                "value_would_change",
            )
            .names(value);
        }
        assert_eq!((lake.list("history t").len(), parquet_files(&lake, "t").len()), (3, 2));
    }
}

#[test]
fn a_dry_run_of_apply_says_what_it_would_take() {
    let lake = Lake::with_table("id BIGINT, uid INT", "--set lakegate.requireTicket=true");
    lake.load(r#"{"id":1,"uid":2}"#, "", 0);
    let apply = format!("apply t --schema @{}", lake.file("sql", "id BIGINT,\nuser_id INT\n"));
    lake.fails(&format!("{apply} --dry-run"), 1, "rewrite_required").advises("--rename uid=user_id");
    lake.says(&format!("{apply} --dry-run --rewrite"), 0, "loses 1 value in uid");
    lake.says(&format!("{apply} --dry-run --rewrite"), 0, "needs --ticket");
    lake.fails(&format!("{apply} --rewrite"), 1, "ticket_required").advises("--ticket");
    lake.run("alter t --rename uid=user_id --rewrite --ticket T-1", 0);
    assert_eq!(lake.report(&apply, 0)["outcome"], "unchanged");
    assert_eq!(lake.rows("t"), [json!({"id": 1, "user_id": 2})]);
}

#[test]
fn status_checks_a_whole_warehouse() {
    let lake = Lake::new();
    lake.run("create lake/ods/a --schema 'id INT' --layer ods", 0);
    lake.run("create lake/dwd/b --schema 'id INT' --layer dwd", 0);
    lake.run("status lake --check", 0);
    lake.run(&format!("load lake/dwd/b {} {QUARANTINE}", lake.file("jsonl", "{\"x\":1}\n{\"x\":2}")), 0);
    assert_eq!(lake.report("status lake", 0)["tables"][0]["quarantined"], 2);
    lake.says("status lake --check", 1, "dwd/b has 2 quarantined records, 1 open proposal");
    lake.run("reject lake/dwd/b 1 --reason no", 0);
    lake.run("status lake --check --max-held 1", 1);
    lake.run("status lake --check --max-held 2", 0);
    lake.run("status nowhere", 2);
}

#[test]
fn verify_finds_each_kind_of_damage() {
    let edit_log = |lake: &Lake, from: &str, to: &str| {
        let path = lake.path().join("t/_delta_log/00000000000000000000.json");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
    };
    type Damage<'a> = &'a dyn Fn(&Lake);
    let damages: [(Damage, &str); 7] = [
        (&|lake| fs::remove_file(&parquet_files(lake, "t")[0]).unwrap(), "missing"),
        (&|lake| fs::write(&parquet_files(lake, "t")[0], "cut").unwrap(), "has 3 bytes"),
        (&|lake| fs::remove_file(&parquet_files(lake, "t/_lakegate/held")[0]).unwrap(), "_lakegate/held/"),
        (&|lake| fs::remove_dir_all(lake.path().join("t/_lakegate")).unwrap(), "ledger"),
        (&|lake| edit_log(lake, r#"\"long\""#, r#"\"string\""#), "has id as long, and the schema says string"),
        (&|lake| edit_log(lake, r#"\"note\""#, r#"\"other\""#), "has note, which the schema lacks"),
        (&|lake| edit_log(lake, r#"nullable\":true"#, r#"nullable\":false"#), "'note' is declared as non-nullable"),
    ];
    for (damage, finding) in damages {
        let lake = Lake::with_table("id BIGINT, note STRING", "");
        lake.load("{\"id\":1,\"note\":\"a\"}\n{\"id\":2}\n{\"id\":\"x\"}", QUARANTINE, 0);
        lake.says("verify t", 0, "2 rows in 1 file, 1 quarantined");
        damage(&lake);
        lake.says("verify t", 1, finding);
    }
}
