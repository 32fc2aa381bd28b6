use lakegate_error::{Argument, Remedy};
use rand::prelude::*;

use super::super::{
    DecimalMark,
    testing::{random_text, table},
};
use super::*;

/// The header and the rows, with `/` between cells and `_` for a missing name.
fn read(text: &str, options: &CsvOptions, columns: &[&str]) -> Result<String, Text> {
    let layout = sniff(text, true, options, &|name| columns.contains(&name))?.expect("a table");
    let header = layout.header.into_iter().map(|name| name.unwrap_or("_".into())).collect();
    let rows = std::iter::once(header).chain(table(&text[layout.body_offset..], layout.dialect));
    Ok(rows.map(|row: Vec<String>| row.join("/")).collect::<Vec<_>>().join(" ¶ "))
}

fn mentions(text: &Text, option: OptionName) -> bool {
    text.arguments().iter().any(|(_, argument)| **argument == Argument::Option(option))
}

fn assert_reads(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(read(text, &CsvOptions::default(), &[]).as_deref(), Ok(*expected), "{text:?}");
    }
}

#[test]
fn the_separator_is_found() {
    assert_reads(&[
        ("a;b\n1,5;2,5\n", "a/b ¶ 1,5/2,5"),
        ("name, first\tn\nx, y\t1\n", "name, first/n ¶ x, y/1"),
        ("a|b\r1|2\r3|4\n", "a/b ¶ 1/2 ¶ 3/4"),
        ("the id,tags\n1,a;b;c\n2,d;e;f\n", "the id/tags ¶ 1/a;b;c ¶ 2/d;e;f"),
        ("\"a,b\";\"c\"\n\"1,2\";\"3\"\n", "a,b/c ¶ 1,2/3"),
        ("sep=:\r\na:b\r\n1:2\r\n", "a/b ¶ 1/2"),
        ("a, b\n1, \"x, y\"\n2, z\n", "a/b ¶ 1/x, y ¶ 2/z"),
        ("a, b, c\n1,\"x, y\", z\n", "a/b/c ¶ 1/x, y/z"),
        ("a, b \n1, x\n2,y\n", "a/b ¶ 1/ x ¶ 2/y"),
        ("Orders, May\n\nid;n\n1;2,5\n3;4,5\n", "id/n ¶ 1/2,5 ¶ 3/4,5"),
    ]);
}

#[test]
fn a_single_column_keeps_its_cells_whole() {
    assert_reads(&[
        ("price\n1,5\n2,25\n3\n", "price ¶ 1,5 ¶ 2,25 ¶ 3"),
        ("n\n\"1,478,026\"\n\"6,718\"\n", "n ¶ 1,478,026 ¶ 6,718"),
        ("note\na;b\nc\nd\n", "note ¶ a;b ¶ c ¶ d"),
        ("full name\n\nAda\nBob\n", "full name ¶ Ada ¶ Bob"),
        ("Sales report\n\"\"\namount\n1\n", "amount ¶ 1"),
        ("Prices, May\n\nprice\n1,5\n2,5\n", "price ¶ 1,5 ¶ 2,5"),
    ]);
}

#[test]
fn titles_are_passed_over() {
    let titles = [
        "Orders\n",
        "Orders, January\n\n",
        "Orders, January\n",
        "Orders,,\n,,\n",
        "Orders,,\n",
        "\n# made by hand, twice, or so\n# more\n",
        "Report\n2026-01-05\n\n",
        "Exported:,2026-01-05,\nBy:,Ada,\n,,\n",
        "Report,,\nExported,2026-01-05,\nAuthor,Ada,\n,,\n",
    ];
    for title in titles {
        assert_reads(&[(&format!("{title}id,city,n\n1,Bern,2\n"), "id/city/n ¶ 1/Bern/2")]);
    }
    assert_reads(&[
        ("People\n\nname,city\nAda,Bern\n", "name/city ¶ Ada/Bern"),
        ("Output\n\nland,2025,2026\nCH,1,2\n", "land/2025/2026 ¶ CH/1/2"),
    ]);
    let layout = sniff("A\n\nB\n\nid,n\n1,2\n", true, &CsvOptions::default(), &|_| false).unwrap().unwrap();
    assert_eq!((layout.skipped_lines, layout.body_offset), (2, 11));
}

