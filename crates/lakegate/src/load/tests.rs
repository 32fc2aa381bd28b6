use std::{fs, io::Write, path::Path};

use super::*;
use crate::{
    Actor, Table,
    ledger::{Forgotten, Loaded, SourceFile},
    transaction::Transaction,
    write::{Checkpoint, Operation, WriteOptions, write},
};

/// How many records a load of a log of two reads if `meddle` happens under it, and how many the next load reads.
fn read_around(meddle: impl FnOnce(&Path)) -> [u64; 2] {
    let ((_table_folder, store), folder) = (crate::testing::temporary(), tempfile::tempdir().unwrap());
    let log = folder.path().join("app.log");
    fs::write(&log, "{\"id\":1}\n{\"id\":2}\n").unwrap();
    let find = || Files::find(&[folder.path().display().to_string()], &store, LoadOptions::default()).unwrap();
    let mut first = find();
    first.plan(None, &Operation::Append).unwrap();
    meddle(&log);
    let load = |mut files| write(&store, &mut files, &WriteOptions::new(Actor::named("job"))).unwrap().written;
    [load(first), load(find())]
}

#[test]
fn what_is_appended_during_a_load_is_left_for_the_next() {
    let append = |log: &Path| fs::File::options().append(true).open(log).unwrap().write_all(b"{\"id\":3}\n").unwrap();
    assert_eq!(read_around(append), [2, 1]);
}

#[test]
fn a_file_that_is_renamed_during_a_load_is_read_to_its_end() {
    let rotate = |log: &Path| {
        fs::rename(log, log.with_extension("log.1")).unwrap();
        fs::write(log, "{\"id\":3}\n").unwrap();
    };
    assert_eq!(read_around(rotate), [2, 1]);
}

#[test]
fn a_file_that_is_truncated_during_a_load_is_read_anew() {
    for (after, records) in [("{\"id\":3}\n", 1), ("{\"id\":30}\n{\"id\":40}\n{\"id\":50}\n", 3)] {
        let rotate = |log: &Path| {
            fs::copy(log, log.with_extension("log.1")).unwrap();
            fs::write(log, after).unwrap();
        };
        assert_eq!(read_around(rotate), [records, 2]);
    }
}

#[test]
fn a_file_that_an_overwrite_forgot_under_ledger_format_1_doubles_no_quarantined_record() {
    // With 2 at the overwrite, a replay has since written one.
    for (records, is_refused) in [(1, false), (2, true)] {
        let ((_folder, store), input) = (crate::testing::temporary(), tempfile::NamedTempFile::new().unwrap());
        fs::write(&input, "{\"id\":1}\nbroken\n").unwrap();
        let mut options = WriteOptions::new(Actor::named("job"));
        options.on_violation = Some(lakegate_rules::OnViolation::Quarantine);
        let find = || Files::find(&[input.path().display().to_string()], &store, LoadOptions::default()).unwrap();
        write(&store, &mut find(), &options).unwrap();
        let table = Table::open(&store).unwrap();
        let SourceFile { path, content } = table.ledger.quarantined_batches(&store).unwrap().remove(0).origin.unwrap();
        let mut transaction = Transaction::on(&table, "WRITE", &options.actor).unwrap();
        transaction.ledger.intake.loaded = Default::default();
        let entry = Loaded { forgotten: vec![Forgotten { content, records }], ..Loaded::default() };
        transaction.ledger.intake.loaded.put(path, entry);
        assert_eq!(transaction.commit(|| ()).unwrap(), Some(1));

        assert_eq!(write(&store, &mut find(), &options).unwrap().error.is_some(), is_refused);
        assert_eq!(Table::open(&store).unwrap().ledger.quarantined_records(), 1);
    }
}
