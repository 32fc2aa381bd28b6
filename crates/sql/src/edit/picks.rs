//! Which clause applies to which row. Only the columns that the conditions name are read.

use std::{collections::HashSet, sync::Arc};

use arrow::{array::AsArray, datatypes::Int64Type};
use datafusion::{
    common::{
        DFSchema, ScalarValue,
        tree_node::{Transformed, TreeNode},
    },
    functions_aggregate::expr_fn::{max, min},
    logical_expr::{
        BinaryExpr, Expr, ExprSchemable, Join, LogicalPlan, LogicalPlanBuilder, Operator, lit, utils::split_conjunction,
    },
};
use lakegate::{Result, error};
use lakegate_delta::AddFile;
use roaring::RoaringTreemap;

use super::queries::{Queries, SOURCE, TARGET};
use crate::{
    errors::{from_datafusion, to_datafusion},
    query::PlannedQuery,
    scan::{ADDRESS_COLUMN, SOURCE_ROW_COLUMN, Shown, row_address},
    script::{Action, Clause, When},
};

/// In place of an address, a source row or a clause.
const NONE: i64 = -1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pick {
    pub address: i64,
    pub source_row: i64,
    pub clause: i64,
}

pub struct Picks {
    /// In the order of their addresses.
    pub rows: Vec<Pick>,
    /// The files with a row that is picked, or that keeps a source row from being inserted.
    pub used_files: HashSet<u32>,
}

/// For each kind of clause, the query that gives its picks.
pub struct Picker<'a> {
    pub queries: &'a Queries<'a>,
    matched: Option<Arc<PlannedQuery>>,
    not_matched: Option<Arc<PlannedQuery>>,
    pub not_matched_by_source: Option<Arc<PlannedQuery>>,
}

impl<'a> Picker<'a> {
    pub fn new(queries: &'a Queries<'a>) -> Result<Self> {
        let of_kind = |when| Vec::from_iter(queries.edit.clauses.iter().enumerate().filter(|(_, it)| it.when == when));
        let condition = |clause: &Clause| format!("({})", clause.condition.as_deref().unwrap_or("true"));
        let first_that_applies = |clauses: &[(usize, &Clause)], otherwise: i64| {
            let cases = String::from_iter(clauses.iter().map(|(at, it)| format!(" WHEN {} THEN {at}", condition(it))));
            if cases.is_empty() { otherwise.to_string() } else { format!("CASE{cases} ELSE {otherwise} END") }
        };
        let address = format!("{}.`{ADDRESS_COLUMN}`", queries.target_alias());
        let source_row = format!("{}.`{SOURCE_ROW_COLUMN}`", queries.source_alias());
        let source = queries.source.as_ref().map(|source| source.table(|_| true)).transpose()?;
        let target = Some(queries.target_rows(&queries.files, Shown::AllBut(RoaringTreemap::new())));
        let matched = queries.edit.source.as_ref().map(|it| {
            let columns = [address.clone(), source_row.clone(), first_that_applies(&of_kind(When::Matched), NONE)];
            queries.plan(&columns, source.clone(), target.clone(), &format!("ON ({})", it.on))
        });
        // A WHERE can skip files, and can have any subquery.
        let unmatched = |when, [address, source_row]: [String; 2], source, target| {
            let clauses = of_kind(when);
            let ((last, _), earlier) = clauses.split_last()?;
            let any = Vec::from_iter(clauses.iter().map(|(_, clause)| condition(clause))).join(" OR ");
            let columns = [address, source_row, first_that_applies(earlier, *last as i64)];
            Some(queries.plan(&columns, source, target, &format!("WHERE {any}")))
        };
        Ok(Self {
            queries,
            matched: matched.transpose()?,
            not_matched: unmatched(When::NotMatched, [NONE.to_string(), source_row], source, None).transpose()?,
            not_matched_by_source: unmatched(When::NotMatchedBySource, [address, NONE.to_string()], None, target)
                .transpose()?,
        })
    }

    /// Refuses the statement if a condition would take a rescued value for a null.
    pub fn check_rescued_values(&self) -> Result<()> {
        let mut conditions = self.matched.iter().chain(&self.not_matched_by_source);
        conditions.try_for_each(|query| {
            self.queries.check_conditions(|| query.optimized(&within_source_bounds(query, query.plan.clone())?))
        })
    }

