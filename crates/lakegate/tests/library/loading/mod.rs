//! The promises of a write, for random records, tables and policies.
//!
//! `LAKEGATE_SEEDS=500..3000` runs other seeds than the usual ones.

mod case;
mod oracle;
mod value;

use std::{collections::BTreeMap, fs, sync::Arc};

use arrow::array::StructArray;
use case::{Case, Form, Load};
use lakegate::{
    Actor, Context, Creation, Table, TableHandle,
    load::{Files, LoadOptions},
    quarantine::{self, Selection},
    write::{Batches, Outcome, Report, WriteOptions, write},
};
use lakegate_formats::columns::arrow_schema;
use lakegate_rules::{Conversion, DataType, Schema};
use oracle::Oracle;
use tempfile::TempDir;
use value::{Value, exactly};

/// The single ones reach rare corners: widenings that conflict, and keys that repeat before they have a column.
const USUAL_SEEDS: &str = "0..200,598,861,1286,1303,1390,1743,1816,1938,2122,2968,3989";

/// All that a user can see of a table.
#[derive(Debug, Default, PartialEq)]
struct State {
    schema: Schema,
    /// By id.
    rows: BTreeMap<String, Value>,
    /// Line and text.
    quarantined: Vec<(u64, String)>,
}

struct Run<'a> {
    case: &'a Case,
    folder: TempDir,
    store: TableHandle,
    options: WriteOptions,
}

impl<'a> Run<'a> {
    fn new(case: &'a Case, threads: usize, chunk_bytes: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let store = Context::from_env().table(folder.path().join("t").to_str().unwrap()).unwrap();
        let creation = Creation {
            defaults: Default::default(),
            properties: case.properties.clone(),
            partition_by: case.partition_by.clone(),
            description: None,
        };
        if let Some(schema) = &case.table {
            lakegate::create(&store, schema, &creation, &Actor::named("test")).unwrap();
        }
        let (hints, merge_schema, usual) =
            (case.hints.clone(), case.merge_schema, WriteOptions::new(Actor::named("test")));
        Self {
            case,
            folder,
            store,
            options: WriteOptions { creation, hints, merge_schema, threads, chunk_bytes, ..usual },
        }
    }

    fn load(&self, load: &Load) -> Report {
        let text = load.text().0;
        if load.form == Form::Arrow {
            let (schema, rows) = (arrow_schema(&load.columns), self.options.chunk_bytes.div_ceil(100));
            let reader = arrow::json::ReaderBuilder::new(Arc::clone(&schema)).with_batch_size(rows);
            let batches: Vec<_> = reader.build(text.as_bytes()).unwrap().map(|batch| Ok(batch.unwrap())).collect();
            let mut source = Batches::once("batches", &schema, Box::new(batches.into_iter())).unwrap();
            return write(&self.store, &mut source, &self.options).unwrap();
        }
        let path = self.folder.path().join(if load.form == Form::Csv { "in.csv" } else { "in.json" });
        fs::write(&path, text).unwrap();
        let mut files = Files::find(&[path.to_str().unwrap().into()], &self.store, LoadOptions::default()).unwrap();
        write(&self.store, &mut files, &self.options).unwrap()
    }

    fn state(&self) -> State {
        let Some(table) = Table::find(&self.store).unwrap() else { return State::default() };
        let mut rows = BTreeMap::new();
        for file in table.snapshot.files().unwrap() {
            for batch in table.snapshot.read_file(&file).unwrap() {
                let batch = StructArray::from(batch.unwrap());
                for row in (0..arrow::array::Array::len(&batch)).map(|row| Value::stored(&batch, row)) {
                    assert_eq!(rows.insert(row.get("id").bare(), row), None, "a record landed twice");
                }
            }
        }
        let everything = Selection::default();
        let quarantined =
            quarantine::list(&table, &everything).unwrap().map(Result::unwrap).map(|it| (it.line, it.record));
        State { schema: table.schema().clone(), rows, quarantined: quarantined.collect() }
    }

    fn comparable(&self, report: &Report) -> String {
        serde_json::to_string(report).unwrap().replace(self.folder.path().to_str().unwrap(), "")
    }

