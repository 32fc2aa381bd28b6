//! What a cell's text means: nulls, booleans and numbers.

use serde_json::json;

use super::{column, load, refusal};
use crate::lake::Lake;

#[test]
fn only_an_unquoted_cell_is_null_in_a_string_column() {
    let text = "id,v,n\n1,\"\",\"\"\n2,,\n3,\\N,\\N\n4,\"\\N\",4\n5,NULL,NULL\n";
    for flags in ["", "--schema 'id INT, v STRING, n INT'"] {
        assert_eq!(column(text, flags, "v"), json!(["", null, null, "\\N", "NULL"]));
        assert_eq!(column(text, flags, "n"), json!([null, null, null, 4, null]));
    }
    assert_eq!(column(text, "--null NULL", "v"), json!(["", null, "\\N", "\\N", null]));
    assert_eq!(column("id,n\n1,-999\n2,?\n3,5\n", "--null -999 --null ?", "n"), json!([null, null, 5]));
    refusal("id,v\n1,\\N\n", "--schema 'id INT, v STRING NOT NULL'", "schema_violation").violation("missing_required");
    let counted = load("id,v\n1,\"\"\n2,x\n", "--partition-by v", 0).1;
    assert_eq!(counted["conversions"], json!([{"path": "v", "kind": "empty_partition", "count": 1}]));
}

#[test]
fn a_declared_boolean_takes_the_spellings_of_databases() {
    let (text, declared) = ("id,v\n1,t\n2,F\n3,1\n4, 0\n5,yes\n", "--schema 'id INT, v BOOLEAN'");
    assert_eq!(column(text, declared, "v"), json!([true, false, true, false, true]));
    refusal("id,v\n1,2\n", declared, "schema_violation").violation("type_mismatch").names("boolean");
    assert_eq!(column("id,v\n1,true\n2,t\n", "", "v"), json!(["true", "t"]));
}

#[test]
fn a_point_before_three_digits_waits_where_decimal_commas_are_in_sight() {
    for text in ["id;n\n1;1.200\n", "id\tn\tprice\n1\t1.200\t0,25\n", "id,n,price\n1,1.200,\"1.204,50\"\n"] {
        for flags in ["", "--hint 'n DOUBLE'"] {
            refusal(text, flags, "schema_violation").advises("--decimal");
        }
        assert_eq!(column(text, "--decimal ,", "n"), json!([1200]));
        assert_eq!(column(text, "--hint 'n STRING'", "n"), json!(["1.200"]));
    }
    refusal("id\tn\tmass\n1\t1.200\t2,375\n", "", "schema_violation").advises("--decimal");
    for (text, expected) in [
        ("id,n\n1,1.200\n", json!([1.2])),
        ("id;n\n1;1.200\n2;0.5\n", json!([1.2, 0.5])),
        ("id;n\n1;1.200\n2;0,5\n", json!([1200.0, 0.5])),
        ("id;n\n1;1.200\n2;beta\n", json!(["1.200", "beta"])),
        ("id,n,tags\n1,1.200,\"1,2\"\n2,3,\"a,b\"\n", json!([1.2, 3.0])),
    ] {
        assert_eq!(column(text, "", "n"), expected, "{text}");
    }
}

#[test]
fn such_a_point_is_quarantined_until_a_replay_resolves_it() {
    let (lake, _) = load("id;n\n1;1.200\n2;7\n", "--on-violation quarantine", 0);
    lake.command("quarantine replay t").output().unwrap();
    assert_eq!(lake.rows("t").len(), 1);
    lake.run("quarantine replay t --decimal ,", 0);
    assert_eq!(lake.rows("t")[0], json!({"id": 1, "n": 1200}));
}

