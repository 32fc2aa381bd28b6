//! Listing, replaying and discarding quarantined records.

use serde_json::json;

use crate::{lake::Lake, review::QUARANTINE};

/// Has the quarantined records 1-1, 1-2 and 2-1.
fn with_quarantine() -> Lake {
    let lake = Lake::with_table("id BIGINT", "--layer dwd");
    lake.load("{\"id\":1,\"geo\":{\"lat\":1}}\n{\"id\":\"two\"}", QUARANTINE, 0);
    lake.load("{\"id\":0}\n{\"id\":3,", QUARANTINE, 0);
    lake
}

#[test]
fn filters_pick_quarantined_records() {
    let lake = with_quarantine();
    for (filter, ids) in [
        ("", json!([["1-1"], ["1-2"], ["2-1"]])),
        ("--limit 1", json!([["1-1"]])),
        ("--kind malformed", json!([["2-1"]])),
        ("--path GEO", json!([["1-1"]])),
        ("--source in0", json!([["1-1"], ["1-2"]])),
        ("--id 1-2,2-1", json!([["1-2"], ["2-1"]])),
        ("--proposal 2", json!([["1-2"]])),
        ("--source in1 --path id", json!([])),
    ] {
        assert_eq!(lake.picked(&format!("quarantine list t {filter}"), &["id"]), ids, "{filter}");
    }
}

#[test]
fn a_batch_without_a_selected_record_is_not_copied() {
    let lake = with_quarantine();
    lake.run("quarantine discard t --kind malformed", 0);
    assert_eq!(lake.picked("quarantine list t", &["id"]), json!([["1-1"], ["1-2"]]));
    assert_eq!(lake.path().join("t/_lakegate/held").read_dir().unwrap().count(), 2);
}

#[test]
fn a_replay_that_changes_nothing_commits_nothing() {
    let lake = with_quarantine();
    assert_eq!(lake.report("quarantine replay t --without geo --dry-run", 0)["written"], 1);
    lake.run("quarantine replay t", 0);
    assert_eq!(lake.report("status t", 0)["version"], 2);
}

#[test]
fn leaving_a_field_out_is_a_decision() {
    let lake = with_quarantine();
    lake.run("quarantine replay t --without geo --by ops", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 0}), json!({"id": 1})]);
    assert_eq!(lake.picked("history t --decisions --limit 1", &["by", "details"]), json!([["ops", ["left out geo"]]]));
}

#[test]
fn corrected_records_take_the_place_of_quarantined_ones_once() {
    let lake = with_quarantine();
    let by_id =
        lake.file("jsonl", "{\"id\":\"1-2\",\"record\":{\"id\":2}}\n{\"id\":\"2-1\",\"record\":\"{\\\"id\\\":3}\"}");
    lake.run(&format!("quarantine replay t --from {by_id} --id 1-1"), 1);
    assert_eq!(lake.report(&format!("quarantine replay t --from {by_id} --id 1-2"), 0)["written"], 1);
    assert_eq!(lake.report(&format!("quarantine replay t --from {by_id}"), 0)["written"], 1);
    assert_eq!(lake.report(&format!("quarantine replay t --from {by_id}"), 0)["written"], 0);
    lake.fails(&format!("quarantine replay t --from {}", lake.file("csv", "id\n1\n9\n")), 1, "corrections_mismatch")
        .names("2 records");
    lake.run(&format!("quarantine replay t --from {}", lake.file("csv", "id\n1\n")), 0);
    assert_eq!(lake.picked("read t", &["id"]), json!([[0], [2], [3], [1]]));
    assert!(lake.list("quarantine list t").is_empty());
}

#[test]
fn a_replay_brings_the_reasons_up_to_date() {
    let lake = Lake::with_table("id BIGINT", "");
    lake.load(r#"{"id":1,"n":"a"}"#, QUARANTINE, 0);
    lake.run("alter t --add 'n INT'", 0);
    lake.load(r#"{"id":2,"n":"b"}"#, QUARANTINE, 0);
    lake.run("quarantine replay t", 0);
    assert_eq!(lake.states(), json!([["open", 2]]));
}

#[test]
fn quarantined_csv_is_replayed_with_the_flag_that_resolves_it() {
    let lake = Lake::with_table("id BIGINT, day DATE", "");
    lake.run(&format!("load t {} {QUARANTINE}", lake.file("csv", "id;day;note\n1;03/02/2026;a\n")), 0);
    lake.run("quarantine replay t --date-order dmy --merge-schema", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "day": "2026-02-03", "note": "a"})]);
}

#[test]
fn discarding_takes_the_examples_too() {
    let lake = Lake::with_table("id BIGINT", "--layer dwd");
    lake.load("{\"id\":\"x\",\"ssn\":\"secret\"}\n{\"id\":2,\"ssn\":\"other\"}", QUARANTINE, 0);
    lake.fails("quarantine discard t --id 1-1,9-9", 1, "no_such_record");
    assert_eq!(lake.report("quarantine discard t --dry-run", 0)["discarded"], 2);
    // The record that stays is now quarantined for its id alone.
    lake.run("approve t 1", 0);
    assert_eq!(lake.report("quarantine discard t --path id", 0)["quarantined"], 0);
    let shown = lake.run("proposals t --json", 0).stdout;
    assert!(shown.contains("other") && !shown.contains("secret"), "{shown}");
}

#[test]
fn a_value_that_cannot_move_does_not_keep_the_others_back() {
    let lake = Lake::with_table("id BIGINT", "--set lakegate.validation=lenient");
    lake.load("{\"id\":1,\"code\":\"ab\"}\n{\"id\":2,\"code\":\"too long\"}\n{\"id\":3,\"code\":\"c\"}", "", 0);
    lake.run("alter t --add 'code VARCHAR(2)'", 0);
    assert_eq!(lake.report("quarantine replay t", 0)["moved"], 2);
    let expected = json!([["ab", null], [null, r#"{"code":"too long"}"#], ["c", null]]);
    assert_eq!(lake.picked("read t", &["code", "_rescued_data"]), expected);
}

#[test]
fn rescued_values_follow_a_rename_through_an_alias() {
    let lake = Lake::with_table("n BIGINT", "--layer ods");
    lake.load(r#"{"n":1.5}"#, "", 0);
    lake.says("alter t --rename n=m --type 'm DOUBLE' --rewrite", 0, "add n=m to lakegate.aliases");
    lake.run("policy t --set lakegate.aliases=n=m", 0);
    lake.run("quarantine replay t", 0);
    assert_eq!(lake.rows("t"), [json!({"m": 1.5, "_rescued_data": null})]);
    lake.fails("alter t --type '_rescued_data INT' --rewrite", 1, "impossible_change").names("STRING");
}

#[test]
fn a_damaged_count_of_quarantined_records_is_found_and_stops_no_discard() {
    let lake = with_quarantine();
    for head in std::fs::read_dir(lake.path().join("t/_lakegate/heads")).unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&head).unwrap();
        std::fs::write(head, text.replace(r#""held_records":3"#, r#""held_records":0"#)).unwrap();
    }
    lake.run("verify t", 1);
    let discarded = lake.report("quarantine discard t --id 1-1,1-2,2-1", 0);
    assert_eq!((&discarded["discarded"], &discarded["quarantined"]), (&json!(3), &json!(0)));
}
