//! `from_json`. As in Spark, what does not fit its type is null.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, ListArray, MapArray, StringArray, StructArray},
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::{DataType, Field, FieldRef},
};
use chrono_tz::Tz;
use datafusion::{
    common::{ScalarValue, internal_err, plan_err},
    error::Result,
    logical_expr::{
        ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    },
};
use indexmap::IndexMap;
use lakegate_formats::{columns::arrow_type, compact};
use lakegate_rules::{parse_columns, parse_type};
use serde_json::value::RawValue;

use super::{casts::try_cast, json_path::as_text, udf::invoke};
use crate::spark::in_zone;

type Json<'a> = Option<&'a RawValue>;

#[derive(Debug, PartialEq, Eq, Hash)]
struct FromJson(Signature, Tz);

pub fn function(zone: Tz) -> ScalarUDF {
    ScalarUDF::new_from_impl(FromJson(Signature::exact(vec![DataType::Utf8; 2], Volatility::Immutable), zone))
}

impl ScalarUDFImpl for FromJson {
    fn name(&self) -> &str {
        "spark_from_json"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type is in an argument")
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let Some(Some(ScalarValue::Utf8(Some(ddl)))) = arguments.scalar_arguments.get(1) else {
            return plan_err!("from_json needs its schema as a string, such as 'id BIGINT, name STRING'");
        };
        let declared = parse_type(ddl).ok().filter(|it| !it.is_scalar());
        match declared.map_or_else(|| parse_columns(ddl).map(lakegate_rules::DataType::Struct), Ok) {
            Ok(declared) => Ok(Arc::new(Field::new(self.name(), in_zone(arrow_type(&declared), self.1), true))),
            Err(cause) => plan_err!("the schema of from_json: {cause}"),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        invoke(&call, |arguments, data_type| {
            let values = arguments[0].as_string::<i32>().iter().map(|text| {
                let json = serde_json::from_str::<&RawValue>(text.filter(|text| !text.trim().is_empty())?).ok();
                // Text that is no object gives a struct of nulls.
                match data_type {
                    DataType::Struct(_) => {
                        json.filter(|json| json.get().starts_with('{')).or_else(|| serde_json::from_str("{}").ok())
                    }
                    _ => json,
                }
            });
            column(&Vec::from_iter(values), data_type, true).map(|(values, _)| values)
        })
    }
}

/// The values, and for each whether it or a part of it did not fit.
fn column(values: &[Json<'_>], data_type: &DataType, is_root: bool) -> Result<(ArrayRef, Vec<bool>)> {
    let values = Vec::from_iter(values.iter().map(|json| json.filter(|json| json.get() != "null")));
    let array: ArrayRef = match data_type {
        DataType::Struct(fields) => {
            let objects: Vec<Option<HashMap<String, &RawValue>>> =
                values.iter().map(|json| serde_json::from_str((*json)?.get()).ok()).collect();
            let field = |field: &FieldRef| {
                let members = Vec::from_iter(objects.iter().map(|it| it.as_ref()?.get(field.name()).copied()));
                column(&members, field.data_type(), false).map(|(values, _)| values)
            };
            let (columns, nulls) =
                (fields.iter().map(field).collect::<Result<_>>()?, objects.iter().map(Option::is_some).collect());
            Arc::new(StructArray::try_new(fields.clone(), columns, Some(nulls))?)
        }
        DataType::List(item) => {
            let takes_object = is_root && matches!(item.data_type(), DataType::Struct(_));
            let lists = values.iter().map(|json| match *json {
                Some(json) if takes_object && json.get().starts_with('{') => Some(vec![json]),
                json => serde_json::from_str(json?.get()).ok(),
            });
            let (offsets, items, nulls) = items_of(&Vec::from_iter(lists), item.data_type())?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, Some(nulls))?)
        }
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            let maps: Vec<Option<IndexMap<String, &RawValue>>> =
                values.iter().map(|json| serde_json::from_str((*json)?.get()).ok()).collect();
            let lists = Vec::from_iter(maps.iter().map(|map| Some(map.as_ref()?.values().copied().collect())));
            let (offsets, items, nulls) = items_of(&lists, pair[1].data_type())?;
            let keys: ArrayRef =
                Arc::new(StringArray::from_iter_values(Vec::from_iter(maps.iter().flatten().flat_map(IndexMap::keys))));
            let entries = StructArray::try_new(pair.clone(), vec![keys, items], None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, Some(nulls), false)?)
        }
        scalar => {
            let texts: ArrayRef =
                Arc::new(StringArray::from_iter(values.iter().map(|json| text_for((*json)?, scalar))));
            try_cast(&texts, scalar)?
        }
    };
    let misfits = values.iter().enumerate().map(|(row, json)| json.is_some() && array.is_null(row)).collect();
    Ok((array, misfits))
}

/// An array or a map with an item that does not fit is null.
fn items_of(lists: &[Option<Vec<&RawValue>>], item: &DataType) -> Result<(OffsetBuffer<i32>, ArrayRef, NullBuffer)> {
    let offsets = OffsetBuffer::<i32>::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
    let (items, misfits) = column(&Vec::from_iter(lists.iter().flatten().flatten().copied().map(Some)), item, false)?;
    let fits = |(list, ends): (&Option<_>, &[i32])| {
        list.is_some() && !misfits[ends[0] as usize..ends[1] as usize].contains(&true)
    };
    let nulls = lists.iter().zip(offsets.windows(2)).map(fits).collect();
    Ok((offsets, items, nulls))
}

/// The text to cast, if JSON of this kind can be a value of the type.
fn text_for(json: &RawValue, data_type: &DataType) -> Option<String> {
    let (raw, text) = (json.get(), as_text(json)?);
    let (is_string, is_number) = (raw.starts_with('"'), raw.starts_with(|it: char| it == '-' || it.is_ascii_digit()));
    let is_integer = is_number && !raw.contains(['.', 'e', 'E']);
    let fits = match data_type {
        DataType::Utf8 if !is_string => return Some(compact(raw).into()),
        DataType::Utf8 => true,
        DataType::Boolean => ["true", "false"].contains(&raw),
        DataType::Timestamp(_, Some(_)) if is_integer => {
            return chrono::DateTime::from_timestamp_secs(raw.parse().ok()?).map(|time| time.to_rfc3339());
        }
        DataType::Date32 | DataType::Timestamp(..) => is_string,
        integer if integer.is_integer() => is_integer,
        float if float.is_floating() => is_number || ["NaN", "Infinity", "-Infinity"].contains(&text.as_str()),
        decimal => decimal.is_numeric() && (is_number || is_string),
    };
    fits.then_some(text)
}
