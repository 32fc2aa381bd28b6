//! From a script to statements. Queries go to the SQL parser; the statements around them are read here.

mod alter;
mod clauses;
mod create;
mod cursor;
mod depth;
mod edit;
mod insert;
mod select;
mod statement;
mod table_name;
mod tokens;
mod variables;

pub use alter::Alteration;
pub use create::{Create, Definitions};
pub use edit::{Action, Assignment, Clause, Edit, MergeSource, Verb, When};
pub use insert::{ColumnMatching, Insert, InsertMode, PartitionValue};
pub use select::{AsOf, Select, parse_expression};
pub use statement::{Parsed, Statement, View, check_syntax, parse};
pub use table_name::{TableName, quoted};
pub use tokens::{Dialect, STREAM_MARK};
pub use variables::with_variables;