#[test]
fn a_header_is_not_taken_for_a_title() {
    assert_reads(&[
        ("a,b\n1,2,3\n4,5,6\n", "a/b ¶ 1/2/3 ¶ 4/5/6"),
        ("a,b\nx,y,z\np,q,r\n", "a/b ¶ x/y/z ¶ p/q/r"),
        ("a,,c\nx,y,1\nz,w,3\n", "a/_/c ¶ x/y/1 ¶ z/w/3"),
        ("a,,\n1,2,3\n", "a/_/_ ¶ 1/2/3"),
        (",a\nx,y\nz,1\n", "_/a ¶ x/y ¶ z/1"),
        ("#,name\nx,y\n1,z\n", "#/name ¶ x/y ¶ 1/z"),
        ("a,b,\nx,y,\n", "a/b/_ ¶ x/y/"),
        ("a,b\n\nx,y\n1,2\n", "a/b ¶ x/y ¶ 1/2"),
        ("a,b\n1,2\n\nx,y,z\n1,2,3\n", "a/b ¶ 1/2 ¶ x/y/z ¶ 1/2/3"),
    ]);
}

#[test]
fn doubt_names_the_flag_that_ends_it() {
    let cases = [
        ("name\nLee, Ada\nRay, Bob\n", OptionName::SkipRows.is(1)),
        ("Who,,What,\nid,name,n,m\n1,x,2,3\n", OptionName::SkipRows.is(1)),
        ("name,age\nAda,3\n\nx,y,z\n1,2,3\n", OptionName::SkipRows.is(3)),
        ("Who,,What\nid,name,n\n1,x,2\n", OptionName::SkipRows.is(1)),
        ("Sales report\namount\n1\n2\n", OptionName::SkipRows.is(1)),
        ("1,Ada\n2,Bob\n", OptionName::NoHeader.on()),
        ("k,n\nx,kg\ny,1\n", OptionName::SkipAfterHeader.is(1)),
        ("a|b,c\nx|y,z\n", OptionName::Delimiter.any()),
    ];
    for (text, setting) in cases {
        let (why, remedy) = (read(text, &CsvOptions::default(), &[]).unwrap_err(), Remedy::Set(setting));
        assert!(why.remedies().any(|it| *it == remedy), "{text:?}: {why}");
    }
    assert!(mentions(&read("\"a,b\n1,2\n", &CsvOptions::default(), &[]).unwrap_err(), OptionName::Quote));
}

#[test]
fn the_tables_columns_end_doubt() {
    let options = CsvOptions::default();
    assert_eq!(read("tags\na,b\nc,d\n", &options, &["a", "b"]).unwrap(), "a/b ¶ c/d");
    assert_eq!(read("tags\na,b\nc,d\n", &options, &["tags"]).unwrap(), "tags ¶ a/b ¶ c/d");
    assert_eq!(read("key,value\nid,x\n", &options, &["id"]).unwrap(), "key/value ¶ id/x");
}

