//! Usage errors, none of which may do more or less than was meant.

use crate::lake::Lake;

/// A reviewed table `t`, with one record that waits for two fields.
fn waiting() -> Lake {
    let lake = Lake::new();
    lake.load(r#"{"id": 1}"#, "--layer dwd", 0);
    lake.load(r#"{"id": 2, "优惠券": "满减", "渠道": "app"}"#, "--on-violation quarantine", 0);
    lake
}

#[test]
fn an_empty_choice_does_not_pick_everything() {
    let lake = waiting();
    for line in ["approve t 1 --only ''", "reject t 1 --reason no --only ,", "quarantine discard t --source ''"] {
        lake.run(line, 2);
    }
    let status = lake.report("status t", 0);
    assert_eq!([&status["quarantined"], &status["open_proposals"]], [1, 1]);
}

#[test]
fn a_filter_that_picks_nothing_does_not_call_the_quarantine_empty() {
    let listed = waiting().run("quarantine list t --path 优惠", 0).stdout;
    assert_eq!(listed, "t has 1 quarantined record, and these options pick none\n");
}

#[test]
fn a_property_without_its_prefix_is_not_stored_to_no_effect() {
    let lake = waiting();
    for (given, meant) in [("evolution=frozen", "lakegate.evolution?"), ("appendonly=true", "delta.appendOnly?")] {
        lake.fails(&format!("policy t --set {given}"), 2, "invalid_property").names(meant);
    }
    lake.run("policy t --set layer=silver --set environment=eu --set owner=mei", 0);
}

#[test]
fn a_full_width_comma_does_not_make_one_ignored_name_of_two() {
    let lake = waiting();
    lake.fails("policy t --set lakegate.ignore=优惠券，渠道", 2, "invalid_property").names("full-width");
    lake.load(r#"{"id": 3, "省，市": "浙江，杭州"}"#, "--on-violation quarantine", 0);
    lake.run("reject t 2 --reason no --ignore", 0);
    assert_eq!(lake.report("policy t", 0)["properties"]["lakegate.ignore"], "`省，市`");
}

#[test]
fn beijing_time_leads_to_its_zone() {
    let lake = waiting();
    for zone in ["Asia/Beijing", "CST", "北京时间"] {
        lake.fails(&format!("policy t --set lakegate.timeZone={zone}"), 2, "invalid_property").names("Asia/Shanghai");
    }
}

#[test]
fn a_warehouse_does_not_become_a_table_that_hides_the_others() {
    let lake = Lake::new();
    let input = lake.file("jsonl", r#"{"id": 1}"#);
    lake.run(&format!("load lake/dwd/orders {input}"), 0);
    for line in
        [format!("load lake {input}"), format!("check lake {input}"), "create lake/dwd --schema 'id INT'".into()]
    {
        lake.fails(&line, 1, "nested_table");
    }
    assert_eq!(lake.report("status lake", 0)["tables"][0]["table"], "lake/dwd/orders");
    lake.fails(&format!("load {input} lake/dwd/orders"), 2, "invalid_location").names(&input);
}

#[test]
fn empty_alert_variables_count_as_unset() {
    let lake = Lake::new();
    let mut load = lake.command(&format!("load t {}", lake.file("jsonl", r#"{"id": 1}"#)));
    let variables = ["URL", "FORMAT", "LANGUAGE", "SECRET", "VALUES"].map(|it| (format!("LAKEGATE_ALERT_{it}"), ""));
    assert!(load.envs(variables).output().unwrap().status.success());
}
