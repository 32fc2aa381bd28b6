//! Writing records.

use std::{num::NonZero, str::FromStr};

use lakegate_formats::{
    changes::SourceTables,
    csv::CsvOptions,
    input::{Encoding, Format, ReadOptions},
};
use lakegate_rules::{ColumnList, MaxBad, OnViolation};
use serde_json::Value;

use super::{
    readers::{COLUMN_LIST, OPTIONAL_SWITCH, OPTIONAL_THREADS, SWITCH, TEXT, TEXTS, not_blank, one_of, parsed},
    request::{OptionMap, Options, Request, Visitor, excludes, request, required},
};
use crate::{
    Actor, Code, Context, Creation, Error, OptionName, Result, TableHandle, error,
    load::{Files, LoadOptions},
    write::{Operation, Report, Source, WriteOptions, write},
};

/// Whether new rows join the table's or replace them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    /// Keep every row.
    Append,
    /// Replace all rows, or those that `replace_where` selects.
    Overwrite,
}

impl FromStr for WriteMode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "append" => Ok(Self::Append),
            "overwrite" => Ok(Self::Overwrite),
            _ => Err("expected append or overwrite"),
        }
    }
}

request! {
    /// How to read a file. Whatever is left open is detected.
    pub struct FileOptions {
        /// The input's format.
        pub format: Option<Format> = one_of(&Format::NAMES),
        /// The sheet of a workbook, if several have data.
        pub sheet: Option<String> = super::readers::NOT_BLANK,
        /// Change events: the table whose events to take, as a name or a regular expression.
        pub source_table: Option<SourceTables> = parsed(),
        /// The encoding of text that is not UTF-8, such as gbk.
        pub encoding: Option<Encoding> = parsed(),
        /// CSV: whether the first row names the columns.
        pub header: Option<bool> = OPTIONAL_SWITCH,
        /// The other options for CSV.
        pub csv: CsvOptions,
    }
}

request! {
    /// Writes records in one commit, and creates the table if there is none.
    pub struct Load {
        /// Files, folders, globs, URLs, or - for standard input.
        pub inputs: Vec<String> = TEXTS,
        /// The context whose storage settings open the inputs, if not the table's.
        pub input_context: Option<Context>,
        /// How to read the inputs.
        pub file: FileOptions,
        /// Let the write add and widen columns, if the table's policy allows.
        pub merge_schema: bool = SWITCH,
        /// Whether an invalid record fails the whole write, or is quarantined.
        pub on_violation: Option<OnViolation> = one_of(&["fail", "quarantine"]),
        /// Refuse the write if it quarantines or rescues more records than this count or percentage.
        pub max_bad: Option<MaxBad> = parsed(),
        /// The columns that the input has, as `id BIGINT, name STRING`.
        pub schema: Option<ColumnList> = COLUMN_LIST,
        /// The types of some new columns. The rest are inferred.
        pub hint: Option<ColumnList> = COLUMN_LIST,
        /// Add _source, _line and _loaded_at to each row.
        pub lineage: bool = SWITCH,
        /// Whether the rows join the table's or replace them.
        pub mode: Option<WriteMode> = one_of(&["append", "overwrite"]),
        /// In an overwrite, take the schema from the input too.
        pub overwrite_schema: bool = SWITCH,
        /// Replace only the rows that meet this SQL predicate, as every new row must.
        pub replace_where: Option<String> = TEXT,
        /// In a table with a key, the records that meet this SQL predicate are deletes.
        pub delete_where: Option<String> = TEXT,
        /// Load even what the table has loaded before.
        pub again: bool = SWITCH,
        /// A name for this load, so that repeating it writes nothing.
        pub id: Option<String> = TEXT,
        /// How many threads to use. The default is one for each core.
        pub threads: Option<NonZero<u16>> = OPTIONAL_THREADS,
        /// The properties and partitions of a new table.
        pub creation: Creation,
        /// Who writes, and why.
        pub actor: Actor,
    }
}

