//! Files that grow, and are rotated, moved or compressed between loads.

use std::{
    fs::{self, File},
    io::Write,
};

use serde_json::{Value, json};

use crate::{
    inputs::{gzip, ids, lines, put},
    lake::Lake,
};

fn append(lake: &Lake, name: &str, content: impl AsRef<[u8]>) {
    File::options().append(true).open(lake.path().join(name)).unwrap().write_all(content.as_ref()).unwrap();
}

fn rename(lake: &Lake, from: &str, to: &str) {
    fs::create_dir_all(lake.path().join(to).parent().unwrap()).unwrap();
    fs::rename(lake.path().join(from), lake.path().join(to)).unwrap();
}

fn text(lake: &Lake, name: &str) -> String {
    fs::read_to_string(lake.path().join(name)).unwrap()
}

/// Makes a new inode with the old time, as `gzip -k` and `cp -p` do.
fn copy_with_time(lake: &Lake, from: &str, to: &str) {
    let content = text(lake, from);
    put(lake, to, if to.ends_with(".gz") { gzip(&content) } else { content.into() });
    let time = fs::metadata(lake.path().join(from)).unwrap().modified().unwrap();
    File::options().write(true).open(lake.path().join(to)).unwrap().set_modified(time).unwrap();
}

fn move_to_another_disk(lake: &Lake, from: &str, to: &str) {
    copy_with_time(lake, from, to);
    fs::remove_file(lake.path().join(from)).unwrap();
}

fn values(lake: &Lake) -> Vec<Value> {
    lake.rows("t").iter().map(|row| json!([row["id"], row["note"]])).collect()
}

#[test]
fn a_file_that_is_loaded_at_every_length_ends_as_if_loaded_once() {
    let gbk = b"1,a\n2,\xce\xf7\xba\xfe\n";
    for (name, header, body, flags) in [
        ("a.csv", "id,note\r\n", &b"1,a\r\n1,a\r\n12,\"b \nc\"\r\n"[..], ""),
        ("a.csv", "id,note\n", "1,a b\n2,西湖\n".as_bytes(), "--lineage"),
        ("a.csv", "id,note\n", gbk, "--encoding gbk"),
        ("a.jsonl", "", "{\"id\":1}\n{\"id\":2,\"note\":\"湖\"}\n".as_bytes(), ""),
        ("a.json", "{\"id\":1}{\"id\":2}", b"{\n\"id\":3}{\"id\":4}", ""),
    ] {
        let [live, whole] = [Lake::new(), Lake::new()];
        let load = format!("load t {name} --on-violation quarantine {flags}");
        for lake in [&live, &whole] {
            lake.run("create t --schema 'id BIGINT, note STRING' --set lakegate.evolution=auto", 0);
            put(lake, name, header);
        }
        let mut counted = live.report(&load, 0)["read"].as_i64().unwrap();
        for byte in body {
            append(&live, name, [*byte]);
            let report = live.report(&load, 0);
            counted += report["read"].as_i64().unwrap() - report["superseded"].as_i64().unwrap();
        }
        append(&whole, name, body);
        assert_eq!(whole.report(&load, 0)["written"], counted, "{name} {flags}");
        assert_eq!((values(&live), live.list("quarantine list t")), (values(&whole), Vec::new()), "{name} {flags}");
        live.run("verify t", 0);
    }
}

#[test]
fn a_cut_row_is_found_after_a_replay_a_compaction_and_a_move() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT' --layer dwd", 0);
    put(&lake, "in/a.csv", "id,note\n1,ab\n1,ab");
    lake.run("load t in --on-violation quarantine", 0);
    lake.run("approve t 1", 0);
    lake.load(r#"{"id":2}"#, "", 0);
    lake.run("optimize t", 0);
    append(&lake, "in/a.csv", "c\n");
    rename(&lake, "in/a.csv", "done/b.csv");
    assert_eq!(lake.report("check t done", 0)["superseded"], 1);
    assert_eq!(lake.report("load t done", 0)["superseded"], 1);
    assert_eq!(values(&lake), [json!([1, "ab"]), json!([1, "abc"]), json!([2, null])]);
}

#[test]
fn a_cut_row_goes_in_the_commit_that_widens_its_column() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT, note INT' --partition-by id --set lakegate.evolution=auto", 0);
    put(&lake, "a.csv", "id,note\n1,5\n2,12");
    lake.run("load t a.csv", 0);
    append(&lake, "a.csv", "345678901\n");
    lake.run("load t a.csv", 0);
    assert_eq!(values(&lake), [json!([1, 5]), json!([2, 12_345_678_901_u64])]);
}

#[test]
fn an_append_only_table_keeps_its_cut_row_and_says_why() {
    let lake = Lake::new();
    put(&lake, "a.csv", "id\n1");
    lake.run("load t a.csv --set delta.appendOnly=true", 0);
    append(&lake, "a.csv", "2\n");
    lake.fails("load t a.csv", 1, "append_only");
    assert_eq!(ids(&lake), [1]);
}