    pub fn pick(&self) -> Result<Picks> {
        let (mut rows, mut used_files) = (Vec::new(), HashSet::new());
        let (mut met_targets, mut met_sources) = (RoaringTreemap::new(), RoaringTreemap::new());
        self.each_match(&self.queries.files, |pick| {
            met_targets.insert(pick.address as u64);
            met_sources.insert(pick.source_row as u64);
            rows.extend((pick.clause != NONE).then_some(pick));
        })?;
        used_files.extend(met_targets.iter().map(|address| row_address(address as i64).part));
        rows.sort_unstable();
        let deletes = |pick: &Pick| matches!(self.queries.edit.clauses[pick.clause as usize].action, Action::Delete);
        let is_ambiguous = |pair: &&[Pick]| pair[0].address == pair[1].address && !pair.iter().all(deletes);
        if let Some([one, other]) = rows.windows(2).find(is_ambiguous) {
            let (first, second, table) = (one.source_row + 1, other.source_row + 1, self.queries.table.location());
            return Err(error!(
                DuplicateKey,
                "rows {first} and {second} of the source would change the same row of {table}; nothing was written",
                table
            )
            .with_hint("keep one source row for each, as with row_number() OVER (PARTITION BY … ORDER BY …) = 1"));
        }
        rows.dedup_by_key(|pick| pick.address);
        if let Some((query, source)) = self.not_matched.as_ref().zip(self.queries.source.as_ref()) {
            let plan = query.plan_over(SOURCE, source.table(|row| !met_sources.contains(row))?)?;
            each_pick(query, &plan, |pick| rows.push(pick))?;
        }
        self.each_unmatched(&self.queries.files, met_targets, |pick| {
            used_files.insert(row_address(pick.address).part);
            rows.push(pick);
        })?;
        rows.sort_unstable();
        Ok(Picks { rows, used_files })
    }

    /// Whether the statement would do otherwise if the table had these files too.
    pub fn is_affected_by(&self, files: &Arc<[AddFile]>, only_by_matches: bool) -> Result<bool> {
        let mut is_affected = false;
        self.each_match(files, |_| is_affected = true)?;
        if !is_affected && !only_by_matches {
            self.each_unmatched(files, RoaringTreemap::new(), |_| is_affected = true)?;
        }
        Ok(is_affected)
    }

    fn each_match(&self, files: &Arc<[AddFile]>, take: impl FnMut(Pick)) -> Result<()> {
        let Some(query) = &self.matched else { return Ok(()) };
        let plan = query.plan_over(TARGET, self.queries.target_rows(files, Shown::AllBut(RoaringTreemap::new())))?;
        each_pick(query, &within_source_bounds(query, plan)?, take)
    }

    fn each_unmatched(&self, files: &Arc<[AddFile]>, matched: RoaringTreemap, take: impl FnMut(Pick)) -> Result<()> {
        let Some(query) = &self.not_matched_by_source else { return Ok(()) };
        each_pick(query, &query.plan_over(TARGET, self.queries.target_rows(files, Shown::AllBut(matched)))?, take)
    }
}

fn each_pick(query: &PlannedQuery, plan: &LogicalPlan, mut take: impl FnMut(Pick)) -> Result<()> {
    for batch in query.batches(plan)? {
        let batch = batch?;
        let [addresses, source_rows, clauses] =
            [0, 1, 2].map(|at| batch.column(at).as_primitive::<Int64Type>().values());
        for row in 0..batch.num_rows() {
            take(Pick { address: addresses[row], source_row: source_rows[row], clause: clauses[row] });
        }
    }
    Ok(())
}

/// The plan, with the target's side of each equality of its join kept between the source's least and greatest value.
/// The scan can then skip files by their statistics.
fn within_source_bounds(query: &PlannedQuery, plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_of = |expr: &Expr, schema: &DFSchema| {
        expr.any_column_refs() && !expr.is_volatile() && expr.column_refs().iter().all(|it| schema.has_column(it))
    };
    let bounded = plan.transform_up(|node| {
        let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
        let Join { left: source, right: target, filter, .. } = &mut join;
        for term in filter.iter().flat_map(split_conjunction) {
            let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = term else { continue };
            let (given, stored) = if is_of(left, source.schema()) { (left, right) } else { (right, left) };
            if !is_of(given, source.schema()) || !matches!(**stored, Expr::Column(_) | Expr::Cast(_)) {
                continue;
            }
            let data_type = given.get_type(source.schema())?;
            if !is_of(stored, target.schema()) || data_type.is_floating() || data_type.is_nested() {
                continue;
            }
            let ends = [min(Expr::clone(given)), max(Expr::clone(given))];
            let ends = LogicalPlanBuilder::from(source.clone()).aggregate([] as [Expr; 0], ends)?.build()?;
            // A value that cannot be computed is the join's to report, if another term does not rule its row out.
            let Some(Ok(ends)) = query.batches(&ends).map_err(to_datafusion)?.next() else { continue };
            let end = |at| ScalarValue::try_from_array(ends.column(at), 0).map(lit);
            let within = Expr::clone(stored).between(end(0)?, end(1)?);
            *target = Arc::new(LogicalPlanBuilder::from(target.clone()).filter(within)?.build()?);
        }
        Ok(Transformed::yes(LogicalPlan::Join(join)))
    });
    bounded.map(|plan| plan.data).map_err(from_datafusion)
}
