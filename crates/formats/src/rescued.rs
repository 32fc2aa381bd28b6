//! Moving rescued values into the columns that can now store them.

use arrow::{
    array::{Array, AsArray, RecordBatch},
    compute::concat_batches,
};
use indexmap::IndexMap;
use lakegate_rules::{
    DataType, ELEMENT, FieldPath, MAP_VALUE, NameRules, Policy, RESCUED_COLUMN, RequiredChange, RequiredChangeKind,
    Schema, Waiting,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    Nulls, Records, RowRenderer, ValidationError,
    revalidate::revalidate_json,
    validate::{PathStep, has_bytes_for_object, parse_value_key, tagged_json},
};

type Entries = IndexMap<String, Box<RawValue>>;

/// A row's JSON, opened only along the paths that get a value.
#[derive(Serialize)]
#[serde(untagged)]
enum Node {
    Closed(Box<RawValue>),
    Object(IndexMap<String, Node>),
    Array(Vec<Node>),
}

impl Node {
    fn null() -> Self {
        Self::Closed(RawValue::NULL.to_owned())
    }

    /// The place that `steps` lead to, with objects made on the way.
    fn place(&mut self, steps: &[PathStep]) -> Option<&mut Self> {
        let Some((step, rest)) = steps.split_first() else { return Some(self) };
        if let Self::Closed(json) = self {
            *self = match step {
                PathStep::Index(_) => {
                    let items: Vec<Box<RawValue>> = serde_json::from_str(json.get()).ok()?;
                    Self::Array(items.into_iter().map(Self::Closed).collect())
                }
                _ => {
                    let members: Option<Entries> = serde_json::from_str(json.get()).ok()?;
                    Self::Object(members.into_iter().flatten().map(|(key, value)| (key, Self::Closed(value))).collect())
                }
            };
        }
        match (self, step) {
            (Self::Array(items), PathStep::Index(index)) => items.get_mut(*index)?.place(rest),
            (Self::Object(members), PathStep::Field(key) | PathStep::Key(key)) => {
                members.entry(key.clone()).or_insert_with(Self::null).place(rest)
            }
            _ => None,
        }
    }
}

/// The steps to a rescued value's column, in the schema's spelling, and its type, if it has one now.
fn steps_to_column<'a>(key: &str, root: &'a DataType, names: &NameRules) -> Option<(Vec<PathStep>, &'a DataType)> {
    let (mut steps, mut current, mut names) = (parse_value_key(key)?, root, names.clone());
    for step in &mut steps {
        (current, names) = match (step, current) {
            (PathStep::Field(name), DataType::Struct(schema)) => {
                let field = schema.field(names.column_for(name)?).filter(|field| field.name != RESCUED_COLUMN)?;
                name.clone_from(&field.name);
                (&field.data_type, names.below(name).clone())
            }
            (PathStep::Index(_), DataType::Array { .. })
            | (PathStep::Key(_) | PathStep::Field(_), DataType::Map { .. }) => {
                current.item().map(|(segment, item)| (item, names.for_items(segment)))?
            }
            _ => return None,
        };
    }
    (!steps.is_empty()).then_some((steps, current))
}

fn spells(key: &str, steps: &[PathStep]) -> bool {
    !matches!(steps.last(), Some(PathStep::Field(name)) if !key.ends_with(&*lakegate_rules::quote_name(name)))
}

/// The batch's rows that have rescued values, counted by the changes to `schema` that those wait for.
pub fn rescued_waiting(batch: &RecordBatch, schema: &Schema) -> Waiting {
    let required_change = |(key, value): (String, Box<RawValue>)| {
        let segment = |step| match step {
            PathStep::Field(name) => name,
            PathStep::Index(_) => ELEMENT.to_owned(),
            PathStep::Key(_) => MAP_VALUE.to_owned(),
        };
        let path: FieldPath = parse_value_key(&key)?.into_iter().map(segment).collect();
        let kind = match schema.type_at(&path) {
            None => RequiredChangeKind::Column,
            Some(column) if column.is_number() && value.get().trim_matches('"').parse::<f64>().is_ok() => {
                RequiredChangeKind::WiderNumber
            }
            Some(_) => RequiredChangeKind::Text,
        };
        Some(RequiredChange { path: path.into(), kind })
    };
    let mut waiting = Waiting::default();
    let rescued = batch.column_by_name(RESCUED_COLUMN).and_then(|column| column.as_string_opt::<i32>());
    for json in rescued.into_iter().flatten() {
        let mut required_changes: Vec<_> = entries(json).into_iter().filter_map(required_change).collect();
        required_changes.sort_unstable();
        required_changes.dedup();
        waiting.add(&required_changes, 1);
    }
    waiting
}

