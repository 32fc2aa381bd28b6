//! A table's whole definition as a statement, and its comment.

use lakegate_delta::Metadata;
use lakegate_rules::{Detail, keys, quote_identifier, quote_string};

use crate::{
    Actor, Result, Table, TableHandle,
    transaction::{Transaction, retry_on_conflict},
};

/// Whether a property is part of what a person defines. Delta keeps its own counters among them too.
fn is_defining(key: &str) -> bool {
    let is_own = ["delta.columnMapping.maxColumnId", "delta.rowTracking.materialized", "delta.inCommitTimestampEnable"];
    !is_own.iter().chain(&[keys::CONSTRAINT_PREFIX]).any(|prefix| key.starts_with(prefix)) && key != keys::KEY
}

/// The `CREATE TABLE` that makes a table like this one, without the properties in `left_out`.
pub fn create_statement(name: &[String], metadata: &Metadata, left_out: &[&str]) -> String {
    let joined =
        |names: &[String], separator| Vec::from_iter(names.iter().map(|it| quote_identifier(it))).join(separator);
    let mut list = metadata.column_list();
    list.schema.fields.retain(|field| !lakegate_rules::is_own_column(&field.name));
    let columns = list.to_string().replace(",\n", ",\n  ");
    let mut statement = format!("CREATE TABLE {} (\n  {columns}\n)\nUSING delta", joined(name, "."));
    if !metadata.partition_columns.is_empty() {
        statement += &format!("\nPARTITIONED BY ({})", joined(&metadata.partition_columns, ", "));
    }
    statement.extend(metadata.description.iter().map(|text| format!("\nCOMMENT {}", quote_string(text))));
    let shown = metadata.properties.iter().filter(|(key, _)| is_defining(key) && !left_out.contains(&key.as_str()));
    let properties =
        Vec::from_iter(shown.map(|(key, value)| format!("  {} = {}", quote_string(key), quote_string(value))));
    if !properties.is_empty() {
        statement += &format!("\nTBLPROPERTIES (\n{}\n)", properties.join(",\n"));
    }
    statement
}

/// Sets or removes the table's comment, which no policy guards.
pub fn set_comment(handle: &TableHandle, comment: Option<&str>, actor: &Actor) -> Result<u64> {
    retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        table.snapshot.check_writable()?;
        let (mut transaction, key) = (Transaction::on(&table, "SET TBLPROPERTIES", actor)?, "comment".to_owned());
        let detail = match comment {
            Some(text) => Detail::SetProperty { key, value: text.into() },
            None => Detail::UnsetProperty { key },
        };
        transaction.decide(&[], vec![detail], None);
        transaction.commit.metadata =
            Some(Metadata { description: comment.map(Into::into), ..table.metadata().clone() });
        transaction.commit(|| ())
    })
}
