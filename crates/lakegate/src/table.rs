//! A table with its policy and its ledger, at one version.

use chrono::{DateTime, Utc};
use lakegate_delta::{Metadata, Snapshot};
use lakegate_rules::{FieldPath, Policy, Schema};

use crate::{
    Command, OptionName, Result, Store, TableHandle, error,
    expressions::SqlEngine,
    ledger::{Ledger, Proposal},
    text,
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
                lakegate_delta::no_table(handle).with_hint(text!(
                    "check the path, or make the table with {load} or {create}",
                    create = Command::Create,
                    load = Command::Load
                ))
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
            error!(UnreadablePolicy, "the policy of {table} cannot be read: {cause}", table = self.location(), cause)
                .with_hint(text!(
                    "repair it with {set} or {unset}",
                    set = Command::Policy.on(self.location()).with(OptionName::Set.any()),
                    unset = OptionName::Unset.any()
                ))
        })
    }

    /// The settings that can be read, for work that a damaged one must not stop.
    pub(crate) fn readable_policy(&self) -> Policy {
        Policy::from_readable_properties(&self.metadata().properties)
    }

    pub(crate) fn has_key(&self) -> bool {
        !key_of(self.metadata()).is_empty()
    }

    /// A proposal as it is stored. It is an error of the kind `Invalid` if there is none.
    pub fn proposal(&self, id: u64) -> Result<Proposal> {
        self.ledger.proposal(self.store(), id)?.ok_or_else(|| {
            let location = self.location();
            error!(NoSuchProposal, "{table} has no proposal {proposal}", table = location, proposal = id)
                .with_hint(text!("{proposals} lists them", proposals = Command::Proposals.on(location)))
        })
    }

    /// The size of the data files, which is what a rewrite costs.
    pub fn bytes(&self) -> Result<u64> {
        self.snapshot.bytes()
    }
}

pub(crate) fn key_of(metadata: &Metadata) -> Vec<FieldPath> {
    Policy::from_readable_properties(&metadata.properties).key
}

/// Whether the policy has timestamp partition values name their zone.
pub(crate) fn has_zoned_partitions(metadata: &Metadata) -> bool {
    Policy::from_readable_properties(&metadata.properties).has_zoned_partitions()
}
