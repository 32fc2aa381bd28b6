//! Which lines of a CSV file are records: headers, units, totals, quotes and trailing separators.

use serde_json::json;

use super::{column, load, refusal};
use crate::lake::Lake;

#[test]
fn a_first_row_of_data_is_refused_until_a_flag_says_what_it_is() {
    for text in [
        "1,Ada\n2,Bob\n",
        "bolt,4,0.5\nnut,12,0.25\n",
        "bolt,4\n",
        "Ada,1990\nBob,1985\n",
        "Ada,\\N\nBob,7\n",
        "Ada,0731\nBob,0044\n",
        "Ada,$4.50\nBob,$3\n",
        "Ada,true\nBob,false\n",
        "Ada,t\nBob,f\n",
        "K-42,red\nK-43,blue\n",
        "Ada,ada@example.org\nBob,bob@example.org\n",
        "bolt,unknown,4,2026-03-01\nnut,2,5,2026-03-02\n",
    ] {
        refusal(text, "", "unreadable_input").advises("--no-header").advises("--header");
        let written = |flag| load(text, flag, 0).1["written"].as_u64().unwrap() as usize;
        assert_eq!([written("--no-header"), written("--header") + 1], [text.lines().count(); 2], "{text}");
    }
    refusal("Stock\nbolt,4\nnut,5\n", "--skip-rows 1", "unreadable_input").names("line 2").advises("--no-header");
    assert_eq!(column("0,1\n5,6\n", "--skip-rows 0", "0"), json!([5]));
}

#[test]
fn a_header_with_years_dates_or_an_unnamed_index_needs_no_flag() {
    for (text, name) in [
        ("land,2025,2026\nCH,5,6\n", "2025"),
        ("land,2026-01-01,2026-01-02\nCH,5,6\n", "2026-01-01"),
        (",land\n5,CH\n", "_c0"),
        ("land,2025,area\nCH,5,6\n", "2025"),
    ] {
        assert_eq!(column(text, "", name), json!([5]), "{text}");
    }
}

#[test]
fn words_that_name_none_of_a_tables_columns_may_be_data() {
    let lake = Lake::new();
    lake.run("create t --schema 'name STRING, city STRING' --layer ods --set lakegate.aliases=姓名=name", 0);
    lake.fails(&format!("load t {}", lake.file("csv", "Ada,Bern\nBob,Chur\n")), 1, "unreadable_input")
        .advises("--no-header");
    assert_eq!(lake.report(&format!("load t {}", lake.file("csv", "姓名,城市\nAda,Bern\n")), 0)["written"], 1);
}

#[test]
fn rows_that_are_surely_totals_or_units_are_left_out_and_reported() {
    for (text, note) in [
        ("k,n\na,1\nb,2\nc,4\nTotal,7\n", "line 5, a row of totals"),
        ("k,n\r\na,1\r\nb,2\r\nc,4\r\n\r\n合 计：,7\r\n,\r\n", "line 6, a row of totals"),
        ("k,n\na,1\nb,2\nSubtotal,3\nc,4\nSubtotal,4\nTotal,7", "totals on lines 4, 6, 7"),
        ("k,n,price\na,1,2\nb,2,4\nc,4,6\nGrand Total,7,4\n", "line 5, a row of totals"),
        ("k,n\n---,--\na,1\nb,2\nc,4\n", "line 2, a row of units"),
        ("k,n,m\na,1,x,\nb,2,y,\nc,4,z,\n合计,7,\n", "line 5, a row of totals"),
        ("k,n\n,件\na,1\nb,2\nc,4\n", "line 2, a row of units"),
        ("k,n,mass\n-,[pcs],[kg/m]\na,1,1\nb,2,1\nc,4,1\n", "line 2, a row of units"),
    ] {
        let (lake, report) = load(text, "", 0);
        assert_eq!(lake.rows("t").iter().map(|row| row["n"].as_i64().unwrap()).sum::<i64>(), 7, "{text}");
        assert!(report["notes"].to_string().contains(note), "{report}");
    }
    assert_eq!(column("k,n\na,1\n合计,1\n", "--totals keep", "k"), json!(["a", "合计"]));
    assert_eq!(column("k,n\n,kg\na,1\n", "--skip-after-header 0", "n"), json!(["1", "kg"]));
}

#[test]
fn rows_that_may_be_totals_or_units_wait_for_the_flag_that_the_refusal_names() {
    for (text, flag) in [
        ("k,n\na,1\nb,2\nTotal,3\n", "--skip-footer 1"),
        ("k,n\na,1\nb,2\n总计,50\n", "--skip-footer 1"),
        ("k,n\na,1\nb,2\n,3\n", "--skip-footer 1"),
        ("k,n\na,1\nb,2\nTotal for May,3\n", "--skip-footer 1"),
        ("k,n\na,1\nb,2\n合计,3\n\n制表人：王芳,\n\n", "--skip-footer 3"),
        ("k,n\nTotal,3\na,1\nb,2\n", "--skip-after-header 1"),
        ("k,n\na,1\nb,2\nAverage,1.5\nTotal,3\n", "--totals skip"),
        ("k,n\nstring,int\na,1\nb,2\n", "--skip-after-header 1"),
        ("k,n,m\n名称,数量,备注\na,1,x\nb,2,y\n", "--skip-after-header 1"),
        ("k,n\n,Kisten\na,1\nb,2\n", "--skip-after-header 1"),
        ("k,n,m\n名称,数量,金额\na,1,5\nb,2,5\n", "--skip-after-header 1"),
    ] {
        refusal(text, "", "unreadable_input").advises(flag);
        assert_eq!(column(text, flag, "n"), json!([1, 2]), "{text}");
    }
    let groups = "k,n\na,1\nb,2\nTotal,3\nc,4\nd,5\nTotal,9\ne,6\n";
    refusal(groups, "", "unreadable_input").advises("--totals skip");
    assert_eq!(column(groups, "--totals skip", "n"), json!([1, 2, 4, 5, 6]));
}

