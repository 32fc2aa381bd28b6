//! A project's folder, read for one environment.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use chrono_tz::Tz;
use lakegate::{
    Actor, Context, Creation, Environment, Error, Layer, Result, TableHandle, error, text, text_file, words::listed,
    write::WriteOptions,
};
use lakegate_delta::LOG_FOLDER;
use lakegate_rules::{fold, keys, parse_duration, parse_time_zone};
use lakegate_sql::{Session, Settings, TableFile};

use crate::{
    config::{Config, Variables, as_text, fill, from_folder, invalid},
    entries::{Entry, Secrets},
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Project {
    pub(crate) context: Context,
    pub(crate) folder: PathBuf,
    pub environment: String,
    /// None for an environment of another name, which presets no policy.
    pub(crate) preset: Option<Environment>,
    pub warehouse: String,
    pub(crate) variables: Variables,
    zone: Option<Tz>,
    pub(crate) interval: Duration,
    memory_limit: Option<String>,
    /// Each comes after those that its job reads.
    pub(crate) tables: Vec<ProjectTable>,
    pub(crate) loads: Vec<Entry>,
    pub(crate) streams: Vec<Entry>,
}

pub struct ProjectTable {
    /// The file's path without `.sql`, which names its job.
    pub job_name: String,
    /// With dots.
    pub name: String,
    pub file: TableFile,
}

impl Project {
    /// `environment` may be left out if the project has only one. It reads no table.
    pub fn open(context: &Context, folder: &str, environment: Option<&str>) -> Result<Self> {
        let (folder, mut config) = (PathBuf::from(folder), Config::read(Path::new(folder))?);
        let names: Vec<_> = config.env.keys().cloned().collect();
        let name = environment.or(names.first().filter(|_| names.len() == 1).map(String::as_str));
        let Some((name, own)) = name.and_then(|name| config.env.remove_entry(name)) else {
            let hint = if names.is_empty() {
                "add one, as with env.dev.warehouse = \"warehouse\"".into()
            } else {
                format!("it has {}", listed(&names))
            };
            let option = lakegate::OptionName::of("env");
            return Err(
                error!(InvalidProject, "{option} must name one of the project's environments", option).with_hint(hint)
            );
        };
        let mut variables = Variables::from([("env".into(), name.clone())]);
        for (key, value) in config.vars.iter().chain(&own.vars) {
            variables.insert(key.clone(), fill(&as_text(value), &variables)?);
        }
        let preset = own.preset.map(|text| text.parse().map_err(|cause| invalid("preset", cause))).transpose()?;
        let interval =
            config.interval.map_or(Some(DEFAULT_INTERVAL), |text| parse_duration(&text)).filter(|it| !it.is_zero());
        let project = Self {
            context: context.clone(),
            preset: preset.or(name.parse().ok()),
            warehouse: tidy(&from_folder(&folder, &fill(&own.warehouse, &variables)?)),
            zone: config
                .time_zone
                .map(|text| parse_time_zone(&text).map_err(|cause| invalid("time_zone", cause)))
                .transpose()?,
            interval: interval
                .ok_or_else(|| invalid("interval", "expected a time with its unit, as in 500ms, 5s or 2m"))?,
            memory_limit: config.memory_limit,
            tables: in_order(tables_in(&folder, &variables)?)?,
            loads: Entry::all("load", config.load, &variables)?,
            streams: Entry::all("stream", config.stream, &variables)?,
            environment: name,
            folder,
            variables,
        };
        let (folder, variables) = (&project.folder, &project.variables);
        project.loads.iter().try_for_each(|it| it.load(folder, variables, Secrets::Optional).map(drop))?;
        project.streams.iter().try_for_each(|it| it.stream(folder, variables, Secrets::Optional).map(drop))?;
        project.settings(&Actor::default()).map(|_| project)
    }

    pub(crate) fn settings(&self, actor: &Actor) -> Result<Settings> {
        let write = WriteOptions::new(actor.clone());
        let mut settings = Settings { is_job: true, until_end: true, zone: self.zone, ..Settings::new(write) };
        self.memory_limit.iter().try_for_each(|limit| settings.set("memoryLimit", limit))?;
        Ok(settings)
    }

    pub(crate) fn session(&self, settings: Settings) -> Session {
        Session::new(&self.context, &self.warehouse, settings)
    }

    pub(crate) fn locate(&self, name: &str) -> Result<TableHandle> {
        self.session(self.settings(&Actor::default())?).locate(name)
    }

    pub(crate) fn table(&self, name: &str) -> Option<&ProjectTable> {
        self.tables.iter().find(|table| fold(&table.name) == fold(name))
    }

    /// `own`, with the layer, the environment and the time zone that the table with this name has unless it says otherwise.
    pub(crate) fn with_defaults(&self, name: &str, own: &Creation) -> Creation {
        let zone = self.zone.map(|zone| (keys::TIME_ZONE.to_owned(), zone.name().to_owned()));
        let defaults = keys::presets(Layer::of_database(name.rsplit('.').nth(1).unwrap_or_default()), self.preset);
        Creation { defaults: defaults.into_iter().chain(zone).collect(), ..own.clone() }
    }
}

/// Takes `folder/..` out of a path for messages, where that leads to the same place.
fn tidy(path: &str) -> String {
    if path.contains("://") {
        return path.trim_end_matches('/').into();
    }
    let mut tidy = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            std::path::Component::CurDir => {}
            std::path::Component::ParentDir if tidy.file_name().is_some() && !tidy.is_symlink() => _ = tidy.pop(),
            part => tidy.push(part),
        }
    }
    tidy.to_str().filter(|tidy| !tidy.is_empty()).unwrap_or(".").into()
}

