//! Loads JSON into a table that needs approval to grow, then approves the new column.
//!
//! Run it with `cargo run --example load`.

use std::{error::Error, fs};

use lakegate::{Actor, ColumnList, Context, Create, Creation, Load, OnViolation::Quarantine, Read, Review};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name).display().to_string();
    fs::write(path("monday.jsonl"), "{\"id\": 1}\n{\"id\": 2, \"coupon\": \"SPRING\"}\n")?;

    let orders = Context::from_env().table(&path("orders"))?;
    let creation = Creation { properties: vec![("lakegate.layer".into(), "dwd".into())], ..Creation::default() };
    orders.create(Create::default().schema(ColumnList::parse("id BIGINT NOT NULL")?).creation(creation))?;

    let report = orders.load(Load::files([path("monday.jsonl")]).on_violation(Quarantine))?;
    println!("{} written, {} quarantined", report.written, report.quarantined);
    assert_eq!((report.written, report.quarantined), (1, 1));

    for proposal in report.proposals {
        let decided = orders.approve(Review::new(proposal, Actor::named("ops")))?;
        decided.changes.iter().for_each(|change| println!("approved: {change}"));
    }

    let (schema, batches) = orders.read(Read::default())?;
    let rows = batches.map(|batch| Ok(batch?.num_rows())).sum::<lakegate::Result<usize>>()?;
    println!("{rows} rows of {} columns", schema.fields.len());
    assert_eq!((rows, schema.fields.len()), (2, 2));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
