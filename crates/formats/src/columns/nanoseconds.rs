//! Counting the timestamps that lose digits when they become microseconds.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray},
    compute::cast,
    datatypes::{DataType as ArrowType, TimeUnit, TimestampNanosecondType},
    error::ArrowError,
};
use lakegate_rules::{Conversion, ELEMENT, FieldPath, MAP_VALUE};

use super::{list_item, reshape::used_items};
use crate::body::CountedConversion;

pub fn count_lost_nanoseconds(
    path: &FieldPath,
    array: &ArrayRef,
    counts: &mut Vec<CountedConversion>,
) -> Result<(), ArrowError> {
    let mut items = |segment, items: ArrayRef| count_lost_nanoseconds(&path.child(segment), &items, counts);
    match array.data_type() {
        ArrowType::Timestamp(TimeUnit::Nanosecond, _) => {
            let nanoseconds = array.as_primitive::<TimestampNanosecondType>().iter().flatten();
            let lost = nanoseconds.filter(|nanos| nanos % 1000 != 0).count() as u64;
            counts.extend((lost > 0).then(|| ((Arc::new(path.clone()), Conversion::Rounded), lost)));
        }
        ArrowType::Struct(fields) => {
            for (field, values) in fields.iter().zip(array.as_struct().columns()) {
                items(field.name(), values.clone())?;
            }
        }
        ArrowType::Map(..) => {
            let map = array.as_map();
            items(MAP_VALUE, used_items(map.values(), map.offsets()))?;
        }
        other
            if let Some(item) = list_item(other)
                && (item.data_type().is_nested() || item.data_type().is_temporal()) =>
        {
            let list = cast(array, &ArrowType::LargeList(item.clone()))?;
            let list = list.as_list::<i64>();
            items(ELEMENT, used_items(list.values(), list.offsets()))?;
        }
        ArrowType::Dictionary(_, values) if values.is_temporal() => {
            count_lost_nanoseconds(path, &cast(array, values)?, counts)?;
        }
        _ => {}
    }
    Ok(())
}
