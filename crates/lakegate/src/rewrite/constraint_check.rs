//! Checking the rows that a table already has against a new constraint.

use std::sync::Arc;

use lakegate_delta::{Metadata, Snapshot};
use lakegate_rules::{Fault, Policy};

use super::{FileScan, Memo};
use crate::{
    Error, Result, Table, error,
    expressions::{Expression, Kind, Rule, SqlEngine},
    text,
    words::counted,
};

type Constraints = Vec<(Rule, Arc<dyn Expression>)>;

/// The rows of one file that break one constraint.
#[derive(Clone, Default)]
struct Breaches {
    rows: u64,
    example: Option<Fault>,
}

/// Reads each file once, however often it is run.
#[derive(Default)]
pub struct ConstraintCheck {
    /// By the metadata before and after.
    constraints: Memo<[Metadata; 2], Constraints>,
    files: FileScan<Metadata, Vec<Breaches>>,
}

impl ConstraintCheck {
    /// Refuses the constraints of `metadata` that `table` does not have yet, if one of its rows breaks them.
    pub fn run(&mut self, table: &Table, metadata: &Metadata, threads: usize) -> Result<()> {
        let (snapshot, before) = (&table.snapshot, table.metadata());
        let constraints = &*self
            .constraints
            .get([before.clone(), metadata.clone()], || new_constraints(table.engine(), before, metadata))?;
        if constraints.is_empty() {
            return Ok(());
        }
        let files = self.files.update(snapshot, metadata.clone(), threads, |file| {
            let mut found = vec![Breaches::default(); constraints.len()];
            for batch in snapshot.read_file(file)? {
                let batch = batch?;
                for ((rule, expression), Breaches { rows, example }) in constraints.iter().zip(&mut found) {
                    let faults = rule.check(&**expression, &batch)?;
                    *rows += faults.len() as u64;
                    *example = example.take().or(faults.into_iter().next().map(|(_, fault)| fault));
                }
            }
            Ok(found)
        })?;
        for (at, (rule, _)) in constraints.iter().enumerate() {
            let breaches = || files.iter().map(|(_, found)| &found[at]);
            if let Some(fault) = breaches().find_map(|it| it.example.as_ref()) {
                return Err(refusal(snapshot, rule, breaches().map(|it| it.rows).sum(), fault));
            }
        }
        Ok(())
    }
}

fn new_constraints(engine: &SqlEngine, before: &Metadata, after: &Metadata) -> Result<Constraints> {
    let (known, zone) = (Rule::all_of(before), Policy::from_readable_properties(&after.properties).time_zone);
    let is_new = |rule: &Rule| matches!(rule.kind, Kind::Constraint(_)) && !known.contains(rule);
    let compile = |rule: Rule| rule.compile(engine, &before.schema, zone).map(|expression| (rule, expression));
    Rule::all_of(after).into_iter().filter(is_new).map(compile).collect()
}

fn refusal(snapshot: &Snapshot, rule: &Rule, rows: u64, fault: &Fault) -> Error {
    let (rows, location) = (counted(rows, "row"), snapshot.store().location());
    let path = fault.path.as_ref().filter(|path| !path.is_root());
    let example = path.map(|path| text!(", as where {path} is {value}", path, value = fault.value));
    error!(
        ConstraintViolated,
        "{rule} is false or null for {rows} of {table}{example}",
        example = example.unwrap_or_default(),
        table = location
    )
    .with_hint(text!("list them with SELECT … WHERE ({sql}) IS NOT TRUE", sql = rule.sql))
}