#[test]
fn every_way_to_rotate_loads_each_record_once() {
    let copy = |lake: &Lake, from: &str, to: &str| put(lake, to, text(lake, from));
    let compress = |lake: &Lake, from: &str, to: &str| put(lake, to, gzip(&text(lake, from)));
    type Rotate<'a> = &'a dyn Fn(&Lake, &str, &str);
    let schemes: [(Rotate<'_>, &str); 8] = [
        (&rename, "app.log.#"),
        (&rename, "old/anything#"),
        (&copy, "app.log.#"),
        (&copy, "app-2026-01-0#.log"),
        (&copy, "old/app.log-#"),
        (&compress, "app.log.#.gz"),
        (&move_to_another_disk, "app.log.#.gz"),
        (&move_to_another_disk, "app.#.log.gz"),
    ];
    for (rotate, pattern) in schemes {
        let (lake, mut next) = (Lake::new(), 1..);
        put(&lake, "logs/app.log", lines(next.next()));
        // With none unread, the rotated file has exactly what was loaded.
        for (round, unread) in [1, 0, 2].into_iter().enumerate() {
            lake.run("load t logs", 0);
            append(&lake, "logs/app.log", lines(next.by_ref().take(unread)));
            rotate(&lake, "logs/app.log", &format!("logs/{}", pattern.replace('#', &round.to_string())));
            put(&lake, "logs/app.log", lines(next.next()));
        }
        lake.run("load t logs", 0);
        assert_eq!(lake.report("load t logs", 0)["outcome"], "skipped", "{pattern}");
        assert_eq!(ids(&lake), Vec::from_iter(1..=7), "{pattern}");
    }
}

#[test]
fn a_load_between_the_copy_and_the_truncation_doubles_nothing() {
    let lake = Lake::new();
    put(&lake, "logs/app.log", lines([1]));
    lake.run("load t logs", 0);
    append(&lake, "logs/app.log", lines([2]));
    put(&lake, "logs/old/app.log.1", lines([1, 2]));
    lake.run("load t logs", 0);
    put(&lake, "logs/app.log", lines([3]));
    rename(&lake, "logs/old/app.log.1", "logs/old/app.log.2");
    lake.run("load t logs", 0);
    assert_eq!(ids(&lake), [1, 2, 3]);
}

#[test]
fn a_first_line_that_was_cut_in_an_earlier_file_hides_no_later_one() {
    let lake = Lake::new();
    lake.run("create t --schema 'id BIGINT' --set lakegate.onViolation=quarantine", 0);
    for content in ["{\"id\"", "{\"id\":1}\n", "{", "{\"id\":2}\n"] {
        put(&lake, "app.log", content);
        lake.run("load t app.log", 0);
    }
    assert_eq!((ids(&lake), lake.list("quarantine list t")), (vec![1, 2], Vec::new()));
}

#[test]
fn a_log_that_repeats_itself_is_new_after_each_rotation() {
    let lake = Lake::new();
    for round in 1..=3 {
        put(&lake, "logs/app.log", lines([1]));
        lake.run("load t logs", 0);
        rename(&lake, "logs/app.log", &format!("logs/app.log.{round}"));
    }
    assert_eq!(ids(&lake), [1, 1, 1]);
}

#[test]
fn a_file_is_known_however_long_ago_it_left_its_path() {
    let lake = Lake::new();
    for id in 0..10 {
        put(&lake, "in/export.jsonl", lines([id]));
        lake.run("load t in", 0);
        let archive = if id % 2 == 0 { rename } else { move_to_another_disk };
        archive(&lake, "in/export.jsonl", &format!("done/{id}.jsonl"));
    }
    assert_eq!(lake.report("load t done", 0)["skipped_files"], 10);
}

#[test]
fn a_file_beside_its_compressed_copy_is_one_file() {
    let lake = Lake::new();
    put(&lake, "in/a.jsonl", lines([1]));
    copy_with_time(&lake, "in/a.jsonl", "in/a.jsonl.gz");
    lake.run("load t in", 0);
    append(&lake, "in/a.jsonl", lines([2]));
    copy_with_time(&lake, "in/a.jsonl", "in/a.jsonl.gz");
    lake.run("load t in/a.jsonl.gz", 0);
    lake.run("load t in", 0);
    assert_eq!(ids(&lake), [1, 2]);
}

#[test]
fn another_file_with_the_same_content_is_new() {
    let lake = Lake::new();
    put(&lake, "in/a.jsonl", lines([1]));
    lake.run("load t in", 0);
    copy_with_time(&lake, "in/a.jsonl", "in/b.jsonl");
    assert_eq!(lake.report("load t in", 0)["written"], 1);
    for (name, content) in [("a-2.jsonl", lines([1])), ("c.jsonl", lines([1, 2])), ("next/a.jsonl", lines([1]))] {
        fs::remove_dir_all(lake.path().join("in")).unwrap();
        put(&lake, &format!("in/{name}"), &content);
        assert_eq!(lake.report("load t in", 0)["written"], content.lines().count(), "{name}");
    }
}

#[test]
fn a_file_that_is_fetched_again_to_its_path_is_the_same() {
    let lake = Lake::new();
    for content in [lines([1]), lines([1]), lines([1, 2])] {
        put(&lake, "download", content);
        rename(&lake, "download", "in/a.jsonl");
        lake.run("load t in", 0);
    }
    assert_eq!(ids(&lake), [1, 2]);
}
