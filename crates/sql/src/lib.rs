//! Spark and Flink SQL over DataFusion.
//!
//! DataFusion only reads. Whatever changes a table goes through the library, as it does from any other front end.

mod catalog;
mod connector;
mod edit;
mod engine;
mod errors;
mod execution;
mod expressions;
mod field_paths;
mod flink;
mod frame;
mod insert;
mod job;
mod memory_pool;
mod output;
mod planner;
mod query;
mod row_wise;
mod run;
mod scan;
mod script;
mod session;
mod settings;
mod spark;
mod spelling;
mod stored_query;
mod stream_plan;
mod table_file;
mod views;
mod zone;

pub use engine::Engine;
pub use output::{Listener, Output, StatementOutcome};
pub use script::check_syntax;
pub use session::Session;
pub use settings::{Interrupt, Settings};
pub use spelling::SqlSpelling;
pub use table_file::{TableFile, TableRead};
