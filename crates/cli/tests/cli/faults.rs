//! Loads that race, die or run out of room.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::lake::Lake;

fn race(lake: &Lake, lines: &[String]) {
    let start = |line: &String| lake.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for child in lines.iter().map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Records that do not compress, and one that is broken.
fn noise(count: usize) -> String {
    let mut rng = StdRng::seed_from_u64(1);
    (0..count).map(|id| format!("{{\"id\":{id},\"key\":\"k{:x}\"}}\n", rng.random::<u128>())).collect::<String>()
        + "?\n"
}

fn data_files(table: &Path) -> usize {
    fs::read_dir(table).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_file()).count()
}

fn assert_counts(lake: &Lake, rows: usize, quarantined: usize) {
    let status = lake.report("status t", 0);
    assert_eq!(json!([status["rows"], status["quarantined"]]), json!([rows, quarantined]));
    lake.run("verify t", 0);
}

#[test]
fn racing_writers_make_one_table_with_every_row_and_column() {
    let lake = Lake::new();
    let file = |id| lake.file("jsonl", format!("{{\"id\":{id},\"c{id}\":{id}}}\nbroken"));
    let lines: Vec<_> = (0..6).map(|id| format!("load t {} --env dev --on-violation quarantine", file(id))).collect();
    race(&lake, &[lines.clone(), lines].concat());
    assert_counts(&lake, 6, 6);
    assert!(lake.rows("t").iter().all(|row| row[format!("c{}", row["id"])] == row["id"]));
}

#[test]
fn racing_types_for_one_new_column_lose_no_value() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT' --layer ods", 0);
    let values = ["7", "true", "[8]", "{\"a\":9}"];
    race(&lake, &values.map(|value| format!("load t {}", lake.file("jsonl", format!("{{\"v\":{value}}}")))));
    let kept = |row: &serde_json::Value| {
        row["_rescued_data"].as_str().map_or(json!({"v": row["v"]}).to_string(), str::to_owned)
    };
    let mut found: Vec<_> = lake.rows("t").iter().map(kept).collect();
    let mut expected = values.map(|value| format!("{{\"v\":{value}}}"));
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_load_that_is_killed_at_any_moment_finishes_when_run_again() {
    let lake = Lake::new();
    lake.run("create t --schema 'id BIGINT, key STRING'", 0);
    let line = format!("load t {} --on-violation quarantine", lake.file("jsonl", noise(20_000)));
    let mut wait = Duration::from_millis(1);
    loop {
        let mut child = lake.command(&line).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(wait);
        child.kill().unwrap();
        if child.wait().unwrap().code().is_some() {
            break;
        }
        let written = lake.list("history t").len() - 1;
        assert_counts(&lake, 20_000 * written, written);
        wait = wait * 3 / 2;
    }
    assert_counts(&lake, 20_000, 1);
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_table_as_it_was() {
    let lake = Lake::new();
    lake.load(r#"{"id": -1, "key": "first"}"#, "", 0);
    let file = lake.file("jsonl", noise(20_000));
    // Past a limit on file size, a write fails as it does on a full disk.
    let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" load t {file} --on-violation quarantine");
    let mut shell = Command::new("sh");
    let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_lakegate")]).current_dir(lake.path()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && stderr.contains("File too large"), "{stderr}");
    assert_counts(&lake, 1, 0);
    assert_eq!(data_files(&lake.path().join("t")), 1);
    lake.run(&format!("load t {file} --on-violation quarantine"), 0);
    assert_counts(&lake, 20_001, 1);
}
