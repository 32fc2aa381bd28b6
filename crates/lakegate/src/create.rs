//! A new table's metadata, and whether a schema is one that a table can have.

use lakegate_delta::{Metadata, check_metadata};
use lakegate_rules::{
    ColumnList, DataType, Detail, FieldPath, GENERATION_KEY, ORDER_COLUMN, Policy, Properties, Schema, diff,
    edit_properties, fold, keys,
};

use crate::{
    Call, Code, Command, Error, OptionName, Result, Table, TableHandle, Text, error,
    expressions::{CONSTRAINT_PREFIX, RowRules, SqlEngine},
    ledger::Actor,
    table::key_of,
    text,
    transaction::{Transaction, retry_on_conflict},
    warehouse::check_holds_no_tables,
};

/// What can be said of a table only when it is made.
#[derive(Debug, Clone, Default)]
pub struct Creation {
    pub properties: Vec<(String, String)>,
    /// Properties that a new table gets unless it sets them, and that an existing one need not have.
    pub defaults: Vec<(String, String)>,
    pub partition_by: Vec<String>,
    pub description: Option<String>,
}

impl Creation {
    /// Adds the constraints and the key of a column list.
    pub fn with_rules_of(mut self, list: &ColumnList) -> Self {
        let property = |(name, sql): (String, String)| (format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase()), sql);
        self.properties.extend(list.constraints.iter().cloned().map(property));
        // An option that names a key comes later, and so wins.
        self.properties.splice(0..0, list.key_property());
        self
    }

    pub(crate) fn has_key(&self) -> bool {
        self.properties.iter().any(|(name, _)| name.eq_ignore_ascii_case(keys::KEY))
    }

    /// The metadata of a table with these columns, which [`check_schema`] has yet to see.
    pub fn metadata(&self, schema: Schema) -> Result<Metadata> {
        let is_open =
            |(key, _): &&(String, String)| !self.properties.iter().any(|(own, _)| own.eq_ignore_ascii_case(key));
        let given: Vec<_> = self.defaults.iter().filter(is_open).chain(&self.properties).cloned().collect();
        let properties =
            edit_properties(&Properties::new(), &given, &[]).map_err(Error::coded(Code::InvalidProperty))?;
        let metadata = Metadata {
            description: self.description.clone(),
            ..Metadata::new(schema, self.partition_by.clone(), properties)
        };
        check_metadata(None, &metadata)?;
        Ok(metadata)
    }

    pub fn check_properties_agree(&self, table: &Table) -> Result<()> {
        let current = &table.metadata().properties;
        // The request is checked alone first, so that a misspelling is not reported as a disagreement.
        let asked =
            edit_properties(&Properties::new(), &self.properties, &[]).map_err(Error::coded(Code::InvalidProperty))?;
        let edited = edit_properties(current, &self.properties, &[]).ok();
        let same_policy = edited.and_then(|edited| Policy::from_properties(&edited).ok()) == Some(table.policy()?);
        let differs = |(key, value): &(&String, &String)| {
            current.get(*key) != Some(value)
                && !table.snapshot.protocol().fulfils(key, value)
                && !(same_policy && key.starts_with("lakegate."))
        };
        let Some((key, value)) = asked.iter().find(differs) else { return Ok(()) };
        let (location, now) = (table.location(), current.get(key).map_or("not set", String::as_str));
        Err(error!(
            DefinitionMismatch,
            "{key}={value} disagrees with {table}, where it is {now}",
            key,
            table = location
        )
        .with_hint(text!(
            "that option only sets up a new table; change this one with {policy}",
            policy = Command::Policy.on(location)
        )))
    }

    pub fn check_partitions_agree(&self, table: &Table) -> Result<()> {
        let current = &table.metadata().partition_columns;
        if self.partition_by.is_empty()
            || self.partition_by.iter().map(|it| fold(it)).eq(current.iter().map(|it| fold(it)))
        {
            return Ok(());
        }
        let now = if current.is_empty() {
            "is not partitioned".into()
        } else {
            format!("is partitioned by {}", current.join(", "))
        };
        Err(error!(
            DefinitionMismatch,
            "{option} {columns} disagrees with {table}, which {now}",
            option = OptionName::PartitionBy,
            columns = self.partition_by.join(","),
            table = table.location()
        )
        .with_hint(partitions_hint()))
    }
}

