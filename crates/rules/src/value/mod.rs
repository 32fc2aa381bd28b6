//! Single values: what they say, and which columns can store them unchanged.

mod date_time;
mod evidence;
mod number;
mod validate;

pub use date_time::{IsoDateTime, parse_date};
pub use evidence::{Evidence, Inferred};
pub use number::{DOUBLE_DIGITS, Number};
pub use validate::{Conversion, Scalar, Stored, ValidValue, ValueRules};
