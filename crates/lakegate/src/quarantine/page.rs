//! A bounded part of the quarantine, for a front end that cannot stream all of it.

use lakegate_formats::{
    Syntax,
    csv::{CsvSyntax, RowSplitter},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{QuarantinedView, Selection, list::view};
use crate::{Result, Spell, Spelling, Table, error};

const LONGEST_RECORD: usize = 32 << 10;

#[derive(Debug, Clone, Default)]
pub struct Page {
    /// The id of the last record of the page before.
    pub after: Option<String>,
    /// Orders the writes. The records of one write stay in their own order.
    pub newest_first: bool,
    pub limit: usize,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct QuarantinedExcerpt {
    #[serde(flatten)]
    pub view: QuarantinedView,
    /// Whether `record` is only the start of a long one.
    pub truncated: bool,
    /// For a row of CSV, each cell with the name of its column.
    pub cells: Option<Vec<(Option<String>, String)>>,
}

impl Spell for QuarantinedExcerpt {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.view.reason.spell(spelling);
        self.view.faults.iter_mut().for_each(|fault| fault.reason.spell(spelling));
    }
}

pub fn page(table: &Table, selection: &Selection, page: &Page) -> Result<Vec<QuarantinedExcerpt>> {
    let (last_batch, last_record) = page.after.as_deref().map(parse_id).transpose()?.unzip();
    let (store, mut found) = (table.store(), Vec::new());
    let is_passed = |number: u64| last_batch.is_some_and(|last| number != last && (number > last) == page.newest_first);
    for batch in selection.batches(table, page.newest_first)? {
        let batch = &batch?;
        if is_passed(batch.number) {
            continue;
        }
        for record in selection.records(store, batch) {
            let mut record = record?;
            if last_batch == Some(batch.number) && Some(record.number) <= last_record {
                continue;
            }
            if found.len() == page.limit {
                return Ok(found);
            }
            let truncated = record.record_file.take().is_some() || record.bytes.len() > LONGEST_RECORD;
            record.bytes.truncate(LONGEST_RECORD);
            let view = view(store, batch, record)?;
            let cells = if let Syntax::Csv(csv) = &batch.input.syntax { Some(cells(&view.record, csv)) } else { None };
            found.push(QuarantinedExcerpt { view, truncated, cells });
        }
    }
    Ok(found)
}

fn parse_id(id: &str) -> Result<(u64, u64)> {
    let numbers = id.split_once('-').and_then(|(batch, record)| batch.parse().ok().zip(record.parse().ok()));
    numbers.ok_or_else(|| error!(InvalidSelection, "{id:?} is not the id of a quarantined record, such as 3-17"))
}

fn cells(row: &str, csv: &CsvSyntax) -> Vec<(Option<String>, String)> {
    let (mut cells, mut scratch) = (Vec::new(), String::new());
    RowSplitter::new(row, csv.dialect).next_row(&mut cells);
    let names = csv.header.iter().cloned().chain(std::iter::repeat(None));
    names.zip(cells.iter().map(|cell| cell.text(row, &mut scratch).to_owned())).collect()
}
