//! What a program's work on tables shares, and the handle by which it reaches one table.

use std::{fmt, ops::Deref, sync::Arc};

use lakegate_delta::{DeltaLog, SnapshotCache};
use lakegate_store::{ObjectStore, Storage};

use crate::{
    Result, StorageOptions, Store,
    events::{Activity, Listeners, Listening, RefusalJournal, SummedRefusals},
    expressions::{Expressions, SqlEngine},
    ledger::PRIVATE_FOLDER,
};

/// Owns the storage settings and connections, the snapshot cache, the SQL engine and the event listeners.
///
/// Clones are cheap and share all of these. Two contexts share nothing.
#[derive(Clone)]
pub struct Context {
    storage: Storage,
    snapshots: SnapshotCache,
    engine: SqlEngine,
    pub(crate) listeners: Listeners,
    pub(crate) refusals: RefusalJournal,
}

impl Context {
    /// It connects to nothing and starts no thread until a table needs that.
    pub fn new(options: StorageOptions) -> Self {
        let (snapshots, engine, listeners, refusals) = Default::default();
        Self {
            storage: Storage::new(options).with_private_folder(&PRIVATE_FOLDER),
            snapshots,
            engine,
            listeners,
            refusals,
        }
    }

    /// With the storage settings that environment variables give now.
    pub fn from_env() -> Self {
        Self::new(StorageOptions::from_env())
    }

    /// Without an engine, a constraint, a generated column or a predicate is refused by name.
    pub fn with_expressions(self, engine: Arc<dyn Expressions>) -> Self {
        Self { engine: SqlEngine::new(engine), ..self }
    }

    /// The engine that [`Self::with_expressions`] gave it.
    pub fn expressions(&self) -> Option<Arc<dyn Expressions>> {
        self.engine.shared()
    }

    /// Takes a path, a `file:` URL or an `s3://` URL. It reads and creates nothing, and there need be no table yet.
    pub fn table(&self, location: &str) -> Result<TableHandle> {
        self.store(location).map(|store| self.handle(store))
    }

    /// A table in the caller's own object store. See [`Store::over`].
    pub fn table_over(&self, objects: Arc<dyn ObjectStore>, name: &str) -> TableHandle {
        self.handle(Store::over(&self.storage, objects, name))
    }

    /// Any folder, such as a warehouse.
    pub fn store(&self, location: &str) -> Result<Store> {
        Store::open(&self.storage, location)
    }

    /// `listener` runs on the writer's thread after each commit and each refused write, so it must not wait.
    pub fn listen(&self, listener: impl Fn(&Store, &Activity) + Send + Sync + 'static) -> Listening {
        self.listeners.add(Arc::new(listener))
    }

    pub fn sum_refusals(&self) -> SummedRefusals {
        self.refusals.sum_repeats()
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    fn handle(&self, store: Store) -> TableHandle {
        TableHandle { log: DeltaLog::new(store, &self.snapshots), context: self.clone() }
    }
}

/// It shows nothing, since the storage settings hold secrets.
impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Context").finish_non_exhaustive()
    }
}

/// Where a table is, or would be, with its context. It can stand for the table's [`DeltaLog`] and its [`Store`].
#[derive(Clone)]
pub struct TableHandle {
    log: DeltaLog,
    context: Context,
}

impl TableHandle {
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn engine(&self) -> &SqlEngine {
        &self.context.engine
    }
}

impl Deref for TableHandle {
    type Target = DeltaLog;

    fn deref(&self) -> &DeltaLog {
        &self.log
    }
}

impl fmt::Debug for TableHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.log.fmt(formatter)
    }
}
