//! A shared table's version, metadata and files.

use std::sync::Arc;

use axum::{
    body::{Body, to_bytes},
    extract::{Query, State},
    http::{HeaderMap, StatusCode, Uri, header, uri::Authority},
    response::{IntoResponse, Response},
};
use chrono::{DateTime, Utc};
use lakegate::{At, Code, Error, Result, Spell, error};
use lakegate_delta::{AddFile, Snapshot, log_entry};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::protocol::{Answer, PREFIX, json_line, unreadable};
use crate::{
    app::App,
    failure::{is_private, malformed, status_of},
    shares::{Asked, Link, SharedTable, Unshareable},
    spelling::HttpSpelling,
};

const LARGEST_QUERY: usize = 1 << 20;
const VERSION_HEADER: &str = "delta-table-version";
const CAPABILITIES_HEADER: &str = "delta-sharing-capabilities";

/// In a query's body or in a URL. Predicates are hints that a server may ignore, since clients apply them too.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wanted {
    version: Option<u64>,
    timestamp: Option<String>,
    starting_version: Option<u64>,
    starting_timestamp: Option<String>,
    limit_hint: Option<u64>,
    predicate_hints: Option<Vec<String>>,
    json_predicate_hints: Option<String>,
}

impl Wanted {
    fn of_url(uri: &Uri) -> Result<Self> {
        Query::try_from_uri(uri).map(|Query(wanted)| wanted).map_err(malformed)
    }

    fn at(&self) -> Result<At> {
        match (self.version, &self.timestamp) {
            (Some(_), Some(_)) => Err(malformed("give a version or a timestamp, not both")),
            (Some(version), None) => Ok(At::Version(version)),
            (None, Some(text)) => time(text).map(At::Time),
            (None, None) => Ok(At::Latest),
        }
    }

    /// A limit counts the rows that pass the predicates, so it can cut the list only where there are none.
    fn row_limit(&self) -> Option<u64> {
        let has_predicates =
            self.predicate_hints.iter().flatten().next().is_some() || self.json_predicate_hints.is_some();
        self.limit_hint.filter(|_| !has_predicates)
    }
}

fn time(text: &str) -> Result<DateTime<Utc>> {
    match text.parse() {
        Ok(At::Time(time)) => Ok(time),
        _ => Err(malformed(format!("{text:?} is not a timestamp such as 2026-01-05T08:00:00Z"))),
    }
}

/// The protocol's two forms of an answer. Both carry the same plain Parquet files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Parquet,
    Delta,
}

impl Form {
    fn wanted(headers: &HeaderMap) -> Self {
        let capabilities = headers.get(CAPABILITIES_HEADER).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let capabilities = capabilities.to_ascii_lowercase();
        let formats = capabilities.split(';').find_map(|part| part.trim().strip_prefix("responseformat="));
        if formats.is_some_and(|it| it.contains("delta") && !it.contains("parquet")) {
            Self::Delta
        } else {
            Self::Parquet
        }
    }
}

/// One version of a table that the caller may read.
struct Opened<'a> {
    app: &'a App,
    table: &'a SharedTable,
    snapshot: Snapshot,
}

impl<'a> Opened<'a> {
    fn new(app: &'a App, asked: &'a Asked, at: At) -> Result<Self> {
        let share = app.shares.share(asked)?;
        let table = share.table(asked)?;
        let store = app.warehouse.handle(&table.source).map_err(unreadable)?;
        let latest = Snapshot::latest(&store).map_err(unreadable)?;
        let latest = latest
            .ok_or_else(|| error!(NoSuchTable, "{table} is shared, but does not exist yet", table = table.label()))?;
        let snapshot = match at {
            At::Latest => latest,
            At::Version(version) if version == latest.version() => latest,
            _ if !share.history => return Err(no_history(table)),
            _ => at.snapshot(&store).map_err(|error| for_recipient(app, table, error))?,
        };
        match table.unshareable(&snapshot) {
            Some(unshareable) => Err(unshareable.error(table, snapshot.version())),
            None => Ok(Self { app, table, snapshot }),
        }
    }

    fn files(&self) -> Result<Vec<AddFile>> {
        let files = self.snapshot.files().map_err(|error| for_recipient(self.app, self.table, error))?;
        // They outlast the property that allowed them.
        if files.iter().any(|file| file.deletion_vector.is_some()) {
            return Err(Unshareable::Feature("deletion vectors").error(self.table, self.snapshot.version()));
        }
        Ok(files)
    }

