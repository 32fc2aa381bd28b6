//! The versions of a key, and what becomes of them, as bytes for a bucket.

use super::{
    order::{Mark, Order},
    spill::Sorted,
};

/// A row of a table's file, or of a staged batch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowAddress {
    /// The file's or the batch's place in its list.
    pub part: u32,
    /// In a file, this counts the rows that a deletion vector has taken out.
    pub position: u64,
}

/// In the order in which the versions of one key are met.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A delete that an earlier commit remembered.
    Deleted,
    Stored,
    /// A row that the operation takes out, whatever its order.
    Removal,
    Upsert,
    Delete,
}

#[derive(Debug, Clone, Copy)]
pub struct Version<'a> {
    pub key: u128,
    pub kind: Kind,
    pub address: RowAddress,
    pub order: Order<'a>,
    /// JSON of [`Carried`](super::order::Carried), or nothing.
    pub carried: &'a str,
}

/// What a write does about one key.
#[derive(Debug, Clone, Copy)]
pub struct Effect<'a> {
    /// The row to write, or whose key to remember as deleted.
    pub row: Origin,
    pub is_delete: bool,
    /// The stored row that it updates.
    pub replaces: Option<RowAddress>,
    pub order: Order<'a>,
    /// JSON of its [`Fill`]s, or nothing.
    pub fills: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Origin {
    Staged(u32, u64),
    Stored(u32, u64),
}

/// A column whose value a row's own change did not carry.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Fill {
    pub column: String,
    /// The row to take it from, unless it stays as it is.
    pub from: Option<Origin>,
    /// The order of the change that gave it.
    pub order: Option<String>,
}

impl<'a> Version<'a> {
    pub fn origin(&self) -> Origin {
        let RowAddress { part, position } = self.address;
        if self.kind == Kind::Stored { Origin::Stored(part, position) } else { Origin::Staged(part, position) }
    }

    pub fn put(&self, records: &mut Sorted) {
        let out = &mut records.0[(self.key >> 120) as usize];
        out.extend_from_slice(&self.key.to_le_bytes());
        out.push(self.kind as u8);
        put_address(out, self.address);
        put_rest(out, &self.order, self.carried);
    }

    pub fn all_in(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let key = u128::from_le_bytes(take(&mut bytes)?);
            let [kind] = take(&mut bytes)?;
            let kind = [Kind::Deleted, Kind::Stored, Kind::Removal, Kind::Upsert, Kind::Delete][usize::from(kind)];
            let (address, (order, carried)) = (take_address(&mut bytes)?, take_rest(&mut bytes)?);
            Some(Self { key, kind, address, order, carried })
        })
    }
}

impl<'a> Effect<'a> {
    pub fn put(&self, out: &mut Vec<u8>) {
        let (Origin::Staged(part, position) | Origin::Stored(part, position)) = self.row;
        let flags = [matches!(self.row, Origin::Stored(..)), self.is_delete, self.replaces.is_some()];
        out.push(packed(flags));
        put_address(out, RowAddress { part, position });
        self.replaces.into_iter().for_each(|address| put_address(out, address));
        put_rest(out, &self.order, self.fills);
    }

    pub fn all_in(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let [is_stored, is_delete, is_update] = unpacked(take(&mut bytes)?);
            let RowAddress { part, position } = take_address(&mut bytes)?;
            let row = if is_stored { Origin::Stored(part, position) } else { Origin::Staged(part, position) };
            let replaces = if is_update { take_address(&mut bytes) } else { None };
            let (order, fills) = take_rest(&mut bytes)?;
            Some(Self { row, is_delete, replaces, order, fills })
        })
    }
}

fn packed<const N: usize>(flags: [bool; N]) -> u8 {
    flags.into_iter().rev().fold(0, |byte, flag| byte << 1 | u8::from(flag))
}

fn unpacked<const N: usize>([byte]: [u8; 1]) -> [bool; N] {
    std::array::from_fn(|bit| byte >> bit & 1 == 1)
}

fn put_address(out: &mut Vec<u8>, RowAddress { part, position }: RowAddress) {
    out.extend_from_slice(&part.to_le_bytes());
    out.extend_from_slice(&position.to_le_bytes());
}

fn put_rest(out: &mut Vec<u8>, &Order { sequence, position, arrival }: &Order<'_>, text: &str) {
    let inherited = [sequence.is_some_and(|it| it.is_inherited), position.is_some_and(|it| it.is_inherited)];
    out.push(packed([
        sequence.is_some(),
        position.is_some(),
        arrival > 0,
        !text.is_empty(),
        inherited[0],
        inherited[1],
    ]));
    position.into_iter().for_each(|position| out.extend_from_slice(&position.value.to_le_bytes()));
    if arrival > 0 {
        out.extend_from_slice(&arrival.to_le_bytes());
    }
    for bytes in sequence.map(|it| it.value).into_iter().chain((!text.is_empty()).then_some(text.as_bytes())) {
        out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        out.extend_from_slice(bytes);
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn take_address(bytes: &mut &[u8]) -> Option<RowAddress> {
    Some(RowAddress { part: u32::from_le_bytes(take(bytes)?), position: u64::from_le_bytes(take(bytes)?) })
}

fn take_rest<'a>(bytes: &mut &'a [u8]) -> Option<(Order<'a>, &'a str)> {
    let [has_sequence, has_position, has_arrival, has_text, inherits_sequence, inherits_position] =
        unpacked(take(bytes)?);
    let position = if has_position { take(bytes).map(u128::from_le_bytes) } else { None };
    let arrival = if has_arrival { u64::from_le_bytes(take(bytes)?) } else { 0 };
    let mut sized = |is_there: bool| {
        let length = u32::from_le_bytes(is_there.then(|| take(bytes))??);
        bytes.split_off(..length as usize)
    };
    let sequence = sized(has_sequence).map(|value| Mark { value, is_inherited: inherits_sequence });
    let position = position.map(|value| Mark { value, is_inherited: inherits_position });
    Some((Order { sequence, position, arrival }, str::from_utf8(sized(has_text).unwrap_or_default()).ok()?))
}