#[test]
fn decimal_commas_are_in_sight_in_another_file_and_in_rows_loaded_before() {
    let lake = Lake::new();
    let (commas, points) = (lake.file("tsv", "id\tn\n1\t0,5\n"), lake.file("tsv", "id\tn\n2\t1.200\n"));
    for files in [format!("{commas} {points}"), format!("{points} {commas}")] {
        lake.fails(&format!("load t {files}"), 1, "unreadable_input").advises("--decimal ,");
    }
    lake.run(&format!("load t {commas}"), 0);
    std::fs::write(lake.path().join(&commas), "id\tn\n1\t0,5\n2\t1.200\n").unwrap();
    lake.run(&format!("load t {commas}"), 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "n": 0.5}), json!({"id": 2, "n": 1200.0})]);
}

#[test]
fn needless_quotes_make_a_new_column_text() {
    for text in ["id,v\n1,\"2.1\"\n2,\"2.10\"\n", "id,v\na,2.1\nb,\"2.10\"\n", "v\n\"2.1\"\n\"2.10\"\n"] {
        assert_eq!(column(text, "", "v"), json!(["2.1", "2.10"]), "{text}");
    }
    assert_eq!(column("id,v\n\"1\",\"2.10\"\n", "", "v"), json!([2.1]));
    assert_eq!(column("id,v\n1,\"1,000.5\"\n", "", "v"), json!([1000.5]));
    assert_eq!(column("id,v\n1,\"2.10\"\n", "--hint 'v DOUBLE'", "v"), json!([2.1]));
}

#[test]
fn a_number_that_has_lost_digits_is_no_integer() {
    for cell in ["4.40305E+17", "1.38001E+11", "4.4030519900101e17", "440305199001011200.0"] {
        let lake = Lake::new();
        lake.run("create t --schema 'id BIGINT'", 0);
        let report = lake.report(&format!("load t {} --merge-schema", lake.file("csv", format!("id\n{cell}\n"))), 1);
        assert_eq!(report["violations"][0]["kind"], "type_mismatch", "{cell}");
    }
    refusal("id\n4.40305E+17\n", "--schema 'id DECIMAL(20,0)'", "schema_violation")
        .violation("type_mismatch")
        .names("spreadsheet");
    assert_eq!(column("id\n1e+05\n2.0\n", "--schema 'id BIGINT'", "id"), json!([100_000, 2]));
    Lake::new().load("{\"id\": 4.40305e17}", "--schema 'id BIGINT'", 1);
}

#[test]
fn money_fits_a_declared_number_and_is_counted() {
    let declared = "--schema 'id INT, v DOUBLE'";
    let text = "id,v\n1,\"$1,300.25\"\n2,(8.50)\n3,-￥2\n4,\"$2,000\"\n5,6\n";
    assert_eq!(column(text, declared, "v"), json!([1300.25, -8.5, -2.0, 2000.0, 6.0]));
    assert_eq!(load(text, declared, 0).1["conversions"], json!([{"path": "v", "kind": "from_text", "count": 4}]));
    assert_eq!(column("id;v\n1;1.300 €\n2;0,5 €\n", declared, "v"), json!([1300.0, 0.5]));
    refusal("id,v\n1,\"$2,000\"\n", declared, "schema_violation").advises("--decimal");
    assert_eq!(column("id,v\n1,$5\n", "", "v"), json!(["$5"]));
}

#[test]
fn nan_and_infinity_in_json_are_doubles() {
    let lake = Lake::new();
    let report = lake.load("{\"id\": 1, \"x\": NaN, \"l\": [-Infinity, 0.5, Infinity]}", "--layer ods", 0);
    let types: Vec<_> = report["changes"].as_array().unwrap().iter().map(|it| it["type"].clone()).collect();
    assert_eq!(types[..3], [json!("long"), json!("double"), json!("array<double>")]);
    assert_eq!(lake.rows("t")[0]["l"], json!(["-Infinity", 0.5, "Infinity"]));
    lake.load("{\"id\": 2, \"x\": {\"NaN\": [NaN, -1e-05, \"Infinity\"]}}", "", 0);
    let rescued = lake.rows("t").into_iter().find(|row| row["id"] == 2).unwrap();
    assert_eq!(rescued["_rescued_data"], r#"{"x":{"NaN":["NaN",-1e-05,"Infinity"]}}"#);
}
