//! Moving rescued values into the columns that can now hold them.

use arrow::array::{Array, AsArray, RecordBatch};
use indexmap::IndexMap;
use lakegate_rules::{DataType, NameRules, Policy, RESCUED_COLUMN, Schema};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    FitError, Nulls, Records, RowRenderer,
    fit::{Step, parse_value_key},
    refit::refit_records,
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
    fn place(&mut self, steps: &[Step]) -> Option<&mut Self> {
        let Some((step, rest)) = steps.split_first() else { return Some(self) };
        if let Self::Closed(json) = self {
            *self = match step {
                Step::Index(_) => {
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
            (Self::Array(items), Step::Index(index)) => items.get_mut(*index)?.place(rest),
            (Self::Object(members), Step::Field(key) | Step::Key(key)) => {
                members.entry(key.clone()).or_insert_with(Self::null).place(rest)
            }
            _ => None,
        }
    }
}

/// The steps to a rescued value's column, in the schema's spelling, if it has one now.
fn steps_to_column(key: &str, root: &DataType, names: &NameRules) -> Option<Vec<Step>> {
    let (mut steps, mut current, mut names) = (parse_value_key(key)?, root, names.clone());
    for step in &mut steps {
        (current, names) = match (step, current) {
            (Step::Field(name), DataType::Struct(schema)) => {
                let field = schema.field(names.column_for(name)?).filter(|field| field.name != RESCUED_COLUMN)?;
                name.clone_from(&field.name);
                (&field.data_type, names.below(name).clone())
            }
            (Step::Index(_), DataType::Array { .. }) | (Step::Key(_), DataType::Map { .. }) => {
                current.item().map(|(segment, item)| (item, names.for_items(segment)))?
            }
            _ => return None,
        };
    }
    Some(steps).filter(|steps| !steps.is_empty())
}

fn entries(rescued: Option<&str>) -> Entries {
    rescued.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// The batch with every rescued value that now fits in its column, and the number of rows that changed.
/// It is none if no value moves. A value never replaces one that is there.
pub fn move_rescued(
    batch: &RecordBatch,
    schema: &Schema,
    policy: &Policy,
) -> Result<Option<(RecordBatch, u64)>, FitError> {
    let Some(rescued_at) = schema.position(RESCUED_COLUMN) else { return Ok(None) };
    let Some(rescued) = batch.column(rescued_at).as_string_opt::<i32>() else { return Ok(None) };
    let (root, names) = (DataType::Struct(schema.clone()), NameRules::new(policy, &[]));
    let mut routes = foldhash::HashMap::<String, Option<Vec<Step>>>::default();
    for key in rescued.iter().flat_map(|json| entries(json).into_keys()) {
        routes.entry(key).or_insert_with_key(|key| steps_to_column(key, &root, &names));
    }
    let column_of = |steps: &Vec<Step>| if let Step::Field(name) = &steps[0] { schema.position(name) } else { None };
    let mut touched: Vec<_> = routes.values().flatten().filter_map(column_of).collect();
    if touched.is_empty() {
        return Ok(None);
    }
    touched.sort_unstable();
    touched.dedup();
    let narrow = batch.project(&touched)?;
    let (renderer, mut records) = (RowRenderer::new(&narrow, Nulls::Omitted), Records::default());
    for (row, json) in rescued.iter().enumerate() {
        let mut record = Node::Closed(RawValue::from_string(renderer.to_string(row)).expect("a rendered row is JSON"));
        let (mut staying, mut moved) = (entries(json), false);
        staying.retain(|key, value| {
            let place = routes[key].as_ref().and_then(|steps| record.place(steps));
            let free = place.filter(|place| matches!(place, Node::Closed(json) if json.get() == "null"));
            moved |= free.is_some();
            free.map(|place| *place = Node::Closed(value.clone())).is_none()
        });
        let staying = match moved {
            true => (!staying.is_empty()).then(|| serde_json::to_string(&staying).expect("entries are JSON")),
            false => json.map(str::to_owned),
        };
        if let Some(place) = record.place(&[Step::Field(RESCUED_COLUMN.into())]) {
            *place = Node::Closed(serde_json::value::to_raw_value(&staying).expect("text is JSON"));
        }
        records.push_with(0, |bytes| serde_json::to_writer(bytes, &record).expect("a Vec takes any bytes"));
    }
    touched.push(rescued_at);
    let narrow_schema = Schema::new(touched.iter().map(|&position| schema.fields[position].clone()).collect());
    let refitted = refit_records(records, &narrow_schema, policy)?.batch;
    // A value that breaks a rule of its column, such as a length, holds its whole row. Such a batch stays as it is.
    if refitted.num_rows() != batch.num_rows() {
        return Ok(None);
    }
    let after = refitted.column(touched.len() - 1).as_string::<i32>();
    let differs = |&row: &usize| {
        let [before, after] = [rescued, after].map(|it| entries(it.is_valid(row).then(|| it.value(row))));
        before.len() != after.len() || before.keys().any(|key| !after.contains_key(key))
    };
    let changed = (0..batch.num_rows()).filter(differs).count() as u64;
    let mut columns = batch.columns().to_vec();
    touched.iter().zip(refitted.columns()).for_each(|(&position, array)| columns[position] = array.clone());
    Ok(Some((RecordBatch::try_new(batch.schema(), columns)?, changed)).filter(|_| changed > 0))
}
