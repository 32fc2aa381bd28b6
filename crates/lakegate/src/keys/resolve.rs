//! Decides, for one key at a time, which version counts.

use lakegate_formats::changes::is_unordered;
use lakegate_rules::NameRules;

use super::{
    order::{Carried, Mark, Order},
    versions::{Effect, Fill, Kind, RowAddress, Version},
};

/// A truncate, which every change must come after.
#[derive(Debug, Clone, Copy)]
pub struct Floor {
    pub position: Option<u128>,
    pub arrival: u64,
    /// The first change of this write that follows it. None if an earlier write had it.
    pub before: Option<RowAddress>,
}

impl Floor {
    pub fn order(&self) -> Order<'static> {
        Order { sequence: None, position: self.position.map(Mark::own), arrival: self.arrival }
    }

    fn is_below(&self, change: &Version<'_>) -> bool {
        match self.position.zip(change.order.position) {
            Some((floor, own)) if !is_unordered(own.value, floor) => own.value > floor,
            _ if change.kind == Kind::Deleted => true,
            _ => (change.order.arrival, Some(change.address)) >= (self.arrival, self.before),
        }
    }
}

pub struct Resolver<'a> {
    pub floors: &'a [Floor],
    pub names: NameRules,
    /// Set for a statement, whose rows count whatever their order, and must not meet another row's key.
    pub is_statement: bool,
}

/// What becomes of one key.
pub struct Resolved<'a, 'v> {
    /// The rows that the table has for it. Only another engine leaves more than one.
    pub stored: &'v [Version<'a>],
    /// The version that takes their place, and the key's order then. None if they stay.
    pub winner: Option<(&'v Version<'a>, Order<'a>)>,
    pub fills: Vec<Fill>,
    /// Whether a statement gives the key to a second row.
    pub is_duplicate: bool,
}

impl<'a> Resolved<'a, '_> {
    pub fn effect<'f>(&self, fills: &'f str) -> Option<Effect<'f>>
    where
        'a: 'f,
    {
        let (winner, order) = self.winner?;
        let is_delete = matches!(winner.kind, Kind::Removal | Kind::Delete);
        let replaces = self.stored.first().filter(|_| !is_delete).map(|row| row.address);
        Some(Effect { row: winner.origin(), is_delete, replaces, order, fills })
    }
}

/// Puts the versions of each key together: deletes, then rows, then changes in the order of their input.
pub fn sort(versions: &mut [Version<'_>]) {
    versions.sort_unstable_by_key(|version| (version.key, version.kind.min(Kind::Upsert), version.address));
}

impl Resolver<'_> {
    /// `versions` are those of one key, sorted.
    pub fn resolve<'a, 'v>(&self, versions: &'v [Version<'a>]) -> Resolved<'a, 'v> {
        let (earlier, changes) = versions.split_at(versions.partition_point(|it| it.kind < Kind::Removal));
        let stored = &earlier[earlier.partition_point(|it| it.kind == Kind::Deleted)..];
        let counts = |it: &&Version<'_>| {
            matches!(it.kind, Kind::Stored | Kind::Removal) || self.floors.iter().all(|floor| floor.is_below(it))
        };
        let mut current = earlier.iter().filter(counts).fold(None, |old, version| Some(version.order.over(old)));
        let mut winner = None::<&Version<'_>>;
        for change in changes.iter().filter(counts) {
            let is_forced =
                self.is_statement || change.kind == Kind::Removal || winner.is_some_and(|it| it.kind == Kind::Removal);
            if is_forced || current.is_none_or(|current| change.order.replaces(&current)) {
                (current, winner) = (Some(change.order.over(current)), Some(change));
            }
        }
        let count = |kind| changes.iter().filter(|change| change.kind == kind).count();
        let is_duplicate = self.is_statement
            && count(Kind::Upsert) > 0
            && stored.len() + count(Kind::Upsert) > count(Kind::Removal) + 1;
        let row = winner.or(stored.last().filter(|_| !changes.is_empty()));
        let fills = row
            .map_or_else(Vec::new, |row| fills(row, &self.names, stored.iter().chain(changes.iter().filter(counts))));
        // A change that is too old to count can still have a value that the stored row is waiting for.
        let winner = winner.or(row.filter(|_| fills.iter().any(|fill| fill.from.is_some())));
        Resolved { stored, winner: winner.zip(current), fills, is_duplicate }
    }
}

/// A stored row may name a column as it was before a rename, which an alias then leads from.
fn carried(version: &Version<'_>, names: &NameRules) -> Carried {
    if version.carried.is_empty() {
        return Carried::new();
    }
    let carried: Carried = serde_json::from_str(version.carried).unwrap_or_default();
    carried.into_iter().map(|(name, order)| (names.column_for(&name).unwrap_or(&name).to_owned(), order)).collect()
}

/// For each column that `row`'s change left out, the newest value among the key's versions.
fn fills<'a: 'v, 'v>(
    row: &Version<'a>,
    names: &NameRules,
    versions: impl Iterator<Item = &'v Version<'a>> + Clone,
) -> Vec<Fill> {
    let fill = |(column, order): (String, Option<String>)| {
        let mut fill = Fill { column, from: None, order };
        for other in versions.clone().filter(|it| matches!(it.kind, Kind::Stored | Kind::Upsert)) {
            let Some(order) = carried(other, names).remove(&fill.column).unwrap_or_else(|| Some(other.order.text()))
            else {
                continue;
            };
            let is_newer = |known: &String| *known != order && Order::parse(&order).0.replaces(&Order::parse(known).0);
            let is_same_write = fill.from.is_some() && fill.order.as_ref() == Some(&order);
            if fill.order.as_ref().is_none_or(is_newer) || is_same_write {
                (fill.from, fill.order) = (Some(other.origin()), Some(order));
            }
        }
        fill
    };
    carried(row, names).into_iter().map(fill).collect()
}
