//! Masking Arrow rows, column by column.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, RecordBatch, RecordBatchOptions, StringArray,
        StructArray,
    },
    compute::{cast, nullif},
    datatypes::{DataType, Field, FieldRef, Schema},
    error::ArrowError,
};
use lakegate_rules::{MAP_VALUE, MaskMethod, RESCUED_COLUMN};

use super::places::{Places, ROOT};
use crate::{RowRenderer, columns::decode_extensions};

type Masked<T> = Result<T, ArrowError>;
/// For each value, the mask of the map's key that it is under. It may be empty.
type ByKey<'m> = &'m [Option<MaskMethod>];

/// Each value as its JSON spells it, so that every format gives one hash.
fn texts(values: &ArrayRef) -> Masked<StringArray> {
    if values.data_type().is_string() || values.data_type().is_integer() {
        return Ok(cast(values, &DataType::Utf8)?.as_string().clone());
    }
    let (renderer, nulls) = (RowRenderer::of_column(values), values.logical_nulls());
    let text = |json: String| serde_json::from_str(&json).unwrap_or(json);
    Ok((0..values.len())
        .map(|row| nulls.as_ref().is_none_or(|it| it.is_valid(row)).then(|| text(renderer.to_string(row))))
        .collect())
}

fn with_type_of(field: &Field, values: &ArrayRef) -> FieldRef {
    let kept = Field::clone(field).with_nullable(true);
    Arc::new(if field.data_type() == values.data_type() {
        kept
    } else {
        Field::new(field.name(), values.data_type().clone(), true)
    })
}

fn for_items(by_key: ByKey<'_>, offsets: &[i32], count: usize) -> Vec<Option<MaskMethod>> {
    let mut items = vec![None; if by_key.is_empty() { 0 } else { count }];
    by_key
        .iter()
        .zip(offsets.windows(2))
        .for_each(|(method, ends)| items[ends[0] as usize..ends[1] as usize].fill(*method));
    items
}

impl Places {
    pub fn batch(&mut self, batch: &RecordBatch) -> Masked<RecordBatch> {
        self.forget_if_many();
        let batch = decode_extensions(batch)?;
        let (fields, columns) = self.fields(batch.schema_ref().fields(), batch.columns(), ROOT, &[])?;
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &rows)
    }

    fn fields(
        &mut self,
        fields: &[FieldRef],
        columns: &[ArrayRef],
        parent: usize,
        by_key: ByKey<'_>,
    ) -> Masked<(Vec<FieldRef>, Vec<ArrayRef>)> {
        let mut masked = Vec::new();
        for (field, values) in fields.iter().zip(columns) {
            let place = self.child(parent, field.name());
            let values = match parent == ROOT
                && field.name().eq_ignore_ascii_case(RESCUED_COLUMN)
                && values.data_type().is_string()
            {
                true => {
                    Some(Arc::new(StringArray::from_iter(texts(values)?.iter().map(|it| Some(self.rescued(it?))))) as _)
                }
                false => self.array(values, place, by_key)?,
            };
            masked.extend(values.map(|values| (with_type_of(field, &values), values)));
        }
        Ok(masked.into_iter().unzip())
    }

    /// None if all of it is dropped.
    fn array(&mut self, values: &ArrayRef, place: usize, by_key: ByKey<'_>) -> Masked<Option<ArrayRef>> {
        let (method, nulls, has_own) =
            (self.method(place), values.nulls().cloned(), by_key.iter().any(Option::is_some));
        Ok(Some(match values.data_type() {
            _ if method == Some(MaskMethod::Drop) => return Ok(None),
            _ if !self.reaches(place) && !has_own => values.clone(),
            DataType::Null => values.clone(),
            DataType::Struct(fields) => {
                let (kept, columns) = self.fields(fields, values.as_struct().columns(), place, by_key)?;
                if kept.is_empty() {
                    return Ok(None);
                }
                Arc::new(StructArray::try_new(kept.into(), columns, nulls)?)
            }
            DataType::List(item) => {
                let list = values.as_list::<i32>();
                let by_key = for_items(by_key, list.offsets(), list.values().len());
                let Some(items) = self.array(list.values(), place, &by_key)? else { return Ok(None) };
                Arc::new(ListArray::try_new(with_type_of(item, &items), list.offsets().clone(), items, nulls)?)
            }
            DataType::Map(..) => return self.map(values.as_map(), place, by_key),
            DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::ListView(item)
            | DataType::LargeListView(item) => {
                return self.array(&cast(values, &DataType::List(item.clone()))?, place, by_key);
            }
            DataType::Dictionary(_, plain) if method.is_some() || has_own || plain.is_nested() => {
                return self.array(&cast(values, plain)?, place, by_key);
            }
            DataType::RunEndEncoded(_, plain) => return self.array(&cast(values, plain.data_type())?, place, by_key),
            _ if method.is_none() && !has_own => values.clone(),
            // The other entries of the map keep their type, which has no room for a mask.
            plain if method.is_none() && !plain.is_string() => {
                nullif(values, &BooleanArray::from_iter(by_key.iter().map(|it| Some(it.is_some()))))?
            }
            _ => {
                let masked = |(row, text): (usize, Option<&str>)| match method.max(by_key.get(row).copied().flatten()) {
                    Some(MaskMethod::Drop) => None,
                    Some(method) => Some(self.masked(method, text?)),
                    None => text.map(String::from),
                };
                Arc::new(texts(values)?.iter().enumerate().map(masked).collect::<StringArray>())
            }
        }))
    }

    fn map(&mut self, map: &MapArray, place: usize, by_key: ByKey<'_>) -> Masked<Option<ArrayRef>> {
        let (names, mut by_key) = (texts(map.keys())?, for_items(by_key, map.offsets(), map.keys().len()));
        by_key.resize(names.len(), None);
        for (method, name) in by_key.iter_mut().zip(&names) {
            let own = self.child(place, name.unwrap_or_default());
            *method = self.method(own).max(*method);
        }
        let value = self.child(place, MAP_VALUE);
        let Some(values) = self.array(map.values(), value, &by_key)? else { return Ok(None) };
        let key = |name: &str| self.masked_key(place, name).unwrap_or_else(|| name.into());
        let is_masked = self.method(place).is_some() && map.key_type().is_string();
        let keys = if is_masked {
            Arc::new(StringArray::from_iter(names.iter().map(|name| name.map(key))))
        } else {
            map.keys().clone()
        };
        let fields = vec![
            Field::new("key", keys.data_type().clone(), false).into(),
            with_type_of(&map.entries().fields()[1], &values),
        ];
        let entries = StructArray::try_new(fields.into(), vec![keys, values], None)?;
        let field = Field::new("entries", entries.data_type().clone(), false);
        Ok(Some(Arc::new(MapArray::try_new(
            field.into(),
            map.offsets().clone(),
            entries,
            map.nulls().cloned(),
            false,
        )?)))
    }
}
