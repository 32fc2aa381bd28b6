//! What a post says about itself: its query options and its headers.

use axum::http::{HeaderMap, header::CONTENT_TYPE};
use lakegate::{Actor, Creation, Error, Result, error, write::WriteOptions};
use lakegate_formats::{
    csv::{CsvOptions, parse_delimiter},
    input::{Format, ReadOptions},
};
use lakegate_rules::{ColumnList, keys, parse_columns, parse_names};

use crate::{
    failure::malformed,
    query_string::{Query, QueryOption, Takes, option},
};

const LONGEST_KEY: usize = 255;

pub const OPTIONS: [QueryOption; 26] = [
    option("format", Takes::OneOf(&["json", "jsonl", "csv"]), "Replaces what Content-Type says"),
    option("merge_schema", Takes::Switch, "Let this post add and widen columns, if the table's policy allows"),
    option("on_violation", Takes::OneOf(&["fail", "quarantine"]), "What a record that does not fit leads to"),
    option("max_bad", Takes::Text, "Refuse the post if it holds or rescues more than this count or percentage"),
    option("schema", Takes::Text, "The columns that the body has, as `id BIGINT, name STRING`"),
    option("hint", Takes::Text, "The types of some new columns"),
    option("lineage", Takes::Switch, "Add _source, _line and _loaded_at to each row"),
    option("encoding", Takes::Text, "The body's encoding, such as gbk. Replaces the charset in Content-Type"),
    option("delimiter", Takes::Text, "CSV: the character between cells, or tab"),
    option("skip_rows", Takes::Count, "CSV: the number of lines above the header"),
    option("skip_after_header", Takes::Count, "CSV: the number of lines to leave out under the header"),
    option("skip_footer", Takes::Count, "CSV: the number of lines to leave out at the end"),
    option("totals", Takes::OneOf(&["keep", "skip"]), "CSV: what becomes of the rows that are labelled as totals"),
    option("header", Takes::Switch, "CSV: whether the first row names the columns"),
    option("no_header", Takes::Switch, "CSV: the first row is data"),
    option("quote", Takes::OneOf(&["double", "single", "none"]), "CSV: the quotes around cells"),
    option("escape", Takes::OneOf(&["backslash", "none"]), "CSV: what makes the next character text"),
    option("null", Takes::Texts, "CSV: an unquoted cell that is null in any column, in place of \\N"),
    option("backslash_quotes", Takes::Switch, "CSV: inside quotes, a backslash escapes a quote"),
    option("decimal", Takes::OneOf(&[".", ","]), "CSV: the decimal mark"),
    option("date_order", Takes::OneOf(&["dmy", "mdy"]), "CSV: whether a date starts with the day or the month"),
    option("date_format", Takes::Texts, "CSV: a strftime spelling of dates to try first"),
    option("layer", Takes::OneOf(&["ods", "dwd", "dws", "ads"]), "A new table's layer"),
    option("env", Takes::OneOf(&["dev", "test", "prod"]), "A new table's environment"),
    option("partition_by", Takes::Text, "A new table's partition columns, separated by commas"),
    option("set", Takes::Texts, "A new table's property, as KEY=VALUE"),
];

pub fn write_options(query: &Query, by: &str) -> Result<WriteOptions> {
    query.only(&OPTIONS.map(|option| option.name))?;
    let mut properties = keys::presets(query.get("layer")?, query.get("env")?);
    for pair in query.all("set") {
        let (key, value) = pair.split_once('=').ok_or_else(|| malformed("set: expected KEY=VALUE"))?;
        properties.push((key.trim().to_owned(), value.to_owned()));
    }
    let partitions = query.read("partition_by", parse_names)?.unwrap_or_default();
    let hints = query.read("hint", ColumnList::parse)?.unwrap_or_default();
    let declared = query.read("schema", ColumnList::parse)?.unwrap_or_default();
    Ok(WriteOptions {
        merge_schema: query.switch("merge_schema")?,
        hints: hints.schema,
        on_violation: query.get("on_violation")?,
        max_bad: query.get("max_bad")?,
        creation: Creation {
            properties,
            partition_by: partitions.iter().map(|it| it.segments().join(".")).collect(),
            ..Creation::default()
        }
        .with_constraints([declared.constraints, hints.constraints].concat()),
        ..WriteOptions::new(Actor::named(by))
    })
}

pub fn read_options(query: &Query, headers: &HeaderMap) -> Result<ReadOptions> {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let content_type = content_type.to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let media_type = parts.next().unwrap_or_default();
    let format = query.get("format")?.map_or_else(|| format_of(media_type), |format| Ok(Some(format)))?;
    if format == Some(Format::Parquet) {
        return Err(not_taken("Parquet"));
    }
    let charset = parts.find_map(|part| part.strip_prefix("charset=")).map(|name| name.trim_matches('"').parse());
    let encoding = match query.get("encoding")? {
        None => charset.transpose().map_err(|cause| malformed(format!("charset: {cause}")))?,
        given => given,
    };
    let header = query.switch("header")?;
    let csv = CsvOptions {
        delimiter: query.read("delimiter", parse_delimiter)?,
        skip_rows: query.get("skip_rows")?,
        skip_after_header: query.get("skip_after_header")?,
        skip_footer: query.get("skip_footer")?,
        totals: query.get("totals")?,
        header,
        no_header: query.switch("no_header")? || (!header && query.all("header").next().is_some()),
        quote: query.get("quote")?,
        escape: query.get("escape")?,
        nulls: query.all("null").map(str::to_owned).collect(),
        backslash_quotes: query.switch("backslash_quotes")?,
        decimal: query.get("decimal")?,
        date_order: query.get("date_order")?,
        date_formats: query.all("date_format").map(str::to_owned).collect(),
    };
    csv.validate().map_err(malformed)?;
    let (schema, lineage) = (query.read("schema", parse_columns)?, query.switch("lineage")?);
    Ok(ReadOptions { format, encoding, csv, schema, lineage })
}

/// None for the types that clients send when nobody named one. The body's start then decides.
fn format_of(media_type: &str) -> Result<Option<Format>> {
    match media_type.split_once('/').map_or("", |(_, subtype)| subtype).trim_start_matches("x-") {
        "ndjson" | "jsonl" | "jsonlines" | "json-lines" => Ok(Some(Format::JsonLines)),
        "csv" | "tab-separated-values" => Ok(Some(Format::Csv)),
        subtype if subtype == "json" || subtype.ends_with("+json") => Ok(Some(Format::Json)),
        "" | "plain" | "octet-stream" | "www-form-urlencoded" | "gzip" | "zstd" => Ok(None),
        _ => Err(not_taken(media_type)),
    }
}

pub fn not_taken(media_type: &str) -> Error {
    error!(UnsupportedMediaType, "a body cannot be {media_type}", media_type)
        .with_hint("send the records themselves, as application/json, application/x-ndjson or text/csv")
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let mut given = headers.get_all("idempotency-key").iter().map(|key| str::from_utf8(key.as_bytes()));
    match (given.next(), given.next()) {
        (None, _) => Ok(None),
        (Some(Ok(key)), None) if (1..=LONGEST_KEY).contains(&key.len()) => Ok(Some(key.to_owned())),
        _ => Err(malformed(format!("Idempotency-Key must be one text of 1 to {LONGEST_KEY} bytes"))),
    }
}
