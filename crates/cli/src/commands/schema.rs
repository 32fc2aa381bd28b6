//! `schema`.

use clap::Args;
use lakegate::{Context, DataType, Field, FieldPath, expressions::GENERATION_KEY};
use serde::Serialize;

use crate::{
    flags::{TableArg, VersionFlags, request},
    output::{Exit, Grid, Output, Ran},
};

#[derive(Args, Serialize)]
pub struct Schema {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    #[command(flatten)]
    #[serde(flatten)]
    version: VersionFlags,
    /// Print a column list, which --schema @file reads back
    #[arg(long, conflicts_with = "json")]
    #[serde(skip)]
    ddl: bool,
    /// Print the CREATE TABLE, as a project's file has it
    #[arg(long, conflicts_with_all = ["json", "ddl"])]
    #[serde(skip)]
    create: bool,
}

impl Schema {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        if self.create {
            out.bytes(format!("{}\n", self.table.handle(context)?.create_statement(request(&self)?)?).as_bytes());
            return Ok(Exit::Done);
        }
        let found = self.table.handle(context)?.schema(request(&self)?)?;
        if out.json {
            out.object(&found);
        } else if self.ddl {
            out.bytes(format!("{}\n", found.column_list).as_bytes());
        } else {
            let mut grid = Grid::with_header(["column", "type", "notes"]);
            for (path, field) in found.schema.walk() {
                let is_partition = found.partition_columns.iter().any(|name| path == FieldPath::of(name));
                grid.row([path.to_string(), outline(&field.data_type), notes(field, is_partition)]);
            }
            out.grid(&grid);
        }
        Ok(Exit::Done)
    }
}

/// A type without the fields of its structs, which have rows of their own.
fn outline(data_type: &DataType) -> String {
    match data_type {
        DataType::Struct(_) => "struct".into(),
        DataType::Array { element, .. } => format!("array<{}>", outline(element)),
        DataType::Map { key, value, .. } => format!("map<{key},{}>", outline(value)),
        scalar => scalar.to_string(),
    }
}

fn notes(field: &Field, is_partition: bool) -> String {
    let marks = [
        (!field.nullable, "NOT NULL"),
        (is_partition, "partition"),
        (field.takes_any_kind(), "accepts any JSON value"),
    ];
    let marks = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark.to_owned());
    let length = field.max_chars().map(|most| format!("at most {most} characters"));
    let generation = field.metadata.get(GENERATION_KEY).and_then(|sql| Some(format!("generated as {}", sql.as_str()?)));
    marks.chain(length).chain(generation).chain(field.comment().map(str::to_owned)).collect::<Vec<_>>().join("; ")
}