    /// The table's properties are its owner's business, and are left out.
    fn head(&self, form: Form, files: &[AddFile]) -> String {
        let metadata = self.snapshot.metadata();
        let mut described = json!({
            "id": metadata.id,
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json!(metadata.schema).to_string(),
            "partitionColumns": metadata.partition_columns,
            "configuration": {},
        });
        metadata.description.iter().for_each(|text| described["description"] = text.as_str().into());
        let (protocol, mut described) = match form {
            Form::Parquet => (json!({"minReaderVersion": 1}), described),
            Form::Delta => (json!({"deltaProtocol": self.plain_protocol()}), json!({"deltaMetadata": described})),
        };
        described["version"] = self.snapshot.version().into();
        described["size"] = files.iter().map(|file| file.size).sum::<u64>().into();
        described["numFiles"] = files.len().into();
        json_line(&json!({"protocol": protocol})) + &json_line(&json!({"metaData": described}))
    }

    /// All that a reader needs of a table that can be shared.
    fn plain_protocol(&self) -> Value {
        if !self.snapshot.protocol().supports("timestampNtz") {
            return json!({"minReaderVersion": 1, "minWriterVersion": 2});
        }
        let features = ["timestampNtz"];
        json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features})
    }

    fn file_line(&self, form: Form, file: &AddFile, origin: &str) -> Result<String> {
        let (config, store) = (&self.app.config.sharing, self.snapshot.store());
        let path = data_path(file).ok_or_else(|| {
            error!(
                InvalidOption,
                "{table} cannot be shared: it names a file outside its own data",
                table = self.table.label()
            )
        })?;
        let id: String = Sha256::digest(&path)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let expires = (Utc::now() + config.url_lifetime).timestamp_millis();
        let direct = if config.proxy_files { Ok(None) } else { store.signed_url(&path, config.url_lifetime) };
        let url = direct.map_err(unreadable)?.unwrap_or_else(|| {
            let link = Link { table: self.table.source.clone(), path, expires };
            format!("{origin}{PREFIX}/files/{}", self.app.shares.key.sign(&link))
        });
        let mut described = json!({"size": file.size, "partitionValues": file.partition_values});
        file.stats.iter().for_each(|stats| described["stats"] = stats.as_str().into());
        match form {
            Form::Parquet => described["url"] = url.into(),
            Form::Delta => {
                (described["path"], described["dataChange"]) = (url.into(), true.into());
                described["modificationTime"] = file.modification_time.into();
                described = json!({"deltaSingleAction": {"add": described}});
            }
        }
        (described["id"], described["expirationTimestamp"]) = (id.into(), expires.into());
        Ok(json_line(&json!({"file": described})))
    }

    fn answer(&self, form: Form, lines: String) -> Response {
        let headers = [
            (header::CONTENT_TYPE.as_str(), "application/x-ndjson; charset=utf-8".to_owned()),
            (VERSION_HEADER, self.snapshot.version().to_string()),
            (CAPABILITIES_HEADER, format!("responseformat={form:?}").to_lowercase()),
        ];
        (headers, lines).into_response()
    }
}

/// Whoever can write a table's log can name any file in it. Only one among the table's own data gets a link.
fn data_path(file: &AddFile) -> Option<String> {
    let path = file.store_path().ok().filter(|path| !path.contains(":/"))?;
    let is_data =
        |part: &str| !["", ".", "..", "_lakegate", "_delta_log"].contains(&part.to_ascii_lowercase().as_str());
    path.split(['/', '\\']).all(is_data).then_some(path)
}

/// Why a version cannot be read, with the table under its shared name, and no hint: those are for its owner.
fn for_recipient(app: &App, table: &SharedTable, error: Error) -> Error {
    if is_private(error.code()) {
        return error;
    }
    let spelling = HttpSpelling::new(&app.warehouse, Some(&table.source)).named(table.label());
    let code = if status_of(error.code()) == StatusCode::BAD_REQUEST { error.code() } else { Code::InvalidOption };
    Error::new(code, error.message().clone().spelled(&spelling))
}

fn no_history(table: &SharedTable) -> Error {
    error!(TableNotAllowed, "only the newest version of {table} is shared", table = table.label())
}

