//! Erasing records from a table.

use super::{
    readers::{NOT_BLANK, SWITCH},
    request::request,
};
use crate::{
    Actor, OptionName, Result, TableHandle,
    erase::{EraseOptions, Erased, erase},
    error,
};

request! {
    /// Removes records with every copy of them, and gives up the table's earlier versions.
    pub struct Erase {
        /// The SQL predicate that the records meet.
        pub predicate: Option<String> = NOT_BLANK,
        /// In its place: mask the values that were stored before their masks.
        pub unmasked: bool = SWITCH,
        /// Do it. Otherwise the report says what would go.
        pub yes: bool = SWITCH,
        /// Who asks.
        pub actor: Actor,
    }
}

impl TableHandle {
    /// The jobs that fill `readers` from this table keep their places, if they have read all of it.
    pub fn erase(&self, Erase { predicate, unmasked, yes, actor }: Erase, readers: &[Self]) -> Result<Erased> {
        if predicate.is_some() == unmasked {
            return Err(error!(
                InvalidOption,
                "give a predicate or {option}, and not both",
                option = OptionName::of("unmasked")
            ));
        }
        erase(self, &EraseOptions { predicate, consent: yes, actor: actor.or_os_user(), readers: readers.to_vec() })
    }
}
