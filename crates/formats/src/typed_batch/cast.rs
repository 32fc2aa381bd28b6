//! Casting a whole batch, which is right only if no value needs a decision of its own.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, AsArray, Int64Array, MapArray, RecordBatch, StringArray, TimestampMicrosecondArray,
        UInt32Array,
    },
    compute::take,
    datatypes::{DataType as ArrowType, Schema as ArrowSchema},
    row::{RowConverter, SortField},
};
use chrono_tz::Tz;
use lakegate_rules::{DataType, Findings, Mismatch, Schema, reconcile};

use super::TypedBatch;
use crate::{
    columns::{is_uuid, reshape_to},
    validate::{
        Column, ColumnKind, CompiledDraft, FolderField, InputContext, LINEAGE_COLUMNS, Restriction, ValidationRules,
        Validator, fill_from_folders,
    },
};

/// The rows in the draft's schema, unless some value needs a decision of its own.
pub fn cast_whole(
    typed: &TypedBatch,
    input: InputContext<'_>,
    compiled: &mut CompiledDraft,
    rules: &ValidationRules,
) -> Option<(RecordBatch, Findings)> {
    compiled.mark_declared_present();
    let has_values = |&position: &usize| typed.batch.column(position).null_count() < typed.batch.num_rows();
    let positions: Vec<_> = (0..typed.batch.num_columns()).filter(has_values).collect();
    let sent = Schema::new(positions.iter().map(|&position| typed.schema.fields[position].clone()).collect());
    let declared = input.declared.map_or(&*typed.schema, |declared| &declared.schema);
    // The cast fails unless the bytes are UTF-8.
    let is_text = |it: &Mismatch| {
        (&it.declared, &it.column) == (&DataType::Binary, &DataType::String)
            && !sent.field_at(&it.path).is_some_and(is_uuid)
    };
    let needs_nothing = |wider: &Schema| {
        let needs = reconcile(wider, &sent);
        needs.changes.is_empty() && needs.mismatches.iter().all(is_text)
    };
    let needs_zone = rules.values.zone != Tz::UTC && sent.contains(&|it| *it == DataType::TimestampNtz);
    let claims_lineage = input.lineage && LINEAGE_COLUMNS.iter().any(|(name, _)| sent.field(name).is_some());
    let is_plain = needs_nothing(&compiled.schema)
        && (*declared == *typed.schema || needs_nothing(declared))
        && (rules.names.is_empty() || rules.names.translate(&sent) == sent)
        && !(needs_zone || claims_lineage)
        && !has_closed_column(&compiled.root, &sent);
    if !is_plain {
        return None;
    }
    let mut findings = Findings { read: typed.batch.num_rows() as u64, ..Findings::default() };
    typed.add_findings(&mut findings);
    let mut batch = typed.batch.project(&positions).ok()?;
    if !input.folders.is_empty() {
        let filled = with_folders(typed, input, batch, compiled, rules, &mut findings);
        compiled.root.truncate(0);
        batch = filled?;
    }
    batch = reshape_to(&batch, &compiled.unchecked_schema).ok()?;
    if input.lineage {
        batch = with_lineage(typed, input, batch, &compiled.schema, rules)?;
    }
    let stored = compiled.root.children.iter().filter(|column| column.is_stored());
    if stored.zip(batch.columns()).any(|(column, array)| needs_validator(column, array, None)) {
        return None;
    }
    compiled.root.collect_present(&mut findings.present);
    Some((batch, findings))
}

/// Validates the folders' values once and repeats them, unless one is invalid or requires a change.
fn with_folders(
    typed: &TypedBatch,
    input: InputContext<'_>,
    batch: RecordBatch,
    compiled: &mut CompiledDraft,
    rules: &ValidationRules,
    findings: &mut Findings,
) -> Option<RecordBatch> {
    let (root, mut validator) = (&mut compiled.root, Validator::new(rules, &compiled.draft, input.declared, false));
    let fields = FolderField::of(input, root);
    fill_from_folders(&fields, root, 0, &mut validator, &|_| false);
    let state = validator.state.take().unwrap_or_default();
    if !state.faults.is_empty() || !state.required.is_empty() {
        return None;
    }
    let (schema, mut arrays, rows) = batch.into_parts();
    state.conversions.into_iter().for_each(|key| *findings.conversions.entry(key).or_default() += rows as u64);
    let (mut columns, first_row) = (schema.fields().to_vec(), UInt32Array::from_value(0, rows));
    for index in fields.iter().filter_map(FolderField::column) {
        let column = &mut root.children[index];
        if column.buffer.len == 0 || !column.is_stored() || typed.schema.field(column.name()).is_some() {
            return None;
        }
        let field = compiled.arrow_schema.field_with_name(column.name()).ok()?;
        arrays.push(take(&column.take(1, field.data_type(), false).ok()?, &first_row, None).ok()?);
        columns.push(Arc::new(field.clone()));
    }
    RecordBatch::try_new(Arc::new(ArrowSchema::new(columns)), arrays).ok()
}

