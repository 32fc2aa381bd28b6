//! Takes nested arrays apart into Parquet's leaves, each with its definition and repetition levels.

use std::rc::Rc;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array},
    buffer::{BooleanBuffer, OffsetBuffer},
    compute::{filter, take},
    datatypes::{DataType, Field, Fields, Int32Type},
};
use parquet::errors::{ParquetError, Result};

use super::packing::{write_hybrid, write_run};

/// The definition level of a slot that has met no null and no empty list so far.
const DEFINED: u16 = u16::MAX;

/// The levels down to one array. A *slot* is an entry of them: a row of the array, or a list above it that has no items.
#[derive(Clone, Default)]
pub(crate) struct Levels {
    pub(super) slots: usize,
    /// None if every slot is [`DEFINED`].
    definition: Option<Rc<Vec<u16>>>,
    /// The highest definition level so far.
    depth: u16,
    /// The array's rows whose slots are defined. None if all are.
    defined_rows: Option<BooleanBuffer>,
    list: Option<Rc<List>>,
}

/// What all the leaves in a list's items share.
struct List {
    depth: u16,
    repetition: Vec<u16>,
    encoded_repetition: Vec<u8>,
    slot_of_item: Vec<u32>,
}

type Take<'a> = dyn FnMut(&Levels, &dyn Array) -> Result<()> + 'a;

/// Gives each leaf's levels and its values that are not null, in Parquet's order. `fields` say what may be null.
pub(crate) fn each_leaf(fields: &Fields, batch: &RecordBatch, take: &mut Take<'_>) -> Result<()> {
    Levels { slots: batch.num_rows(), ..Levels::default() }.visit_all(fields, batch.columns(), take)
}

impl Levels {
    pub(super) fn write(&self, repetition: &mut Vec<u8>, definition: &mut Vec<u8>) {
        self.list.iter().for_each(|list| repetition.extend_from_slice(&list.encoded_repetition));
        match &self.definition {
            _ if self.depth == 0 => {}
            Some(levels) => write_hybrid(levels, self.depth, definition),
            None => write_run(self.depth, self.slots, self.depth, definition),
        }
    }

    fn visit_all(&self, fields: &Fields, arrays: &[ArrayRef], take: &mut Take<'_>) -> Result<()> {
        fields.iter().zip(arrays).try_for_each(|(field, array)| self.visit(field, array, take))
    }

    fn visit(&self, field: &Field, array: &dyn Array, take: &mut Take<'_>) -> Result<()> {
        let own = self.with_nulls_of(field, array)?;
        match field.data_type() {
            DataType::Struct(fields) => own.visit_all(fields, array.as_struct().columns(), take),
            DataType::List(item) => {
                let list = array.as_list::<i32>();
                own.visit_items(item, list.offsets(), list.values(), take)
            }
            DataType::Map(entry, _) => own.visit_items(entry, array.as_map().offsets(), array.as_map().entries(), take),
            _ => take(&own, &own.defined_values(array)?),
        }
    }

    fn with_nulls_of(&self, field: &Field, array: &dyn Array) -> Result<Self> {
        let mut own = Self { depth: self.depth + u16::from(field.is_nullable()), ..self.clone() };
        let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(own) };
        let rows = self.defined_rows.as_ref().map_or_else(|| nulls.inner().clone(), |rows| rows & nulls.inner());
        if self.defined_rows.as_ref() == Some(&rows) {
            return Ok(own);
        } else if !field.is_nullable() {
            return Err(ParquetError::General(format!("{} is NOT NULL and has a null", field.name())));
        }
        let mut levels = match &self.definition {
            Some(levels) => levels.iter().map(|level| self.depth.min(*level)).collect(),
            None => vec![self.depth; self.slots],
        };
        match &self.list {
            Some(list) => rows.set_indices().for_each(|row| levels[list.slot_of_item[row] as usize] = DEFINED),
            None => rows.set_indices().for_each(|row| levels[row] = DEFINED),
        }
        (own.definition, own.defined_rows) = (Some(levels.into()), Some(rows));
        Ok(own)
    }

    fn defined_values(&self, array: &dyn Array) -> Result<ArrayRef> {
        Ok(match (array.as_run_opt::<Int32Type>(), &self.defined_rows) {
            (Some(runs), rows) => {
                let run_of = |row| runs.get_physical_index(row) as u32;
                let indices: UInt32Array = match rows {
                    Some(rows) => rows.set_indices().map(run_of).collect(),
                    None => (0..runs.len()).map(run_of).collect(),
                };
                take(runs.values(), &indices, None)?
            }
            (None, Some(rows)) => filter(array, &BooleanArray::new(rows.clone(), None))?,
            (None, None) => array.slice(0, array.len()),
        })
    }

    fn visit_items(
        &self,
        item: &Field,
        offsets: &OffsetBuffer<i32>,
        items: &dyn Array,
        take: &mut Take<'_>,
    ) -> Result<()> {
        let first = offsets[0] as usize;
        let mut items = items.slice(first, offsets[offsets.len() - 1] as usize - first);
        let mut lengths: Vec<usize> = offsets.lengths().collect();
        // Arrow lets a null list keep items.
        if let Some(rows) = self.defined_rows.as_ref().filter(|rows| (!*rows).set_indices().any(|row| lengths[row] > 0))
        {
            let kept = rows.iter().zip(&lengths).flat_map(|(is_kept, &length)| std::iter::repeat_n(is_kept, length));
            items = filter(&items, &BooleanArray::new(kept.collect(), None))?;
            (!rows).set_indices().for_each(|row| lengths[row] = 0);
        }
        if let Some(outer) = &self.list {
            let by_row = std::mem::replace(&mut lengths, vec![0; self.slots]);
            outer.slot_of_item.iter().zip(by_row).for_each(|(&slot, length)| lengths[slot as usize] = length);
        }
        self.of_items(&lengths).visit(item, &items, take)
    }

    /// `lengths` has each slot's number of items.
    fn of_items(&self, lengths: &[usize]) -> Self {
        let slots = lengths.iter().map(|length| length.max(&1)).sum();
        let depth = self.list.as_ref().map_or(1, |outer| outer.depth + 1);
        let (mut definition, mut repetition, mut at) = (vec![DEFINED; slots], vec![depth; slots], 0);
        for (slot, &length) in lengths.iter().enumerate() {
            let level = self.definition.as_ref().map_or(self.depth, |levels| levels[slot].min(self.depth));
            definition[at] = if length > 0 { DEFINED } else { level };
            repetition[at] = self.list.as_ref().map_or(0, |outer| outer.repetition[slot]);
            at += length.max(1);
        }
        // Lengths are hard to predict, so this loop has no branch.
        let (mut slot_of_item, mut items) = (vec![0; slots], 0);
        for (slot, level) in definition.iter().enumerate() {
            slot_of_item[items] = slot as u32;
            items += usize::from(*level == DEFINED);
        }
        slot_of_item.truncate(items);
        let mut encoded_repetition = Vec::new();
        write_hybrid(&repetition, depth, &mut encoded_repetition);
        Self {
            slots,
            definition: (items < slots).then(|| definition.into()),
            depth: self.depth + 1,
            defined_rows: None,
            list: Some(List { depth, repetition, encoded_repetition, slot_of_item }.into()),
        }
    }
}
