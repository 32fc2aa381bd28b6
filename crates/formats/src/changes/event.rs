//! One event, whatever its format. Its parts are JSON that has been checked, as the input has it.

use std::rc::Rc;

use super::types::RowTypes;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    Upsert,
    Delete,
    Tombstone,
    Truncate,
    Ddl,
    /// A heartbeat, a message or a marker.
    #[default]
    Skip,
    /// The member with this name does not say what the event does.
    Unknown(&'static str),
}

#[derive(Default)]
pub struct Event<'a> {
    pub action: Action,
    /// The value that names the action.
    pub operation: Option<&'a str>,
    /// One row, or an array of them.
    pub rows: Option<&'a str>,
    /// What an update's rows were before, in the same form. It may leave columns out.
    pub old: Option<&'a str>,
    pub types: Option<Rc<RowTypes>>,
    pub position: Option<u128>,
    /// The database or schema, and the table.
    pub table: [Option<&'a str>; 2],
    /// An array of the key's column names.
    pub key_names: Option<&'a str>,
    /// Whether a deleted row has zeros and empty text where its source logged no value, as PostgreSQL's has.
    pub has_made_up_values: bool,
}
