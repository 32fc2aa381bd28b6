//! The state of a table or a warehouse, and whether anything in it waits for a person.

use serde::Serialize;

use super::{
    readers::{SWITCH, count},
    request::{needs, request},
    tables::Tables,
};
use crate::{
    Actor, Error, OptionName, Result, Table, TableHandle, error,
    inspect::{self, Acknowledged, HistoryEntry, Status},
    warehouse::tables_in,
};

request! {
    /// Records that a person has seen the changes that other engines made.
    pub struct Acknowledge {
        /// Acknowledge only the changes up to this version.
        pub through: Option<u64> = count(),
        /// Who has seen them.
        pub actor: Actor,
    }
}

request! {
    /// Asks for the state of a table, or of every table in a warehouse.
    pub struct StatusRequest {
        /// Fail if records are quarantined, a proposal is open, or another engine changed a schema or policy.
        pub check: bool = SWITCH,
        /// The most quarantined records that the check allows in a table. The default is 0.
        pub max_held: Option<u64> = count(),
        /// First acknowledge the table's changes from outside.
        pub acknowledge: bool = SWITCH,
        /// Which changes are acknowledged, and by whom.
        pub acknowledgement: Acknowledge,
    }
}

/// The state of each table, and the result of the check.
#[derive(Debug, Clone, Serialize)]
pub struct StatusReport {
    /// The state of each table.
    #[serde(flatten)]
    pub tables: Tables<Status>,
    /// The first of the backlogs, if every table could be read.
    #[serde(flatten)]
    pub error: Option<Error>,
    /// One error for each table that failed the check.
    #[serde(skip)]
    pub backlogs: Vec<Error>,
    /// The changes that this request acknowledged, newest first.
    #[serde(skip)]
    pub acknowledged: Vec<HistoryEntry>,
}

impl TableHandle {
    /// The state of this table, or of the tables in this folder.
    pub fn status(&self, request: StatusRequest) -> Result<StatusReport> {
        let StatusRequest { check, max_held, acknowledge, acknowledgement } = request;
        if max_held.is_some() && !check {
            return Err(needs(OptionName::of("max_held"), OptionName::of("check")));
        }
        if acknowledgement.through.is_some() && !acknowledge {
            return Err(needs(OptionName::of("through"), OptionName::of("acknowledge")));
        }
        if acknowledge && !tables_in(self)?.iter().all(String::is_empty) {
            let (table, option) = (self.location(), OptionName::of("acknowledge"));
            return Err(error!(
                InvalidOption,
                "{option} takes one table, and {table} is a folder of tables", option, table
            )
            .with_hint("name a table inside it"));
        }
        let acknowledged = if acknowledge { self.acknowledge(acknowledgement)?.changes } else { Vec::new() };
        let tables = Tables::read_at(self, |table| inspect::status(&Table::open(table)?))?;
        let backlog = |status: &Status| {
            let backlog = status.backlog(max_held.unwrap_or(0)).join(", ");
            (!backlog.is_empty()).then(|| error!(BacklogFound, "{table} has {backlog}", table = status.table))
        };
        let backlogs: Vec<_> = tables.reports().iter().filter(|_| check).filter_map(backlog).collect();
        let error = backlogs.first().filter(|_| tables.failures().is_empty()).cloned();
        Ok(StatusReport { tables, error, backlogs, acknowledged })
    }

    /// Acknowledges the changes from outside, so that [`Self::status`] stops listing them.
    pub fn acknowledge(&self, Acknowledge { through, actor }: Acknowledge) -> Result<Acknowledged> {
        inspect::acknowledge(self, &actor.or_os_user(), through)
    }
}
