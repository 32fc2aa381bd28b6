//! An input's description is stored with its quarantined records, so its names are fixed.

use lakegate_formats::Input;
use serde_json::json;

#[test]
fn a_csv_input_is_stored_under_the_names_that_it_was_read_by() {
    let format = json!({
        "decimal": {"settled": "comma"}, "order": "unknown",
        "beside_commas": true, "only_points": false, "has_twins": true, "needs_quotes": false,
    });
    let csv = json!({"dialect": {}, "header": ["price"], "options": {}, "readings": [format]});
    let stored = json!({"source": "a.csv", "syntax": {"csv": csv}, "declared": null, "lineage": false});
    let [input, again] = [(); 2].map(|()| serde_json::from_value::<Input>(stored.clone()).unwrap());
    assert_ne!(input.id, again.id);
    let written = json!(input);
    assert_eq!(written["syntax"]["csv"]["readings"], csv["readings"]);
    assert!(written.as_object().unwrap().keys().eq(stored.as_object().unwrap().keys()));
}
