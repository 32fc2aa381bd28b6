//! A column list that parses prints as text that parses to the same, and is stored as it is.
#![no_main]

use lakegate_rules::{Schema, parse_addition, parse_columns, parse_retyping, to_ddl};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (parse_addition(text), parse_retyping(text));
    let Ok(schema) = parse_columns(text) else { return };
    assert_eq!(parse_columns(&to_ddl(&schema)).as_ref(), Ok(&schema));
    assert_eq!(serde_json::from_str::<Schema>(&serde_json::to_string(&schema).unwrap()).unwrap(), schema);
});
