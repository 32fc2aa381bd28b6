//! What the walk over a record asks of its values, be they JSON text or typed.

use std::borrow::Cow;

use lakegate_rules::{Evidence, Scalar, ValueRules};

use super::{Column, RawInput, column::SourceType};
use crate::{json_text::Parsed, value::Container};

/// What a column's fast path made of the next value.
pub enum FastOutcome {
    Stored,
    /// The null has been read, and not stored.
    Null,
    /// The cursor is still before it.
    Struct,
    List,
    NotTaken,
}

/// The walk is compiled for each implementation, so no call here is dynamic. A clone can look ahead.
pub trait ValueCursor<'t>: Clone {
    fn position(&self) -> usize;

    /// None before a scalar or a null.
    fn peek_container(&mut self) -> Option<Container>;

    /// Steps into the container that starts here, and says whether it has a member.
    fn open(&mut self, container: Container) -> bool;

    /// After a member, says whether another follows.
    fn more(&mut self, container: Container) -> Parsed<bool>;

    /// Steps over the next key if it is exactly this column's.
    fn eat_key(&mut self, column: &Column) -> bool;

    fn key(&mut self) -> Parsed<Cow<'t, str>>;

    /// The type that the next key had in its source, where the input's schema says `labelled`.
    fn key_type(&self, labelled: SourceType) -> SourceType {
        labelled
    }

    /// The type that the record states for the next scalar.
    fn stated(&self) -> Option<Evidence> {
        None
    }

    fn eat_null(&mut self) -> bool;

    fn try_fast_path(&mut self, column: &mut Column, rules: &ValueRules) -> Parsed<FastOutcome>;

    /// Reads a scalar, with the type that it had in its source. `labelled` is as in [`Self::key_type`].
    fn scalar(&mut self, labelled: SourceType, take: impl FnOnce(Scalar<'_>, SourceType, RawInput<'_>)) -> Parsed<()>;

    /// Steps over one value, which may open `depth` more containers.
    fn skip(&mut self, depth: usize) -> Parsed<()>;

    /// The same, for a value that is to be kept as JSON.
    fn json(&mut self, depth: usize) -> Parsed<Cow<'t, str>>;
}
