//! The parts of a request, each with a clear answer when it is wrong.

use std::{fmt::Display, str::FromStr, sync::Arc};

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
};
use lakegate::{Store, Table};

use crate::{
    answer::{Answer, Failure},
    app::App,
    auth::{Caller, Role},
    warehouse::TableName,
    wording::Wording,
};

/// A known caller's request about one table. [`Self::allow`] is the only way to the table.
pub struct TableRequest {
    app: Arc<App>,
    pub caller: Caller,
    name: String,
    /// The route's `{id}`.
    pub id: Option<String>,
    pub query: Query,
}

impl FromRequestParts<Arc<App>> for TableRequest {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let caller = Caller::from_request_parts(request, app).await?;
        let path = RawPathParams::from_request_parts(request, app).await.map_err(Failure::bad_request)?;
        let part = |wanted| path.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value.to_owned());
        let query = Query::parse(request.uri.query().unwrap_or_default());
        Ok(Self { app: app.clone(), caller, name: part("name").unwrap_or_default(), id: part("id"), query })
    }
}

impl TableRequest {
    pub fn allow(&self, role: Role) -> Answer<Allowed> {
        Ok(Allowed::new(&self.app, self.caller.table(role, &self.name)?))
    }
}

/// A table that the caller may use. It need not exist.
#[derive(Clone)]
pub struct Allowed {
    pub app: Arc<App>,
    pub name: TableName,
    pub wording: Wording,
}

impl Allowed {
    pub fn new(app: &Arc<App>, name: TableName) -> Self {
        Self { app: app.clone(), wording: Wording::new(&app.warehouse, &name), name }
    }

    pub fn store(&self) -> Answer<Store> {
        self.word(self.app.warehouse.store(&self.name))
    }

    pub fn word<T>(&self, result: lakegate::Result<T>) -> Answer<T> {
        result.map_err(|error| self.wording.failure(error))
    }

    pub fn missing(&self) -> Failure {
        Failure::not_found(format!("there is no table {}", self.name))
    }

    /// Runs `work` on the table's newest version, off the runtime.
    pub async fn with_table<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, Table) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let this = self.clone();
        let open = move |_: &App| work(&this, this.word(Table::find(&this.store()?))?.ok_or_else(|| this.missing())?);
        self.app.blocking(open).await
    }
}

/// The options in a query string. `merge_schema`, `mergeSchema` and `merge-schema` are one name.
#[derive(Default)]
pub struct Query(Vec<(String, String)>);

fn is_same_name(given: &str, name: &str) -> bool {
    given.replace(['_', '-'], "").eq_ignore_ascii_case(&name.replace('_', ""))
}

impl Query {
    pub fn parse(query: &str) -> Self {
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// A misspelt option would otherwise be passed over in silence.
    pub fn only(&self, known: &[&str]) -> Answer<()> {
        let Some((given, _)) = self.0.iter().find(|(given, _)| !known.iter().any(|name| is_same_name(given, name)))
        else {
            return Ok(());
        };
        let hint = if known.is_empty() { "it takes none".into() } else { format!("it takes {}", known.join(", ")) };
        Err(Failure::bad_request(format!("this route has no option {given:?}")).with_hint(hint))
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(given, _)| is_same_name(given, name)).map(|(_, value)| value.as_str())
    }

    pub fn read<T, E: Display>(&self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Answer<Option<T>> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (_, Some(_)) => Err(Failure::bad_request(format!("{name} is given twice"))),
            (value, _) => {
                value.map(parse).transpose().map_err(|cause| Failure::bad_request(format!("{name}: {cause}")))
            }
        }
    }

    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Answer<Option<T>> {
        self.read(name, str::parse)
    }

    pub fn switch(&self, name: &str) -> Answer<bool> {
        let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
            "" | "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("expected true or false"),
        };
        Ok(self.read(name, parse)?.unwrap_or(false))
    }
}