    fn may_evolve(&self) -> bool {
        let evolution = self.case.property("evolution");
        evolution == Some("auto") || (evolution == Some("manual") && self.case.merge_schema)
    }

    /// Checks what became of each record, and returns the load with only the records that were written.
    fn check_records(&self, load: &Load, report: &Report, before: &State, after: &State) -> Load {
        let (mut oracle, mut stored) =
            (Oracle::new(self.case, load.form), Load { records: Vec::new(), ..load.clone() });
        let (mut quarantined, mut rescued) = (after.quarantined[before.quarantined.len()..].iter(), 0);
        let columns = DataType::Struct(after.schema.clone());
        let takes_all = self.case.property("validation") == Some("lenient")
            && after.schema.walk().iter().all(|(_, field)| field.nullable);
        for (record, line) in load.records.iter().zip(load.text().1) {
            let row = record.value.as_ref().and_then(|value| Some((value, after.rows.get(&value.get("id").bare())?)));
            if let Some((value, row)) = row {
                oracle.check(value, row, &after.schema).unwrap_or_else(|why| panic!("{why}\n{value}\n{row}"));
                rescued += u64::from(*row.get("_rescued_data") != Value::Null);
                stored.records.push(record.clone());
                continue;
            }
            let (quarantined_line, text) = quarantined.next().unwrap_or_else(|| panic!("line {line} is lost"));
            assert_eq!(*quarantined_line, line, "line {line} is lost");
            let is_kept =
                if self.case.property("ignore").is_some() { record.is_scrubbed_to(text) } else { *text == record.text };
            assert!(load.form == Form::Arrow || is_kept, "line {line} is held as {text}");
            let should_be_written = |value| takes_all || oracle.plainly_fits(value, &columns);
            assert!(!record.value.as_ref().is_some_and(should_be_written), "line {line} is held for no reason");
        }
        assert_eq!(quarantined.next(), None, "a record is held twice, or both held and stored");
        let (read, written) = (load.records.len() as u64, stored.records.len() as u64);
        assert_eq!((after.rows.len() - before.rows.len()) as u64, written);
        assert_eq!(
            (report.read, report.written, report.quarantined, report.rescued),
            (read, written, read - written, rescued)
        );
        let counted = |ignored| {
            let of_kind = report.conversions.iter().filter(|it| (it.kind == Conversion::Ignored) == ignored);
            of_kind.map(|it| it.count).sum::<u64>()
        };
        assert_eq!((counted(false), counted(true)), (oracle.converted, oracle.ignored), "{:?}", report.conversions);
        stored
    }

    fn check_schema(&self, before: &State, after: &State) {
        let mut own = after.schema.clone();
        own.fields.retain(|field| field.name != "_rescued_data" || before.schema.field(&field.name).is_some());
        assert!(
            self.may_evolve() || before.schema.fields.is_empty() || own == before.schema,
            "the policy was passed over"
        );
        let [old, new] = [before, after].map(|state| DataType::Struct(state.schema.clone()));
        assert!(only_grew(&old, &new), "{old} became {new}");
        let leaves = leaves(&new) - usize::from(after.schema.field("_rescued_data").is_some());
        assert!(self.case.property("maxColumns").is_none_or(|most| leaves <= most.parse().unwrap()), "{new}");
        for (id, row) in &before.rows {
            assert!(is_kept(row, &after.rows[id]), "{row} became {}", after.rows[id]);
        }
    }
}

fn leaves(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(schema) => schema.fields.iter().map(|field| leaves(&field.data_type)).sum(),
        DataType::Array { element: item, .. } | DataType::Map { value: item, .. } => leaves(item),
        _ => 1,
    }
}

fn only_grew(old: &DataType, new: &DataType) -> bool {
    use DataType::*;
    match (old, new) {
        (Struct(old), Struct(new)) => {
            let Some((kept, added)) = new.fields.split_at_checked(old.fields.len()) else { return false };
            added.iter().all(|field| field.nullable)
                && old.fields.iter().zip(kept).all(|(old, new)| {
                    (&old.name, old.nullable, &old.metadata) == (&new.name, new.nullable, &new.metadata)
                        && only_grew(&old.data_type, &new.data_type)
                })
        }
        (Array { element: old, .. }, Array { element: new, .. }) | (Map { value: old, .. }, Map { value: new, .. }) => {
            only_grew(old, new)
        }
        (Byte, Integer) | (Byte | Integer, Long) | (Byte | Integer | Float, Double) => true,
        (Byte | Integer, Decimal { precision, scale }) => precision - scale >= 10,
        (Long, Decimal { precision, scale }) => precision - scale >= 20,
        (Decimal { precision: p, scale: s }, Decimal { precision, scale }) => scale >= s && precision - scale >= p - s,
        _ => old == new,
    }
}

