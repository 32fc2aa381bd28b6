use super::*;

/// `key=value` pairs separated by `;`. A key with no dot is a `lakegate.*` key.
fn pairs(text: &str) -> Vec<(String, String)> {
    let pairs = text.split(';').filter_map(|pair| pair.trim().split_once('='));
    let full = |key: &str| match key {
        "autoMerge" => keys::AUTO_MERGE.to_owned(),
        _ if key.contains('.') => key.to_owned(),
        _ => format!("lakegate.{key}"),
    };
    pairs.map(|(key, value)| (full(key), value.to_owned())).collect()
}

fn stored(text: &str) -> Properties {
    pairs(text).into_iter().collect()
}

fn edit(current: &str, set: &str) -> Result<Properties, PolicyError> {
    edit_properties(&stored(current), &pairs(set), &[])
}

#[test]
fn a_property_beats_the_layer_which_beats_the_environment() {
    for (properties, expected) in [
        ("", "manual strict fail 2000 false"),
        ("layer=ods", "auto lenient quarantine 1000 false"),
        ("layer=dwd", "review strict fail 2000 false"),
        ("layer=dws", "frozen strict fail 2000 false"),
        ("layer=ADS; autoMerge=false", "frozen strict fail 2000 false"),
        ("environment=dev", "auto strict fail 2000 false"),
        ("environment=test; autoMerge=false", "review strict fail 2000 false"),
        ("environment=prod", "review strict fail 2000 true"),
        ("environment=prod; layer=ods", "auto lenient quarantine 1000 true"),
        ("environment=prod; requireTicket=false", "review strict fail 2000 false"),
        ("layer=ods; validation=strict; maxColumns=5", "auto strict fail 5 false"),
        ("layer=ods; autoMerge=false; onViolation=fail", "ddl lenient fail 1000 false"),
        ("layer=dwd; autoMerge=TRUE", "auto strict fail 2000 false"),
        ("delta.schema.validation.enabled=false", "manual lenient quarantine 2000 false"),
    ] {
        // A table that carries the keys behaves like one on which they were set.
        for properties in [stored(properties), edit("", properties).unwrap()] {
            let policy = Policy::from_properties(&properties).unwrap();
            let Policy { evolution, validation, max_columns, require_ticket, .. } = policy;
            let on_violation = policy.on_violation_for_batches();
            let found = format!("{evolution} {validation} {on_violation} {max_columns} {require_ticket}");
            assert_eq!(found, expected, "{properties:?}");
        }
    }
}

#[test]
fn of_two_stored_spellings_the_tighter_holds() {
    for (properties, evolution) in
        [("evolution=frozen; autoMerge=true", Evolution::Frozen), ("evolution=auto; autoMerge=false", Evolution::Ddl)]
    {
        assert_eq!(Policy::from_properties(&stored(properties)).unwrap().evolution, evolution);
    }
}

#[test]
fn each_setting_names_its_origin() {
    let settings = Policy::explain(&stored("layer=ods; environment=prod; autoMerge=false; maxBad=1.5%")).unwrap();
    for (key, value, origin) in [
        (keys::EVOLUTION, Some("ddl"), SettingSource::DeltaAlias),
        (keys::VALIDATION, Some("lenient"), SettingSource::Layer),
        (keys::REQUIRE_TICKET, Some("true"), SettingSource::Environment),
        (keys::MAX_BAD, Some("1.5%"), SettingSource::Property),
        (keys::AUTO_REWRITE_LIMIT, Some("1GiB"), SettingSource::Default),
        (keys::EPOCH_UNIT, None, SettingSource::Default),
    ] {
        assert!(settings.contains(&Setting { key, value: value.map(Into::into), origin }), "{key}: {settings:?}");
    }
}

#[test]
fn edits_are_stored_in_one_spelling() {
    for (current, set, expected) in [
        ("", "LAKEGATE.Layer= ODS; team.Owner=Ops", "layer=ods; team.Owner=Ops"),
        ("", "autoMerge=true; delta.schema.validation.enabled=false", "evolution=auto; validation=lenient"),
        ("", "autoMerge=false; layer=dwd", "layer=dwd"),
        ("", "autoMerge=false; evolution=frozen", "evolution=frozen"),
        ("evolution=review", "autoMerge=false", "evolution=review"),
        ("autoMerge=true", "autoMerge=false", "evolution=ddl"),
        ("autoMerge=true; layer=ads", "autoMerge=false", "layer=ads"),
        ("autoMerge=false", "evolution=auto", "evolution=auto"),
        ("delta.appendonly=false", "delta.APPENDONLY=True", "delta.appendOnly=true"),
        ("", "delta.logretentionduration=1 week 2 days", "delta.logRetentionDuration=interval 9 days"),
        ("", "delta.logRetentionDuration=interval 0 seconds", "delta.logRetentionDuration=interval 0 seconds"),
        ("", "delta.targetFileSize=1k", "delta.targetFileSize=1024"),
        ("", "timeZone=asia/shanghai; epochUnit=MS", "timeZone=Asia/Shanghai; epochUnit=ms"),
        ("", "timeZone=GMT+8; autoRewriteLimit=2048 mib", "timeZone=+08:00; autoRewriteLimit=2GiB"),
        ("", "ignore= a.b , `x,y`, A.B", "ignore=a.b,`x,y`"),
        ("", "aliases=geo.latitude = lat, `a=b`=c", "aliases=geo.latitude=geo.lat,`a=b`=c"),
    ] {
        assert_eq!(edit(current, set), Ok(stored(expected)), "{set}");
    }
}

