//! Each faster way to a batch must give what the plain way gives.

use std::sync::Arc;

use arrow::{array::StructArray, compute::cast, datatypes::DataType};
use lakegate_formats::{
    Attempt, BatchValidator, Body, Chunk, ChunkOffset, Input, JsonForm, Records, Syntax, ValidatedBatch,
    ValidationRules,
    columns::dense_fields,
    csv::{CsvOptions, CsvSyntax, Dialect},
    mask::{MaskKey, Masker},
};
use lakegate_rules::{AllowedChanges, Draft, MaskRules, Policy, Schema, parse_columns};
use rand::prelude::*;
use serde_json::json;

use crate::{load, policy};

fn text_chunk(syntax: Syntax, text: &str) -> Chunk {
    Chunk {
        input: Arc::new(Input::new("t".into(), syntax, None)),
        body: Body::Text { bytes: text.into(), first_line: 1 },
    }
}

fn fixed_draft(schema: &Schema, policy: &Policy) -> Arc<Draft> {
    Arc::new(Draft::new(schema, &Schema::default(), policy, AllowedChanges::NONE))
}

fn validated(rules: &ValidationRules, draft: &Arc<Draft>, chunk: &Chunk) -> Option<Box<ValidatedBatch>> {
    match BatchValidator::new(rules).validate(draft, chunk, ChunkOffset::default(), usize::MAX).unwrap() {
        Attempt::Validated(validated) => Some(validated),
        _ => None,
    }
}

#[test]
fn csv_rows_in_runs_come_to_what_they_come_to_one_by_one() {
    let usual = [["7", "-12"], ["x", "\"北,\"\"京\""], ["1.25", "3"], ["true", "False"], ["2026-01-05", ""]];
    let odd = ["", "\"\"", "\\N", " 1", "x", "1e3", "\"4\"", "yes", "1,2", "#N/A", "99999999999999999999", "\"a\"b"];
    let header = ["n", "s", "d", "b", "day"];
    let syntax =
        json!({"dialect": Dialect::default(), "header": header, "options": CsvOptions::default(), "readings": []});
    let syntax = Syntax::Csv(serde_json::from_value::<CsvSyntax>(syntax).unwrap());
    let tables = [
        "",
        "n BIGINT, s STRING, d DOUBLE, b BOOLEAN, day DATE",
        "n INT NOT NULL, s STRING NOT NULL, d DECIMAL(5,2), b BOOLEAN, day TIMESTAMP",
        "n INT, s VARCHAR(1), d DOUBLE, b BOOLEAN, day DATE, lacking INT NOT NULL",
    ];
    let mut rng = StdRng::seed_from_u64(1);
    for round in 0..120 {
        let odd_share = *[0.0, 0.002, 0.05].choose(&mut rng).unwrap();
        let mut cell = |usual: &[&'static str]| {
            *if rng.random_bool(odd_share) { &odd[..] } else { usual }.choose(&mut rng).unwrap()
        };
        let rows = Vec::from_iter((0..300).map(|_| usual.map(|values| cell(&values)).join(",")));
        let (together, mut apart) = (text_chunk(syntax.clone(), &rows.join("\n")), Records::default());
        rows.iter().zip(1..).for_each(|(row, line)| apart.push(line, row.as_bytes()));
        let apart = Chunk { input: together.input.clone(), body: Body::Records(apart) };
        let table = Some(tables[round % 4]).filter(|it| !it.is_empty()).map(|it| parse_columns(it).unwrap());
        let policy = policy(&[("validation", ["strict", "lenient"][round / 4 % 2])]);
        let table = table.unwrap_or_default();
        assert_eq!(load(&together, &table, &policy), load(&apart, &table, &policy), "round {round}");
    }
}

