//! The parts of a JSON value, each as the text that the input has.

use std::{borrow::Cow, iter};

use crate::json_text::{Cursor, Parsed, ReadError};

/// Past any `lakegate.maxDepth`, which is applied to the row alone.
pub const DEEPEST_EVENT: usize = 256;

/// Calls `read` with the name of each member of the object at the cursor, which it must step over.
#[inline]
pub fn read_object<'a>(
    cursor: &mut Cursor<'a>,
    mut read: impl FnMut(&str, &mut Cursor<'a>) -> Parsed<()>,
) -> Parsed<()> {
    if cursor.peek() != b'{' {
        return Err(ReadError::NotAnObject);
    }
    let mut more = cursor.open(b'}');
    while more {
        read(&cursor.key()?, cursor)?;
        more = cursor.more(b'}')?;
    }
    Ok(())
}

/// Steps over a value, and returns it unless it is null.
#[inline]
pub fn present<'a>(cursor: &mut Cursor<'a>) -> Parsed<Option<&'a str>> {
    cursor.skip(DEEPEST_EVENT).map(|json| (json != "null").then_some(json))
}

/// The members of an object. Any other value has none.
pub fn members(json: &str) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
    let mut cursor = Cursor::new(json, 0);
    let mut more = cursor.peek() == b'{' && cursor.open(b'}');
    iter::from_fn(move || {
        let member = (more.then(|| cursor.key().ok())??, cursor.skip(DEEPEST_EVENT).ok()?);
        more = cursor.more(b'}').ok()?;
        Some(member)
    })
}

/// The elements of an array. Any other value is its own one element.
pub fn elements(json: &str) -> impl Iterator<Item = &str> {
    let mut cursor = Cursor::new(json, 0);
    let is_array = cursor.peek() == b'[';
    let (mut alone, mut more) = ((!is_array).then_some(json), is_array && cursor.open(b']'));
    iter::from_fn(move || {
        alone.take().or_else(|| {
            let element = more.then(|| cursor.skip(DEEPEST_EVENT).ok())??;
            more = cursor.more(b']').ok()?;
            Some(element)
        })
    })
}

/// The content of a string.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"').then(|| Cursor::new(json, 0).string().ok())?
}