fn no_changes() -> Error {
    error!(InvalidOption, "this server shares a table's versions, not the changes between them")
        .with_hint("query by version or timestamp")
}

/// Where this client reaches the server. A false header misleads only the client that sent it.
fn origin(app: &App, headers: &HeaderMap) -> Result<String> {
    if let Some(url) = &app.config.sharing.public_url {
        return Ok(url.trim_end_matches('/').to_owned());
    }
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = host.ok_or_else(|| malformed("the request has no Host header"))?;
    let is_secure = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme.as_bytes().starts_with(b"https"));
    Ok(format!("{}://{host}", if is_secure { "https" } else { "http" }))
}

pub async fn version(State(app): State<Arc<App>>, asked: Asked, uri: Uri) -> Answer {
    let since = Wanted::of_url(&uri)?.starting_timestamp.as_deref().map(time).transpose()?;
    let find = move |app: &App| {
        let Opened { table, snapshot, .. } = Opened::new(app, &asked, At::Latest)?;
        let Some(since) = since else { return Ok(snapshot.version()) };
        if !app.shares.share(&asked)?.history {
            return Err(no_history(table));
        }
        let mut first = None;
        for version in (0..=snapshot.version()).rev() {
            match log_entry(snapshot.store(), version).map_err(unreadable)? {
                Some(entry) if entry.timestamp >= since => first = Some(version),
                _ => break,
            }
        }
        first.ok_or_else(|| {
            error!(NoSuchVersion, "{table} has no version from {since} or later", table = table.label(), since)
        })
    };
    Ok([(VERSION_HEADER, app.blocking(find).await?.to_string())].into_response())
}

pub async fn metadata(State(app): State<Arc<App>>, asked: Asked, uri: Uri, headers: HeaderMap) -> Answer {
    let (at, form) = (Wanted::of_url(&uri)?.at()?, Form::wanted(&headers));
    let describe = move |app: &App| {
        let opened = Opened::new(app, &asked, at)?;
        Ok(opened.answer(form, opened.head(form, &opened.files()?)))
    };
    Ok(app.blocking(describe).await?)
}

pub async fn query(State(app): State<Arc<App>>, asked: Asked, headers: HeaderMap, body: Body) -> Answer {
    app.shares.share(&asked)?.table(&asked)?;
    let body = tokio::time::timeout(app.config.limits.client_timeout, to_bytes(body, LARGEST_QUERY)).await;
    let body = body.map_err(|_| error!(BodyTooSlow, "the query did not arrive in time"))?;
    let body = body.map_err(|_| error!(BodyTooLarge, "a query may have 1 MiB at most"))?;
    let wanted: Wanted = match body.trim_ascii() {
        [] => Wanted::default(),
        json => {
            serde_json::from_slice(json).map_err(|cause| malformed(format!("the query cannot be read: {cause}")))?
        }
    };
    if wanted.starting_version.is_some() {
        return Err(no_changes().into());
    }
    let (at, form, origin) = (wanted.at()?, Form::wanted(&headers), origin(&app, &headers)?);
    let list = move |app: &App| {
        let opened = Opened::new(app, &asked, at)?;
        let files = opened.files()?;
        let (mut lines, mut rows) = (opened.head(form, &files), 0_u64);
        for file in &files {
            if wanted.row_limit().is_some_and(|limit| rows >= limit) {
                break;
            }
            lines += &opened.file_line(form, file, &origin)?;
            rows = rows.saturating_add(file.num_records().unwrap_or(0));
        }
        Ok(opened.answer(form, lines))
    };
    Ok(app.blocking(list).await?)
}

pub async fn changes(State(app): State<Arc<App>>, asked: Asked) -> Answer {
    app.shares.share(&asked)?.table(&asked)?;
    Err(no_changes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tables_own_data_gets_a_link() {
        let path = |path: &str| data_path(&AddFile { path: path.into(), ..AddFile::default() });
        assert_eq!(path("_source=a%20b/part-0.parquet").unwrap(), "_source=a b/part-0.parquet");
        for other in
            ["_lakegate/held/a", "%5Flakegate/held/a", "./_delta_log/a", "../b/a", "%2E%2E/a", "/a", "s3://b/a"]
        {
            assert_eq!(path(other), None, "{other}");
        }
    }
}
