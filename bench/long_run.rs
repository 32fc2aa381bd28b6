//! One writer loads a new file for each commit, with a bad record in each and auto-compaction on.
//! It prints the median cost of a commit as the table ages.

use std::{fs, time::Instant};

use lakegate::{
    Actor, Context, Creation, Table,
    load::{Files, LoadOptions},
    write::{WriteOptions, write},
};

const COMMITS: usize = 10_100;
/// Each median is of this many commits on either side.
const WINDOW: usize = 50;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = Context::from_env().table(&folder.path().join("table").to_string_lossy())?;
    let properties = [("delta.autoOptimize.autoCompact", "true"), ("lakegate.onViolation", "quarantine")];
    let creation = Creation { properties: properties.map(|(k, v)| (k.into(), v.into())).into(), ..Creation::default() };
    let options = WriteOptions::new(Actor::named("bench"));
    lakegate::create(&store, &lakegate_rules::parse_columns("id BIGINT, note STRING")?, &creation, &options.actor)?;

    let mut milliseconds = Vec::new();
    for commit in 0..COMMITS {
        let file = folder.path().join(format!("{commit}.jsonl"));
        let rows = (commit * 10..commit * 10 + 10).map(|id| format!("{{\"id\":{id},\"note\":\"order {id}\"}}\n"));
        fs::write(&file, rows.collect::<String>() + "{\"id\":\n")?;
        let started = Instant::now();
        let mut source = Files::find(&[file.to_string_lossy().into_owned()], &store, LoadOptions::default())?;
        let report = write(&store, &mut source, &options)?;
        milliseconds.push(started.elapsed().as_secs_f64() * 1000.0);
        assert_eq!((report.written, report.quarantined), (10, 1));
    }
    assert_eq!(Table::open(&store)?.ledger.quarantined_records(), COMMITS as u64);

    println!("| near commit | median ms | mean ms |\n|---|---|---|");
    for middle in [100, 1_000, 10_000] {
        let mut window = milliseconds[middle - WINDOW..middle + WINDOW].to_vec();
        window.sort_by(f64::total_cmp);
        println!("| {middle} | {:.1} | {:.1} |", window[WINDOW], window.iter().sum::<f64>() / window.len() as f64);
    }
    Ok(())
}
