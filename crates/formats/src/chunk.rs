//! A piece of input that contains whole records, and what is needed to read it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::{Deserialize, Serialize};

use crate::{Body, Declared, Folders, KafkaPartition, Syntax, Typing, validate::InputContext};

/// Tells one [`Input`] from every other in this process, even from one with the same name. It is never stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct InputId(u64);

impl InputId {
    /// That of the same records in another syntax.
    pub(crate) fn twin(self) -> Self {
        Self(self.0 | Self::TWIN)
    }

    /// That of the input which the records came in.
    pub fn original(self) -> Self {
        Self(self.0 & !Self::TWIN)
    }

    const TWIN: u64 = 1 << 63;

    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// One file, or other source of records. It is stored with quarantined records, so that they can be read again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Input<D = Syntax> {
    /// A clone keeps it, so a clone that is changed into another input takes a new one.
    #[serde(skip, default = "InputId::unique")]
    pub id: InputId,
    pub source: Arc<str>,
    /// The [`Decoder`](crate::Decoder) of its records.
    pub syntax: D,
    pub declared: Option<Declared>,
    /// Whether each row says where it came from.
    pub lineage: bool,
    /// What turns the records into rows, which then have the `declared` schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<Arc<Query>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaPartition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Folders,
    /// The user's patterns for dates in the names of those folders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub date_formats: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typing: Option<Typing>,
    /// The predicate that marks its records as deletes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_where: Option<String>,
    /// Whether its values have been through a table's masks, so that a hash among them is not hashed again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_hashes: bool,
    /// Set on the chunks that this write has masked.
    #[serde(skip)]
    pub is_through_masks: bool,
}

impl Input {
    /// Whether its records can be deletes, and so need a table with a key.
    pub fn has_changes(&self) -> bool {
        self.delete_where.is_some() || matches!(self.syntax, Syntax::Changes(_))
    }
}

impl<D> Input<D> {
    pub fn new(source: Arc<str>, syntax: D, declared: Option<Declared>) -> Self {
        let (lineage, query, kafka, folders, date_formats, typing, delete_where) = Default::default();
        Self {
            id: InputId::unique(),
            source,
            syntax,
            declared,
            lineage,
            query,
            kafka,
            folders,
            date_formats,
            typing,
            delete_where,
            keeps_hashes: false,
            is_through_masks: false,
        }
    }

    pub(crate) fn context(&self) -> InputContext<'_> {
        let Self { source, declared, lineage, kafka, folders, date_formats, .. } = self;
        let (declared, kafka) = (declared.as_ref(), kafka.as_ref());
        InputContext {
            source,
            declared,
            lineage: *lineage,
            kafka,
            folders,
            date_formats,
            delete_where: self.delete_where.as_deref(),
        }
    }

    /// Typed records that were stored with no typing of their own have the types that they declare.
    pub fn effective_typing(&self) -> Option<Typing> {
        let declared = self.declared.as_ref().filter(|declared| declared.typed);
        self.typing.clone().or_else(|| Some(Typing::Schema(Arc::new(declared?.schema.clone()))))
    }
}

/// A `SELECT` that takes one record at a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Query {
    /// The columns that records are read into.
    pub source: Declared,
    pub sql: String,
    /// The names that the selected columns are written under.
    pub names: Vec<String>,
    /// The query's own time zone, if it is not the table's.
    pub zone: Option<String>,
    /// Set if the query is in Flink's SQL: each of the source's columns by its folded name, as it was declared.
    #[serde(default)]
    pub flink: Option<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub struct Chunk<D = Syntax> {
    pub input: Arc<Input<D>>,
    pub body: Body,
}
