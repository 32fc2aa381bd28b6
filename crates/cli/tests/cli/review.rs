//! Proposals: raising, showing, approving and rejecting them.

use serde_json::{Value, json};

use crate::lake::Lake;

pub const QUARANTINE: &str = "--on-violation quarantine";

impl Lake {
    /// A folder with the empty table `t`.
    pub fn with_table(columns: &str, flags: &str) -> Self {
        let lake = Self::new();
        lake.run(&format!("create t --schema '{columns}' {flags}"), 0);
        lake
    }

    /// Each of a listing's objects, cut down to the values of `keys`.
    #[track_caller]
    pub fn picked(&self, line: &str, keys: &[&str]) -> Value {
        self.list(line).iter().map(|object| keys.iter().map(|key| object[key].clone()).collect::<Value>()).collect()
    }

    /// Runs a command line, which must exit with `code` and print `text` to either stream.
    #[track_caller]
    pub fn says(&self, line: &str, code: i32, text: &str) {
        let ran = self.run(line, code);
        assert!(ran.stdout.contains(text) || ran.stderr.contains(text), "{text}\n{}{}", ran.stdout, ran.stderr);
    }

    #[track_caller]
    pub fn states(&self) -> Value {
        self.picked("proposals t", &["state", "waiting"])
    }
}

#[test]
fn a_reviewer_sees_the_change_its_examples_its_cost_and_its_risk() {
    let lake = Lake::with_table("id BIGINT, n BIGINT", "--layer dwd --env prod");
    lake.load("{\"id\":1,\"n\":1}\n{\"id\":2,\"n\":2.5}\n{\"id\":3,\"x\":\"券\"}", QUARANTINE, 0);
    for text in
        ["+ x  string", "\"券\"  in0.jsonl:3", "1 quarantined record", "no rewrite", "safe", "approve t 1 --ticket ID"]
    {
        lake.says("proposals t 1", 0, text);
    }
    for text in ["~ n  double (was long)", "a rewrite of", "can break"] {
        lake.says("proposals t 2", 0, text);
    }
    lake.run("proposals t 3", 2);
    lake.run("approve t 3", 2);
}

#[test]
fn an_approval_needs_another_person_and_a_ticket_of_the_right_form() {
    let lake = Lake::with_table("id BIGINT", "--env prod --set lakegate.ticketPattern=DATA-[0-9]+");
    lake.run("alter t --add 'x INT' --by dev", 1);
    lake.fails("approve t 1 --by DEV --ticket DATA-1", 1, "own_proposal");
    lake.fails("approve t 1 --by lead", 1, "ticket_required").advises("--ticket");
    lake.fails("approve t 1 --by lead --ticket none", 1, "ticket_mismatch").names("DATA-");
    lake.run("approve t 1 --by lead --ticket DATA-1 --reason needed", 0);
    let kept = lake.picked("history t --decisions --limit 1", &["by", "ticket", "reason", "proposal"]);
    assert_eq!(kept, json!([["lead", "DATA-1", "needed", 1]]));
    lake.fails("approve t 1 --by lead --ticket DATA-1", 1, "proposal_closed").field("state", "approved");
    lake.fails("reject t 1 --reason late", 1, "proposal_closed").field("state", "approved");
}

