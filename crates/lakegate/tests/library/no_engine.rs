//! A context with no SQL engine, as a build without the `sql` feature has.

use lakegate::{Actor, Context, Creation, ErrorKind, Table};
use lakegate_rules::parse_columns;

#[test]
fn a_constraint_that_cannot_be_checked_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let store = Context::from_env().table(folder.path().to_str().unwrap()).unwrap();
    let creation = Creation { properties: vec![("delta.constraints.c".into(), "n > 0".into())], ..Creation::default() };
    let error = lakegate::create(&store, &parse_columns("n INT").unwrap(), &creation, &Actor::named("a")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("checkConstraints"), "{error}");
    assert!(Table::find(&store).unwrap().is_none());
}
