//! The requests that every front end makes of a [`TableHandle`](crate::TableHandle), and their reports.

#![warn(missing_docs)]

mod change;
mod consumers;
mod create;
mod erase;
mod inspect;
mod load;
mod maintenance;
mod paging;
mod policy;
mod quarantine;
#[doc(hidden)]
pub mod readers;
mod request;
mod review;
mod schema;
mod shared;
mod status;
mod tables;

pub use change::{Alter, Apply, Restore, Rollback};
pub use consumers::Consumers;
pub use create::{Create, Created};
pub use erase::Erase;
pub use inspect::{AsOf, Diff, Difference, History, Read, TableSchema, Verification};
pub use lakegate_formats::{
    csv::{CsvOptions, DateOrder, DecimalMark, Symbol, TotalsRows},
    input::{Encoding, Format},
};
pub use lakegate_rules::{
    Addition, ColumnList, ColumnPosition, DataType, Environment, Field, FieldPath, Layer, MaxBad, OnViolation, Schema,
    ViolationKind,
};
pub use load::{FileOptions, Load, PreparedLoad, WriteMode};
pub use paging::{CountQuarantine, HistoryPage, QuarantinePage};
pub use policy::{PolicyReport, PolicyRequest, PolicyView};
pub use quarantine::{CellFormats, Discard, Filter, ListQuarantine, QuarantineListing, ReplayRequest};
pub use request::{Given, Key, OptionMap, Options, Reader, Request, Takes, Visitor, check_known};
pub use review::Reject;
pub use schema::object_schema;
pub use status::{Acknowledge, StatusReport, StatusRequest};
pub use tables::Tables;

pub use crate::{
    alter::{ChangeOptions, ChangeOutcome, ChangeReport, Edits},
    maintenance::{OptimizeOptions, RepairOptions, VacuumOptions},
    quarantine::Selection,
    review::Review,
    write::{Outcome, Report},
};
