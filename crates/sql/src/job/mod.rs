//! Statements that remember what they have read: those with `FROM STREAM`, and every statement of a project's job.

mod changed_rows;
mod check;
mod due;
mod file;
mod reads;
mod stream_plan;

pub use changed_rows::ChangedRows;
pub use check::TableRead;
pub use due::{Due, Step};
pub use file::TableFile;
pub use stream_plan::{StreamInput, check_row_wise};
