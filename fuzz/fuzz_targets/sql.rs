//! Any script is read or refused. None is run.
#![no_main]

libfuzzer_sys::fuzz_target!(|script: &str| {
    let _ = lakegate_sql::check_syntax(script);
});