/// The field that a rescued value's key leads to, under the policy's aliases. It need have no column.
fn rescued_path(key: &str, names: &NameRules) -> Option<FieldPath> {
    let mut names = names.clone();
    let segment = |step| {
        let segment = match &step {
            PathStep::Field(name) => names.column_for(name)?.to_owned(),
            PathStep::Index(_) => ELEMENT.to_owned(),
            PathStep::Key(_) => MAP_VALUE.to_owned(),
        };
        names = if let PathStep::Field(_) = step { names.below(&segment).clone() } else { names.for_items(&segment) };
        Some(segment)
    };
    parse_value_key(key)?.into_iter().map(segment).collect::<Option<FieldPath>>().filter(|path| !path.is_root())
}

/// The fields that a row's `_rescued_data` has values of.
pub fn rescued_paths(rescued: &str, names: &NameRules) -> Vec<FieldPath> {
    entries(Some(rescued)).keys().filter_map(|key| rescued_path(key, names)).collect()
}

/// A row's `_rescued_data` without the values at or inside these fields. It is none if no value is left.
pub fn without_rescued(rescued: &str, names: &NameRules, fields: &[FieldPath]) -> Option<String> {
    let is_inside =
        |path: FieldPath| fields.iter().any(|it| it.overlaps(&path) && it.segments().len() <= path.segments().len());
    let mut entries = entries(Some(rescued));
    let before = entries.len();
    entries.retain(|key, _| !rescued_path(key, names).is_some_and(is_inside));
    match entries.len() {
        left if left == before => Some(rescued.to_owned()),
        0 => None,
        _ => Some(serde_json::to_string(&entries).expect("entries are JSON")),
    }
}

/// A row's `_rescued_data`, with the values at or inside `field` from that of another row in place of its own.
pub fn with_rescued_from(
    own: Option<&str>,
    other: Option<&str>,
    names: &NameRules,
    field: &FieldPath,
) -> Option<String> {
    let own = own.and_then(|own| without_rescued(own, names, std::slice::from_ref(field)));
    let mut taken = entries(other);
    taken.retain(|key, _| rescued_path(key, names).is_some_and(|path| path.overlaps(field)));
    if taken.is_empty() {
        return own;
    }
    taken.extend(entries(own.as_deref()));
    Some(serde_json::to_string(&taken).expect("entries are JSON"))
}