pub fn in_file(job_name: &str, error: Error) -> Error {
    error.map_message(|cause| text!("{file}.sql: {cause}", file = job_name, cause))
}

fn tables_in(folder: &Path, variables: &Variables) -> Result<Vec<ProjectTable>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_table = entry.file_type().is_dir() && entry.path().join(LOG_FOLDER).is_dir();
        !is_hidden && !is_table
    };
    let mut tables = Vec::<ProjectTable>::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
    {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            // An input folder of the project may lose a file at any time.
            Err(cause) if cause.io_error().is_some_and(|it| it.kind() == std::io::ErrorKind::NotFound) => continue,
            Err(cause) => return Err(error!(NoSuchFile, "cannot read the project: {cause}", cause)),
        };
        if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("sql")) || !path.is_file() {
            continue;
        }
        let job_name =
            path.strip_prefix(folder).unwrap_or(&path).with_extension("").to_string_lossy().replace('\\', "/");
        let file = text_file(&path.to_string_lossy()).and_then(|text| TableFile::parse(&text, variables));
        let file = file.map_err(|error| in_file(&job_name, error))?;
        let name = file.name.join(".");
        if let Some(other) = tables.iter().find(|other| fold(&other.name) == fold(&name)) {
            return Err(error!(
                InvalidProject,
                "{first}.sql and {second}.sql both define {name}",
                first = other.job_name,
                second = job_name,
                name
            ));
        }
        tables.push(ProjectTable { job_name, name, file });
    }
    Ok(tables)
}

fn in_order(mut left: Vec<ProjectTable>) -> Result<Vec<ProjectTable>> {
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let names: std::collections::HashSet<_> = left.iter().map(|table| fold(&table.name).into_owned()).collect();
        let before = ordered.len();
        ordered
            .extend(left.extract_if(.., |table| !table.file.inputs.iter().any(|input| names.contains(&*fold(input)))));
        if ordered.len() == before {
            let jobs: Vec<_> = left.iter().map(|table| &table.job_name).collect();
            return Err(error!(
                InvalidProject,
                "jobs read each other's tables in a circle, among {jobs}",
                jobs = listed(&jobs)
            ));
        }
    }
    Ok(ordered)
}
