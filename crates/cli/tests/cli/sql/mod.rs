//! `sql`, and expressions at every front end.

mod constraints;
mod edit;
mod flink;
mod insert;
mod query;
mod replace;
mod statements;

use serde_json::Value;

use crate::lake::{Failure, Lake, Ran};

impl Lake {
    /// Runs statements, and returns all that was printed.
    #[track_caller]
    fn sql(&self, script: &str, code: i32) -> String {
        let Ran { stdout, stderr } = self.run(&format!("sql -f {}", self.file("sql", script)), code);
        stdout + &stderr
    }

    /// Runs statements, which must exit with `status` and the error `code`.
    #[track_caller]
    fn sql_fails(&self, script: &str, status: i32, code: &str) -> Failure {
        self.fails(&format!("sql -f {}", self.file("sql", script)), status, code)
    }

    #[track_caller]
    fn select(&self, script: &str) -> Vec<Value> {
        self.list(&format!("sql -f {}", self.file("sql", script)))
    }

    /// A query's values, row by row.
    #[track_caller]
    fn values(&self, script: &str) -> Value {
        let cells = |row: Value| row.as_object().unwrap().values().cloned().collect::<Value>();
        self.select(script).into_iter().map(cells).collect()
    }

    #[track_caller]
    fn types(&self, table: &str) -> String {
        let column =
            |row: &Value| format!("{} {}", row["col_name"].as_str().unwrap(), row["data_type"].as_str().unwrap());
        self.select(&format!("DESCRIBE {table}")).iter().map(column).collect::<Vec<_>>().join(", ")
    }

    /// Each quarantined record's kind and bytes.
    #[track_caller]
    fn quarantined_records(&self) -> Vec<String> {
        let quarantined = self.list("quarantine list t");
        quarantined
            .iter()
            .map(|it| format!("{} {}", it["kind"].as_str().unwrap(), it["record"].as_str().unwrap()))
            .collect()
    }
}
