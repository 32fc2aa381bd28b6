//! Which format a file is in: what the user says, else its name, else its first bytes.

use std::{io::Read, str::FromStr};

use lakegate_error::{OptionName, text};

use super::{InputError, InputFile, OpenFile, Progress, decompress::Decompressed};
use crate::changes::ChangeFormat;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    JsonLines,
    Csv,
    Parquet,
    Avro,
    Orc,
    /// Excel's, old or new.
    Workbook,
    Protobuf,
    DebeziumAvro,
    Changes(ChangeFormat),
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "json" | "geojson" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "csv" | "tsv" | "psv" | "tab" => Ok(Self::Csv),
            "parquet" | "pq" => Ok(Self::Parquet),
            "avro" => Ok(Self::Avro),
            "orc" => Ok(Self::Orc),
            "xlsx" | "xlsm" | "xls" => Ok(Self::Workbook),
            "protobuf" => Ok(Self::Protobuf),
            "debezium-avro" => Ok(Self::DebeziumAvro),
            name => ChangeFormat::of_name(name)
                .map(Self::Changes)
                .ok_or_else(|| format!("expected one of {}", Self::NAMES.join(", "))),
        }
    }
}

impl Format {
    pub const NAMES: [&str; 12] = [
        "json",
        "jsonl",
        "csv",
        "parquet",
        "avro",
        "orc",
        "xlsx",
        "protobuf",
        "debezium-json",
        "debezium-avro",
        "canal-json",
        "maxwell-json",
    ];

    pub fn is_text(self) -> bool {
        matches!(self, Self::Json | Self::JsonLines | Self::Csv | Self::Changes(_))
    }

    /// Whether a file declares its columns' types.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Avro | Self::Orc)
    }

    /// The format that a file's name claims.
    pub fn of_name(source: &str) -> Option<Self> {
        ending(source)
            .parse()
            .ok()
            .filter(|format| !matches!(format, Self::Changes(_) | Self::Protobuf | Self::DebeziumAvro))
    }
}

pub const AVRO_MAGIC: &[u8] = b"Obj\x01";
pub const ORC_MAGIC: &[u8] = b"ORC";
pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
pub const OLE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

const COMPRESSED_ENDINGS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

/// The name before its ending, if that says that the file is compressed.
pub fn without_compression(name: &str) -> Option<&str> {
    name.rsplit_once('.').filter(|(_, ending)| COMPRESSED_ENDINGS.contains(ending)).map(|(name, _)| name)
}

/// Whether this part of a name is a number or a date, as log rotation adds.
pub fn is_rotation_suffix(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b".-_:Tt".contains(&byte))
        && text.bytes().any(|byte| byte.is_ascii_digit())
}

/// The name's ending, past any for compression, and past the number or date that rotation adds.
fn ending(source: &str) -> String {
    let name = source.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
    let endings = name.split('.').skip(1).filter(|it| !COMPRESSED_ENDINGS.contains(it) && !is_rotation_suffix(it));
    let ending = endings.last().unwrap_or_default();
    let unrotated = ending.split_once(['-', '_']).filter(|(_, rest)| is_rotation_suffix(rest));
    unrotated.map_or(ending, |(ending, _)| ending).to_owned()
}

/// The format of a file that is not text.
pub fn of_binary(file: &InputFile, open: &OpenFile, given: Option<Format>) -> Result<Option<Format>, InputError> {
    if let Some(format) = given.or(Format::of_name(&file.source)) {
        return Ok(Some(format).filter(|format| !format.is_text()));
    }
    let mut start = Vec::new();
    Decompressed::of_open(open, &Progress::default())?.take(4).read_to_end(&mut start)?;
    Ok(match &start[..] {
        b"PAR1" => Some(Format::Parquet),
        AVRO_MAGIC => Some(Format::Avro),
        ZIP_MAGIC | OLE_MAGIC => Some(Format::Workbook),
        // A CSV header can start with these letters too.
        _ if start.starts_with(ORC_MAGIC) && ending(&file.source) != "txt" => Some(Format::Orc),
        _ => None,
    })
}

/// The format of a file whose text starts with `sample`.
pub fn of_text(source: &str, given: Option<Format>, sample: &[u8]) -> Result<Format, InputError> {
    if sample.starts_with(ZIP_MAGIC) || sample.starts_with(OLE_MAGIC) {
        let option = OptionName::Format.is("xlsx");
        return Err(InputError::Unreadable(text!(
            "it is a workbook or a zip archive; read it with {option}, or unzip it",
            option
        )));
    }
    let ending = ending(source);
    let remedy = match ending.as_str() {
        "bz2" | "xz" | "lz4" | "lzo" | "snappy" | "deflate" | "br" | "7z" | "rar" | "tar" | "tgz" => {
            Some("decompress it first; only gzip and zstd are supported")
        }
        _ => None,
    };
    let starts_as_json = matches!(sample.trim_ascii_start().first(), None | Some(b'{' | b'['));
    if let Some(remedy) = remedy.filter(|_| given.is_none() && !starts_as_json) {
        return Err(InputError::Usage(text!("a .{ending} file cannot be read; {remedy}")));
    }
    if sample.starts_with(&[0; 4]) {
        let message = "it starts with NUL bytes, as an unfinished download does, or a log that was truncated under a \
            writer that does not append (use >> for >); remove them with tr -d '\\000'";
        return Err(InputError::Unreadable(message.into()));
    }
    if sample[..sample.len().min(4)].contains(&0) {
        return Err(InputError::Unreadable(text!(
            "it is not UTF-8 text; if it is UTF-16 with no byte order mark, use {little} or {big}",
            little = OptionName::Encoding.is("utf-16le"),
            big = OptionName::Encoding.is("utf-16be")
        )));
    }
    match given.or(Format::of_name(source)) {
        Some(format) => Ok(format),
        None if starts_as_json => Ok(Format::Json),
        None if ending == "txt" => Ok(Format::Csv),
        None => Err(InputError::Usage(text!(
            "its format is not clear; name it, as in {jsonl} or {csv}",
            jsonl = OptionName::Format.is("jsonl"),
            csv = OptionName::Format.is("csv")
        ))),
    }
}
