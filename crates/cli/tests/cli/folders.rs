//! The values in the names of `key=value` folders.

use std::fs;

use serde_json::json;

use crate::lake::Lake;

fn lake_with(files: &[(&str, &str)]) -> Lake {
    let lake = Lake::new();
    for (name, content) in files {
        let path = lake.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    lake
}

#[test]
fn they_become_typed_columns_however_the_files_are_named() {
    let lake = lake_with(&[
        ("in/day=2026-01-05/n=__HIVE_DEFAULT_PARTITION__/at=a%2Fb/a.jsonl", r#"{"id": 1, "s": {"x": 1}}"#),
        ("in/day=2026-01-06/n=7/at=5/b.csv", "id\n2\n"),
    ]);
    let expected = [
        json!({"id": 1, "s": {"x": 1}, "day": "2026-01-05", "at": "a/b", "n": null}),
        json!({"id": 2, "s": null, "day": "2026-01-06", "at": "5", "n": 7}),
    ];
    for (table, inputs) in [("a", "in"), ("b", "in/*/*/*/*"), ("c", "in/day=2026-01-05 in/day=2026-01-06")] {
        lake.run(&format!("load {table} {inputs} --partition-by day"), 0);
        assert_eq!(lake.rows(table), expected, "{inputs}");
        assert!(lake.run(&format!("schema {table} --ddl"), 0).stdout.contains("day DATE"));
    }
}

#[test]
fn those_above_the_data_only_say_where_it_is_kept() {
    let lake = lake_with(&[("label=linux/work/a.csv", "id\n1\n"), ("label=linux/work/in/day=5/b.csv", "id\n2\n")]);
    lake.run("create t --schema 'id INT, day INT'", 0);
    for input in ["work/a.csv", "work/in", "work/in/day=5", "work/in/day=5/b.csv", "work/*/*/*.csv"] {
        let said = lake.run(&format!("load t label=linux/{input} --mode overwrite"), 0).stderr;
        assert!(said.contains("such as label=") && !said.contains("day=…"), "{said}");
        let expected = if input.contains("a.csv") { json!({"id": 1, "day": null}) } else { json!({"id": 2, "day": 5}) };
        assert_eq!(lake.rows("t"), [expected], "{input}");
    }
}

#[test]
fn a_records_own_field_beats_the_folder() {
    let lake = lake_with(&[
        ("in/n=x/a.jsonl", "{\"id\": 1, \"N\": 5}\n{\"id\": 2, \"n\": null}\n"),
        ("in/n=y/b.csv", "id,n\n3,\n"),
        ("in/n=9/c.jsonl", r#"{"id": 4}"#),
    ]);
    lake.run("load t in/n=x in/n=y in/n=9", 0);
    let values: Vec<_> = lake.rows("t").iter().map(|row| row["N"].clone()).collect();
    assert_eq!(values, [json!(5), json!(null), json!(null), json!(9)]);
}

#[test]
fn a_padded_month_fits_an_integer_column_and_a_code_does_not() {
    let record = r#"{"id": 1}"#;
    let lake = lake_with(&[("m=10/a.json", record), ("m=01/a.json", record), ("m=01234/a.json", record)]);
    lake.run("load t m=10", 0);
    assert_eq!(lake.report("load t m=01", 0)["conversions"][0]["count"], 1);
    assert_eq!(lake.report("load t m=01234", 1)["violations"][0]["kind"], "type_mismatch");
    assert_eq!(lake.rows("t"), [json!({"id": 1, "m": 10}), json!({"id": 1, "m": 1})]);
    lake.run("load both m=10 m=01", 0);
    assert_eq!(lake.rows("both"), [json!({"id": 1, "m": "01"}), json!({"id": 1, "m": "10"})]);
}

#[test]
fn the_policy_applies_to_them_as_to_any_field() {
    let lake = lake_with(&[("in/dt=7/a.csv", "id\n1\n")]);
    let load = |table: &str, columns: &str, creation: &str, flags: &str| {
        lake.run(&format!("create {table} --schema '{columns}' {creation}"), 0);
        format!("load {table} in {flags}")
    };
    let refusal = lake.fails(&load("manual", "id INT", "", ""), 1, "schema_violation");
    refusal.advises("--merge-schema").names("dt to lakegate.ignore");
    for (table, columns, creation, flags, expected) in [
        ("merged", "id INT", "", "--merge-schema", json!({"id": 1, "dt": 7})),
        ("hinted", "id INT", "", "--merge-schema --hint 'dt STRING'", json!({"id": 1, "dt": "7"})),
        ("ignored", "id INT", "--set lakegate.ignore=dt", "", json!({"id": 1})),
        ("aliased", "id INT, day INT NOT NULL", "--set lakegate.aliases=dt=day", "", json!({"id": 1, "day": 7})),
        ("undeclared", "id INT, dt INT", "", "--schema 'id INT'", json!({"id": 1, "dt": 7})),
        (
            "lenient",
            "id INT, dt DATE",
            "--layer ods",
            "",
            json!({"id": 1, "dt": null, "_rescued_data": r#"{"dt":"7"}"#}),
        ),
    ] {
        lake.run(&load(table, columns, creation, flags), 0);
        assert_eq!(lake.rows(table), [expected], "{table}");
    }
}

#[test]
fn a_schema_for_files_with_no_header_may_name_them() {
    let lake = lake_with(&[("in/dt=7/000000_0", "1\u{1}a\n"), ("in/dt=8/000000_0", "2\u{1}9\u{1}b\n")]);
    lake.run("load t in --format csv --no-header --schema 'id INT, dt INT, s STRING'", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "dt": 7, "s": "a"}), json!({"id": 2, "dt": 9, "s": "b"})]);
}

#[test]
fn quarantined_records_keep_them() {
    let lake = lake_with(&[("in/dt=7/a.jsonl", r#"{"id": 1}"#), ("in/dt=8/a.csv", "id\n2\n")]);
    lake.run("create t --schema 'id INT' --layer dwd", 0);
    assert_eq!(lake.report("load t in --on-violation quarantine", 0)["proposals"], json!([1]));
    fs::remove_dir_all(lake.path().join("in")).unwrap();
    lake.run("approve t 1", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "dt": 7}), json!({"id": 2, "dt": 8})]);
}

#[test]
fn corrections_take_those_of_the_records_that_they_replace() {
    let bad = r#"{"id": "x"}"#;
    let lake = lake_with(&[("in/dt=7/a.json", bad), ("in/dt=8/a.json", bad), ("dt=9/fixed.json", r#"{"id": 1}"#)]);
    lake.run("create t --schema 'id INT, dt INT'", 0);
    lake.run("load t in --on-violation quarantine", 0);
    lake.fails("quarantine replay t --from dt=9/fixed.json", 1, "corrections_mismatch").names("key=value");
    lake.run("quarantine replay t --from dt=9/fixed.json --id 2-1", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "dt": 8})]);
}

#[test]
fn a_date_format_reads_them_for_any_kind_of_file() {
    let lake = lake_with(&[
        ("in/dt=20260301/at=__DEFAULT_PARTITION__/a.json", r#"{"id": 1}"#),
        ("in/dt=20260302/at=x/b.csv", "id\n2\n"),
    ]);
    for (table, kind, first) in
        [("date", "DATE", json!("2026-03-01")), ("text", "STRING", json!("20260301")), ("int", "INT", json!(20260301))]
    {
        lake.run(&format!("create {table} --schema 'id INT, dt {kind}, at STRING'"), 0);
        lake.run(&format!("load {table} in --date-format %Y%m%d"), 0);
        assert_eq!(lake.rows(table)[0], json!({"id": 1, "dt": first, "at": null}));
    }
    lake.run("load new in --date-format %Y%m%d", 0);
    assert_eq!(lake.rows("new")[1]["dt"], "2026-03-02");

    lake.run("create t --schema 'id INT, dt DATE, at STRING'", 0);
    assert_eq!(lake.report("load t in --on-violation quarantine", 0)["quarantined"], 2);
    lake.run("quarantine replay t --date-format %Y%m%d", 0);
    assert_eq!(lake.rows("t"), lake.rows("date"));
}

#[test]
fn a_fraction_is_text_unless_its_column_takes_fractions() {
    let lake = lake_with(&[("in/v=2.1/a.json", r#"{"id": 1}"#), ("in/v=2.10/a.json", r#"{"id": 2}"#)]);
    lake.run("load new in", 0);
    assert_eq!(lake.rows("new"), [json!({"id": 1, "v": "2.1"}), json!({"id": 2, "v": "2.10"})]);
    lake.run("create whole --schema 'id INT, v INT'", 0);
    lake.run("load whole in --merge-schema", 1);
    lake.run("create real --schema 'id INT, v DOUBLE'", 0);
    lake.run("load real in", 0);
    assert_eq!(lake.rows("real")[1], json!({"id": 2, "v": 2.1}));
}
