//! The parts of a request, each with a clear answer when it is wrong.

use std::{ops::Deref, sync::Arc};

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
};
use lakegate::{Result, Table, TableHandle};

use crate::{
    app::App,
    auth::Token,
    config::Role,
    failure::{Answer, Failure, malformed},
    spelling::HttpSpelling,
    warehouse::TableName,
};

/// A known caller's request about one table. [`Self::allow`] is the only way to the table.
pub struct TableRequest {
    app: Arc<App>,
    pub caller: Caller,
    name: String,
    /// The route's `{id}`.
    pub id: Option<String>,
    pub query: String,
}

impl FromRequestParts<Arc<App>> for TableRequest {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let caller = Caller::from_request_parts(request, app).await?;
        let path = RawPathParams::from_request_parts(request, app).await.map_err(malformed)?;
        let part = |wanted| path.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value.to_owned());
        let query = request.uri.query().unwrap_or_default().to_owned();
        Ok(Self { app: app.clone(), caller, name: part("name").unwrap_or_default(), id: part("id"), query })
    }
}

impl TableRequest {
    pub fn allow(&self, role: Role) -> Result<Allowed> {
        Ok(Allowed::new(&self.app, self.caller.table(role, &self.name)?))
    }
}

/// A table that the caller may use. It need not exist.
#[derive(Clone)]
pub struct Allowed {
    pub app: Arc<App>,
    pub name: TableName,
    pub spelling: HttpSpelling,
}

impl Allowed {
    pub fn new(app: &Arc<App>, name: TableName) -> Self {
        Self { app: app.clone(), spelling: HttpSpelling::new(&app.warehouse, Some(&name)), name }
    }

    pub fn handle(&self) -> Result<TableHandle> {
        self.app.warehouse.handle(&self.name)
    }

    /// Makes a request of the library, off the runtime.
    pub async fn call<T: Send + 'static>(
        &self,
        request: impl FnOnce(&TableHandle) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let name = self.name.clone();
        self.app.blocking(move |app| request(&app.warehouse.handle(&name)?)).await
    }

    /// Runs `work` on the table's newest version, off the runtime.
    pub async fn with_table<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, Table) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        self.call(move |handle| work(&this, Table::open(handle)?)).await
    }
}

/// A handler that takes this argument runs only for a known token.
#[derive(Clone)]
pub struct Caller(Arc<Token>);

impl Deref for Caller {
    type Target = Token;

    fn deref(&self) -> &Token {
        &self.0
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Failure> {
        Ok(Self(app.tokens.authenticate(&request.headers)?))
    }
}