#[test]
fn a_proposal_overtaken_by_the_same_change_still_writes_its_records() {
    let lake = Lake::with_table("id BIGINT", "--layer dwd");
    lake.load(r#"{"id":1,"x":1}"#, QUARANTINE, 0);
    lake.load(r#"{"id":2,"n":"a"}"#, QUARANTINE, 0);
    lake.run("policy t --set lakegate.evolution=ddl --by dev", 1);
    lake.run("approve t 3 --by lead", 0);
    lake.run("alter t --add 'x BIGINT' --add 'n BOOLEAN'", 0);
    assert_eq!(lake.states(), json!([["open", 1], ["outdated", 1], ["approved", 0]]));
    lake.run("approve t 1", 0);
    lake.fails("approve t 2", 1, "proposal_outdated").names("boolean");
    assert_eq!(lake.rows("t"), [json!({"id": 1, "x": 1, "n": null})]);
    assert_eq!(lake.picked("quarantine list t", &["record"]), json!([[r#"{"id":2,"n":"a"}"#]]));
}

#[test]
fn a_field_of_a_struct_that_came_meanwhile_is_one_drift() {
    let lake = Lake::with_table("id BIGINT", "--layer dwd");
    lake.load(r#"{"id":1,"user":{"name":"a"}}"#, QUARANTINE, 0);
    lake.load(r#"{"id":2,"user":{"ssn":"b"}}"#, QUARANTINE, 0);
    lake.run("approve t 1", 0);
    assert_eq!(lake.list("proposals t 2")[0]["changes"][0]["path"], "user.ssn");
    assert_eq!(lake.load(r#"{"id":3,"user":{"ssn":"c"}}"#, QUARANTINE, 0)["proposals"], json!([2]));
    lake.fails("reject t 2", 2, "reason_required").advises("--reason");
    lake.run("reject t 2 --reason private", 0);
    assert_eq!(lake.load(r#"{"id":4,"user":{"ssn":"d"}}"#, QUARANTINE, 0)["proposals"], json!([]));
    assert_eq!(lake.states(), json!([["approved", 0], ["rejected", 3]]));
}

#[test]
fn only_decides_on_part_of_a_proposal() {
    let lake = Lake::with_table("id BIGINT, items ARRAY<STRUCT<sku: STRING>>", "--layer dwd");
    lake.load("{\"id\":1,\"items\":[{\"qty\":2}]}\n{\"id\":2,\"user\":{\"ssn\":\"secret\"}}", QUARANTINE, 0);
    lake.fails("approve t 1 --only nope", 2, "invalid_selection").field("path", "nope").names("items.element.qty");
    lake.fails("approve t 1 --only user.ssn", 2, "invalid_selection").field("path", "user");
    assert_eq!(lake.report("approve t 1 --only ITEMS.qty", 0)["remainder"], 2);
    assert_eq!(lake.states(), json!([["approved", 0], ["open", 1]]));
    lake.run("reject t 2 --ignore --reason private", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "items": [{"sku": null, "qty": 2}]}), json!({"id": 2, "items": null})]);
    assert!(!lake.run("proposals t --json", 0).stdout.contains("secret"));
}

#[test]
fn ignoring_or_aliasing_a_field_takes_it_out_of_its_proposal() {
    let lake = Lake::with_table("id BIGINT, user_id BIGINT", "--layer dwd");
    lake.load(r#"{"id":1,"uid":7,"user":{"name":"a","ssn":"b"}}"#, QUARANTINE, 0);
    lake.run("policy t --set lakegate.aliases=uid=user_id --set lakegate.ignore=user.ssn --by dev", 1);
    lake.run("approve t 2 --by lead", 0);
    assert_eq!(
        lake.list("proposals t 1")[0]["changes"],
        json!([{"kind": "add", "path": "user", "type": "struct<name: string>"}])
    );
    lake.run("approve t 1", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "user_id": 7, "user": {"name": "a"}})]);
}

#[test]
fn the_count_of_rescued_rows_follows_the_table() {
    let lake = Lake::with_table("id BIGINT, n BIGINT", "--layer ods");
    lake.load(r#"{"id":1,"n":1.5}"#, "", 0);
    lake.load(r#"{"id":2,"n":2.5}"#, "", 0);
    assert_eq!(lake.states(), json!([["open", 2]]));
    lake.run("restore t --to 1", 0);
    assert_eq!(lake.states(), json!([["open", 1]]));
    lake.load(r#"{"id":3}"#, "--mode overwrite", 0);
    assert_eq!(lake.states(), json!([["outdated", 0]]));
    lake.load(r#"{"id":4,"n":4.5}"#, "", 0);
    lake.says("alter t --type 'n DOUBLE' --rewrite", 0, "quarantine replay");
    assert_eq!(lake.states(), json!([["open", 1]]));
    lake.run("quarantine replay t", 0);
    assert_eq!(lake.states(), json!([["outdated", 0]]));
    lake.run("status t --check", 0);
}

#[test]
fn approving_a_persons_change_writes_whatever_it_lets_in() {
    let lake = Lake::with_table("id BIGINT, n INT NOT NULL", "--layer dwd");
    lake.load(r#"{"id":1}"#, QUARANTINE, 0);
    lake.run("apply t --schema 'id BIGINT, n INT' --by dev", 1);
    lake.run("approve t 1 --by lead", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "n": null})]);
}

#[test]
fn a_drop_is_outdated_once_the_field_is_no_longer_what_its_author_saw() {
    let lake = Lake::with_table("id BIGINT, s STRUCT<a: INT>", "--layer dwd");
    lake.load(r#"{"id":1,"s":{"a":1}}"#, "", 0);
    lake.run("alter t --drop s --rewrite --by dev", 1);
    lake.says("proposals t 1", 0, "loses 1 value in s");
    lake.load(r#"{"id":2,"s":{"b":1}}"#, QUARANTINE, 0);
    lake.run("approve t 2", 0);
    lake.fails("approve t 1 --by lead", 1, "proposal_outdated");
}

#[test]
fn nothing_gets_around_a_guarded_tables_policy() {
    for layer in ["dwd", "ads"] {
        let lake = Lake::with_table("id BIGINT", "");
        lake.run("alter t --add 'x INT'", 0);
        lake.run(&format!("policy t --layer {layer}"), 0);
        lake.load(r#"{"id":1,"y":1}"#, QUARANTINE, 0);
        let state = || (lake.run("schema t --ddl", 0).stdout, lake.run("policy t", 0).stdout);
        let before = state();
        lake.load(r#"{"y":1}"#, "--mode overwrite --overwrite-schema", 1);
        lake.load(r#"{"id":1,"x":1}"#, "--mode overwrite --overwrite-schema --partition-by x", 1);
        lake.load(r#"{"id":1}"#, "--lineage --merge-schema", 1);
        lake.load(r#"{"id":1}"#, "--schema 'id BIGINT, y INT' --merge-schema", 1);
        lake.load(r#"{"id":1}"#, "--layer ods", 1);
        lake.run("quarantine replay t --merge-schema", 0);
        for line in [
            "alter t --rename x=z --rewrite",
            "apply t --schema 'x INT, id BIGINT'",
            "rollback t --to 0 --yes",
            "restore t --to 0",
            "policy t --unset lakegate.layer",
            "policy t --set lakegate.ignore=x",
            "policy t --set lakegate.aliases=y=x",
            "policy t --set delta.schema.autoMerge.enabled=true",
            "policy t --set 'delta.logRetentionDuration=interval 1 day'",
        ] {
            lake.run(line, 1);
        }
        assert_eq!(state(), before, "{layer}");
    }
}

#[test]
fn freezing_applies_at_once_and_stops_open_proposals() {
    let lake = Lake::with_table("id BIGINT", "--layer dwd");
    lake.load(r#"{"id":1,"x":1}"#, QUARANTINE, 0);
    assert_eq!(lake.report("policy t --layer dws --dry-run", 0)["evolution"], "review");
    assert_eq!(lake.report("policy t --layer dws", 0)["evolution"], "frozen");
    lake.fails("approve t 1", 1, "schema_frozen");
    lake.fails("policy t --set lakegate.evolutoin=auto", 2, "invalid_property").names("lakegate.evolution");
}
