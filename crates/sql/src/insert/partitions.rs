//! A dynamic partition overwrite, which replaces only the partitions that get rows.

use std::collections::BTreeMap;

use arrow::{array::AsArray, datatypes::DataType as Arrow};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use lakegate::{Code, Error, Result, error};
use lakegate_delta::Metadata;
use lakegate_rules::{DataType, fold, quote_string, type_ddl};

use super::{TargetProjection, quoted};
use crate::{errors::from_datafusion, query::PlannedQuery, spark::native::casts::cast};

const MOST_PARTITIONS: usize = 10_000;

/// A predicate for the partitions that the query has rows for. If a second run of it gives a row outside them, the
/// write is refused.
pub fn written_partitions(planned: &PlannedQuery, projection: &TargetProjection, table: &Metadata) -> Result<String> {
    let mut columns = Vec::new();
    for field in table.partition_columns.iter().filter_map(|name| table.schema.field(name)) {
        let at = projection.labels.fields().iter().position(|it| fold(it.name()) == fold(&field.name));
        let unfilled = || {
            error!(
                UnsupportedSql,
                "a dynamic partition overwrite needs a value for {name} from the query",
                name = field.name
            )
        };
        columns.push((field, Expr::from(projection.plan.schema().qualified_field(at.ok_or_else(unfilled)?))));
    }
    let plan =
        LogicalPlanBuilder::from(projection.plan.clone()).project(columns.iter().map(|(_, value)| value.clone()));
    let plan =
        plan.and_then(|it| it.distinct()?.limit(0, Some(MOST_PARTITIONS + 1))?.build()).map_err(from_datafusion)?;

    // By the values of all columns but the last, the values of the last.
    let (mut groups, mut count) = (BTreeMap::<Vec<String>, Vec<String>>::new(), 0);
    for batch in planned.batches(&plan)? {
        let texts = batch?.columns().iter().map(|values| cast(values, &Arrow::Utf8)).collect::<Result<Vec<_>, _>>();
        let texts = texts.map_err(Error::coded(Code::QueryFailed))?;
        for row in 0..texts[0].len() {
            let mut values: Vec<_> = (texts.iter().zip(&columns))
                .map(|(texts, (field, _))| {
                    literal(texts.is_valid(row).then(|| texts.as_string::<i32>().value(row)), &field.data_type)
                })
                .collect();
            let last = values.pop();
            groups.entry(values).or_default().extend(last);
            count += 1;
        }
    }
    if count > MOST_PARTITIONS {
        return Err(error!(
            InvalidPartitioning,
            "a dynamic partition overwrite takes at most {MOST_PARTITIONS} partitions"
        )
        .with_hint("say INSERT INTO … REPLACE WHERE"));
    }
    let names: Vec<_> = columns.iter().map(|(field, _)| quoted(&field.name)).collect();
    let group = |(first, mut last): (Vec<String>, Vec<String>)| {
        let name = &names[names.len() - 1];
        last.sort();
        let (nulls, values): (Vec<_>, Vec<_>) = last.into_iter().partition(|value| value == "NULL");
        let listed = (!values.is_empty()).then(|| format!("{name} IN ({})", values.join(", ")));
        let own = any_of(&Vec::from_iter(listed.into_iter().chain(nulls.first().map(|_| format!("{name} IS NULL")))));
        Vec::from_iter(names.iter().zip(first).map(|(name, value)| format!("{name} <=> {value}")).chain([own]))
            .join(" AND ")
    };
    Ok(any_of(&Vec::from_iter(groups.into_iter().map(group))))
}

pub fn not_partitioned_by(table: &str, name: &str) -> Error {
    error!(InvalidPartitioning, "{table} is not partitioned by {name}", table, name)
}

fn literal(text: Option<&str>, data_type: &DataType) -> String {
    match (text, data_type) {
        (None, _) => "NULL".into(),
        (Some(text), DataType::String) => quote_string(text),
        (Some(text), _) => format!("CAST({} AS {})", quote_string(text), type_ddl(data_type)),
    }
}

/// Halved at each step, since a long chain is too deep to plan.
fn any_of(terms: &[String]) -> String {
    match terms {
        [] => "false".into(),
        [only] => only.clone(),
        _ => format!("(({}) OR ({}))", any_of(&terms[..terms.len() / 2]), any_of(&terms[terms.len() / 2..])),
    }
}
