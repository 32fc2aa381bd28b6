//! `md5`, which `datafusion-spark` lacks, and base64, in which it neither writes nor reads Spark's line breaks.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, BinaryArray, StringArray},
    datatypes::DataType::{self, Binary, Utf8},
};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
    prelude::BASE64_STANDARD,
};
use datafusion::{common::exec_datafusion_err, error::Result, logical_expr::ScalarUDF};
use md5::{Digest, Md5};

use super::{
    library::one_binary,
    udf::{ReturnType, native},
};

/// Spark's `base64` is MIME's, whose lines have 76 characters.
const BYTES_IN_A_LINE: usize = 57;

pub fn functions() -> Vec<ScalarUDF> {
    vec![
        native("spark_md5", one_binary, ReturnType::Fixed(Utf8), |args, _| texts(&args[0], md5)),
        native("spark_base64", one_binary, ReturnType::Fixed(Utf8), |args, _| texts(&args[0], base64)),
        native("spark_unbase64", |_| Ok(vec![Utf8]), ReturnType::Fixed(Binary), unbase64),
    ]
}

fn texts(values: &ArrayRef, format: fn(&[u8]) -> String) -> Result<ArrayRef> {
    Ok(Arc::new(values.as_binary::<i32>().iter().map(|bytes| bytes.map(format)).collect::<StringArray>()))
}

fn md5(bytes: &[u8]) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(bytes).into()))
}

fn base64(bytes: &[u8]) -> String {
    bytes.chunks(BYTES_IN_A_LINE).map(|line| BASE64_STANDARD.encode(line)).collect::<Vec<_>>().join("\r\n")
}

/// As in MIME, characters outside the alphabet are skipped.
fn unbase64(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let config = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let engine = GeneralPurpose::new(&alphabet::STANDARD, config);
    let one = |text: &str| {
        let symbols: Vec<_> = text.bytes().filter(|it| it.is_ascii_alphanumeric() || b"+/=".contains(it)).collect();
        engine.decode(symbols).map_err(|_| exec_datafusion_err!("'{text}' is not base64"))
    };
    let rows = args[0].as_string::<i32>().iter().map(|text| text.map(one).transpose());
    Ok(Arc::new(rows.collect::<Result<BinaryArray>>()?))
}