/// Whether a stored value is what it was, whatever became of its type.
fn is_kept(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Number(old), Value::Number(new)) => {
            exactly(old) == exactly(new) || old.parse::<f32>().map(f64::from) == new.parse()
        }
        (Value::List(old), Value::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.iter().chain(theirs).all(|(key, _)| is_kept(old.get(key), new.get(key)))
        }
        _ => old == new,
    }
}

/// Returns how many records were written, and how many were quarantined.
fn check(case: &Case, seed: u64) -> (usize, usize) {
    let (whole, of_committed) = (Run::new(case, 1, 1 << 20), Run::new(case, 1, 1 << 20));
    let in_pieces = Run::new(case, 1 + seed as usize % 4, [1, 50, 300][seed as usize % 3]);
    let mut before = whole.state();
    for load in &case.loads {
        let (report, after) = (whole.load(load), whole.state());
        assert_eq!(whole.comparable(&report), in_pieces.comparable(&in_pieces.load(load)));
        assert_eq!(after, in_pieces.state());
        if report.outcome == Outcome::Refused {
            assert_eq!(before, after);
            let fails = case.property("onViolation") == Some("fail") || before.schema.fields.is_empty();
            assert!(fails && !report.violations.is_empty(), "{:?}", report.error);
            continue;
        }
        assert!(case.property("onViolation") != Some("fail") || before.quarantined == after.quarantined);
        whole.check_schema(&before, &after);
        let written = whole.check_records(load, &report, &before, &after);
        if !written.records.is_empty() {
            of_committed.load(&written);
        } else if load.form == Form::Arrow {
            // Declared types make a table with no row's help.
            of_committed.load(load);
        }
        assert_eq!(after.schema, of_committed.state().schema, "a quarantined record changed the schema");
        before = after;
    }
    (before.rows.len(), before.quarantined.len())
}

#[test]
fn a_typed_map_that_repeats_a_key_is_quarantined() {
    let case = Case { table: None, properties: Vec::new(), partition_by: Vec::new(), ..Case::random(0) };
    let records = vec![case::Record { value: None, text: r#"{"m": {"k": 1, "k": 2}}"#.into(), blanked: None }];
    let columns = lakegate_rules::parse_columns("m MAP<STRING, INT>").unwrap();
    let report = Run::new(&case, 1, 1 << 20).load(&Load { form: Form::Arrow, columns, records });
    assert_eq!(report.violations[0].kind, lakegate_rules::ViolationKind::DuplicateKey);
}

#[test]
fn every_record_is_stored_or_quarantined_once_and_unchanged_however_the_input_is_cut() {
    let seeds = std::env::var("LAKEGATE_SEEDS").unwrap_or(USUAL_SEEDS.into());
    let range = |part: &str| {
        let ends: Vec<u64> = part.split("..").map(|end| end.parse().unwrap()).collect();
        ends[0]..*ends.get(1).unwrap_or(&(ends[0] + 1))
    };
    let (mut failed, mut written, mut quarantined) = (Vec::new(), 0, 0);
    for seed in seeds.split(',').flat_map(range) {
        let case = Case::random(seed);
        match std::panic::catch_unwind(|| check(&case, seed)) {
            Ok(counts) => (written, quarantined) = (written + counts.0, quarantined + counts.1),
            Err(_) => {
                let table = DataType::Struct(case.table.clone().unwrap_or_default());
                let forms: Vec<_> = case.loads.iter().map(|load| load.form).collect();
                eprintln!("seed {seed}: {forms:?} into {table} with {:?}", case.properties);
                failed.push(seed);
            }
        }
    }
    assert_eq!(failed, [0u64; 0], "these seeds failed");
    assert!(written > 0 && quarantined > 0);
}
