//! Reads a table from Delta's protocol and docs/storage.md alone, with none of lakegate's code.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arrow::{
    array::{Array, AsArray, RecordBatch},
    datatypes::{DataType, Int32Type, Int64Type},
};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Map, Value, json};

const HEAD: &str = "lakegate.head";

pub type Row = Map<String, Value>;

#[derive(Default)]
pub struct Files {
    pub stored: HashMap<String, Bytes>,
    decoded: HashMap<String, Vec<RecordBatch>>,
}

/// What the commits so far add up to.
#[derive(Debug, Clone, Default)]
pub struct Log {
    /// The type of each column.
    pub columns: BTreeMap<String, String>,
    pub metadata: Value,
    pub adds: BTreeMap<String, Value>,
    pub txns: BTreeMap<String, i64>,
    /// From the ledger, once the contents have been read.
    jobs: Row,
}

#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Without their nulls.
    pub rows: Vec<Row>,
    pub quarantined: Vec<String>,
    /// Every file that it took to read them and the rest of the ledger.
    pub files: BTreeSet<String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn cell(column: &dyn Array, row: usize) -> Option<Value> {
    column.is_valid(row).then(|| match column.data_type() {
        DataType::Int32 => json!(column.as_primitive::<Int32Type>().value(row)),
        DataType::Int64 => json!(column.as_primitive::<Int64Type>().value(row)),
        _ => json!(column.as_string::<i32>().value(row)),
    })
}

impl Log {
    pub fn apply(&mut self, action: &Value) {
        let (kind, body) = action.as_object().unwrap().iter().next().unwrap();
        match kind.as_str() {
            "add" => assert!(self.adds.insert(text(&body["path"]).into(), body.clone()).is_none(), "added twice"),
            "remove" => assert!(self.adds.remove(text(&body["path"])).is_some(), "removed, and not there: {body}"),
            "txn" => {
                let version = body["version"].as_i64();
                let before = self.txns.insert(text(&body["appId"]).into(), version.unwrap());
                assert!(before < version, "{body} falls, and a checkpoint of Trino's would undo that");
            }
            "protocol" => assert_eq!(*body, json!({"minReaderVersion": 1, "minWriterVersion": 2})),
            "metaData" => {
                let schema: Value = serde_json::from_str(text(&body["schemaString"])).unwrap();
                let column = |field: &Value| (text(&field["name"]).into(), text(&field["type"]).into());
                self.columns = schema["fields"].as_array().unwrap().iter().map(column).collect();
                self.metadata = body.clone();
            }
            other => assert_eq!(other, "commitInfo"),
        }
    }

    /// How far each writer has come.
    pub fn positions(&self) -> Vec<(&String, &Value)> {
        // A job's own id is random.
        self.jobs.iter().filter(|(name, _)| uuid::Uuid::parse_str(name).is_err()).collect()
    }

    pub fn property(&self, key: &str) -> &str {
        text(&self.metadata["configuration"][key])
    }
}

impl Files {
    fn bytes(&self, path: &str, contents: &mut Contents) -> Bytes {
        contents.files.insert(path.into());
        self.stored.get(path).unwrap_or_else(|| panic!("{path} is committed, and missing")).clone()
    }

    fn parquet(&mut self, path: &str, contents: &mut Contents) -> Vec<RecordBatch> {
        let bytes = self.bytes(path, contents);
        let decode = || ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap().build().unwrap().map(Result::unwrap);
        self.decoded.entry(path.into()).or_insert_with(|| decode().collect()).clone()
    }

