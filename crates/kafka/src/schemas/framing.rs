//! How a message names its schema: by the bytes before its value, or by the same bytes in a header.

use std::borrow::Cow;

use lakegate_formats::binary::Wire;
use rdkafka::message::{BorrowedMessage, Headers, Message};

pub const VALUE_HEADER: &str = "__value_schema_id";
pub const KEY_HEADER: &str = "__key_schema_id";
const DEEPEST_MESSAGE: i64 = 100;

/// A key or a value, with the header that names its schema put before it.
pub fn framed<'m>(message: &'m BorrowedMessage<'_>, header: &str, bytes: &'m [u8]) -> Cow<'m, [u8]> {
    let id = message.headers().and_then(|headers| headers.iter().filter(|it| it.key == header).last()?.value);
    id.map_or(bytes.into(), |id| [id, bytes].concat().into())
}

pub struct Frame {
    /// `ids` or `guids`, and the one that it has.
    pub id: (&'static str, String),
    /// Which of a Protobuf file's messages it is.
    pub indexes: Vec<usize>,
}

/// How long the frame of a value is.
#[inline]
pub fn frame_length(value: &[u8], has_indexes: bool) -> Option<usize> {
    read(value, has_indexes, |_| ()).map(|(_, length)| length)
}

#[inline]
fn read(value: &[u8], has_indexes: bool, mut index: impl FnMut(usize)) -> Option<(&[u8], usize)> {
    let mut wire = Wire(value);
    let id = match wire.array().ok()? {
        [0] => wire.take(4).ok()?,
        [1] => wire.take(16).ok()?,
        _ => return None,
    };
    let count = if has_indexes { wire.zigzag().ok().filter(|it| (0..DEEPEST_MESSAGE).contains(it))? } else { 0 };
    for _ in 0..count {
        index(wire.zigzag().ok()?.try_into().ok()?);
    }
    Some((id, value.len() - wire.0.len()))
}

impl Frame {
    pub fn of(value: &[u8], has_indexes: bool) -> Option<Self> {
        let mut indexes = Vec::new();
        let (id, _) = read(value, has_indexes, |index| indexes.push(index))?;
        let id = match id.try_into() {
            // The registry takes no larger number for an id.
            Ok(number) => ("ids", Some(i32::from_be_bytes(number)).filter(|it| *it >= 0)?.to_string()),
            Err(_) => ("guids", lakegate_formats::uuid_text(id)?),
        };
        Some(Self { id, indexes })
    }
}