#[test]
fn mistakes_are_refused_with_the_remedy() {
    for (set, remedy) in [
        ("evoluton=auto", "did you mean lakegate.evolution?"),
        ("env=prod", "did you mean lakegate.environment?"),
        ("lakgate.layer=ods", "did you mean lakegate.layer?"),
        ("detla.appendOnly=true", "did you mean delta.appendOnly?"),
        ("delta.schema.automerge=true", "did you mean delta.schema.autoMerge.enabled?"),
        ("spark.databricks.delta.schema.autoMerge.enabled=true", "did you mean delta.schema.autoMerge.enabled?"),
        ("delta.checkpointIntervall=5", "did you mean delta.checkpointInterval?"),
        ("evolution=frozn", "did you mean frozen?"),
        ("timeZone=Asia/Shanghi", "did you mean Asia/Shanghai?"),
        ("timeZone=+05:30", "whole hours"),
        ("autoMerge=yes", "true or false"),
        ("delta.checkpointInterval=0", "at least 1"),
        ("delta.logRetentionDuration=interval 1 month", "interval 7 days"),
        ("maxDepth=41", "from 1 to 40"),
        ("maxRecordSize=2GiB", "to 1GiB"),
        ("maxBad=101%", "0% to 100%"),
        ("ticketPattern=a)|(b", "regular expression"),
        ("aliases=a", "uid=user_id"),
        ("aliases=a=A", "same column"),
        ("aliases=s.a=t.a", "same struct"),
        ("aliases=a=b,A=c", "already has"),
        ("aliases=a=b,b=c", "chain"),
        ("aliases=b=c,a=b", "chain"),
        ("layer=ads; validation=lenient", "cannot be lenient"),
        ("layer=ods; layer=dwd", "disagree"),
        ("evolution=review; autoMerge=true", "disagree"),
    ] {
        let message = edit("", set).unwrap_err().to_string();
        assert!(message.contains(remedy), "{set}: {message}");
    }
}

#[test]
fn unsetting_removes_every_spelling_and_repairs_damage() {
    let damaged = stored("autoMerge=true; layr=ods; layer=dwd");
    assert!(Policy::from_properties(&damaged).is_err());
    let repaired = edit_properties(&damaged, &[], &["lakegate.EVOLUTION".into(), "lakegate.layr".into()]).unwrap();
    assert_eq!(repaired, stored("layer=dwd"));
    assert_eq!(loosenings(&damaged, &repaired), Ok(vec![]));
    assert!(edit_properties(&repaired, &[], &["lakegate.layr".into()]).is_err());
}

#[test]
fn loosening_is_named_and_its_reverse_is_not() {
    for (tight, loose, expected) in [
        ("layer=ads", "layer=dwd", "setting_changed lakegate.evolution frozen review"),
        ("evolution=ddl", "", "setting_changed lakegate.evolution ddl manual"),
        ("", "validation=lenient", "setting_changed lakegate.validation strict lenient"),
        ("", "onViolation=quarantine", "setting_added lakegate.onViolation quarantine"),
        ("onViolation=fail", "", "setting_removed lakegate.onViolation"),
        ("", "maxColumns=2001", "setting_changed lakegate.maxColumns 2000 2001"),
        ("environment=prod", "environment=test", "setting_changed lakegate.requireTicket true false"),
        ("ticketPattern=A", "", "setting_removed lakegate.ticketPattern"),
        ("maxBad=5", "", "setting_removed lakegate.maxBad"),
        ("maxBad=0", "maxBad=1%", "setting_changed lakegate.maxBad 0 1%"),
        ("ignore=s.a", "ignore=s", "setting_extended lakegate.ignore s"),
        ("", "aliases=a=b", "setting_extended lakegate.aliases a=b"),
        ("", "epochUnit=s", "setting_added lakegate.epochUnit s"),
        ("", "autoRewriteLimit=2g", "setting_changed lakegate.autoRewriteLimit 1GiB 2GiB"),
        ("", "maxRecordSize=1g", "setting_changed lakegate.maxRecordSize 64MiB 1GiB"),
        ("", "maxDepth=40", "setting_changed lakegate.maxDepth 32 40"),
        ("delta.appendOnly=true", "", "setting_changed delta.appendOnly true false"),
        ("", "delta.enableTypeWidening=true", "setting_changed delta.enableTypeWidening false true"),
        ("", "delta.logRetentionDuration=4 weeks", "setting_added delta.logRetentionDuration 4 weeks"),
        ("", "delta.checkpointRetentionDuration=3 days", "setting_added delta.checkpointRetentionDuration 3 days"),
        ("delta.enableExpiredLogCleanup=false", "", "setting_removed delta.enableExpiredLogCleanup"),
        ("delta.constraints.positive=n > 0", "", "constraint_removed positive"),
    ] {
        let found = serde_json::json!(loosenings(&stored(tight), &stored(loose)).unwrap());
        let [detail] = &found.as_array().unwrap()[..] else { panic!("{found}") };
        let words = std::iter::once(&detail["code"]).chain(detail["fields"].as_object().unwrap().values());
        assert_eq!(words.map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(" "), expected);
        assert_eq!(loosenings(&stored(loose), &stored(tight)), Ok(vec![]), "{expected}");
    }
}

