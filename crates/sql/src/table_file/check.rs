//! Planning a job against the schemas that its tables are to have, without running it.

use lakegate::{Result, TableHandle, error, words::listed};
use lakegate_delta::Metadata;
use lakegate_rules::{Change, Evolution, FieldPath, Policy, Schema, fold, reconcile};

use crate::{
    Session,
    insert::{TargetProjection, check_filled, target_names, with_partition_values},
    query::{Destination, PlannedQuery},
    script::{self, Action, Dialect, Edit, Insert, Select, Statement, TableName, When, quoted},
    stream_plan::check_row_wise,
    zone::zone_of,
};

/// A table that a job reads.
#[derive(Debug, Clone, PartialEq)]
pub struct TableRead {
    pub name: String,
    /// None if it reads whatever columns the table has.
    pub fields: Option<Vec<FieldPath>>,
}

impl Session {
    /// Where the table with this name is, or would be. The name may be a path, as in ``delta.`lake/t` ``.
    pub fn locate(&self, name: &str) -> Result<TableHandle> {
        let path = name.strip_prefix("delta.`").and_then(|path| path.strip_suffix('`'));
        let parts = || TableName::of(name.split('.').map(String::from).collect(), false);
        self.catalog.handle(&path.map_or_else(parts, |path| Ok(TableName::Path(path.into())))?)
    }

    /// Has [`Self::check`] take the table at `handle` to be as `metadata` says.
    pub fn assume(&mut self, handle: &TableHandle, metadata: Metadata) {
        self.catalog.assumed.insert(handle.location().to_owned(), metadata);
    }

    /// Fails as the job of a [`TableFile`](super::TableFile) would for any rows. Otherwise it says what the job reads.
    pub fn check(&mut self, job: &str) -> Result<Vec<TableRead>> {
        let mut reads = Vec::new();
        self.catalog.views.clear();
        for script::Parsed { text, statement, .. } in script::parse(job)? {
            self.statement = text;
            let planned = match statement {
                Statement::Insert(insert) => self.check_insert(&insert)?,
                Statement::Edit(edit) => self.check_merge(&edit)?,
                Statement::View(view) => self.create_view(*view).map(|()| Vec::new())?,
                Statement::Set { key, value } => self.settings.set(&key, &value).map(|()| Vec::new())?,
                _ => Vec::new(),
            };
            let text = self.statement_with_views();
            for (planned, input) in planned.iter().flat_map(|it| it.inputs.iter().map(move |input| (it, input))) {
                let fields = planned.fields_read(&input.key, &input.columns, &text)?;
                let is_all = text.contains('*') && fields.len() >= input.columns.fields.len();
                reads.push(TableRead { name: input.name.clone(), fields: (!is_all).then_some(fields) });
            }
        }
        Ok(reads)
    }

    fn plan_for(&self, table: &TableName, select: &Select) -> Result<(PlannedQuery, Metadata)> {
        let handle = self.catalog.handle(table)?;
        let metadata = self.catalog.assumed.get(handle.location()).ok_or_else(|| lakegate_delta::no_table(&handle))?;
        let destination = Destination { handle: &handle, zone: zone_of(metadata), dialect: Dialect::Spark };
        Ok((self.plan(select, Some(destination))?, metadata.clone()))
    }

    fn check_insert(&self, insert: &Insert) -> Result<Vec<PlannedQuery>> {
        let select = with_partition_values(&insert.select, &insert.partition_values)?;
        let (planned, target) = self.plan_for(&insert.table, &select)?;
        if let Some(key) = &planned.stream_key {
            insert.check_appends()?;
            check_row_wise(&planned.plan, key)?;
        }
        let names = target_names(&insert.matching, &planned.columns, insert.partition_values.len(), &target.schema)?;
        self.check_fits(&planned, &names, &target, insert.merge_schema)?;
        check_filled(&target.schema, |column| names.iter().any(|name| fold(name) == fold(column)))?;
        Ok(vec![planned])
    }

    /// Each clause is planned as a query over the join.
    fn check_merge(&self, edit: &Edit) -> Result<Vec<PlannedQuery>> {
        let Some(source) = &edit.source else { return Ok(Vec::new()) };
        let (planned, target) = self.plan_for(&edit.table, &source.select)?;
        if planned.stream_key.is_some() {
            edit.check_for_stream()?;
        }
        let rows = format!("({}) AS {}", source.select.text, quoted(&source.alias));
        let stored = format!("{} AS {}", edit.table.quoted(), quoted(&edit.alias));
        let query = |columns: &str, from: &str| {
            self.plan_for(&edit.table, &Select::parse(&format!("SELECT {columns} FROM {from}"), Dialect::Spark)?)
        };
        let joined = format!("{rows} JOIN {stored} ON {}\n", source.on);
        query("1", &joined)?;
        for clause in &edit.clauses {
            let from = match clause.when {
                When::Matched => &joined,
                When::NotMatched => &rows,
                When::NotMatchedBySource => &stored,
            };
            clause.condition.iter().try_for_each(|condition| query(condition, from).map(drop))?;
            let Action::Assign(assignments) = &clause.action else { continue };
            for assignment in assignments {
                let (value, _) = query(&format!("{}\n", assignment.value), from)?;
                if let [name] = assignment.path.segments() {
                    self.check_fits(&value, std::slice::from_ref(name), &target, edit.merge_schema)?;
                }
            }
        }
        Ok(vec![planned])
    }

    fn check_fits(&self, planned: &PlannedQuery, names: &[String], target: &Metadata, merges: bool) -> Result<()> {
        let (policy, zone) = (Policy::from_readable_properties(&target.properties), planned.zone.tz());
        let projection = TargetProjection::new(&planned.planner, planned.plan.clone(), names, &target.schema, zone)?;
        let given = lakegate_rules::NameRules::new(&policy, &[]).translate(&projection.declared);
        let found = reconcile(&target.schema, &given);
        let takes_text =
            |schema: &Schema, path| schema.field_at(path).is_some_and(lakegate_rules::Field::takes_any_kind);
        if let Some(it) = found.mismatches.iter().find(|it| !takes_text(&target.schema, &it.path)) {
            let (path, column, declared) = (&it.path, &it.column, &it.declared);
            return Err(error!(
                SchemaViolation,
                "{path} is {column}, and the query gives {declared}", path, column, declared
            )
            .with_hint("CAST the value, or change the column's type"));
        }
        let may_grow = policy.evolution == Evolution::Auto
            || (policy.evolution == Evolution::Manual && (merges || self.settings.write.merge_schema));
        // A wider number is valid wherever its value fits.
        let additions: Vec<&Change> =
            found.changes.iter().filter(|it| target.schema.type_at(&it.path).is_none()).collect();
        if may_grow || additions.is_empty() {
            return Ok(());
        }
        Err(error!(
            SchemaViolation,
            "the query needs columns that the table lacks: {changes}",
            changes = listed(&additions)
        ))
    }
}
