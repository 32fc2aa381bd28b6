//! A damaged ledger is an error and no panic, and a head that is read can be stored again as it was.
//!
//! The first byte picks a command. The rest spells the ledger's files as text, since few changes to compressed Parquet
//! leave it readable:
//!
//! ```text
//! HEAD
//! >_lakegate/segments/ID.parquet
//! KEY<tab>JSON
//! >_lakegate/held/NAME.parquet
//! FAULTS<tab>RECORD
//! ```
#![no_main]

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, LargeBinaryArray, RecordBatch, StringArray, UInt64Array};
use bytes::Bytes;
use lakegate::{
    Actor, Context, Result, Table, TableHandle, inspect,
    ledger::{Ledger, head_path},
    maintenance::{self, VacuumOptions},
    post::{IdempotencyKey, Post, Poster},
    quarantine::{self, Page, Replay, Selection},
    review::{self, Review},
    write::WriteOptions,
};
use lakegate_rules::parse_columns;
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use serde_json::json;

fn commit() -> String {
    let schema = parse_columns("id BIGINT NOT NULL, n INT, g STRUCT<x: DOUBLE>").unwrap();
    let metadata = json!({
        "id": "fuzzed",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": serde_json::to_string(&schema).unwrap(),
        "partitionColumns": [],
        "configuration": {"lakegate.evolution": "review", "lakegate.onViolation": "quarantine"},
    });
    let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}});
    format!(
        "{protocol}\n{}\n{}\n",
        json!({"metaData": metadata}),
        json!({"txn": {"appId": "lakegate.head", "version": 1}})
    )
}

fn parquet(path: &str, lines: &str) -> Bytes {
    let split = |line| str::split_once(line, '\t').map_or((line, None), |(first, second)| (first, Some(second)));
    let (firsts, seconds): (Vec<_>, Vec<_>) = lines.lines().map(split).unzip();
    let (rows, texts) = (firsts.len(), Arc::new(StringArray::from(firsts)));
    let columns: Vec<(_, ArrayRef, _)> = if path.contains("segments") {
        vec![("key", texts, false), ("value", Arc::new(StringArray::from(seconds)), true)]
    } else {
        let numbers = Arc::new(UInt64Array::from_iter_values(1..=rows as u64));
        let records = LargeBinaryArray::from_iter_values(seconds.iter().map(|record| record.unwrap_or_default()));
        vec![
            ("number", numbers.clone(), false),
            ("line", numbers, false),
            ("faults", texts, false),
            ("record", Arc::new(records), false),
            ("record_file", Arc::new(StringArray::new_null(rows)), true),
            ("key", Arc::new(LargeBinaryArray::new_null(rows)), true),
            ("timestamp", Arc::new(Int64Array::new_null(rows)), true),
        ]
    };
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap().into()
}

fn run(command: u8, store: &TableHandle) -> Result<()> {
    let (table, actor, all) = (Table::open(store)?, Actor::named("fuzzer"), Selection::default());
    let writing = WriteOptions { threads: 1, ..WriteOptions::new(actor.clone()) };
    let reviewer = Actor { reason: Some("no".into()), ..actor.clone() };
    let review = Review { threads: 1, ..Review::new(table.ledger.last_proposal(), reviewer) };
    match command % 10 {
        0 => inspect::status(&table).and(inspect::decisions(&table)).map(drop),
        1 => review::proposals(&table).map(drop),
        2 => quarantine::page(&table, &all, &Page { limit: 10, ..Page::default() }).map(drop),
        3 => inspect::verify(store).map(drop),
        4 => quarantine::replay(store, &Replay::default(), &writing).map(drop),
        5 => quarantine::discard(store, &all, &actor, false).map(drop),
        6 => review::approve(store, &review).map(drop),
        7 => review::reject(store, &review, true).map(drop),
        8 => maintenance::vacuum(store, &VacuumOptions { dry_run: true, ..VacuumOptions::default() }).map(drop),
        _ => {
            let body = Bytes::from(r#"{"id":1,"a":1}"#);
            let key = Some(IdempotencyKey::new("sender", "key", &body));
            let post =
                Post { source: "post".into(), body, read: Default::default(), write: writing, key, may_create: false };
            Poster::new(store.clone()).alone(&post).map(drop)
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A process remembers tables by name.

    let store = Context::from_env().table_over(Arc::new(InMemory::new()), "memory");
    let Some((command, files)) = text.split_at_checked(1) else { return };
    let mut files = files.split("\n>");
    store.put(&head_path(1), files.next().unwrap_or_default().to_owned().into()).unwrap();
    let Ok(ledger) = Ledger::read(&store, 1) else { return };
    let stored = serde_json::to_string(&ledger).unwrap();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Ledger>(&stored).unwrap()).unwrap(), stored);

    store.put("_delta_log/00000000000000000000.json", commit().into()).unwrap();
    for (path, lines) in files.filter_map(|file| file.split_once('\n')) {
        let _ = store.put(path, parquet(path, lines));
    }
    let _ = run(command.as_bytes()[0].wrapping_sub(b'0'), &store);
});