fn with_lineage(
    typed: &TypedBatch,
    input: InputContext<'_>,
    batch: RecordBatch,
    schema: &Schema,
    rules: &ValidationRules,
) -> Option<RecordBatch> {
    let (arrow_schema, mut arrays, rows) = batch.into_parts();
    let values: [ArrayRef; 3] = [
        Arc::new(StringArray::from_iter_values(std::iter::repeat_n(&**input.source, rows))),
        Arc::new(Int64Array::from_iter_values((typed.first_line as i64..).take(rows))),
        Arc::new(TimestampMicrosecondArray::from_value(rules.now_micros, rows).with_timezone("UTC")),
    ];
    for ((name, _), array) in LINEAGE_COLUMNS.iter().zip(values) {
        arrays[schema.position(name)?] = array;
    }
    RecordBatch::try_new(arrow_schema, arrays).ok()
}

/// Whether a column that the writer sends is closed to it, as one outside its own declared schema is.
fn has_closed_column(root: &Column, sent: &Schema) -> bool {
    let column = |name: &str| root.position(name).map(|index| &root.children[index]);
    let is_closed =
        |column: &Column| matches!(column.restriction, Restriction::Undeclared | Restriction::Mismatched(_));
    sent.fields.iter().any(|field| column(&field.name).is_none_or(is_closed))
}

/// Whether some value breaks NOT NULL or a length, or is an empty partition value. It may say so of one that does not.
fn needs_validator(column: &Column, array: &ArrayRef, parent: Option<&dyn Array>) -> bool {
    let is_forbidden = |row| array.is_null(row) && parent.is_none_or(|parent| parent.is_valid(row));
    if !column.nullable && array.null_count() > 0 && (0..array.len()).any(is_forbidden) {
        return true;
    }
    match (&column.kind, array.data_type()) {
        (ColumnKind::Scalar(scalar), ArrowType::Utf8) if scalar.max_chars.is_some() || column.empty_is_null => {
            let is_long = |text: &str| scalar.max_chars.is_some_and(|most| text.chars().count() > most);
            array
                .as_string::<i32>()
                .iter()
                .flatten()
                .any(|text| is_long(text) || (column.empty_is_null && text.is_empty()))
        }
        (_, ArrowType::Binary) => {
            column.empty_is_null && array.as_binary::<i32>().iter().flatten().any(<[u8]>::is_empty)
        }
        (_, ArrowType::Struct(_)) => {
            let stored = column.children.iter().filter(|child| child.is_stored());
            stored.zip(array.as_struct().columns()).any(|(child, values)| needs_validator(child, values, Some(array)))
        }
        (_, ArrowType::List(_)) => needs_validator(&column.children[0], array.as_list::<i32>().values(), None),
        // Where there are rules for names, any key may be ignored.
        (_, ArrowType::Map(..)) if !column.names.is_empty() || repeats_a_key(array.as_map()) => true,
        (_, ArrowType::Map(..)) => needs_validator(&column.children[1], array.as_map().values(), None),
        _ => false,
    }
}

fn repeats_a_key(map: &MapArray) -> bool {
    let converter = RowConverter::new(vec![SortField::new(map.key_type().clone())]);
    let Ok(keys) = converter.and_then(|converter| converter.convert_columns(&[map.keys().clone()])) else {
        return true;
    };
    let mut seen = foldhash::HashSet::default();
    map.offsets().windows(2).any(|ends| {
        seen.clear();
        !(ends[0]..ends[1]).all(|entry| seen.insert(keys.row(entry as usize)))
    })
}
