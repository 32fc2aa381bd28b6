//! Approvals that race or are cut short leave every record in the table once.

use std::{
    fs,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use crate::{lake::Lake, review::QUARANTINE};

const RECORDS: u64 = 500;

/// Of each two records, one fits and one needs a wider `n`, so that approving rewrites the table and then replays.
fn drifting(lake: &Lake, batch: u64) -> String {
    let record = |id: u64| format!("{{\"id\":{id},\"n\":{}}}\n", id << (id % 2 * 40));
    lake.file("jsonl", (batch * RECORDS..(batch + 1) * RECORDS).map(record).collect::<String>())
}

fn waiting() -> Lake {
    let lake = Lake::with_table("id BIGINT, n INT", "--layer dwd");
    lake.run(&format!("load t {} {QUARANTINE}", drifting(&lake, 0)), 0);
    lake
}

fn start(lake: &Lake, line: &str) -> Child {
    lake.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn together(lake: &Lake, lines: &[&str]) -> Vec<i32> {
    let children: Vec<_> = lines.iter().map(|line| start(lake, line)).collect();
    children.into_iter().map(|mut child| child.wait().unwrap().code().unwrap()).collect()
}

#[track_caller]
fn assert_each_written_once(lake: &Lake, batches: u64) {
    let number = |row: &serde_json::Value, key| row[key].as_u64().unwrap();
    let mut rows: Vec<_> = lake.list("read t").iter().map(|row| (number(row, "id"), number(row, "n"))).collect();
    rows.sort_unstable();
    assert_eq!(rows, (0..batches * RECORDS).map(|id| (id, id << (id % 2 * 40))).collect::<Vec<_>>());
    assert_eq!(lake.report("verify t", 0)["quarantined"], 0);
}

#[test]
fn approvals_at_once_make_one_decision() {
    for _ in 0..3 {
        let lake = waiting();
        let codes = together(&lake, &["approve t 1 --by a", "approve t 1 --by b", "approve t 1 --by c"]);
        assert!(codes.contains(&0) && !codes.contains(&2), "{codes:?}");
        assert_each_written_once(&lake, 1);
        assert_eq!(lake.list("history t").iter().filter(|entry| entry["operation"] == "APPROVE").count(), 1);
    }
}

#[test]
fn of_an_approval_and_a_rejection_one_wins() {
    let lake = waiting();
    match together(&lake, &["approve t 1", "reject t 1 --reason no"])[..] {
        [0, 1] => assert_each_written_once(&lake, 1),
        [1, 0] => assert_eq!(lake.report("verify t", 0)["quarantined"], RECORDS / 2),
        ref codes => panic!("{codes:?}"),
    }
}

#[test]
fn an_approval_beside_loads_leaves_nothing_quarantined() {
    for _ in 0..3 {
        let lake = waiting();
        let [first, second] = [1, 2].map(|batch| format!("load t {} {QUARANTINE}", drifting(&lake, batch)));
        assert_eq!(together(&lake, &[&first, "approve t 1", &second, "quarantine replay t"]), [0; 4]);
        assert_each_written_once(&lake, 3);
    }
}

#[test]
fn an_approval_that_is_killed_is_finished_by_the_next() {
    for delay in [0, 5, 10, 20, 40, 80] {
        let lake = waiting();
        let mut child = start(&lake, "approve t 1");
        thread::sleep(Duration::from_millis(delay));
        child.kill().unwrap();
        child.wait().unwrap();
        let whole = lake.report("verify t", 0);
        let quarantined = whole["quarantined"].as_u64().unwrap();
        assert_eq!(whole["rows"], RECORDS - quarantined);
        lake.run("approve t 1", if quarantined == 0 { 1 } else { 0 });
        assert_each_written_once(&lake, 1);
    }
}

#[test]
fn an_approval_that_ended_before_its_replay_committed_is_finished_by_the_next() {
    let lake = waiting();
    let version = lake.report("approve t 1", 0)["version"].as_u64().unwrap();
    fs::remove_file(lake.path().join(format!("t/_delta_log/{version:020}.json"))).unwrap();
    lake.says("status t --check", 1, "250 quarantined records");
    lake.run("approve t 1", 0);
    assert_each_written_once(&lake, 1);
}
