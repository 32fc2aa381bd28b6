//! CSV options as a SQL file source spells them.

use serde_json::json;

use crate::lake::Lake;

fn command(lake: &Lake, text: &str, options: &str) -> String {
    let path = lake.file("csv", text);
    let source = format!("'connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv'{options}");
    let script = format!("CREATE TEMPORARY TABLE s (k STRING, n INT) WITH ({source}); SELECT * FROM s");
    format!("sql -f {}", lake.file("sql", script))
}

#[test]
fn flinks_options_set_the_quote_the_escape_and_the_null() {
    for (text, options, expected) in [
        ("\"a,1\n", ", 'csv.disable-quote-character' = 'true'", json!("\"a")),
        ("~a,b~,1\n", ", 'csv.quote-character' = '~'", json!("a,b")),
        ("a\\,b,1\n", r", 'csv.escape-character' = '\\'", json!("a,b")),
        ("Nil,1\n", ", 'csv.null-literal' = 'Nil'", json!(null)),
        ("k,n\n,kg\na,1\n合计,1\n", "", json!("a")),
    ] {
        let lake = Lake::new();
        assert_eq!(lake.list(&command(&lake, text, options)), [json!({"k": expected, "n": 1})], "{text}");
    }
}

#[test]
fn a_refusal_names_the_option_as_sql_spells_it() {
    for (text, option) in
        [("k,n\na,1\nTotal,1\n", "'csv.skip-footer' = '1'"), ("k,n\n,crates\na,1\n", "'csv.skip-after-header' = '1'")]
    {
        let lake = Lake::new();
        let said = lake.fails(&command(&lake, text, ""), 1, "unreadable_input").stderr;
        assert!(said.contains(option.split(' ').next().unwrap()) && !said.contains("--"), "{said}");
        assert_eq!(lake.list(&command(&lake, text, &format!(", {option}"))), [json!({"k": "a", "n": 1})]);
    }
}