#[test]
fn a_change_that_cannot_be_ranked_loosens_both_ways() {
    for (one, other) in [
        ("", "timeZone=+01:00"),
        ("maxBad=5", "maxBad=5%"),
        ("epochUnit=s", "epochUnit=ms"),
        ("ticketPattern=A", "ticketPattern=B"),
        ("delta.constraints.c=n > 0", "delta.constraints.c=n > 1"),
    ] {
        assert_eq!(loosenings(&stored(one), &stored(other)).unwrap().len(), 1, "{other}");
        assert_eq!(loosenings(&stored(other), &stored(one)).unwrap().len(), 1, "{other}");
    }
}

#[test]
fn a_masked_preset_is_caught_when_its_mask_comes_off() {
    let masked = stored("environment=dev; evolution=frozen");
    assert_eq!(loosenings(&stored("layer=ads"), &masked), Ok(vec![]));
    assert_eq!(loosenings(&masked, &stored("environment=dev")).unwrap().len(), 1);
}

#[test]
fn a_ticket_matches_the_whole_pattern() {
    let policy = Policy::from_properties(&stored(r"environment=prod; ticketPattern=OPS|DATA-\d+")).unwrap();
    assert_eq!(policy.check_ticket(Some("DATA-7")), Ok(()));
    for missing in [None, Some(" ")] {
        assert_eq!(policy.check_ticket(missing), Err(TicketError::Missing));
    }
    for wrong in ["DATA-7x", "xDATA-7", "OPS-1"] {
        assert!(matches!(policy.check_ticket(Some(wrong)), Err(TicketError::Mismatch { .. })), "{wrong}");
    }
    assert_eq!(Policy { require_ticket: false, ..policy }.check_ticket(None), Ok(()));
}

#[test]
fn max_bad_allows_exactly_its_limit() {
    for (limit, allowed, read) in [("0", 0, 0), ("3", 3, 10), ("0.29%", 29, 10_000), ("50 %", u64::MAX / 2, u64::MAX)] {
        let limit: MaxBad = limit.parse().unwrap();
        assert_eq!((limit.exceeded(allowed, read), limit.exceeded(allowed + 1, read)), (false, true), "{limit}");
    }
}

#[test]
fn sizes_take_binary_and_decimal_units() {
    for (text, bytes) in [("0", 0), ("64MiB", 64 << 20), ("1 GiB", 1 << 30), ("10MB", 10_000_000), ("1.5k", 1536)] {
        assert_eq!(parse_size(text), Ok(bytes), "{text}");
    }
    for text in ["", "MiB", "-1", "1.5", "1 parsec", "99999999999TiB"] {
        assert!(parse_size(text).is_err(), "{text}");
    }
}

#[test]
fn an_offset_counts_east_of_greenwich() {
    for text in ["+08:00", "+0800", "utc+8", "GMT+8"] {
        assert_eq!(parse_time_zone(text), Ok(Tz::Etc__GMTMinus8), "{text}");
    }
    assert_eq!(parse_time_zone("-05:00"), Ok(Tz::Etc__GMTPlus5));
}

#[test]
fn any_paths_survive_a_list() {
    let paths = [["a,b", " c"], ["x`y", "d.e"], ["订单 号", "="]].map(FieldPath::from_iter);
    assert_eq!(parse_names(&join_names(&paths)), Ok(paths.to_vec()));
    assert!(parse_names("a, `b").is_err());
}

#[test]
fn a_duration_needs_its_unit() {
    for (text, millis) in [("0ms", 0), ("500 ms", 500), ("1.5s", 1500), ("1MIN", 60_000), (" 2 hours ", 7_200_000)] {
        assert_eq!(parse_duration(text), Some(std::time::Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "30", "s", "-1s", "1d", "1e3s", "1m30s", "4294967295h"] {
        assert_eq!(parse_duration(text), None, "{text}");
    }
}
