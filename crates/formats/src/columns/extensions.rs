//! Arrow's extension types whose stored values are not the values that they stand for.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayData, AsArray, RecordBatch, RecordBatchOptions, StringArray, StructArray, make_array},
    compute::cast,
    datatypes::{DataType as Arrow, Field, FieldRef, Int64Type, Schema as ArrowSchema},
    error::ArrowError,
};
use serde_json::Value;

use super::{
    periods::Frequency,
    types::{child_fields, with_child_fields},
    with_children,
};

const PARAMETERS_KEY: &str = "ARROW:extension:metadata";
const BOOL8: &str = "arrow.bool8";
const PERIOD: &str = "pandas.period";
const INTERVAL: &str = "pandas.interval";

/// The batch with a period as its text, a `bool8` as a boolean, and an interval with the side on which it is closed.
pub fn decode_extensions(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let fields = batch.schema_ref().fields();
    if !fields.iter().any(needs_decoding) {
        return Ok(batch.clone());
    }
    let (fields, columns) = decode_all(fields, batch.columns().iter().map(Array::to_data))?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    let columns = columns.into_iter().map(make_array).collect();
    RecordBatch::try_new_with_options(Arc::new(ArrowSchema::new(fields)), columns, &options)
}

fn needs_decoding(field: &FieldRef) -> bool {
    matches!(field.extension_type_name(), Some(BOOL8 | PERIOD | INTERVAL))
        || child_fields(field.data_type()).iter().any(needs_decoding)
}

fn decode_all(
    fields: &[FieldRef],
    arrays: impl Iterator<Item = ArrayData>,
) -> Result<(Vec<FieldRef>, Vec<ArrayData>), ArrowError> {
    let decode_one = |(field, data): (&FieldRef, ArrayData)| {
        if !needs_decoding(field) {
            return Ok((field.clone(), data));
        }
        let data = decode(field, data)?;
        Ok((Arc::new(Field::new(field.name(), data.data_type().clone(), field.is_nullable())), data))
    };
    fields.iter().zip(arrays).map(decode_one).collect()
}

fn decode(field: &Field, data: ArrayData) -> Result<ArrayData, ArrowError> {
    let unreadable = |what: &str| ArrowError::ExternalError(format!("the column {} has {what}", field.name()).into());
    let parameter = |name: &str| {
        let parameters: Value = serde_json::from_str(field.metadata().get(PARAMETERS_KEY)?).ok()?;
        parameters[name].as_str().map(str::to_owned)
    };
    Ok(match (field.extension_type_name(), data.data_type()) {
        (Some(BOOL8), _) => cast(&make_array(data), &Arrow::Boolean)?.to_data(),
        (Some(PERIOD), _) => {
            let frequency = parameter("freq").as_deref().and_then(Frequency::parse);
            let frequency =
                frequency.ok_or_else(|| unreadable("periods of an unknown frequency; write them as text"))?;
            let text = |ordinal| frequency.text(ordinal).ok_or_else(|| unreadable("a period that no calendar has"));
            let ordinals = cast(&make_array(data), &Arrow::Int64)?;
            let texts = ordinals.as_primitive::<Int64Type>().iter().map(|ordinal| ordinal.map(text).transpose());
            texts.collect::<Result<StringArray, _>>()?.into_data()
        }
        (Some(INTERVAL), Arrow::Struct(_)) => {
            let closed = StringArray::from_iter(std::iter::repeat_n(parameter("closed"), data.len()));
            let (fields, mut columns, nulls) = StructArray::from(data).into_parts();
            let fields = fields.iter().cloned().chain([Arc::new(Field::new("closed", Arrow::Utf8, true))]);
            columns.push(Arc::new(closed));
            StructArray::try_new(fields.collect(), columns, nulls)?.into_data()
        }
        (_, nested) => {
            let (fields, children) = decode_all(child_fields(nested), data.child_data().iter().cloned())?;
            let decoded = with_child_fields(nested, fields);
            with_children(data, &decoded, children)?
        }
    })
}
