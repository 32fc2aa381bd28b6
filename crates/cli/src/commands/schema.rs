//! `schema`.

use clap::Args;
use lakegate::Context;
use lakegate_rules::{DataType, Field, FieldPath, GENERATION_KEY};
use serde_json::json;

use crate::{
    flags::{TableArg, VersionFlags},
    output::{Exit, Grid, Output, Ran},
};

#[derive(Args)]
pub struct Schema {
    #[command(flatten)]
    table: TableArg,
    #[command(flatten)]
    version: VersionFlags,
    /// Print a column list, which --schema @file reads back
    #[arg(long, conflicts_with = "json")]
    ddl: bool,
}

impl Schema {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let snapshot = self.version.at().snapshot(&self.table.handle(context)?)?;
        let (schema, partitions) = (&snapshot.metadata().schema, &snapshot.metadata().partition_columns);
        if out.json {
            let mut object = json!(schema);
            (object["version"], object["partition_columns"]) = (snapshot.version().into(), json!(partitions));
            out.object(&object);
        } else if self.ddl {
            out.bytes(format!("{}\n", snapshot.metadata().column_list()).as_bytes());
        } else {
            let mut grid = Grid::with_header(["column", "type", "notes"]);
            for (path, field) in schema.walk() {
                let is_partition = partitions.iter().any(|name| path == FieldPath::of(name));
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
    let marks =
        [(!field.nullable, "NOT NULL"), (is_partition, "partition"), (field.takes_any_kind(), "takes any kind")];
    let marks = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark.to_owned());
    let length = field.max_chars().map(|most| format!("at most {most} characters"));
    let generation = field.metadata.get(GENERATION_KEY).and_then(|sql| Some(format!("generated as {}", sql.as_str()?)));
    marks.chain(length).chain(generation).chain(field.comment().map(str::to_owned)).collect::<Vec<_>>().join("; ")
}
