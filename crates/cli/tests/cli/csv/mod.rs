//! CSV as people save it.

mod cells;
mod rows;
#[cfg(feature = "sql")]
mod sql_sources;

use serde_json::{Value, json};

use crate::lake::{Failure, Lake};

const CLEAN: &str = "id,city,amount,day\n1,\"Zürich, ZH\",1234.5,2026-01-25\n2,北京,,2026-02-03\n";

fn load(text: impl AsRef<[u8]>, flags: &str, code: i32) -> (Lake, Value) {
    let lake = Lake::new();
    let report = lake.report(&format!("load t {} {flags}", lake.file("csv", text)), code);
    (lake, report)
}

/// One column of the table that the text gives, in order of the rows' JSON.
#[track_caller]
fn column(text: &str, flags: &str, name: &str) -> Value {
    load(text, flags, 0).0.rows("t").iter().map(|row| row[name].clone()).collect()
}

/// The error of a load that must be refused with `code`.
#[track_caller]
fn refusal(text: impl AsRef<[u8]>, flags: &str, code: &str) -> Failure {
    let lake = Lake::new();
    lake.fails(&format!("load t {} {flags}", lake.file("csv", text)), 1, code)
}

#[test]
fn every_way_of_saving_gives_the_clean_table() {
    let expected = [
        json!({"id": 1, "city": "Zürich, ZH", "amount": 1234.5, "day": "2026-01-25"}),
        json!({"id": 2, "city": "北京", "amount": null, "day": "2026-02-03"}),
    ];
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("Sales report,,,\n,,,\n{CLEAN},,,\n\n"),
        format!("{CLEAN}\"\",\"\",\"\",\"\"\n"),
        format!("{CLEAN}\x1a"),
        format!("{}\x1a", CLEAN.trim_end()),
        CLEAN.replace("\n2,", "\n\u{feff}2,"),
        CLEAN.replace(",,", ",null,"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replacen('\n', "\n,,EUR,\n", 1),
        format!("{CLEAN}合计,,\"1,234.50\",\n"),
        "id, city, amount, day\n1,\"Zürich, ZH\", 1234.5, 2026-01-25\n2, 北京, , 2026-02-03".into(),
        "id;city;amount;day\n1;Zürich, ZH;1.234,5;25.01.2026\n2;北京;NA;03.02.2026\n".into(),
        " id \tcity\tamount\tday\t\n1\tZürich, ZH\t1,234.5\t2026年1月25日\t\n2\t北京\t\\N\t2026/2/3\t\n".into(),
    ];
    for text in texts {
        assert_eq!(load(&text, "", 0).0.rows("t"), expected, "{text:?}");
    }
    let utf16: Vec<_> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(load(utf16, "", 0).0.rows("t"), expected);
    let gbk = b"city\n\xb1\xb1\xbe\xa9\n";
    refusal(gbk, "", "unreadable_input").advises("--encoding");
    assert_eq!(load(gbk, "--encoding gbk", 0).0.rows("t"), [json!({"city": "北京"})]);
}

#[test]
fn ambiguous_text_needs_its_flag() {
    for (cell, column, flag, value) in [
        ("03/02/2026", "DATE", "--date-order dmy", json!("2026-02-03")),
        ("\"6,718\"", "DOUBLE", "--decimal ,", json!(6.718)),
        ("3/22/20", "DATE", "--date-format %m/%d/%y", json!("2020-03-22")),
    ] {
        let (text, name) = (format!("id,v\n1,{cell}\n"), flag.split(' ').next().unwrap());
        let (lake, report) = load(&text, "", 0);
        assert_eq!(lake.rows("t")[0]["v"], cell.trim_matches('"'));
        assert!(report["notes"].to_string().contains(name), "{report}");
        let declared = format!("--schema 'id INT, v {column}'");
        refusal(&text, &declared, "schema_violation").advises(name);
        assert_eq!(load(&text, &format!("{declared} {flag}"), 0).0.rows("t")[0]["v"], value);
    }
}

#[test]
fn ragged_rows_and_a_second_header_are_quarantined_with_their_lines() {
    let text = "\"a\",\"b\"\n1,\"x\ny\"\n2\n\u{feff}\"a\",\"b\"\n3,z,surplus\n";
    let (lake, _) = load(text, "--on-violation quarantine", 0);
    assert_eq!(lake.rows("t"), [json!({"a": 1, "b": "x\ny"})]);
    let quarantined: Vec<_> =
        lake.list("quarantine list t").iter().map(|it| json!([it["line"], it["record"]])).collect();
    assert_eq!(quarantined, [json!([4, "2"]), json!([5, "\u{feff}\"a\",\"b\""]), json!([6, "3,z,surplus"])]);
}

#[test]
fn a_header_makes_a_table_unless_all_its_rows_are_quarantined() {
    assert_eq!(load("a,b\n", "", 0).1["changes"][1]["type"], "string");
    assert_eq!(load("a,b\n1,\"open\n2\n", "--on-violation quarantine", 1).1["version"], Value::Null);
}

#[test]
fn codes_stay_text_and_null_words_are_null_only_outside_text() {
    let (lake, report) = load("zip,n,note\n01234,N/A,N/A\n98765,2,fine\n", "", 0);
    assert_eq!(lake.rows("t")[0], json!({"zip": "01234", "n": null, "note": "N/A"}));
    assert_eq!(report["conversions"], json!([{"path": "n", "kind": "null_word", "count": 1}]));
}

#[test]
fn quotes_are_escaped_as_the_file_shows() {
    let value = |text: &str, flags| load(text, flags, 0).0.rows("t")[0]["v"].clone();
    assert_eq!(value("id,v\n1,\"say \\\"hi\\\", \\\\ \\n\"\n", ""), r#"say "hi", \ \n"#);
    assert_eq!(value("id,v\n1,\"C:\\\"\n2,\"\\\\\"\n", ""), r"C:\");
    assert_eq!(value("id,v\n1,\"a,\\\\\"\n", "--backslash-quotes"), r"a,\");
    assert_eq!(value("id\x01v\n1\x01a,b\n", ""), "a,b");
    assert_eq!(load("\"\"\n1\n", "", 0).0.rows("t"), [json!({"_c0": 1})]);
}
