//! The state of a table or a warehouse.

use lakegate::{Actor, Code, Context, Creation, StatusRequest, StorageOptions};

#[test]
fn acknowledging_takes_one_table() {
    let (folder, context) = (tempfile::tempdir().unwrap(), Context::new(StorageOptions::default()));
    let at = |path| context.table(folder.path().join(path).to_str().unwrap()).unwrap();
    let schema = lakegate_rules::parse_columns("n INT").unwrap();
    lakegate::create(&at("lake/orders"), &schema, &Creation::default(), &Actor::named("a")).unwrap();
    let acknowledge = |path| at(path).status(StatusRequest::default().acknowledge(true));

    let error = acknowledge("lake").unwrap_err();
    assert!(error.code() == Code::InvalidOption && error.to_string().contains("takes one table"), "{error}");
    assert_eq!(acknowledge("nowhere").unwrap_err().code(), Code::NoSuchTable);
    assert_eq!(acknowledge("lake/orders").unwrap().tables.reports()[0].version, 1);
}
