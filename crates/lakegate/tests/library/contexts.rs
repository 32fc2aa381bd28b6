//! Two contexts in one process share nothing.

use std::{fs, path::Path, sync::mpsc};

use lakegate::{
    Actor, Context, Creation, StorageOptions, Table,
    load::{Files, LoadOptions},
};

fn create(context: &Context, folder: &Path) -> Table {
    let (handle, schema) =
        (context.table(folder.to_str().unwrap()).unwrap(), lakegate_rules::parse_columns("n INT").unwrap());
    lakegate::create(&handle, &schema, &Creation::default(), &Actor::named("a")).unwrap()
}

#[test]
fn a_listener_hears_only_its_own_context() {
    let (folder, (own, other)) = (tempfile::tempdir().unwrap(), (Context::from_env(), Context::from_env()));
    let (sender, heard) = mpsc::channel();
    let _listening = own.listen(move |store, _| sender.send(store.location().to_owned()).unwrap());
    create(&other, &folder.path().join("other"));
    let table = create(&own.clone(), &folder.path().join("own"));
    assert_eq!(Vec::from_iter(heard.try_iter()), [table.location()]);
}

#[test]
fn a_snapshot_is_cached_only_in_its_own_context() {
    let (folder, own) = (tempfile::tempdir().unwrap(), Context::from_env());
    let table = create(&own, folder.path());
    lakegate::inspect::acknowledge(table.handle(), &Actor::named("a"), None).unwrap();
    fs::write(folder.path().join(format!("_delta_log/{:020}.json", 0)), "damaged").unwrap();
    let open = |context: &Context| Table::open(&context.table(table.location()).unwrap());
    assert_eq!(open(&own).unwrap().version(), 1);
    assert!(open(&Context::from_env()).is_err());
}

#[test]
fn an_input_can_have_other_storage_options_than_its_table() {
    // Each context has a fault of its own that stops it before it connects.
    let with = |option| {
        let usual = [("endpoint", "http://127.0.0.1:1"), ("access_key_id", "test"), ("secret_access_key", "test")];
        Context::new(StorageOptions::default().with(usual).with([option]))
    };
    let folder = tempfile::tempdir().unwrap();
    let table = with(("read_timeout", "soon")).table(folder.path().to_str().unwrap()).unwrap();
    let (inputs, options) = (["s3://drop/a.json".to_owned()], LoadOptions::default);
    let own = Files::find(&inputs, &table, options()).err().unwrap();
    let other = Files::find_in(&with(("allow_http", "false")), &inputs, &table, options()).err().unwrap();
    assert!(
        own.to_string().contains("AWS_READ_TIMEOUT") && other.to_string().contains("AWS_ALLOW_HTTP"),
        "{own} / {other}"
    );
}