/// Only a new table takes a generated column, since no rows are computed afterwards.
pub fn check_generates(metadata: &Metadata, declared: &Schema) -> Result<()> {
    for field in &declared.fields {
        let own = metadata.schema.field(&field.name).and_then(|own| own.metadata.get(GENERATION_KEY));
        if let Some(sql) = field.metadata.get(GENERATION_KEY).filter(|sql| Some(*sql) != own) {
            let sql = sql.as_str().unwrap_or_default();
            return Err(error!(DefinitionMismatch, "the table does not generate {name} as {sql}", name = field.name)
                .with_hint(text!("only {create} and CREATE TABLE make a generated column", create = Command::Create)));
        }
    }
    Ok(())
}

/// Refuses a list with a key or an expression that the table does not have.
pub(crate) fn check_has_rules(metadata: &Metadata, list: &ColumnList) -> Result<()> {
    check_generates(metadata, &list.schema)?;
    let folded = |key: &[FieldPath]| Vec::from_iter(key.iter().map(|column| fold(column.name()).to_string()));
    if let Some((_, columns)) = list.key_property().filter(|_| folded(&list.key) != folded(&key_of(metadata))) {
        let policy = Call::from(Command::Policy).with(OptionName::Key.is(&columns));
        return Err(error!(DefinitionMismatch, "the table's key is not ({columns})", columns)
            .with_hint(text!("set it with {policy}", policy)));
    }
    let lacks = |(name, sql): &&(String, String)| {
        !metadata.constraints().any(|(own, own_sql)| fold(own) == fold(name) && own_sql == sql)
    };
    list.constraints.iter().find(lacks).map_or(Ok(()), |(name, sql)| {
        Err(error!(DefinitionMismatch, "the table has no constraint {name} ({sql})", name)
            .with_hint("add it with ALTER TABLE … ADD CONSTRAINT"))
    })
}

/// Checks a schema against its table's limits and partitions, and gives the partition columns the schema's spelling.
/// A table that was past a limit `before` may stay as it is.
pub(crate) fn check_schema(engine: &SqlEngine, metadata: &mut Metadata, before: &Schema) -> Result<()> {
    let Metadata { schema, partition_columns, properties, .. } = metadata;
    let policy = Policy::from_properties(properties).map_err(Error::coded(Code::InvalidProperty))?;
    check_limits(&policy, schema, before)?;
    for position in 0..partition_columns.len() {
        let name = &partition_columns[position];
        let unusable =
            |why: &str| error!(InvalidPartitioning, "cannot partition by {name}: {cause}", name, cause = why);
        let field = schema
            .field(name)
            .ok_or_else(|| unusable("there is no such column, or it has no value to give it a type"))?;
        if !field.data_type.is_scalar() || partition_columns[..position].contains(&field.name) {
            return Err(unusable("partition columns are scalars, each named once"));
        }
        partition_columns[position].clone_from(&field.name);
    }
    check_key(&policy, schema)?;
    if schema.fields.len() <= partition_columns.len() {
        return Err(error!(InvalidPartitioning, "a table needs a column that is not a partition column"));
    }
    RowRules::of(engine, metadata, None).map(drop)
}

