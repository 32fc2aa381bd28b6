//! What input showed of fields that a schema lacks or cannot store.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Evidence, fold};

/// The kinds of value seen at one path, and below it. The default has seen only null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub scalars: Evidence,
    /// By folded name, with the first spelling, in order of first appearance. Set once an object is seen.
    pub fields: Option<IndexMap<String, (String, Shape), foldhash::fast::RandomState>>,
    /// An array's elements or a map's values. Set once an array is seen.
    pub item: Option<Box<Shape>>,
}

impl Shape {
    pub fn of(scalars: Evidence) -> Self {
        Self { scalars, ..Self::default() }
    }

    pub fn field_mut(&mut self, name: &str) -> &mut Shape {
        let fields = self.fields.get_or_insert_default();
        let folded = fold(name);
        let index = fields
            .get_index_of(folded.as_ref())
            .unwrap_or_else(|| fields.insert_full(folded.into_owned(), (name.to_owned(), Shape::default())).0);
        &mut fields[index].1
    }

    pub fn item_mut(&mut self) -> &mut Shape {
        self.item.get_or_insert_default()
    }

    fn named_fields(&self) -> impl Iterator<Item = &(String, Shape)> {
        self.fields.iter().flat_map(IndexMap::values)
    }

    pub fn has_containers(&self) -> bool {
        self.fields.is_some() || self.item.is_some()
    }

    /// Whether it has only `null`, `[]` and `{}`, at any depth, and so names no type.
    pub fn is_untyped(&self) -> bool {
        self.scalars.is_empty()
            && self.item.as_deref().is_none_or(Self::is_untyped)
            && self.named_fields().all(|(_, field)| field.is_untyped())
    }

    /// Whether more than one of scalars, objects and arrays were seen here.
    pub fn is_mixed(&self) -> bool {
        u8::from(self.scalars.has_values()) + u8::from(self.fields.is_some()) + u8::from(self.item.is_some()) > 1
    }

    /// Whether the untyped `other` shows nothing that this has not.
    pub fn covers(&self, other: &Shape) -> bool {
        let covers_fields = |theirs: &IndexMap<String, (String, Shape), _>| {
            self.fields.as_ref().is_some_and(|ours| {
                theirs.iter().all(|(name, (_, field))| ours.get(name).is_some_and(|(_, known)| known.covers(field)))
            })
        };
        other.fields.as_ref().is_none_or(covers_fields)
            && other.item.as_ref().is_none_or(|item| self.item.as_ref().is_some_and(|known| known.covers(item)))
    }

    pub fn merge(&mut self, other: Shape) {
        self.merge_within(other, &mut { usize::MAX });
    }

    /// Merges `other`, taking at most `room` more field names.
    pub fn merge_within(&mut self, other: Shape, room: &mut usize) {
        self.scalars = self.scalars.with(other.scalars);
        if let Some(item) = other.item {
            self.item_mut().merge_within(*item, room);
        }
        let Some(theirs) = other.fields else { return };
        let ours = self.fields.get_or_insert_default();
        for (folded, (name, field)) in theirs {
            if !ours.contains_key(&folded) {
                let Some(left) = room.checked_sub(1) else { continue };
                *room = left;
            }
            ours.entry(folded).or_insert_with(|| (name, Shape::default())).1.merge_within(field, room);
        }
    }
}
