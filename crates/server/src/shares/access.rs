//! Who may read which table, and whether a table can be read from its raw files.

use lakegate::{
    Actor, Code, Error, Result, TableHandle,
    consumers::{edit_consumers, register},
    error,
    events::{Event, EventKind},
    ledger::{Consumer, ConsumerKind},
    text,
    words::listed,
};
use lakegate_delta::Snapshot;
use lakegate_rules::{Action, Change, Schema, diff, fold, parse_columns};

use super::links::LinkKey;
use crate::{Config, config::ShareConfig, warehouse::TableName};

/// S3 signs for no longer.
const LONGEST_LIFETIME_SECONDS: u64 = 7 * 24 * 3600;

pub struct Shares {
    all: Vec<Share>,
    pub(crate) key: LinkKey,
}

pub(crate) struct Share {
    pub name: String,
    tokens: Vec<String>,
    pub history: bool,
    pub tables: Vec<SharedTable>,
}

pub(crate) struct SharedTable {
    pub source: TableName,
    pub schema: String,
    pub name: String,
    pin: Option<Schema>,
}

/// Why recipients are not given a table.
pub(crate) enum Unshareable {
    Feature(&'static str),
    /// How the table differs from its pinned schema.
    Unpinned(Vec<Change>),
}

impl Shares {
    pub fn new(config: &Config) -> Result<Self> {
        if !(1..=LONGEST_LIFETIME_SECONDS).contains(&config.sharing.url_lifetime.as_secs()) {
            return Err(error!(InvalidConfiguration, "sharing.url_lifetime must be from 1s to 168h"));
        }
        let is_web = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        if !config.sharing.public_url.iter().all(is_web) {
            return Err(error!(InvalidConfiguration, "sharing.public_url must start with https:// or http://"));
        }
        let mut all: Vec<Share> = Vec::new();
        for given in &config.shares {
            let share = Share::new(given, config).map_err(|error| {
                error.map_message(|cause| text!("the share {name}: {cause}", name = given.name, cause))
            })?;
            if all.iter().any(|other| fold(&other.name) == fold(&share.name)) {
                return Err(error!(
                    InvalidConfiguration,
                    "two shares are named {name}; names ignore case",
                    name = share.name
                ));
            }
            all.push(share);
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { all, key: LinkKey::random() })
    }

    pub(crate) fn open_to<'a>(&'a self, token: &'a String) -> impl Iterator<Item = &'a Share> {
        self.all.iter().filter(|share| share.tokens.contains(token))
    }

    /// Another token's share gets the same answer as one that does not exist.
    pub(crate) fn share<'a>(&'a self, asked: &'a Asked) -> Result<&'a Share> {
        let found = self.open_to(&asked.token).find(|share| fold(&share.name) == fold(&asked.share));
        found.ok_or_else(|| error!(NoSuchTable, "this token has no share {share}", share = asked.share))
    }
}

impl Share {
    fn new(
        ShareConfig { name, tables: names, tokens, schemas, history }: &ShareConfig,
        config: &Config,
    ) -> Result<Self> {
        // Clients take `share.schema.table` apart at its dots.
        if name.len() > 255 || !name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
            return Err(error!(InvalidConfiguration, "its name may have only letters, digits, _ and -"));
        }
        let mut tables: Vec<SharedTable> = Vec::new();
        for source in names {
            let (schema, name) = source.as_str().rsplit_once('.').unwrap_or(("default", source.as_str()));
            let pin = schemas.get(source).map(|given| read_pin(given, config)).transpose()?;
            let table =
                SharedTable { source: source.clone(), schema: schema.replace('.', "_"), name: name.into(), pin };
            if let Some(twin) =
                tables.iter().find(|other| other.is_in(&table.schema) && fold(&other.name) == fold(name))
            {
                return Err(error!(
                    InvalidConfiguration,
                    "recipients would know {other} and {source} by one name",
                    other = twin.source
                ));
            }
            tables.push(table);
        }
        tables.sort_by_cached_key(SharedTable::label);
        Ok(Self { name: name.clone(), tokens: tokens.clone(), history: history.unwrap_or(true), tables })
    }

    pub fn table(&self, asked: &Asked) -> Result<&SharedTable> {
        let schema = asked.schema.as_deref().unwrap_or_default();
        let found = self.tables.iter().find(|table| table.is_in(schema) && fold(&table.name) == fold(&asked.table));
        found.ok_or_else(|| {
            error!(
                NoSuchTable,
                "the share {share} has no table {schema}.{table}",
                share = self.name,
                schema,
                table = asked.table
            )
        })
    }
}

fn read_pin(given: &str, config: &Config) -> Result<Schema> {
    let Some(path) = given.strip_prefix('@').map(|name| config.folder.join(name)) else {
        return parse_columns(given).map_err(Error::coded(Code::InvalidConfiguration));
    };
    let text = lakegate::text_file(&path.to_string_lossy())?;
    parse_columns(&text).map_err(|cause| error!(InvalidConfiguration, "{file}: {cause}", file = path.display(), cause))
}

impl SharedTable {
    pub fn is_in(&self, schema: &str) -> bool {
        fold(&self.schema) == fold(schema)
    }

    /// As recipients know it.
    pub fn label(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }

    pub fn unshareable(&self, snapshot: &Snapshot) -> Option<Unshareable> {
        if let Some(feature) = misleading_feature(snapshot) {
            return Some(Unshareable::Feature(feature));
        }
        let breaches = breaches(self.pin.as_ref()?, &snapshot.metadata().schema);
        (!breaches.is_empty()).then_some(Unshareable::Unpinned(breaches))
    }
}