pub(crate) fn check_limits(policy: &Policy, schema: &Schema, before: &Schema) -> Result<()> {
    let past = |what: &str, count: usize, key: &str, most: usize| {
        error!(SchemaTooLarge, "the schema would have {count} {what}, and {key} is {most}", count, key, most)
            .with_hint(text!("raise the limit with {set}", set = OptionName::Set.is(format!("{key}=N"))))
    };
    if schema.leaf_count() > policy.max_columns.max(before.leaf_count()) {
        return Err(past("columns", schema.leaf_count(), keys::MAX_COLUMNS, policy.max_columns));
    }
    if schema.depth() > policy.max_depth.max(before.depth()) {
        return Err(past("levels of nesting", schema.depth(), keys::MAX_DEPTH, policy.max_depth));
    }
    Ok(())
}

pub(crate) fn check_key(policy: &Policy, schema: &Schema) -> Result<()> {
    let unusable = |path: &FieldPath, key: &str, cause: &str| {
        Err(error!(InvalidKey, "{path} cannot be in {key}: {cause}", path, key, cause))
    };
    if policy.key.is_empty()
        && let Some(path) = policy.sequence.first()
    {
        return unusable(path, keys::SEQUENCE, "a sequence orders the changes to a key, and lakegate.key is not set");
    }
    let sequence = policy.sequence.iter().map(|path| (path, keys::SEQUENCE));
    for (path, property) in policy.key.iter().map(|path| (path, keys::KEY)).chain(sequence) {
        match schema.field_at(path).map(|field| &field.data_type) {
            None => return unusable(path, property, "the table would have no such column"),
            _ if policy.ignore.iter().any(|ignored| ignored.same_as(path)) => {
                return unusable(path, property, "lakegate.ignore would leave its values out");
            }
            Some(DataType::Float | DataType::Double) if property == keys::KEY => {
                return unusable(path, property, "floating-point numbers have no exact equality");
            }
            Some(other) if !other.is_scalar() => return unusable(path, property, "it is a struct, an array or a map"),
            Some(_) => {}
        }
    }
    match schema.field(ORDER_COLUMN).filter(|_| !policy.key.is_empty()) {
        Some(own) if own.data_type != DataType::String || !own.nullable || own.name != ORDER_COLUMN => Err(error!(
            InvalidKey,
            "a table with a key keeps the order of changes in {path}, which can only be a nullable STRING",
            path = ORDER_COLUMN
        )),
        _ => Ok(()),
    }
}

pub(crate) fn partitions_hint() -> Text {
    text!(
        "partitions change only in a load with {mode} and {schema}",
        mode = OptionName::Mode.is("overwrite"),
        schema = OptionName::OverwriteSchema.on()
    )
}

/// The metadata of such a table, if there can be one.
pub fn check_creation(handle: &TableHandle, schema: &Schema, creation: &Creation) -> Result<Metadata> {
    let mut metadata = creation.metadata(schema.clone())?;
    check_schema(handle.engine(), &mut metadata, &Schema::default()).map(|()| metadata)
}

/// Makes an empty table, which is then at version 0.
pub fn create(handle: &TableHandle, schema: &Schema, creation: &Creation, actor: &Actor) -> Result<Table> {
    let metadata = check_creation(handle, schema, creation)?;
    retry_on_conflict(handle, || {
        if Table::find(handle)?.is_some() {
            return Err(error!(AlreadyExists, "there is already a table at {table}", table = handle.location())
                .with_hint(text!(
                    "change its schema with {apply} or {alter}, and its policy with {policy}",
                    alter = Command::Alter,
                    apply = Command::Apply,
                    policy = Command::Policy
                )));
        }
        check_holds_no_tables(handle)?;
        let mut transaction = Transaction::begin(handle, None, "CREATE TABLE", actor)?;
        transaction.decide(&diff(&Schema::default(), schema), creation_details(&metadata), None);
        transaction.commit.metadata = Some(metadata.clone());
        transaction.commit(|| ())
    })?;
    Table::open(handle)
}

pub(crate) fn creation_details(metadata: &Metadata) -> Vec<Detail> {
    crate::changes::property_changes(&Properties::new(), &metadata.properties)
}
