//! How large a schema and a value may be.

/// A schema in which named types repeat can stand for far more fields than it has bytes.
const MOST_FIELDS: usize = 100_000;
/// Past any `lakegate.maxDepth`, and within the stack.
pub const DEEPEST_VALUE: usize = 200;

/// Counts the fields of a schema as it is written out, and how deep they lie.
#[derive(Default)]
pub struct Budget {
    fields: usize,
}

impl Budget {
    pub fn spend(&mut self, depth: usize) -> Result<(), String> {
        self.fields += 1;
        match self.fields > MOST_FIELDS || depth > DEEPEST_VALUE {
            true => Err(format!("it has more than {MOST_FIELDS} fields, or {DEEPEST_VALUE} levels")),
            false => Ok(()),
        }
    }
}