/// What would break a reader that was written for `pin`. More columns, and stricter ones, do no harm.
fn breaches(pin: &Schema, schema: &Schema) -> Vec<Change> {
    let mut changes = diff(pin, schema);
    changes.retain(|change| match &change.action {
        Action::Add { .. } | Action::Move { .. } | Action::Describe { .. } | Action::ForbidNull => false,
        Action::Retype { from, to, .. } => from != to,
        Action::Rename { to } => fold(to) != fold(change.path.name()),
        Action::Widen { .. } | Action::Drop { .. } | Action::AllowNull => true,
    });
    changes
}

/// A feature under which the Parquet files alone are not the table.
fn misleading_feature(snapshot: &Snapshot) -> Option<&'static str> {
    let metadata = snapshot.metadata();
    let was_widened =
        || metadata.schema.walk().iter().any(|(_, field)| field.metadata.contains_key("delta.typeChanges"));
    if metadata.property("delta.columnMapping.mode").is_some_and(|mode| !mode.eq_ignore_ascii_case("none")) {
        Some("column mapping")
    } else if metadata.is_enabled("delta.enableDeletionVectors") {
        Some("deletion vectors")
    } else if metadata.type_widening() || was_widened() {
        Some("type widening")
    } else {
        None
    }
}

impl Unshareable {
    pub fn error(&self, table: &SharedTable, version: u64) -> Error {
        let table = table.label();
        match self {
            Self::Feature(feature) => error!(
                InvalidOption,
                "{table} cannot be shared: with {feature}, its raw files would give wrong rows", table, feature
            )
            .with_hint("ask its owner to share a copy without that feature"),
            Self::Unpinned(breaches) => error!(
                SharedSchemaChanged,
                "version {version} of {table} no longer has the schema that this share pins: {changes}",
                version,
                table,
                changes = listed(breaches)
            )
            .with_hint("ask its owner to restore the schema or to pin the new one"),
        }
    }
}

/// Makes a share that pins the table's schema one of its consumers. A server that may not write there only warns.
fn register_pin(share: &Share, table: &SharedTable, handle: &TableHandle) {
    let Some(pin) = &table.pin else { return };
    let is_leaf = |(_, field): &(_, &lakegate_rules::Field)| {
        !field.data_type.contains(&|it| matches!(it, lakegate_rules::DataType::Struct(_)))
    };
    let (name, reads) = (share.name.clone(), pin.walk().into_iter().filter(is_leaf).map(|it| it.0).collect());
    let consumer =
        Consumer { name, kind: ConsumerKind::Share, reads, fills: None, pin: Some(lakegate_rules::to_ddl(pin)) };
    let registered = edit_consumers(handle, &Actor::named("lakegate serve"), |_, all| {
        register(all, consumer.clone());
        Ok(())
    });
    if let Err(error) = registered {
        tracing::warn!("the share {} is not registered as a consumer of {}: {error}", share.name, table.source);
    }
}

/// Each share that has the table in this folder, with an event if its recipients are refused.
pub fn broken_shares(shares: &Shares, folder: &str, handle: &TableHandle) -> Result<Vec<(String, Option<Event>)>> {
    let shares = shares.all.iter().flat_map(|share| share.tables.iter().map(move |table| (share, table)));
    let shares: Vec<_> = shares.filter(|(_, table)| table.source.path() == folder).collect();
    let snapshot = if shares.is_empty() { None } else { Snapshot::latest(handle)? };
    let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
    shares.iter().for_each(|(share, table)| register_pin(share, table, handle));
    let verdict = |(share, table): (&Share, &SharedTable)| {
        let (event, name) = (Event::new(EventKind::ShareBroken, Some(snapshot.version())), &share.name);
        let event = table.unshareable(&snapshot).map(|unshareable| match unshareable {
            Unshareable::Feature(feature) => event.with([], &[format!("the share {name} cannot carry {feature}")]),
            Unshareable::Unpinned(breaches) => {
                event.with(breaches.iter().map(Change::summary), &[format!("the share {name} pins another schema")])
            }
        });
        (name.clone(), event)
    };
    Ok(shares.into_iter().map(verdict).collect())
}

/// A known token, and the names in its request's path.
pub(crate) struct Asked {
    pub token: String,
    pub share: String,
    pub schema: Option<String>,
    pub table: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_is_broken_by_what_would_break_a_reader() {
        let pin = parse_columns("id INT NOT NULL, geo STRUCT<lat: DOUBLE>, tags ARRAY<STRING>").unwrap();
        for (schema, expected) in [
            ("tags ARRAY<STRING>, ID INT NOT NULL COMMENT 'key', geo STRUCT<lat: DOUBLE NOT NULL, x: INT>, y DATE", ""),
            ("id BIGINT NOT NULL, geo STRUCT<lat: DOUBLE>, tags ARRAY<STRING>", "id"),
            ("id INT, geo STRUCT<lat: DOUBLE>, tags ARRAY<STRING>", "id"),
            ("id INT NOT NULL, geo STRUCT<latitude: DOUBLE>, tags ARRAY<INT>", "geo.lat tags.element"),
        ] {
            let mut paths: Vec<_> =
                breaches(&pin, &parse_columns(schema).unwrap()).iter().map(|it| it.path.to_string()).collect();
            paths.sort();
            assert_eq!(paths.join(" "), expected, "{schema}");
        }
    }
}
