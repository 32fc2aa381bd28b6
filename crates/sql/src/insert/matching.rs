//! Which column of the target each selected column fills.

use lakegate::{
    Code, Error, Result, error,
    expressions::GENERATION_KEY,
    words::{counted, listed},
};
use lakegate_rules::{Field, Schema, fold, is_own_column};

use crate::{query::OutputColumn, script::ColumnMatching};

/// The name that each of `selected` is written under. The last `partition_values` of them are a partition's values.
pub fn target_names(
    matching: &ColumnMatching,
    selected: &[OutputColumn],
    partition_values: usize,
    target: &Schema,
) -> Result<Vec<String>> {
    let (free, partition) = selected.split_at(selected.len() - partition_values);
    let mut names = match matching {
        ColumnMatching::Listed(names) if names.len() == free.len() => names.clone(),
        ColumnMatching::Listed(names) => {
            let (listed, given) = (counted(names.len() as u64, "column"), free.len());
            return Err(error!(ColumnMismatch, "the statement lists {listed}, and its query gives {given}"));
        }
        ColumnMatching::ByName => free.iter().map(own_name).collect::<Result<_>>()?,
        ColumnMatching::ByPosition => by_position(free, partition, target)?,
    };
    names.extend(partition.iter().map(|column| column.name.clone()));
    let is_repeat = |(at, name): &(usize, &String)| names[..*at].iter().any(|earlier| fold(earlier) == fold(name));
    match names.iter().enumerate().find(is_repeat) {
        Some((_, name)) => {
            Err(error!(ColumnMismatch, "two columns would fill {name}; names match ignoring case", name))
        }
        None => Ok(names),
    }
}

/// Refuses a query that leaves a `NOT NULL` column of the target without a value.
pub fn check_filled(target: &Schema, is_given: impl Fn(&str) -> bool) -> Result<()> {
    let is_unfilled = |it: &&Field| !it.nullable && !it.metadata.contains_key(GENERATION_KEY) && !is_given(&it.name);
    let Some(field) = target.fields.iter().find(is_unfilled) else { return Ok(()) };
    Err(error!(SchemaViolation, "{name} is NOT NULL, and the query gives it no value", name = field.name))
}

fn own_name(column: &OutputColumn) -> Result<String> {
    match column.is_named {
        true => Ok(column.name.clone()),
        false => {
            Err(error!(ColumnMismatch, "{name} matches no column, and has no name for a new one", name = column.name)
                .with_hint("name it with AS, or list the columns after the table's name"))
        }
    }
}

fn by_position(selected: &[OutputColumn], partition: &[OutputColumn], target: &Schema) -> Result<Vec<String>> {
    let is_among = |columns: &[OutputColumn], field: &Field| {
        columns.iter().any(|it| it.is_named && fold(&it.name) == fold(&field.name))
    };
    // lakegate adds the rescue column by itself, so a statement that worked before the first rescue still does.
    let is_filled =
        |field: &&Field| !is_among(partition, field) && (!is_own_column(&field.name) || is_among(selected, field));
    let mut columns: Vec<_> = target.fields.iter().filter(is_filled).collect();
    if selected.len() < columns.len() {
        columns.retain(|field| !field.metadata.contains_key(GENERATION_KEY));
    }
    if selected.len() < columns.len() {
        let names: Vec<_> = columns.iter().map(|field| &field.name).collect();
        let given = counted(selected.len() as u64, "column");
        return Err(error!(
            ColumnMismatch,
            "the query gives {given}, and the table has {count}: {columns}",
            count = names.len(),
            columns = listed(&names)
        )
        .with_hint("list the columns to fill after the table's name, or say BY NAME"));
    }
    let target_name = |(position, column): (usize, &OutputColumn)| {
        let (place, namesake) = (columns.get(position), target.field(&column.name).filter(|_| column.is_named));
        match (place, namesake) {
            (_, Some(namesake)) if place.is_none_or(|place| place.name != namesake.name) => {
                let place = place.map_or("a new column", |place| &place.name);
                let message = format!(
                    "column {} of the query is named {}, but by position it fills {place}",
                    position + 1,
                    column.name
                );
                Err(Error::new(Code::ColumnMismatch, message).with_hint(
                    "put the columns in the table's order, or say BY NAME; if it is meant, rename it with AS",
                ))
            }
            (Some(place), _) => Ok(place.name.clone()),
            (None, _) => own_name(column),
        }
    };
    selected.iter().enumerate().map(target_name).collect()
}