#[test]
fn a_sparse_batch_has_the_rows_of_a_dense_one() {
    let columns =
        "n BIGINT, s STRING, d DECIMAL(5,2), b BOOLEAN, items ARRAY<STRUCT<k: STRING, n: INT>>, m MAP<STRING, INT>";
    let members = [
        r#""n":1"#,
        r#""n":"bad""#,
        r#""s":"北京""#,
        r#""s":"""#,
        r#""d":1.5"#,
        r#""b":true"#,
        r#""b":null"#,
        r#""m":{"a":null,"b":2}"#,
        &format!(r#""items":[{}{{"k":"v"}},null]"#, r#"{"n":1},"#.repeat(50)),
    ];
    let (policy, mut rng, mut sparse_batches) = (policy(&[]), StdRng::seed_from_u64(2), 0);
    let (draft, rules) =
        (fixed_draft(&parse_columns(columns).unwrap(), &policy), ValidationRules::new(&policy, &[], &[]));
    for _ in 0..60 {
        let share = *[0.005, 0.02, 0.3].choose(&mut rng).unwrap();
        let mut record = || Vec::from_iter(members.into_iter().filter(|_| rng.random_bool(share))).join(",");
        let text = String::from_iter((0..200).map(|_| format!("{{{}}}\n", record())));
        let chunk = text_chunk(Syntax::Json(JsonForm::Lines), &text);
        let [dense, sparse] = [false, true].map(|allows_sparse| {
            validated(&ValidationRules { allows_sparse, ..rules.clone() }, &draft, &chunk).unwrap().batch
        });
        sparse_batches += usize::from(sparse.schema() != dense.schema());
        let as_dense = DataType::Struct(dense_fields(sparse.schema_ref().fields()));
        assert_eq!(&*cast(&StructArray::from(sparse), &as_dense).unwrap(), &StructArray::from(dense));
    }
    assert!(sparse_batches > 30);
}

#[test]
fn masking_columns_gives_what_masking_the_text_gives() {
    let columns = "id BIGINT, phone STRING, card STRING, mail STRING, zip INT, note STRING, secret STRING, \
        friends ARRAY<STRING>, user STRUCT<mobile: STRING, age: INT>, home STRUCT<city: STRING, `13800001111`: STRING>, \
        extra MAP<STRING, STRING>, _rescued_data STRING";
    let masks = "phone=hash,card=last4,mail=redact,zip=hash,secret=drop,friends=hash,*mobile*=hash,home=hash,tel=hash";
    let usual = [
        r#""id":1"#,
        r#""phone":"13800001111""#,
        r#""card":6222020200112233"#,
        r#""mail":"""#,
        r#""note":"a\nb""#,
        r#""friends":["北\u4eac",-1.50,null]"#,
        r#""user":{"age":3,"mobile":"139"}"#,
        r#""home":{"city":"杭州"}"#,
    ];
    let odd = [
        r#""id":"x""#,
        r#""phone":null"#,
        r#""phone":true"#,
        r#""phone":1e3"#,
        r#""phone":{"a":1}"#,
        r#""phone":"__debezium_unavailable_value""#,
        r#""PHONE":"138""#,
        r#""tel":"138""#,
        r#""zip":310000"#,
        r#""secret":"s""#,
        r#""note":{"mobile":"139"}"#,
        r#""friends":"137""#,
        r#""home":"西湖""#,
        r#""home":{"13800001111":"v"}"#,
        r#""extra":{"mobile":"139"}"#,
        r#""new_mobile":"139""#,
        r#""_rescued_data":"{\"phone\":\"138\"}""#,
        r#""phone":"#,
    ];
    let (schema, mut rng, mut taken) = (parse_columns(columns).unwrap(), StdRng::seed_from_u64(3), 0);
    for round in 0..odd.len() * 12 {
        let validation = ["strict", "lenient"][round / odd.len() % 2];
        let policy = policy(&[("mask", masks), ("aliases", "tel=note"), ("validation", validation)]);
        let mut record = || Vec::from_iter(usual.into_iter().filter(|_| rng.random_bool(0.8))).join(",");
        let mut text = String::from_iter((0..40).map(|_| format!("{{{}}}\n", record())));
        if round >= odd.len() * 4 {
            text += &format!("{{{}}}", odd[round % odd.len()]);
        }
        let (draft, rules) = (fixed_draft(&schema, &policy), ValidationRules::new(&policy, &[], &[]));
        let mut masker = Masker::new(MaskRules::of_masks(&policy, &schema).unwrap(), Some(MaskKey::new(b"key")));
        let mut chunk = text_chunk(Syntax::Json(JsonForm::Lines), &text);
        let Some(by_columns) = masker.columns(&mut BatchValidator::new(&rules), &draft, &chunk) else { continue };
        masker.chunk(&mut chunk).unwrap();
        let by_text = validated(&rules, &draft, &chunk).unwrap();
        assert_eq!(
            (&by_columns.batch, by_columns.quarantined.len()),
            (&by_text.batch, by_text.quarantined.len()),
            "{text}"
        );
        assert_eq!(by_columns.findings.conversions, by_text.findings.conversions);
        taken += 1;
    }
    assert!(taken > odd.len() * 4, "{taken}");
}
