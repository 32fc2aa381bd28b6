//! Reading and writing JSON, which is both an input format and the form in which typed values are kept aside.

mod cursor;
mod plain_number;
mod writer;

pub use cursor::{Cursor, Parsed, ReadError, Token, compact, standard};
pub use plain_number::PlainNumber;
pub use writer::{JsonWriter, write_json_string};
