//! `CREATE TABLE`, in Spark's form and in Flink's.

use std::collections::BTreeMap;

use datafusion::sql::sqlparser::tokenizer::Token;
use lakegate::{Creation, Result, expressions::GENERATION_KEY};
use lakegate_rules::{ColumnList, DataType, FieldPath, Schema, fold, parse_primary_key};

use super::{
    clauses::{constraint, properties, stored_expression},
    cursor::Cursor,
    select::{Select, select, starts_query},
    table_name::TableName,
};
use crate::connector::{Connector, SourceKind};

/// For each column with timestamps, by its folded name, what follows that in the column list. A schema does not keep
/// their kinds or digits.
pub type Definitions = BTreeMap<String, String>;

pub struct Create {
    pub table: TableName,
    pub if_not_exists: bool,
    pub or_replace: bool,
    /// Empty where a query or an existing table gives them.
    pub columns: Schema,
    pub definitions: Definitions,
    /// The columns of `PRIMARY KEY`.
    key: Vec<FieldPath>,
    pub creation: Creation,
    pub location: Option<String>,
    /// Set in Flink's form.
    pub connector: Option<Connector>,
    pub query: Option<Select>,
}

/// Reads what follows `CREATE`.
pub fn parse(cursor: &mut Cursor<'_>) -> Result<Create> {
    let (start, or_replace, temporary) = (*cursor, cursor.words("OR REPLACE"), cursor.words("TEMPORARY"));
    let external = cursor.words("EXTERNAL");
    if !cursor.words("TABLE") {
        return Err(cursor
            .keyword(0)
            .map_or(cursor.expected("TABLE"), |word| cursor.unsupported(format!("CREATE {word}"))));
    }
    let (if_not_exists, table) = (cursor.words("IF NOT EXISTS"), cursor.table()?);
    let (columns, definitions, key, creation, location, connector, query) = Default::default();
    let mut create =
        Create { table, if_not_exists, or_replace, columns, definitions, key, creation, location, connector, query };
    if cursor.peek(0) == Some(&Token::LParen) && !starts_query(cursor) {
        create.column_list(cursor.group()?.items())?;
    }
    while create.clause(cursor)? {}
    cursor.finish()?;
    let is_source = create.connector.as_ref().is_some_and(Connector::is_source);
    let reads_files = matches!(create.connector, Some(Connector::Source(SourceKind::Files(_), _)));
    let partitions = &create.creation.partition_by;
    if let Some(name) = partitions.iter().find(|name| reads_files && create.columns.field(name).is_none()) {
        return Err(start.error(format!("PARTITIONED BY {name}: there is no such column")));
    }
    let has_settings = !create.creation.properties.is_empty() || (!partitions.is_empty() && !reads_files);
    if let Some(name) = create.key.iter().find(|name| create.columns.field_at(name).is_none()) {
        return Err(start.error(format!("PRIMARY KEY ({name}): there is no such column")));
    }
    // A source's key says nothing that is needed: the key of the table that it fills decides.
    let key = ColumnList { key: std::mem::take(&mut create.key), ..ColumnList::default() };
    create.creation.properties.splice(0..0, key.key_property());
    let problem = match (create.columns.fields.is_empty(), &create.query) {
        (false, Some(_)) => "a column list together with AS SELECT",
        (_, None) if or_replace => "CREATE OR REPLACE without AS SELECT",
        _ if or_replace && if_not_exists => "OR REPLACE together with IF NOT EXISTS",
        _ if temporary && create.connector.is_none() => "a TEMPORARY table without a connector",
        _ if external && create.location.is_none() => "an EXTERNAL table without a LOCATION",
        (true, _) if is_source => "a source without a column list",
        _ if is_source && has_settings => "PARTITIONED BY, TBLPROPERTIES or a constraint on a source",
        _ if is_source && create.columns.fields.iter().any(|it| it.metadata.contains_key(GENERATION_KEY)) => {
            "GENERATED on a source"
        }
        _ if create.connector.is_some() && create.location.is_some() => "LOCATION together with a connector",
        _ => return Ok(create),
    };
    Err(start.unsupported(problem))
}

