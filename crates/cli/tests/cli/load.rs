//! Loading files: enforcement, evolution and quarantine.

use serde_json::json;

use crate::lake::Lake;

#[test]
fn a_new_field_is_refused_until_the_write_may_merge() {
    let lake = Lake::new();
    lake.load(r#"{"id": 1}"#, "", 0);
    let drifted = lake.file("jsonl", r#"{"id": 2, "geo": {"city": "北京"}}"#);
    let refused = lake.run(&format!("load t {drifted}"), 1);
    assert!(refused.stderr.contains("geo") && refused.stderr.contains("--merge-schema"), "{}", refused.stderr);
    lake.run(&format!("load t {drifted} --merge-schema"), 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "geo": null}), json!({"id": 2, "geo": {"city": "北京"}})]);
}
