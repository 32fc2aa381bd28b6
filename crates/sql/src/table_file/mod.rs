//! One file of a project: a table's definition, and the statements that fill it.

mod check;

pub use check::TableRead;
use std::collections::BTreeMap;

use lakegate::{Creation, Error, Result, error};
use lakegate_rules::{Schema, fold};

use crate::{
    script::{self, InsertMode, Select, Statement, TableName},
    spark::Names,
};

#[derive(Debug, Clone)]
pub struct TableFile {
    /// The table's database and name.
    pub name: Vec<String>,
    pub columns: Schema,
    pub creation: Creation,
    /// The tables that its statements read, by their names with dots.
    pub inputs: Vec<String>,
    /// The whole file with its variables put in, if it has statements that fill the table.
    pub job: Option<String>,
}

fn invalid(line: u64, problem: &str) -> Error {
    error!(InvalidProject, "line {line}: {problem}", line, problem)
        .with_hint("a file has one CREATE TABLE, and the SET, CREATE TEMPORARY VIEW, INSERT and MERGE that fill it")
}

/// The names of the tables that a query reads, and those among them that it reads with `STREAM`.
fn tables_of(select: &Select) -> Result<Vec<(TableName, bool)>> {
    let references = Names::fold(&mut select.query.clone())?.references;
    Ok(references.into_iter().filter(|it| !it.may_be_local).map(|it| (it.name, it.is_stream)).collect())
}

impl TableFile {
    pub fn parse(text: &str, variables: &BTreeMap<String, String>) -> Result<Self> {
        let text = script::with_variables(text, variables)?;
        let (mut created, mut views, mut writes) = (None, BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let mut pipeline = String::new();
        for script::Parsed { line, statement, .. } in script::parse(&text)? {
            let through_views = |select| -> Result<Vec<_>> {
                let tables = tables_of(select)?.into_iter();
                Ok(tables.flat_map(|it| views.get(&*fold(&it.0.to_string())).cloned().unwrap_or(vec![it])).collect())
            };
            match &statement {
                Statement::Create(create) => match &create.table {
                    TableName::Named(name)
                        if created.is_none() && create.location.is_none() && create.connector.is_none() =>
                    {
                        if create.columns.fields.is_empty() {
                            return Err(invalid(line, "the table needs a column list, and its rows an INSERT"));
                        }
                        let (name, columns, creation) = (name.clone(), create.columns.clone(), create.creation.clone());
                        created = Some(Self { name, columns, creation, inputs: Vec::new(), job: None });
                    }
                    _ => {
                        return Err(invalid(
                            line,
                            "a second table, a path, a LOCATION or a connector has no place here",
                        ));
                    }
                },
                Statement::View(view) => {
                    let tables = through_views(&view.select)?;
                    views.insert(fold(&view.name).into_owned(), tables);
                }
                Statement::Insert(insert) => {
                    let appends = insert.mode == InsertMode::Append;
                    writes.push((
                        line,
                        insert.table.clone(),
                        through_views(&insert.select)?,
                        appends,
                        pipeline.clone(),
                    ));
                }
                Statement::Edit(edit) if let Some(source) = &edit.source => {
                    writes.push((line, edit.table.clone(), through_views(&source.select)?, false, pipeline.clone()));
                }
                Statement::Set { key, value } if key.eq_ignore_ascii_case("pipeline") => pipeline.clone_from(value),
                Statement::Set { .. } | Statement::CreateDatabase(_) => {}
                _ => return Err(invalid(line, "this statement has no place in a project")),
            }
        }
        let mut file = created.ok_or_else(|| invalid(1, "there is no CREATE TABLE"))?;
        let (own, mut streams) = (fold(&file.name.join(".")).into_owned(), Vec::new());
        let has_key =
            file.creation.properties.iter().any(|(key, _)| key.eq_ignore_ascii_case(lakegate_rules::keys::KEY));
        file.job = (!writes.is_empty()).then(|| text.into_owned());
        for (line, target, tables, appends, pipeline) in writes {
            if fold(&target.to_string()) != own {
                return Err(invalid(line, &format!("it fills {target}, and this is the file of {own}")));
            }
            let names: Vec<_> = tables.iter().map(|(name, _)| fold(&name.to_string()).into_owned()).collect();
            let stream = names.iter().zip(&tables).find(|(_, table)| table.1).map(|(name, _)| (name.clone(), pipeline));
            if appends && !has_key && stream.is_none() && !names.is_empty() && !names.contains(&own) {
                return Err(error!(
                    WouldDuplicate,
                    "line {line}: each run of this INSERT would add all its rows again", line
                )
                .with_hint("read only new rows with FROM STREAM, or say INSERT OVERWRITE"));
            }
            if let Some((source, _)) = stream.as_ref().filter(|stream| streams.contains(*stream)) {
                return Err(error!(
                    PipelineInUse,
                    "line {line}: an earlier statement reads STREAM {source}", line, source
                )
                .with_hint("give each a position of its own, with SET pipeline = 'NAME' before it"));
            }
            streams.extend(stream);
            file.inputs.extend(tables.iter().map(|(name, _)| name.to_string()).filter(|name| fold(name) != own));
        }
        file.inputs.sort();
        file.inputs.dedup();
        Ok(file)
    }
}
