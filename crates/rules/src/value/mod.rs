//! Single values: what they say, and which columns can hold them unchanged.

mod evidence;
mod fit;
mod moment;
mod number;

pub use evidence::{Evidence, Inferred};
pub use fit::{Conversion, Fitted, Scalar, Stored, ValueRules};
pub use moment::{Moment, parse_date};
pub use number::{DOUBLE_DIGITS, Number};
