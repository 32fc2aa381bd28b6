//! A real table, read into the model's terms.

use std::collections::BTreeMap;

use lakegate::{
    Table,
    quarantine::{self, Selection},
};
use lakegate_formats::{Nulls, RowRenderer};
use lakegate_rules::{DataType, Field, RESCUED_COLUMN};

use super::model::{Cells, Row, Type};

pub fn type_of(field: &Field) -> Type {
    match field.data_type {
        DataType::Integer => Type::Int,
        DataType::Long => Type::Long,
        DataType::String if field.takes_any_kind() => Type::Any,
        DataType::String => Type::Text,
        ref other => panic!("no value asks for {other}"),
    }
}

pub fn types(table: &Table) -> BTreeMap<String, Type> {
    let fields = table.schema().fields.iter().filter(|field| field.name != "id" && field.name != RESCUED_COLUMN);
    fields.map(|field| (field.name.clone(), type_of(field))).collect()
}

fn record(json: &str) -> (u64, Cells) {
    let mut cells: Cells = serde_json::from_str(json).unwrap();
    (cells.remove("id").unwrap().as_u64().unwrap(), cells)
}

pub fn rows(table: &Table) -> BTreeMap<u64, Row> {
    let mut rows = BTreeMap::new();
    for file in table.snapshot.files().unwrap() {
        for batch in table.snapshot.read_file(&file).unwrap().map(Result::unwrap) {
            let renderer = RowRenderer::new(&batch, Nulls::Omitted);
            for (id, mut cells) in (0..batch.num_rows()).map(|row| record(&renderer.to_string(row))) {
                let rescued = cells.remove(RESCUED_COLUMN).map(|json| serde_json::from_str(json.as_str().unwrap()));
                let row = Row { cells, rescued: rescued.transpose().unwrap().unwrap_or_default() };
                assert!(rows.insert(id, row).is_none(), "record {id} is in the table twice");
            }
        }
    }
    rows
}

pub fn quarantined(table: &Table, selection: &Selection) -> BTreeMap<u64, Cells> {
    let mut quarantined = BTreeMap::new();
    for (id, cells) in quarantine::list(table, selection).unwrap().map(|view| record(&view.unwrap().record)) {
        assert!(quarantined.insert(id, cells).is_none(), "record {id} is held twice");
    }
    quarantined
}
