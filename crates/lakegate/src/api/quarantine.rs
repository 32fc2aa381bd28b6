//! Listing, replaying and discarding quarantined records.

use std::num::NonZero;

use lakegate_formats::csv::CsvOptions;
use lakegate_rules::{ColumnList, FieldPath};

use super::{
    load::Load,
    readers::{COLUMN_LIST, NOT_BLANK, OPTIONAL_THREADS, PATHS, SWITCH, TEXT, count, parsed},
    request::{Options, Reader, Takes, Visitor, request},
    shared::visit_cell_formats,
};
use crate::{
    Actor, Result, Table, TableHandle,
    quarantine::{self, Discarded, QuarantinedView, Replay, Replayed, Selection},
    write::WriteOptions,
};

impl Options for Selection {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let ids = Reader(Takes::Texts, |given| {
            Ok(given.some_of(given.texts()?)?.iter().flat_map(|ids| ids.split(',')).map(str::to_owned).collect())
        });
        visitor.option("id", "Only the records with these ids.", ids, &mut self.ids);
        visitor.option("kind", "Only this kind of violation, such as type_mismatch.", parsed(), &mut self.kind);
        visitor.option("path", "Only violations at this path, or inside it.", parsed(), &mut self.path);
        visitor.option("source", "Only sources with this in their name.", NOT_BLANK, &mut self.source);
    }
}

request! {
    /// Selects the quarantined records that meet every condition. The default selects all.
    pub struct Filter {
        /// The conditions on the records themselves.
        pub selection: Selection,
        /// Only the records that wait for this proposal.
        pub proposal: Option<u64> = count(),
    }
}

impl Filter {
    /// The selection in this version of a table.
    pub fn resolve(self, table: &Table) -> Result<Selection> {
        match self.proposal {
            Some(id) => self.selection.for_proposal(table, id),
            None => Ok(self.selection),
        }
    }
}

request! {
    /// Asks for quarantined records.
    pub struct ListQuarantine {
        /// Which records.
        pub filter: Filter,
        /// The most records to give.
        pub limit: Option<usize> = count(),
    }
}

request! {
    /// Writes the quarantined records that are valid now, and moves rescued values into their columns.
    pub struct ReplayRequest {
        /// Which records.
        pub filter: Filter,
        /// Write the records without these fields.
        pub without: Vec<FieldPath> = PATHS,
        /// A file of corrected records, to write in place of the selected ones.
        pub from: Option<String> = TEXT,
        /// Let the records add and widen columns, if the table's policy allows.
        pub merge_schema: bool = SWITCH,
        /// Replaces the schema that the records' writer declared.
        pub schema: Option<ColumnList> = COLUMN_LIST,
        /// How quarantined CSV cells spell numbers and dates.
        pub cells: CellFormats,
        /// Report what would happen, and change nothing.
        pub dry_run: bool = SWITCH,
        /// How many threads to use. The default is one for each core.
        pub threads: Option<NonZero<u16>> = OPTIONAL_THREADS,
        /// Who replays them, and why.
        pub actor: Actor,
    }
}

/// Of these options, only the decimal mark, the date order and the date formats apply.
#[derive(Debug, Clone, Default)]
pub struct CellFormats(pub CsvOptions);

impl Options for CellFormats {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit_cell_formats(visitor, &mut self.0);
    }
}

request! {
    /// Removes records from the quarantine for good.
    pub struct Discard {
        /// Which records.
        pub filter: Filter,
        /// Count the records, and change nothing.
        pub dry_run: bool = SWITCH,
        /// Who discards them, and why.
        pub actor: Actor,
    }
}

/// The selected records of one version's quarantine.
#[derive(Debug)]
pub struct QuarantineListing {
    table: Table,
    selection: Selection,
    limit: usize,
}

impl QuarantineListing {
    /// Oldest first. They are read as they are asked for.
    pub fn records(&self) -> Result<impl Iterator<Item = Result<QuarantinedView>>> {
        Ok(quarantine::list(&self.table, &self.selection)?.take(self.limit))
    }

    /// How many records the quarantine has, selected or not.
    pub fn total(&self) -> u64 {
        self.table.ledger.quarantined_records()
    }
}

impl TableHandle {
    /// Lists quarantined records.
    pub fn quarantine(&self, ListQuarantine { filter, limit }: ListQuarantine) -> Result<QuarantineListing> {
        let table = Table::open(self)?;
        Ok(QuarantineListing { selection: filter.resolve(&table)?, table, limit: limit.unwrap_or(usize::MAX) })
    }

    /// Validates the selected records again. Those that are still invalid stay in the quarantine.
    pub fn replay(&self, request: ReplayRequest) -> Result<Replayed> {
        let ReplayRequest { filter, without, from, merge_schema, schema, cells, dry_run, threads, actor } = request;
        let selection = filter.resolve(&Table::open(self)?)?;
        let replay =
            Replay { stores_anew: false, selection, from, schema: schema.map(|list| list.schema), csv: cells.0 };
        let options = Load { merge_schema, threads, actor, ..Load::default() }.write_options()?;
        quarantine::replay(self, &replay, &WriteOptions { without, check_only: dry_run, ..options })
    }

    /// Discards the selected records.
    pub fn discard(&self, Discard { filter, dry_run, actor }: Discard) -> Result<Discarded> {
        quarantine::discard(self, &filter.resolve(&Table::open(self)?)?, &actor.or_os_user(), dry_run)
    }
}