#[test]
fn a_record_that_is_merely_called_total_stays() {
    for text in [
        "firm,n\nEni,1\nShell,2\nTotal,9\n",
        "firm,n\nEni,1\nTotal,1\nShell,2\n",
        "firm,n\nTotal,9\nEni,1\nShell,2\n",
        "film,n\nUp,1\nHeat,2\nTotal Recall,7\n",
        "word,meaning\n合计,total\n总计,grand total\nTotal,all\n",
        "grade,n\nGood,1\nPoor,2\nAverage,5\n",
        "k,n\na,many\nb,1\nc,2\n",
    ] {
        let report = load(text, "", 0).1;
        assert_eq!((&report["written"], &report["notes"]), (&json!(3), &json!([])), "{text}");
    }
}

#[test]
fn totals_and_footers_are_found_at_the_end_of_many_chunks() {
    let rows: String = (0..150_000).map(|n| format!("item {n},2\n")).collect();
    for (end, flags) in [("Total,300000\n", ""), ("(150000 rows)\nend of report", "--skip-footer 2")] {
        assert_eq!(load(format!("k,n\n{rows}{end}"), flags, 0).1["written"], 150_000);
    }
    refusal(format!("k,n\n{rows},300000\n"), "", "unreadable_input").names("line 150002");
}

#[test]
fn an_unclosed_quote_costs_its_own_line() {
    let plain = "7,plain\n".repeat(300_000);
    for (rest, flags) in [("", ""), ("8,\"a, b\"\n", ""), ("", "--set lakegate.maxRecordSize=1MiB")] {
        let (lake, report) =
            load(format!("id,note\n1,\"open\n{plain}{rest}"), &format!("--on-violation quarantine {flags}"), 0);
        assert_eq!(report["written"], 300_000 + rest.lines().count(), "{rest} {flags}");
        let quarantined: Vec<_> =
            lake.list("quarantine list t").iter().map(|it| json!([it["line"], it["record"]])).collect();
        assert_eq!(quarantined, [json!([2, "1,\"open"])]);
    }
}

#[test]
fn quotes_that_may_join_rows_wait_for_a_flag() {
    for text in ["id\tv\n1\t\"tall\n2\twide 9\"\n", "id,v\n1,\"tall\n2,wide 9\"\n"] {
        refusal(text, "--on-violation quarantine", "unreadable_input").advises("--quote none");
        assert_eq!(column(text, "--quote none", "v"), json!(["\"tall", "wide 9\""]));
        assert_eq!(column(text, "--quote double", "id"), json!([1]));
    }
    assert_eq!(column("id,v\n1,\"Main St\nBern, CH\"\n", "", "v"), json!(["Main St\nBern, CH"]));
    assert_eq!(column("id\tv\n1\t\"two\nlines\"\n", "", "v"), json!(["two\nlines"]));
}

#[test]
fn a_file_with_no_quoting_keeps_its_quotes() {
    assert_eq!(column("id\x01v\n1\x01\"a\"\n2\x01\"b\n", "", "v"), json!(["\"a\"", "\"b"]));
    assert_eq!(column("id\tv\n1\t\"Low\" (live)\n2\t\"b\n", "", "v"), json!(["\"Low\" (live)", "\"b"]));
    refusal("id\tv\n1\t\"a\"\n2\t\"Low\" (live)\n", "", "schema_violation")
        .violation("malformed")
        .names("--quote none");
}

#[test]
fn quarantined_rows_replay_as_their_file_was_read() {
    let lake = Lake::new();
    lake.run("create t --schema 'id INT'", 0);
    let file = lake.file("csv", "id,a,b,c,d\n1,~x,y~,p\\,q,nil,~1.10~,\nend of file\n");
    let flags = "--quote ~ --escape backslash --null nil --skip-footer 1 --on-violation quarantine";
    assert_eq!(lake.report(&format!("load t {file} {flags}"), 0)["quarantined"], 1);
    lake.run("quarantine replay t --merge-schema", 0);
    assert_eq!(lake.rows("t"), [json!({"id": 1, "a": "x,y", "b": "p,q", "c": null, "d": "1.10"})]);
}

#[test]
fn a_trailing_separator_excuses_no_shifted_cell() {
    assert_eq!(column("1|a|\n2|b|\n", "--no-header --schema 'id INT, v STRING'", "v"), json!(["a", "b"]));
    assert_eq!(column("Statement\nAccount 7\n\nid;v\n1;a;;\n2;b;;\n", "", "v"), json!(["a", "b"]));
    for text in ["id,name,note\n1,Lee,\n2,Ray, Bob,\n", "id,name\n1,Lee,\n2,Ray, Bob\n"] {
        let report = load(text, "--on-violation quarantine", 0).1;
        assert_eq!((&report["written"], &report["violations"][0]["examples"][0]["line"]), (&json!(1), &json!(3)));
    }
}