impl Create {
    /// Reads the next clause, if there is one.
    fn clause(&mut self, cursor: &mut Cursor<'_>) -> Result<bool> {
        if cursor.words("USING") {
            if !cursor.words("DELTA") {
                return Err(cursor
                    .unsupported(format!("USING {}", cursor.clone().name()?))
                    .with_hint("lakegate's tables are Delta"));
            }
        } else if self.location.is_none() && cursor.words("LOCATION") {
            self.location = Some(cursor.string()?);
        } else if self.creation.description.is_none() && cursor.words("COMMENT") {
            self.creation.description = Some(cursor.string()?);
        } else if self.creation.partition_by.is_empty() && cursor.words("PARTITIONED BY") {
            for mut item in cursor.group()?.items() {
                self.creation.partition_by.push(item.clone().name()?);
                match item.peek(1) {
                    Some(Token::LParen) => return Err(item.unsupported(format!("PARTITIONED BY {}", item.text()))),
                    Some(_) => self.add_column(&mut item)?,
                    None => {}
                }
            }
        } else if cursor.words("TBLPROPERTIES") {
            self.creation.properties.extend(properties(cursor)?);
        } else if self.connector.is_none() && cursor.peek(1) == Some(&Token::LParen) && cursor.words("WITH") {
            self.connector = Some(connector(cursor)?);
        } else if cursor.words("AS") {
            self.query = Some(select(cursor)?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn column_list(&mut self, items: Vec<Cursor<'_>>) -> Result<()> {
        let mut watermarks = Vec::new();
        for mut item in items {
            if item.words("WATERMARK FOR") {
                watermarks.push((item, item.name()?));
                item.expect("AS")?;
                item.expression()?;
            } else if item.is_at("CONSTRAINT") && item.keyword(2).as_deref() == Some("CHECK") {
                item.take(1);
                self.creation.properties.push(constraint(&mut item)?);
            } else if item.is_at("PRIMARY KEY")
                || (item.is_at("CONSTRAINT") && item.keyword(2).as_deref() == Some("PRIMARY"))
            {
                let start = item;
                self.set_key(item.take(item.len()).ddl(parse_primary_key)?, start)?;
            } else {
                self.add_column(&mut item)?;
            }
            item.finish()?;
        }
        // A watermark only serves windows and joins, which a stream refuses, so all that is left is to check its name.
        let unknown = watermarks.into_iter().find(|(_, name)| self.columns.field(name).is_none());
        unknown.map_or(Ok(()), |(item, name)| Err(item.error(format!("WATERMARK FOR {name}: there is no such column"))))
    }

    fn set_key(&mut self, key: Vec<FieldPath>, item: Cursor<'_>) -> Result<()> {
        if !key.is_empty() && !self.key.is_empty() {
            return Err(item.error("a table has only one PRIMARY KEY"));
        }
        self.key.extend(key);
        Ok(())
    }

    fn add_column(&mut self, item: &mut Cursor<'_>) -> Result<()> {
        let (start, mut after_name) = (*item, *item);
        after_name.take(item.len().min(1));
        let declared_as = after_name.until(&["GENERATED", "PRIMARY"]);
        let mut definition = item.take(item.len().min(1) + declared_as.len());
        let mut generation = None;
        if item.words("GENERATED") {
            if !item.words("ALWAYS AS") || item.is_at("IDENTITY") {
                return Err(item.unsupported("GENERATED … AS IDENTITY"));
            }
            generation = Some(stored_expression(item.group()?)?);
        }
        let trailer = item.take(item.len()).text();
        let mut list = definition.ddl(|text| ColumnList::parse(&format!("{text} {trailer}")))?;
        let mut field = list.schema.fields.remove(0);
        self.set_key(list.key, start)?;
        field.metadata.extend(generation.map(|sql| (GENERATION_KEY.to_owned(), sql.into())));
        if self.columns.field(&field.name).is_some() {
            return Err(start.error(format!("{} is named twice; names match ignoring case", field.name)));
        }
        if field.data_type.contains(&|it| matches!(it, DataType::Timestamp | DataType::TimestampNtz)) {
            let text = declared_as.text().trim_start_matches(':');
            self.definitions.insert(fold(&field.name).into_owned(), text.to_owned());
        }
        self.columns.fields.push(field);
        Ok(())
    }
}

fn connector(cursor: &mut Cursor<'_>) -> Result<Connector> {
    cursor.hide_values();
    let start = *cursor;
    let options = cursor.each(|item| {
        let key = item.plain_string()?;
        if item.eat(&Token::Eq) { Ok((key, item.plain_string()?)) } else { Err(item.expected("'='")) }
    })?;
    Connector::new(options).map_err(|error| error.map_message(|cause| start.error(cause).message().clone()))
}
