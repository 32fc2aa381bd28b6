//! Listing, adding and removing those who read a table.

use lakegate_rules::FieldPath;

use super::{
    readers::{NOT_BLANK, PATHS, TEXTS},
    request::{needs, request},
};
use crate::{
    Actor, OptionName, Result, Table, TableHandle,
    consumers::{edit_consumers, register},
    error,
    ledger::{Consumer, ConsumerKind},
};

request! {
    /// Changes who is known to read a table. With nothing to add or remove, it only asks for the list.
    pub struct Consumers {
        /// The name of a consumer to register.
        pub add: Option<String> = NOT_BLANK,
        /// The fields that it reads. The default is all.
        pub reads: Vec<FieldPath> = PATHS,
        /// The names of consumers to remove.
        pub remove: Vec<String> = TEXTS,
        /// Who asks.
        pub actor: Actor,
    }
}

impl TableHandle {
    /// The consumers by name, after any change that is asked for.
    pub fn consumers(&self, Consumers { add, reads, remove, actor }: Consumers) -> Result<Vec<Consumer>> {
        if add.is_none() && !reads.is_empty() {
            return Err(needs(OptionName::of("reads"), OptionName::of("add")));
        }
        edit_consumers(self, &actor.or_os_user(), |table: &Table, consumers| {
            if let Some(name) = remove.iter().find(|name| consumers.iter().all(|it| it.name != **name)) {
                return Err(error!(NoSuchConsumer, "{table} has no consumer {name}", table = table.location(), name));
            }
            consumers.retain(|it| !remove.contains(&it.name));
            let resolve = |path| {
                table.schema().resolve(path).ok_or_else(|| error!(NoSuchField, "the table has no field {path}", path))
            };
            let reads = reads.iter().map(resolve).collect::<Result<_>>()?;
            if let Some(name) = &add {
                let name = name.trim().to_owned();
                register(consumers, Consumer { name, kind: ConsumerKind::External, reads, fills: None, pin: None });
            }
            Ok(())
        })
    }
}
