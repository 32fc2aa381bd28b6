//! Looking at a table: its rows, schema and history, and whether it is intact.

use arrow::array::RecordBatch;
use lakegate_delta::Snapshot;
use lakegate_rules::{Change, ChangeSummary, ColumnList, Detail, Schema};
use serde::Serialize;

use super::{
    readers::{SWITCH, TIME, count, parsed},
    request::{excludes, request, required},
};
use crate::{
    At, Code, Error, OptionName, Result, Table, TableHandle, Text,
    changes::{property_changes, schema_changes},
    inspect::{self, HistoryEntry, Verified},
};

request! {
    /// A version of a table. The default is the latest.
    pub struct AsOf {
        /// An earlier version.
        pub version: Option<u64> = count(),
        /// The version at this time, in UTC unless it has an offset.
        pub timestamp: Option<At> = TIME,
    }
}

request! {
    /// Asks for a table's rows.
    pub struct Read {
        /// The version to read.
        pub as_of: AsOf,
        /// The most rows to give.
        pub limit: Option<usize> = count(),
    }
}

request! {
    /// Asks for a table's versions.
    pub struct History {
        /// The most versions to give.
        pub limit: Option<usize> = count(),
        /// Only changes of schema or policy, and reviews.
        pub decisions: bool = SWITCH,
    }
}

request! {
    /// Compares two versions.
    pub struct Diff {
        /// A version or a time. It is required.
        pub start: Option<At> = parsed(),
        /// A version or a time. The default is the latest.
        pub end: Option<At> = parsed(),
    }
}

/// The schema of one version. Its JSON is Delta's, with two more keys.
#[derive(Debug, Clone, Serialize)]
pub struct TableSchema {
    /// The columns.
    #[serde(flatten)]
    pub schema: Schema,
    /// The version that it is of.
    pub version: u64,
    /// The names of the partition columns.
    pub partition_columns: Vec<String>,
    /// The columns and the constraints, which [`Create`](super::Create) and [`Apply`](super::Apply) take.
    #[serde(skip)]
    pub column_list: ColumnList,
}

/// How the schema and the properties differ between two versions.
#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    /// The first version.
    pub from: u64,
    /// The second version.
    pub to: u64,
    /// The changes of schema.
    pub changes: Vec<ChangeSummary>,
    /// The other changes.
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    pub details: Vec<Detail>,
}

/// What [`TableHandle::verify`] found.
#[derive(Debug, Clone, Serialize)]
pub struct Verification {
    /// The counts and the problems.
    #[serde(flatten)]
    pub found: Verified,
    /// The problems as one error, if there are any.
    #[serde(flatten)]
    pub error: Option<Error>,
}

impl TableHandle {
    /// The Delta table at one version.
    pub fn snapshot(&self, as_of: AsOf) -> Result<Snapshot> {
        match (as_of.version, as_of.timestamp) {
            (Some(_), Some(_)) => Err(excludes(OptionName::of("version"), OptionName::of("timestamp"))),
            (version, time) => version.map(At::Version).or(time).unwrap_or(At::Latest).snapshot(self),
        }
    }

    /// The schema at one version.
    pub fn schema(&self, as_of: AsOf) -> Result<TableSchema> {
        let snapshot = self.snapshot(as_of)?;
        let metadata = snapshot.metadata();
        Ok(TableSchema {
            schema: metadata.schema.clone(),
            version: snapshot.version(),
            partition_columns: metadata.partition_columns.clone(),
            column_list: metadata.column_list(),
        })
    }

    /// The table's file for a project, which names it after its folder and the one around that. What a project says
    /// for all its tables is left out.
    pub fn create_statement(&self, as_of: AsOf) -> Result<String> {
        let (snapshot, path) = (self.snapshot(as_of)?, self.location().rsplit("://").next().unwrap_or_default());
        let parts: Vec<_> = path
            .split(['/', '\\'])
            .filter(|part| !part.is_empty() && !part.starts_with('.'))
            .map(String::from)
            .collect();
        let name = &parts[parts.len().saturating_sub(2)..];
        let (keys, policy) =
            ([lakegate_rules::keys::ENVIRONMENT, lakegate_rules::keys::LAYER], &snapshot.metadata().properties);
        let layer =
            name.first().filter(|_| name.len() == 2).and_then(|database| lakegate_rules::Layer::of_database(database));
        let is_named_by_layer = lakegate_rules::Policy::from_readable_properties(policy).layer == layer;
        Ok(crate::definition::create_statement(name, snapshot.metadata(), &keys[..1 + usize::from(is_named_by_layer)])
            + ";")
    }

    /// The schema, and the rows, which are read as they are asked for.
    pub fn read(&self, request: Read) -> Result<(Schema, impl Iterator<Item = Result<RecordBatch>> + use<>)> {
        let (snapshot, mut left) = (self.snapshot(request.as_of)?, request.limit.unwrap_or(usize::MAX));
        let schema = snapshot.metadata().schema.clone();
        let mut batches = snapshot.files()?.into_iter().flat_map(move |file| {
            let (batches, failure) =
                snapshot.read_file(&file).map_or_else(|it| (None, Some(it)), |it| (Some(it), None));
            batches.into_iter().flatten().chain(failure.map(Err))
        });
        let limited = std::iter::from_fn(move || {
            let batch = if left == 0 { None } else { batches.next() }?;
            Some(batch.map(|batch| batch.slice(0, batch.num_rows().min(left))).inspect(|it| left -= it.num_rows()))
        });
        Ok((schema, limited))
    }

    /// The versions, newest first.
    pub fn history(&self, request: History) -> Result<Vec<HistoryEntry>> {
        let (table, limit) = (Table::open(self)?, request.limit.unwrap_or(usize::MAX));
        let mut entries = if request.decisions { inspect::decisions(&table) } else { inspect::history(&table, limit) }?;
        entries.truncate(limit);
        Ok(entries)
    }

    /// Compares the schema and the properties of two versions.
    pub fn diff(&self, Diff { start, end }: Diff) -> Result<Difference> {
        let (from, to) = (required("start", start)?.snapshot(self)?, end.unwrap_or(At::Latest).snapshot(self)?);
        let (before, after) = (from.metadata(), to.metadata());
        let changes = schema_changes(&Table::open(self)?, &from, &to)?.iter().map(Change::summary).collect();
        let mut details = property_changes(&before.properties, &after.properties);
        if before.partition_columns != after.partition_columns {
            details.push(Detail::PartitionedBy { columns: after.partition_columns.clone() });
        }
        Ok(Difference { from: from.version(), to: to.version(), changes, details })
    }

    /// Checks the log, the files and the ledger against each other. Damage is a finding, and not an `Err`.
    pub fn verify(&self) -> Result<Verification> {
        let found = inspect::verify(self)?;
        let error = Error::new(Code::VerificationFailed, Text::join(found.problems.clone(), "\n"));
        Ok(Verification { error: (!found.problems.is_empty()).then_some(error), found })
    }
}
