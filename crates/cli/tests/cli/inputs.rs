//! Where records come from, and how each is written once.

use std::{fs, io::Write};

use serde_json::{Value, json};

use crate::lake::Lake;

pub fn put(lake: &Lake, name: &str, content: impl AsRef<[u8]>) {
    let path = lake.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn lines(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

pub fn ids(lake: &Lake) -> Vec<u64> {
    lake.rows("t").iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn json_is_read_in_each_form_and_joined_end_to_end() {
    for text in [
        "{\"id\":1}\r\n\r\n\u{feff}{\"id\":2}\r\n\x1a",
        "\u{feff}[{\"id\":1},\n {\"id\":2}]",
        "[\n{\"id\":1}\n]\n\u{feff}[\n{\"id\":2}\n]\n",
        "{\n  \"id\": 1\n}\n\u{feff}{\n  \"id\": 2\n}",
        "{\"id\":1}{\"id\":2}",
    ] {
        let lake = Lake::new();
        lake.run(&format!("load t {}", lake.file("json", text)), 0);
        assert_eq!(ids(&lake), [1, 2], "{text:?}");
    }
}

#[test]
fn folders_and_globs_leave_out_hidden_and_unfinished_files() {
    for input in ["in", "in/*", "in/**/*.json*", "./in/a.jsonl in"] {
        let lake = Lake::new();
        put(&lake, "in/a.jsonl", lines([1]));
        put(&lake, "in/deep/b.jsonl.gz", gzip(&lines([2])));
        put(&lake, "in/deep/c.json.zst", zstd(&lines([3])));
        for name in [".a.jsonl", "_SUCCESS", "d.jsonl.tmp", "_temporary/e.jsonl"] {
            put(&lake, &format!("in/{name}"), lines([9]));
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink("nowhere", lake.path().join("in/.#a.jsonl")).unwrap();
        lake.run(&format!("load t {input}"), 0);
        assert_eq!(ids(&lake), [1, 2, 3], "{input}");
        assert_eq!(lake.report("load t in/_temporary/*", 0)["written"], 1);
    }
}

#[test]
fn input_that_is_missing_or_in_the_way_stops_the_load() {
    let lake = Lake::new();
    put(&lake, "in/a.jsonl", lines([1]));
    lake.fails("load t nope.csv", 2, "no_such_file").names("nope.csv");
    lake.fails("load t in/*.csv", 2, "no_such_file").names("in/*.csv");
    lake.fails("load in in", 2, "invalid_input");
    assert!(!lake.path().join("t").exists() && !lake.path().join("in/_delta_log").exists());
}

#[test]
fn standard_input_is_skipped_only_when_its_id_repeats() {
    let lake = Lake::new();
    put(&lake, "piped", gzip("id\n1\n"));
    for (flags, outcome) in [("", "committed"), ("", "committed"), ("--id a", "committed"), ("--id a", "skipped")] {
        let mut command = lake.command(&format!("load t - --format csv --json {flags}"));
        let output = command.stdin(fs::File::open(lake.path().join("piped")).unwrap()).output().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["outcome"], outcome);
    }
    assert_eq!(ids(&lake), [1, 1, 1]);
}

#[test]
fn a_file_is_skipped_continued_or_new_by_its_content() {
    for (name, header, record) in [("a.jsonl", "", "{\"id\":#}\n"), ("a.csv", "id,note\r\n", "#,\"two\nlines\"\r\n")] {
        let lake = Lake::new();
        let load = |ids: &[&str], flags: &str| {
            put(&lake, name, ids.iter().fold(header.to_owned(), |text, id| text + &record.replace('#', id)));
            lake.report(&format!("load t {name} {flags}"), 0)
        };
        load(&["1"], "");
        assert_eq!(load(&["1"], "")["outcome"], "skipped");
        assert_eq!(load(&["1", "2"], "")["read"], 1);
        assert!(load(&["3"], "")["notes"].to_string().contains("new file"));
        assert_eq!(load(&["1", "2"], "")["outcome"], "skipped");
        load(&["3"], "--again");
        assert_eq!(ids(&lake), [1, 2, 3, 3]);
    }
}

#[test]
fn an_overwrite_forgets_files_and_their_quarantined_records() {
    let lake = Lake::new();
    put(&lake, "a.jsonl", lines([1]) + "broken a\n");
    put(&lake, "b.jsonl", lines([2]) + "broken b\n");
    for (line, expected) in [("a.jsonl b.jsonl", &[1, 2][..]), ("a.jsonl --mode overwrite", &[1]), ("b.jsonl", &[1, 2])]
    {
        lake.run(&format!("load t {line} --on-violation quarantine"), 0);
        assert_eq!(ids(&lake), expected);
        let quarantined: Vec<_> = lake.list("quarantine list t").iter().map(|it| it["record"].clone()).collect();
        assert_eq!(quarantined, ["broken a", "broken b"][..expected.len()], "{line}");
    }
}

#[test]
fn only_overwrite_schema_drops_columns() {
    let lake = Lake::new();
    lake.load(r#"{"id": 1, "old": true}"#, "", 0);
    lake.load(r#"{"id": 2}"#, "--mode overwrite", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 2, "old": null})]);
    lake.load(r#"{"id": "x"}"#, "--mode overwrite --overwrite-schema", 0);
    assert_eq!(lake.rows("t"), [json!({"id": "x"})]);
}

#[test]
fn a_large_object_with_an_element_on_each_line_is_one_record() {
    let (lake, padding) = (Lake::new(), "x".repeat(1000));
    let elements = vec![format!("{{\"s\":\"{padding}\"}}"); 1100].join(",\n");
    put(&lake, "a.json", format!("{{\"id\":1,\"features\":[{elements}]}}"));
    lake.run("load t a.json", 0);
    assert_eq!(lake.rows("t")[0]["features"].as_array().unwrap().len(), 1100);
}

#[test]
fn what_cannot_be_read_is_named_with_its_remedy() {
    let lake = Lake::new();
    for (name, content, status, code, remedy) in [
        ("a.csv.bz2", &b"BZh91AY&SY\xc1"[..], 2, "invalid_option", "gzip"),
        ("a.snappy.orc", b"ORC\x01", 1, "unreadable_input", "ORC"),
        ("gbk.jsonl", b"{\"a\":\"\xb1\xb1\"}", 1, "schema_violation", "--encoding"),
    ] {
        put(&lake, name, content);
        lake.fails(&format!("load t {name}"), status, code).names(name).names(remedy);
    }
}

#[test]
fn a_truncated_archive_or_array_writes_nothing_and_the_complete_one_writes_all() {
    let text = lines(0..3000);
    let array = format!("[{}]", text.trim_end().replace('\n', ",")).into_bytes();
    for (name, whole) in [("a.jsonl.gz", gzip(&text)), ("a.jsonl.zst", zstd(&text)), ("a.json", array)] {
        let lake = Lake::new();
        for length in [whole.len() / 2, whole.len() - 1] {
            put(&lake, name, &whole[..length]);
            let report = lake
                .fails(&format!("load t {name} --on-violation quarantine"), 1, "unreadable_input")
                .field("file", name)
                .json;
            assert!(report["version"].is_null(), "{report}");
        }
        put(&lake, name, whole);
        assert_eq!(lake.report(&format!("load t {name}"), 0)["written"], 3000);
    }
}

#[test]
fn an_empty_file_makes_no_table_and_harms_none() {
    for ending in ["jsonl", "csv"] {
        let lake = Lake::new();
        let empty = lake.file(ending, "");
        lake.fails(&format!("load t {empty}"), 1, "empty_input");
        lake.load(&lines([1]), "", 0);
        assert_eq!(lake.report(&format!("load t {empty}"), 0)["outcome"], "skipped");
        lake.run(&format!("load t {empty} --mode overwrite"), 1);
        assert_eq!(ids(&lake), [1]);
    }
}

#[test]
fn lineage_names_each_rows_file_and_line() {
    let lake = Lake::new();
    put(&lake, "a.csv", "Title\n\nid,n\n1,1\n\n2,2\n");
    put(&lake, "b.json", "[\n{\"id\": 3}]");
    lake.run("load t a.csv b.json --lineage", 0);
    let places: Vec<_> = lake.rows("t").iter().map(|row| json!([row["_source"], row["_line"]])).collect();
    assert_eq!(places, [json!(["a.csv", 4]), json!(["a.csv", 6]), json!(["b.json", 2])]);
    assert!(lake.rows("t")[0]["_loaded_at"].is_string());
}
