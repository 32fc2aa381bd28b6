//! One actor's connection to the world's storage.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use lakegate::{Context, TableHandle};
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions,
    PutOptions, PutPayload, PutResult, Result, path::Path,
};

use super::world::{Change, World, at_once};

struct Connection {
    world: Arc<World>,
    actor: usize,
}

/// A new context remembers nothing, as a new process does not.
pub fn new_process(world: &Arc<World>, actor: usize) -> TableHandle {
    process_in(&Context::from_env(), world, actor)
}

pub fn process_in(context: &Context, world: &Arc<World>, actor: usize) -> TableHandle {
    context.table_over(Arc::new(Connection { world: world.clone(), actor }), "simulated")
}

impl fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "actor {}", self.actor)
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

#[async_trait]
impl ObjectStore for Connection {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.world.write(self.actor, Change::Put(path.clone(), payload.into(), options.mode))?;
        Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.world.read(self.actor, format!("get {path}"), |state| {
            let mut found = at_once(state.objects.get_opts(path, options))?;
            state.age(&mut found.meta);
            Ok(found)
        })
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let (world, actor) = (self.world.clone(), self.actor);
        paths
            .map(move |path| path.and_then(|path| world.write(actor, Change::Delete(path.clone())).map(|()| path)))
            .boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listing = self.world.read(self.actor, format!("list {}", prefix.map_or("", Path::as_ref)), |state| {
            let mut objects: Vec<_> = at_once(state.objects.list(prefix).try_collect())?;
            objects.iter_mut().for_each(|object| state.age(object));
            Ok(stream::iter(objects).map(Ok))
        });
        stream::iter([listing]).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let what = format!("list {}", prefix.map_or("", Path::as_ref));
        self.world.read(self.actor, what, |state| at_once(state.objects.list_with_delimiter(prefix)))
    }

    async fn put_multipart_opts(&self, path: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("{path} is too small for parts")
    }

    async fn copy_opts(&self, path: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("nothing copies {path}")
    }
}