#[test]
fn flags_are_obeyed() {
    let skipping = |lines| CsvOptions { skip_rows: Some(lines), ..CsvOptions::default() };
    assert_eq!(read("\"odd\r\n\r\nx,y\r\na,b\r\n1,2", &skipping(3), &[]).unwrap(), "a/b ¶ 1/2");
    assert_eq!(read("T,\na,b\n1,2", &skipping(0), &[]).unwrap(), "T/_ ¶ a/b ¶ 1/2");
    assert!(mentions(&read("a,b\n", &skipping(4), &[]).unwrap_err(), OptionName::SkipRows));
    let no_header = CsvOptions { no_header: true, ..CsvOptions::default() };
    assert_eq!(read("1,5;2,5\n3,5;4\n", &no_header, &[]).unwrap(), "_/_ ¶ 1,5/2,5 ¶ 3,5/4");
    assert_eq!(read("1,5\n", &no_header, &[]).unwrap(), "_/_ ¶ 1/5");
    let decimal_comma = CsvOptions { decimal: Some(DecimalMark::Comma), ..no_header };
    assert_eq!(read("1,5\n", &decimal_comma, &[]).unwrap(), "_ ¶ 1,5");
    let spaces = CsvOptions { delimiter: Some(b' '), ..CsvOptions::default() };
    assert_eq!(read("a b,c\n1 \"x y\"\n", &spaces, &[]).unwrap(), "a/b,c ¶ 1/x y");
}

#[test]
fn blank_files_have_no_layout_and_cut_headers_are_refused() {
    for text in ["", "\n \r\n", ",,\n", ";;\n;;\n"] {
        assert_eq!(sniff(text, true, &CsvOptions::default(), &|_| false), Ok(None), "{text:?}");
    }
    assert!(sniff("id,na", false, &CsvOptions::default(), &|_| false).is_err());
}

#[test]
fn random_tables_read_back_the_same() {
    let pieces = ["a", "é", "7", " ", ",", ";", "|", "\t", "\"", "\n", "\r\n"];
    let mut rng = StdRng::seed_from_u64(3);
    for _ in 0..2000 {
        let delimiter = char::from(*b",;\t|".choose(&mut rng).unwrap());
        let separator = format!("{delimiter}{}", if rng.random_bool(0.2) { " " } else { "" });
        let line_end = *["\n", "\r\n", "\r"].choose(&mut rng).unwrap();
        let (width, quote_all) = (rng.random_range(2..6), rng.random_bool(0.2));
        let mut rows = vec![(0..width).map(|column| format!("c{column}")).collect::<Vec<_>>()];
        for id in 0..rng.random_range(1..6) {
            rows.push(
                [id.to_string()].into_iter().chain((1..width).map(|_| random_text(&mut rng, &pieces, 4))).collect(),
            );
        }
        let write = |cell: &String| match quote_all || cell.contains([delimiter, '"', '\n']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.clone(),
        };
        let mut text = if rng.random_bool(0.3) { format!("Report{line_end}{line_end}") } else { String::new() };
        for row in &rows {
            text += &(row.iter().map(write).collect::<Vec<_>>().join(&separator) + line_end);
        }
        let layout = sniff(&text, true, &CsvOptions::default(), &|_| false);
        let Ok(Some(layout)) = layout else { panic!("{text:?}: {layout:?}") };
        assert_eq!(layout.header.into_iter().flatten().collect::<Vec<_>>(), rows[0], "{text:?}");
        assert_eq!(table(&text[layout.body_offset..], layout.dialect), rows[1..], "{text:?}");
    }
}

#[test]
fn any_text_gives_a_body_inside_it_or_an_error() {
    let pieces = ["a", "é", "1", " ", ",", ";", "\t", "\"", "\n", "\n", "\r", "#", "sep="];
    let mut rng = StdRng::seed_from_u64(4);
    for _ in 0..10_000 {
        let text = random_text(&mut rng, &pieces, 25);
        let skip_rows = rng.random_bool(0.2).then(|| rng.random_range(0..3));
        let options = CsvOptions { skip_rows, no_header: rng.random_bool(0.2), ..CsvOptions::default() };
        if let Ok(Some(layout)) = sniff(&text, rng.random(), &options, &|name| name == "a") {
            assert!(text.is_char_boundary(layout.body_offset) && !layout.header.is_empty(), "{text:?}");
        }
    }
}