fn entries(rescued: Option<&str>) -> Entries {
    rescued.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// The batch with every rescued value that is now valid in its column, and the number of rows that changed.
/// It is none if no value moves. A value never replaces one that is there.
pub fn move_rescued(
    batch: &RecordBatch,
    schema: &Schema,
    policy: &Policy,
) -> Result<Option<(RecordBatch, u64)>, ValidationError> {
    let Some(rescued_at) = schema.position(RESCUED_COLUMN) else { return Ok(None) };
    let Some(rescued) = batch.column(rescued_at).as_string_opt::<i32>() else { return Ok(None) };
    let (root, names) = (DataType::Struct(schema.clone()), NameRules::new(policy, &[]));
    let mut destinations = foldhash::HashMap::<String, Option<(Vec<PathStep>, &DataType)>>::default();
    let parsed: Vec<Entries> = rescued.iter().map(entries).collect();
    let had_entries: Vec<_> = parsed.iter().map(|entries| !entries.is_empty()).collect();
    for key in parsed.iter().flat_map(Entries::keys) {
        if !destinations.contains_key(key) {
            destinations.insert(key.clone(), steps_to_column(key, &root, &names));
        }
    }
    let column_of = |(steps, _): &(Vec<PathStep>, &DataType)| {
        if let PathStep::Field(name) = &steps[0] { schema.position(name) } else { None }
    };
    let mut touched: Vec<_> = destinations.values().flatten().filter_map(column_of).collect();
    if touched.is_empty() {
        return Ok(None);
    }
    touched.sort_unstable();
    touched.dedup();
    let narrow = batch.project(&touched)?;
    let (renderer, mut records) = (RowRenderer::new(&narrow, Nulls::Omitted), Records::default());
    // Rescued text may have been typed text as well as JSON's base64, so only tagged bytes move into a binary column.
    let columns = Schema::new(touched.iter().map(|&position| schema.fields[position].clone()).collect());
    let stored = DataType::Struct(columns.clone());
    for (row, (json, mut staying)) in rescued.iter().zip(parsed).enumerate() {
        let values = tagged_json(renderer.to_string(row), &stored);
        let mut record = Node::Closed(RawValue::from_string(values).expect("a rendered row is JSON"));
        let mut moved = false;
        // Of two spellings of one name, the column's own takes it, as in a write.
        for is_exact in [true, false] {
            staying.retain(|key, value| {
                let destination = destinations[key].as_ref().filter(|(steps, _)| is_exact == spells(key, steps));
                let destination = destination.filter(|(_, column)| !has_bytes_for_object(value.get(), column));
                let place = destination.and_then(|(steps, _)| record.place(steps));
                let free = place.filter(|place| matches!(place, Node::Closed(json) if json.get() == "null"));
                moved |= free.is_some();
                free.map(|place| *place = Node::Closed(value.clone())).is_none()
            });
        }
        let staying = match moved {
            true => (!staying.is_empty()).then(|| serde_json::to_string(&staying).expect("entries are JSON")),
            false => json.map(str::to_owned),
        };
        if let Some(place) = record.place(&[PathStep::Field(RESCUED_COLUMN.into())]) {
            *place = Node::Closed(serde_json::value::to_raw_value(&staying).expect("text is JSON"));
        }
        records.push_with(0, |bytes| serde_json::to_writer(bytes, &record).expect("a Vec takes any bytes"));
    }
    touched.push(rescued_at);
    let narrow_schema = Schema::new([columns.fields, vec![schema.fields[rescued_at].clone()]].concat());
    let revalidated = revalidate_json(records, &narrow_schema, policy)?.batch;
    // A value that breaks a rule of its column, such as a length, makes its whole row invalid. That row stays as it is.
    if revalidated.num_rows() != batch.num_rows() {
        return move_in_halves(batch, schema, policy);
    }
    let after = revalidated.column(touched.len() - 1).as_string::<i32>();
    let differs = |&row: &usize| {
        if after.is_null(row) {
            return had_entries[row];
        }
        let [before, after] = [rescued, after].map(|it| entries(it.is_valid(row).then(|| it.value(row))));
        before.len() != after.len() || before.keys().any(|key| !after.contains_key(key))
    };
    let changed = (0..batch.num_rows()).filter(differs).count() as u64;
    let mut columns = batch.columns().to_vec();
    touched.iter().zip(revalidated.columns()).for_each(|(&position, array)| columns[position] = array.clone());
    Ok(Some((RecordBatch::try_new(batch.schema(), columns)?, changed)).filter(|_| changed > 0))
}

fn move_in_halves(
    batch: &RecordBatch,
    schema: &Schema,
    policy: &Policy,
) -> Result<Option<(RecordBatch, u64)>, ValidationError> {
    let (rows, mut halves, mut changed) = (batch.num_rows(), Vec::new(), 0);
    if rows == 1 {
        return Ok(None);
    }
    for half in [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)] {
        let (half, rows) = move_rescued(&half, schema, policy)?.unwrap_or((half, 0));
        halves.push(half);
        changed += rows;
    }
    Ok(Some((concat_batches(batch.schema_ref(), &halves)?, changed)).filter(|_| changed > 0))
}
