//! Arrow batches from the buffers that Java has filled in Arrow's layout.

use std::sync::Arc;

use arrow::{
    array::{ArrayData, RecordBatch, RecordBatchOptions, make_array},
    buffer::Buffer,
    datatypes::{DataType, Field, Fields, Schema, SchemaRef},
    error::ArrowError,
};

fn incomplete() -> ArrowError {
    ArrowError::InvalidArgumentError("the columns are incomplete".into())
}

/// Each field is three strings: its name, its type, and how many of the following fields are its children.
pub fn schema(described: &[String]) -> Result<Schema, ArrowError> {
    let (mut rest, mut fields) = (described.as_chunks().0, Vec::new());
    while !rest.is_empty() {
        fields.push(field(&mut rest)?);
    }
    Ok(Schema::new(fields))
}

fn field(rest: &mut &[[String; 3]]) -> Result<Field, ArrowError> {
    let [name, kind, count] = rest.split_off_first().ok_or_else(incomplete)?;
    let count: usize = count.parse().map_err(|_| incomplete())?;
    let children = (0..count).map(|_| field(rest)).collect::<Result<Vec<_>, _>>()?;
    let data_type = match (kind.as_str(), &children[..]) {
        ("Struct", _) => DataType::Struct(children.into()),
        ("List", [item]) => DataType::List(Arc::new(item.clone())),
        ("Map", [key, value]) => {
            let entry = Fields::from(vec![key.clone().with_nullable(false), value.clone()]);
            DataType::Map(Arc::new(Field::new("entries", DataType::Struct(entry), false)), false)
        }
        (scalar, _) => scalar.parse()?,
    };
    Ok(Field::new(name, data_type, true))
}

/// The buffers come field by field, each field's validity first and its children last. All are validated.
pub fn batch(schema: &SchemaRef, rows: usize, buffers: Vec<Buffer>) -> Result<RecordBatch, ArrowError> {
    let mut buffers = buffers.into_iter();
    let columns = schema.fields().iter().map(|field| array(field.data_type(), rows, &mut buffers).map(make_array));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)
}

fn array(
    data_type: &DataType,
    rows: usize,
    buffers: &mut impl Iterator<Item = Buffer>,
) -> Result<ArrayData, ArrowError> {
    let own_count = match data_type {
        DataType::Struct(_) => 0,
        DataType::Utf8 | DataType::Binary => 2,
        _ => 1,
    };
    let (validity, own) = (buffers.next().ok_or_else(incomplete)?, Vec::from_iter(buffers.by_ref().take(own_count)));
    let items = || {
        let last_offset = own.first().and_then(|offsets| offsets.last_chunk()).ok_or_else(incomplete)?;
        Ok::<_, ArrowError>(u32::from_le_bytes(*last_offset) as usize)
    };
    let mut children = |fields: &Fields, rows| {
        fields.iter().map(|field| array(field.data_type(), rows, buffers)).collect::<Result<Vec<_>, _>>()
    };
    let children = match data_type {
        DataType::Struct(fields) => children(fields, rows)?,
        DataType::List(item) => children(&[item.clone()].into(), items()?)?,
        DataType::Map(entries, _) if let DataType::Struct(entry) = entries.data_type() => {
            let builder = ArrayData::builder(entries.data_type().clone()).len(items()?);
            vec![builder.child_data(children(entry, items()?)?).build()?]
        }
        _ => Vec::new(),
    };
    let builder = ArrayData::builder(data_type.clone()).len(rows).null_bit_buffer(Some(validity));
    builder.buffers(own).child_data(children).align_buffers(true).build()
}