    pub fn contents(&mut self, log: &mut Log) -> Contents {
        let mut contents = Contents::default();
        for (path, add) in &log.adds {
            self.read_rows(path, add, log, &mut contents);
        }
        let head = self.bytes(&format!("_lakegate/heads/{:019}.json", log.txns[HEAD]), &mut contents);
        let ledger = &serde_json::from_slice::<Value>(&head).unwrap()["ledger"];
        let intake = &ledger["intake"];
        for map in [&intake["loaded"], &intake["ids"], &ledger["proposals"], &ledger["decisions"]] {
            segments(map).for_each(|path| _ = self.bytes(&path, &mut contents));
        }
        log.jobs = self.entries(&intake["jobs"], &mut contents);
        for batch in self.entries(&intake["held"], &mut contents).values() {
            self.read_quarantined(text(&batch["file"]), &mut contents);
        }
        assert_eq!(intake["held_records"], contents.quarantined.len());
        contents
    }

    fn read_rows(&mut self, path: &str, add: &Value, log: &Log, contents: &mut Contents) {
        assert_eq!(add["size"], self.bytes(path, contents).len(), "{path}");
        let before = contents.rows.len();
        for batch in self.parquet(path, contents) {
            let columns = || batch.schema_ref().fields().iter().zip(batch.columns());
            for (field, _) in columns() {
                let stored = match field.data_type() {
                    DataType::Int32 => "integer",
                    DataType::Int64 => "long",
                    DataType::Utf8 => "string",
                    other => panic!("no input asks for {other}"),
                };
                assert_eq!(log.columns.get(field.name()).map(String::as_str), Some(stored), "{field} in {path}");
            }
            for place in 0..batch.num_rows() {
                let mut row = add["partitionValues"].as_object().unwrap().clone();
                row.extend(columns().filter_map(|(field, column)| Some((field.name().clone(), cell(column, place)?))));
                contents.rows.push(row);
            }
        }
        let statistics: Value = serde_json::from_str(text(&add["stats"])).unwrap();
        assert_eq!(statistics["numRecords"], contents.rows.len() - before, "{path}");
    }

    fn read_quarantined(&mut self, path: &str, contents: &mut Contents) {
        for batch in self.parquet(path, contents) {
            for (record, file) in batch["record"].as_binary::<i64>().iter().zip(batch["record_file"].as_string::<i32>())
            {
                let whole = file.map(|file| zstd::decode_all(&*self.bytes(file, contents)).unwrap());
                contents.quarantined.push(String::from_utf8(whole.unwrap_or_else(|| record.unwrap().into())).unwrap());
            }
        }
    }

    fn entries(&mut self, map: &Value, contents: &mut Contents) -> Row {
        let mut entries = Row::new();
        for batch in segments(map).flat_map(|path| self.parquet(&path, contents)) {
            for (key, json) in batch["key"].as_string::<i32>().iter().zip(batch["value"].as_string::<i32>()) {
                entries.insert(key.unwrap().into(), serde_json::from_str(json.unwrap_or("null")).unwrap());
            }
        }
        entries.extend(map["removed"].as_array().into_iter().flatten().map(|key| (text(key).into(), Value::Null)));
        entries.extend(map["recent"].as_object().cloned().unwrap_or_default());
        entries.retain(|_, value| !value.is_null());
        entries
    }

    /// The paths that a checkpoint adds, and its `txn` actions.
    pub fn checkpoint(&mut self, path: &str) -> (BTreeSet<String>, BTreeMap<String, i64>) {
        let batches = self.parquet(path, &mut Contents::default());
        let values = |action: &'static str, field: &'static str| {
            batches.iter().flat_map(move |batch| {
                let actions = batch[action].as_struct();
                (0..actions.len())
                    .filter(|&row| actions.is_valid(row))
                    .filter_map(move |row| cell(&actions[field], row))
            })
        };
        let texts = |action, field| values(action, field).map(|value| text(&value).to_owned());
        let versions = values("txn", "version").map(|version| version.as_i64().unwrap());
        (texts("add", "path").collect(), texts("txn", "appId").zip(versions).collect())
    }
}

fn segments(map: &Value) -> impl Iterator<Item = String> {
    map["segments"].as_array().into_iter().flatten().map(|it| format!("_lakegate/segments/{}.parquet", text(&it["id"])))
}