/// A context is passed as a value, so it has no options.
impl Options for Option<Context> {
    fn visit(&mut self, _: &mut Visitor<'_>) {}
}

impl Load {
    /// A load of files, folders, globs or URLs.
    pub fn files(inputs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Refuses the [`FileOptions`] among these, for records that come from no file.
    pub fn check_no_file_options(options: &OptionMap) -> Result<()> {
        let is_set = |value: &Value| !(value.is_null() || *value == false || *value == 0);
        FileOptions::keys().iter().find(|key| options.get(key.name).is_some_and(is_set)).map_or(Ok(()), |key| {
            let option = OptionName::of(key.name);
            Err(error!(InvalidOption, "{option} says how to read a file, and this data is not one", option))
        })
    }

    /// What it asks of the write path.
    pub fn write_options(&self) -> Result<WriteOptions> {
        let defaults = WriteOptions::new(self.actor.clone().or_os_user());
        Ok(WriteOptions {
            operation: self.operation()?,
            delete_where: unless_blank(OptionName::DeleteWhere, &self.delete_where)?,
            merge_schema: self.merge_schema,
            hints: self.hint.as_ref().map(|list| list.schema.clone()).unwrap_or_default(),
            on_violation: self.on_violation,
            max_bad: self.max_bad,
            creation: [&self.schema, &self.hint]
                .into_iter()
                .flatten()
                .fold(self.creation.clone(), Creation::with_rules_of),
            threads: self.threads.map_or(defaults.threads, |threads| threads.get().into()),
            ..defaults
        })
    }

    /// What it asks of the decoders.
    pub fn read_options(&self) -> Result<ReadOptions> {
        let FileOptions { format, sheet, source_table, encoding, header, mut csv } = self.file.clone();
        csv.header |= header == Some(true);
        csv.no_header |= header == Some(false);
        csv.validate().map_err(Error::coded(Code::InvalidOption))?;
        let schema = self.schema.as_ref().map(|list| list.schema.clone());
        let read =
            ReadOptions { format, sheet, encoding, csv, schema, lineage: self.lineage, source_tables: source_table };
        if read.source_tables.is_some() && !read.has_changes() {
            let (option, format) = (OptionName::SourceTable, OptionName::Format.is("debezium-json"));
            return Err(error!(InvalidOption, "{option} needs change events, as with {format}", option, format));
        }
        Ok(read)
    }

    fn operation(&self) -> Result<Operation> {
        match (self.mode, unless_blank(OptionName::ReplaceWhere, &self.replace_where)?) {
            (_, Some(_)) if self.overwrite_schema => {
                Err(excludes(OptionName::ReplaceWhere, OptionName::OverwriteSchema))
            }
            (Some(WriteMode::Overwrite), _) if self.overwrite_schema => Ok(Operation::OverwriteSchema),
            _ if self.overwrite_schema => Err(error!(
                InvalidOption,
                "{option} needs {mode}",
                option = OptionName::OverwriteSchema,
                mode = OptionName::Mode.is("overwrite")
            )),
            (Some(WriteMode::Append), Some(_)) => Err(error!(
                InvalidOption,
                "{option} removes rows, so it needs {mode} and not an append",
                option = OptionName::ReplaceWhere,
                mode = OptionName::Mode.is("overwrite")
            )),
            (_, Some(predicate)) => Ok(Operation::Replace(predicate)),
            (Some(WriteMode::Overwrite), None) => Ok(Operation::Overwrite),
            (_, None) => Ok(Operation::Append),
        }
    }
}

fn unless_blank(option: OptionName, text: &Option<String>) -> Result<Option<String>> {
    let text = text.as_deref().map(not_blank).transpose();
    text.map_err(|cause| error!(InvalidOption, "invalid value for {option}: {cause}", option, cause))
}

/// A [`Load`] that has been validated, for a caller that shows progress or brings its own records.
#[derive(Debug, Clone)]
pub struct PreparedLoad {
    /// The table to write to.
    pub table: TableHandle,
    /// For the write path.
    pub options: WriteOptions,
    /// For the source.
    pub load: LoadOptions,
    inputs: Vec<String>,
    input_context: Option<Context>,
}

impl PreparedLoad {
    /// Makes it validate and report, and write nothing.
    #[must_use]
    pub fn check_only(mut self, check_only: bool) -> Self {
        self.options.check_only = check_only;
        self
    }

    /// Finds the files that its inputs name.
    pub fn files(&self) -> Result<Files> {
        let inputs = required("inputs", Some(&self.inputs).filter(|inputs| !inputs.is_empty()))?;
        let context = self.input_context.as_ref().unwrap_or(self.table.context());
        Files::find_in(context, inputs, &self.table, self.load.clone())
    }

    /// Writes what the source has.
    pub fn write(&self, source: &mut dyn Source) -> Result<Report> {
        write(&self.table, source, &self.options)
    }

    fn write_files(&self) -> Result<Report> {
        self.write(&mut self.files()?)
    }
}

impl TableHandle {
    /// Loads files. A load that the data or the policy refuses is a report with an `error`, and not an `Err`.
    pub fn load(&self, load: Load) -> Result<Report> {
        self.prepare(load)?.write_files()
    }

    /// Gives the report of [`Self::load`], and writes nothing.
    pub fn check(&self, load: Load) -> Result<Report> {
        self.prepare(load)?.check_only(true).write_files()
    }

    /// Validates the request. It reads neither the table nor the inputs.
    pub fn prepare(&self, load: Load) -> Result<PreparedLoad> {
        let id = unless_blank(OptionName::Id, &load.id)?;
        Ok(PreparedLoad {
            table: self.clone(),
            options: load.write_options()?,
            load: LoadOptions { read: load.read_options()?, again: load.again, id },
            inputs: load.inputs,
            input_context: load.input_context,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn load(options: Value) -> Result<Load> {
        Load::from_options(options.as_object().unwrap())
    }

    #[test]
    fn serde_reads_names_as_a_list_or_as_one_string() {
        for names in [json!(["day", "city"]), json!("day, city")] {
            let load: Load = serde_json::from_value(json!({"partition_by": names, "merge_schema": "true"})).unwrap();
            assert_eq!((load.creation.partition_by, load.merge_schema), (vec!["day".into(), "city".into()], true));
        }
    }

    #[test]
    fn an_unknown_key_is_refused_with_the_nearest() {
        let error = load(json!({"mergeSchema": true})).unwrap_err();
        assert_eq!((error.code(), &error.fields()["nearest"]), (Code::InvalidOption, &json!("merge_schema")));
    }

    #[test]
    fn only_the_users_own_arguments_can_name_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "id BIGINT").unwrap();
        let options = json!({"schema": format!("@{}", file.path().display())});
        assert!(Load::from_arguments(options.as_object().unwrap()).unwrap().schema.is_some());
        assert_eq!(load(options).unwrap_err().code(), Code::InvalidSchema);
    }
}
