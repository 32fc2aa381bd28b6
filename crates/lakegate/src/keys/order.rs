//! Which of two changes to one key is the newer.

use std::{cmp::Ordering, collections::BTreeMap, fmt::Write};

use lakegate_formats::changes::is_unordered;

/// The sequence decides, else the position in the source's log, else the arrival.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Order<'a> {
    /// The sequence columns, as bytes that sort as they do.
    pub sequence: Option<Mark<&'a [u8]>>,
    pub position: Option<Mark<u128>>,
    /// How many changes had been quarantined when this one arrived.
    pub arrival: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mark<T> {
    pub value: T,
    /// Whether the change had none, and took that of the row which it replaced. It is then only a lower bound.
    pub is_inherited: bool,
}

impl<T: Ord + Copy> Mark<T> {
    pub fn own(value: T) -> Self {
        Self { value, is_inherited: false }
    }

    /// None if these two do not settle it.
    fn is_newer(new: Option<Self>, old: Option<Self>) -> Option<bool> {
        match new?.value.cmp(&old?.value) {
            Ordering::Less => Some(false),
            Ordering::Greater if !old?.is_inherited => Some(true),
            _ => None,
        }
    }

    fn or_inherited(own: Option<Self>, old: Option<Self>) -> Option<Self> {
        own.or(old.map(|old| Self { is_inherited: true, ..old }))
    }
}

/// For each column whose value its change did not carry, the order of the change that gave the stored one, if any did.
pub type Carried = BTreeMap<String, Option<String>>;

impl<'a> Order<'a> {
    /// Whether this change takes the place of `old`, which was met before it.
    pub fn replaces(&self, old: &Self) -> bool {
        let is_comparable = |own: &Mark<u128>| old.position.is_none_or(|old| !is_unordered(own.value, old.value));
        Mark::is_newer(self.sequence, old.sequence)
            .or_else(|| Mark::is_newer(self.position.filter(is_comparable), old.position))
            .unwrap_or(self.arrival >= old.arrival)
    }

    /// The order of a key once this change has replaced `old`.
    pub fn over(self, old: Option<Self>) -> Self {
        let Some(old) = old else { return self };
        let sequence = Mark::or_inherited(self.sequence, old.sequence);
        Self { sequence, position: Mark::or_inherited(self.position, old.position), ..self }
    }

    /// The stored form, without the sequence: `ARRIVAL`, then `@POSITION` in hex, or `~POSITION` if it is inherited.
    pub fn write_to(&self, text: &mut String) {
        let _ = write!(text, "{}", self.arrival);
        if let Some(Mark { value, is_inherited }) = self.position {
            let _ = write!(text, "{}{value:x}", if is_inherited { '~' } else { '@' });
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write_to(&mut text);
        text
    }

    /// Reads that form, and the JSON of [`Carried`] that may follow a space. What another engine left there counts as
    /// the oldest order.
    pub fn parse(text: &str) -> (Self, &str) {
        let (order, carried) = text.split_once(' ').unwrap_or((text, ""));
        let (arrival, position) = order.split_at(order.find(['@', '~']).unwrap_or(order.len()));
        let value = position.get(1..).and_then(|digits| u128::from_str_radix(digits, 16).ok());
        let position = value.map(|value| Mark { value, is_inherited: position.starts_with('~') });
        (Self { sequence: None, position, arrival: arrival.parse().unwrap_or(0) }, carried)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(sequence: Option<&'static [u8]>, position: Option<u128>, arrival: u64) -> Order<'static> {
        Order { sequence: sequence.map(Mark::own), position: position.map(Mark::own), arrival }
    }

    #[test]
    fn the_sequence_decides_then_the_position_then_the_arrival() {
        let stored = order(Some(b"5"), Some(50), 5);
        for (change, replaces) in [
            (order(Some(b"6"), Some(1), 0), true),
            (order(Some(b"4"), Some(99), 9), false),
            (order(Some(b"5"), Some(51), 0), true),
            (order(None, Some(49), 9), false),
            (order(None, Some(50), 5), true),
            (order(None, None, 4), false),
        ] {
            assert_eq!(change.replaces(&stored), replaces, "{change:?}");
        }
    }

    #[test]
    fn an_inherited_position_keeps_out_older_positions_and_earlier_arrivals() {
        let deleted = order(None, None, 5).over(Some(order(None, Some(50), 0)));
        let replaces = |position, arrival| order(None, Some(position), arrival).replaces(&deleted);
        assert_eq!([replaces(49, 9), replaces(51, 4), replaces(51, 5)], [false, false, true]);
        assert_eq!(deleted.text(), "5~32");
        assert_eq!(Order::parse("5~32 {}"), (deleted, "{}"));
    }
}
