//! A table with its policy and its ledger, at one version.

use chrono::{DateTime, Utc};
use lakegate_delta::{Metadata, Snapshot};
use lakegate_rules::{Policy, Schema};

use crate::{
    Error, Result, Store, TableHandle,
    expressions::SqlEngine,
    ledger::{Ledger, Proposal},
};

#[derive(Debug, Clone)]
pub struct Table {
    pub snapshot: Snapshot,
    pub ledger: Ledger,
    pub(crate) handle: TableHandle,
}

/// A version of a table, by number or by time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum At {
    Latest,
    Version(u64),
    Time(DateTime<Utc>),
}

impl At {
    /// The table at this version. It reads no ledger, so a damaged one does not keep anyone from the rows.
    pub fn snapshot(self, handle: &TableHandle) -> Result<Snapshot> {
        match self {
            Self::Latest => Snapshot::latest(handle)?.ok_or_else(|| {
                lakegate_delta::no_table(handle)
                    .with_hint("check the path, or make the table with `lakegate load` or `create`")
            }),
            Self::Version(version) => Snapshot::at(handle, version),
            Self::Time(time) => Snapshot::at(handle, lakegate_delta::version_at(handle, time)?),
        }
    }
}

impl std::str::FromStr for At {
    type Err = String;

    /// A version number, or an ISO 8601 time, which is in UTC unless it has an offset.
    fn from_str(text: &str) -> Result<Self, String> {
        let time = || {
            let (micros, _) = lakegate_rules::IsoDateTime::parse(text.trim().as_bytes())?.instant(chrono_tz::UTC)?;
            DateTime::from_timestamp_micros(micros).map(Self::Time)
        };
        let found = text.parse().ok().map(Self::Version).or_else(time);
        found.ok_or_else(|| "expected a version number or a time such as 2026-01-05T08:00:00+08:00".into())
    }
}

impl Table {
    /// The newest version, or none if there is no table.
    pub fn find(handle: &TableHandle) -> Result<Option<Self>> {
        Snapshot::latest(handle)?.map(|snapshot| Self::at(handle, snapshot)).transpose()
    }

    pub fn open(handle: &TableHandle) -> Result<Self> {
        Self::at(handle, At::Latest.snapshot(handle)?)
    }

    pub fn at(handle: &TableHandle, snapshot: Snapshot) -> Result<Self> {
        Ok(Self { ledger: Ledger::at(&snapshot)?, snapshot, handle: handle.clone() })
    }

    pub fn handle(&self) -> &TableHandle {
        &self.handle
    }

    pub(crate) fn engine(&self) -> &SqlEngine {
        self.handle.engine()
    }

    pub fn store(&self) -> &Store {
        self.snapshot.store()
    }

    pub fn location(&self) -> &str {
        self.store().location()
    }

    pub fn version(&self) -> u64 {
        self.snapshot.version()
    }

    pub fn metadata(&self) -> &Metadata {
        self.snapshot.metadata()
    }

    pub fn schema(&self) -> &Schema {
        &self.metadata().schema
    }

    pub fn policy(&self) -> Result<Policy> {
        Policy::from_properties(&self.metadata().properties).map_err(|cause| {
            Error::invalid(format!("the policy of {} cannot be read: {cause}", self.location())).with_hint(format!(
                "repair it with `lakegate policy {} --set KEY=VALUE` or --unset KEY",
                self.location()
            ))
        })
    }

    /// A proposal as it is stored. It is an error of the kind `Invalid` if there is none.
    pub fn proposal(&self, id: u64) -> Result<Proposal> {
        self.ledger.proposal(self.store(), id)?.ok_or_else(|| {
            let location = self.location();
            Error::invalid(format!("{location} has no proposal {id}"))
                .with_hint(format!("`lakegate proposals {location}` lists them"))
        })
    }

    /// The size of the data files, which is what a rewrite costs.
    pub fn bytes(&self) -> Result<u64> {
        self.snapshot.bytes()
    }
}

/// Whether the policy has timestamp partition values name their zone.
pub(crate) fn has_zoned_partitions(metadata: &Metadata) -> bool {
    Policy::from_readable_properties(&metadata.properties).has_zoned_partitions()
}
