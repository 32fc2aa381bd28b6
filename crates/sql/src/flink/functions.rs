//! Flink's scalar functions in the planner's terms. A function runs only with the types that are listed here.

use lakegate::Result;

use super::{
    casts, operators, patterns, times,
    types::{TimestampKind, Type},
    value::{Value, mismatch, placeholders, unsupported},
};
use Parameter::*;

/// What an argument must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Parameter {
    Text,
    /// `INT` or narrower.
    Int,
    Integer,
    /// Any number, as a double.
    Number,
    Time,
    Texts,
    Collection,
    /// A regular expression to search the first argument for.
    Regex,
    /// A time pattern, which may have these runs of letters besides the usual ones.
    Pattern(&'static str),
    JsonPath,
}

const TEXT: Type = Type::Text;
const DOUBLE: Type = Type::Double;
const BOOLEAN: Type = Type::Boolean;
const TIMESTAMP: Type = Type::Time(TimestampKind::Zoneless, 3);
const INSTANT: Type = Type::Time(TimestampKind::Instant, 3);

/// Names, arguments, the result, and what a call stands for.
const LISTED: &[(&str, &[Parameter], Type, &str)] = &[
    ("||", &[Text, Text], TEXT, "$1 || $2"),
    ("char_length character_length", &[Text], Type::INT, "spark_length($1)"),
    ("upper", &[Text], TEXT, "upper($1)"),
    ("lower", &[Text], TEXT, "lower($1)"),
    ("btrim", &[Text], TEXT, "btrim($1, ' ')"),
    ("btrim", &[Text, Text], TEXT, "btrim($1, $2)"),
    ("ltrim", &[Text], TEXT, "ltrim($1, ' ')"),
    ("ltrim", &[Text, Text], TEXT, "ltrim($1, $2)"),
    ("rtrim", &[Text], TEXT, "rtrim($1, ' ')"),
    ("rtrim", &[Text, Text], TEXT, "rtrim($1, $2)"),
    ("substring", &[Text, Int], TEXT, "flink_substring($1, $2, 2147483647)"),
    ("substring", &[Text, Int, Int], TEXT, "flink_substring($1, $2, $3)"),
    ("left", &[Text, Int], TEXT, "spark_substring($1, 1, $2)"),
    ("right", &[Text, Int], TEXT, "right($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END)"),
    ("lpad", &[Text, Int, Text], TEXT, "flink_pad($1, $2, $3, true)"),
    ("rpad", &[Text, Int, Text], TEXT, "flink_pad($1, $2, $3, false)"),
    ("replace", &[Text, Text, Text], TEXT, "flink_replace($1, $2, $3)"),
    ("translate", &[Text, Text, Text], TEXT, "translate($1, coalesce($2, ''), coalesce($3, ''))"),
    ("repeat", &[Text, Int], TEXT, "repeat($1, $2)"),
    ("reverse", &[Text], TEXT, "reverse($1)"),
    ("instr", &[Text, Text], Type::INT, "strpos($1, $2)"),
    ("locate", &[Text, Text], Type::INT, "strpos($2, $1)"),
    ("startswith", &[Text, Text], BOOLEAN, "starts_with($1, $2)"),
    ("endswith", &[Text, Text], BOOLEAN, "ends_with($1, $2)"),
    ("split_index", &[Text, Text, Int], TEXT, "flink_split_index($1, $2, $3)"),
    ("ascii", &[Text], Type::INT, "flink_ascii($1)"),
    ("regexp", &[Text, Regex], BOOLEAN, "spark_regexp_like($1, $2)"),
    ("regexp_extract", &[Text, Regex], TEXT, "flink_regexp_extract($1, $2, 0)"),
    ("regexp_extract", &[Text, Regex, Int], TEXT, "flink_regexp_extract($1, $2, $3)"),
    (
        "regexp_replace",
        &[Text, Regex, Text],
        TEXT,
        r"spark_regexp_replace($1, $2, replace(replace($3, '\\', '\\\\'), '$', '\\$'))",
    ),
    ("json_value", &[Text, JsonPath], TEXT, "flink_json_value($1, $2)"),
    ("md5", &[Text], TEXT, "spark_md5($1)"),
    ("sha1", &[Text], TEXT, "spark_sha1($1)"),
    ("sha256", &[Text], TEXT, "spark_sha2($1, 256)"),
    ("sha512", &[Text], TEXT, "spark_sha2($1, 512)"),
    ("to_base64", &[Text], TEXT, r"replace(spark_base64($1), '\r\n', '')"),
    ("hex", &[Text], TEXT, "spark_hex($1)"),
    ("hex", &[Integer], TEXT, "spark_hex($1)"),
    ("uuid", &[], TEXT, "uuid()"),
    ("rand", &[], DOUBLE, "random()"),
    ("sqrt", &[Number], DOUBLE, "flink_sqrt($1)"),
    ("power", &[Number, Number], DOUBLE, "spark_pow($1, $2)"),
    ("exp", &[Number], DOUBLE, "exp($1)"),
    ("ln log", &[Number], DOUBLE, "flink_ln($1)"),
    ("log", &[Number, Number], DOUBLE, "flink_divide(flink_ln($2), flink_ln($1))"),
    ("log2", &[Number], DOUBLE, "flink_divide(flink_ln($1), flink_ln(2))"),
    ("log10", &[Number], DOUBLE, "flink_log10($1)"),
    ("cardinality", &[Collection], Type::INT, "spark_size($1)"),
    ("array_join", &[Texts, Text], TEXT, "array_to_string($1, $2)"),
    ("array_join", &[Texts, Text, Text], TEXT, "CASE WHEN $3 IS NOT NULL THEN array_to_string($1, $2, $3) END"),
    ("date_format", &[Time, Pattern("yy hh SSSSSS")], TEXT, "spark_format_time($1, $2)"),
    (
        "date_format",
        &[Text, Pattern("yy hh")],
        TEXT,
        "spark_format_time(flink_parse_start($1, 'yyyy-MM-dd HH:mm:ss'), $2)",
    ),
    (
        "from_unixtime",
        &[Integer],
        TEXT,
        "spark_format_time(spark_from_units(flink_epoch($1), 0), 'yyyy-MM-dd HH:mm:ss')",
    ),
    (
        "from_unixtime",
        &[Integer, Pattern("yy hh")],
        TEXT,
        "spark_format_time(spark_from_units(flink_epoch($1), 0), $2)",
    ),
    ("unix_timestamp", &[], Type::BIGINT, "CAST(CAST(now() AS TIMESTAMP) AS BIGINT)"),
    (
        "unix_timestamp",
        &[Text],
        Type::BIGINT,
        "flink_epoch(flink_latest_second(CAST(flink_required(flink_parse_start($1, 'yyyy-MM-dd HH:mm:ss'), $1, 'a time') AS TIMESTAMP)))",
    ),
    (
        "unix_timestamp",
        &[Text, Pattern("")],
        Type::BIGINT,
        "flink_epoch(flink_latest_second(CAST(flink_required(flink_parse_start($1, $2), $1, 'a time') AS TIMESTAMP)))",
    ),
    ("to_date", &[Text], Type::Date, "flink_read_date($1)"),
    (
        "to_date",
        &[Text, Pattern("")],
        Type::Date,
        "CAST(flink_since_1970(flink_required(flink_parse_start($1, $2), $1, 'a date')) AS DATE)",
    ),
    (
        "to_timestamp",
        &[Text],
        TIMESTAMP,
        "flink_from_micros(flink_truncate_micros(spark_unix_micros(flink_read_time($1)), 3))",
    ),
    (
        "to_timestamp",
        &[Text, Pattern("SSSSSS")],
        TIMESTAMP,
        "flink_from_micros(flink_truncate_micros(spark_unix_micros(flink_parse($1, $2)), 3))",
    ),
    (
        "now proctime current_timestamp",
        &[],
        INSTANT,
        "spark_from_units(spark_unix_micros(CAST(now() AS TIMESTAMP)) DIV 1000, 3)",
    ),
    (
        "localtimestamp",
        &[],
        TIMESTAMP,
        "flink_from_micros(flink_truncate_micros(spark_unix_micros(CAST(CAST(now() AS TIMESTAMP) AS TIMESTAMP_NTZ)), 3))",
    ),
    ("current_date", &[], Type::Date, "CAST(CAST(now() AS TIMESTAMP) AS DATE)"),
];

impl Parameter {
    fn accepts(self, data_type: &Type) -> bool {
        match self {
            Text | Regex | Pattern(_) | JsonPath => *data_type == Type::Text,
            Int => matches!(data_type, Type::Integer(..=32)),
            Integer => matches!(data_type, Type::Integer(_)),
            Number => data_type.is_number(),
            Time => matches!(data_type, Type::Time(..)),
            Texts => matches!(data_type, Type::Array(element) if **element == Type::Text),
            Collection => matches!(data_type, Type::Array(_) | Type::Map(..)),
        }
    }
}

fn listed(name: &str, mut values: Vec<Value>) -> Result<Value> {
    let is_accepted = |parameters: &[Parameter]| {
        parameters.len() == values.len()
            && parameters.iter().zip(&values).all(|(parameter, value)| parameter.accepts(&value.data_type))
    };
    let mut named = LISTED.iter().filter(|(names, ..)| names.split(' ').any(|it| it == name));
    let Some((_, parameters, data_type, template)) = named.find(|(_, parameters, ..)| is_accepted(parameters)) else {
        return Err(mismatch(format!("the function {}", name.to_uppercase()), &values));
    };
    for (at, parameter) in parameters.iter().enumerate() {
        match parameter {
            Number => values[at] = casts::number(values[at].clone(), &DOUBLE)?,
            Regex => [values[0], values[at]] = patterns::regular_expression(values[0].clone(), &values[at])?,
            Pattern(letters) => patterns::check_time_pattern(&values[at], letters)?,
            JsonPath => patterns::check_json_path(&values[at])?,
            _ => {}
        }
    }
    Value::new(data_type.clone(), template, &values)
}

pub fn call(name: &str, mut values: Vec<Value>) -> Result<Value> {
    let (all, are_texts) = (placeholders(values.len()), values.iter().all(|it| it.data_type == TEXT));
    match (name, &values[..]) {
        ("concat", [_, ..]) | ("concat_ws", [_, _, ..]) if are_texts => {
            Value::new(TEXT, &format!("spark_{name}({all})"), &values)
        }
        ("split", [_, _]) if are_texts => Value::new(Type::Array(TEXT.into()), "flink_split($1, $2)", &values),
        ("coalesce", [_, ..]) | ("ifnull", [_, _]) => {
            let (data_type, values) = casts::unified(&name.to_uppercase(), values)?;
            Value::new(data_type, &format!("coalesce({all})"), &values)
        }
        // IF gives a timestamp the digits of its first.
        ("if", [condition, first, second])
            if condition.data_type == BOOLEAN
                && (first.data_type == second.data_type || !matches!(first.data_type, Type::Time(..))) =>
        {
            let (data_type, results) = casts::unified("IF", values.split_off(1))?;
            Value::new(data_type, "CASE WHEN $1 THEN $2 ELSE $3 END", &[values, results].concat())
        }
        ("nullif", [value, other]) => {
            let is_equal = operators::compare(value.clone(), "=", other.clone())?;
            Value::new(value.data_type.clone(), "CASE WHEN $1 THEN NULL ELSE $2 END", &[is_equal, value.clone()])
        }
        ("greatest" | "least", [first, _, ..]) if !first.data_type.is_nested() => {
            let (data_type, values) = casts::unified(&name.to_uppercase(), values)?;
            let are_known = all.replace(',', " IS NOT NULL AND") + " IS NOT NULL";
            Value::new(data_type, &format!("CASE WHEN {are_known} THEN {name}({all}) END"), &values)
        }
        ("array", [_, ..]) => {
            let (data_type, values) = casts::unified("ARRAY", values)?;
            Value::new(Type::Array(data_type.into()), &format!("make_array({all})"), &values)
        }
        ("map", [_, ..]) => map(values),
        ("array_contains", [Value { data_type: Type::Array(element), .. }, sought])
            if matches!(**element, Type::Text | Type::Integer(_))
                && element.common(&sought.data_type).as_ref() == Some(element) =>
        {
            let has_null = "spark_size(array_compact($1)) < spark_size($1)";
            let template = format!("CASE WHEN $2 IS NULL THEN {has_null} ELSE array_has(array_compact($1), $2) END");
            Value::new(BOOLEAN, &template, &values)
        }
        ("mod", [left, right]) => operators::calculate(left.clone(), "%", right.clone()),
        ("-" | "abs" | "sign" | "floor" | "ceil" | "ceiling", [number]) if number.data_type.is_number() => {
            type_preserving(name, number.clone())
        }
        ("round", [number]) => round(number.clone(), 0),
        ("round", [number, digits]) if let Some(digits) = digits.as_integer() => round(number.clone(), digits),
        ("year" | "quarter" | "month" | "week" | "hour" | "minute" | "second", [time]) => {
            times::extract(name, time.clone())
        }
        ("dayofmonth", [time]) => times::extract("day", time.clone()),
        ("dayofyear", [time]) => times::extract("doy", time.clone()),
        ("dayofweek", [time]) => times::extract("dow", time.clone()),
        ("to_timestamp_ltz", [Value { data_type: Type::Integer(_), .. }, digits])
            if let Some(digits @ (0 | 3)) = digits.as_integer() =>
        {
            // Outside the years 0 to 9999, it is null.
            let [first, end] = [-62_167_219_200, 253_402_300_800].map(|seconds| seconds * 10_i64.pow(digits as u32));
            let template = format!("spark_from_units(CASE WHEN $1 >= {first} AND $1 < {end} THEN $1 END, {digits})");
            Value::new(INSTANT, &template, &values)
        }
        _ => listed(name, values),
    }
}

/// Flink keeps one entry of a key that is given twice, so the keys must be literals that differ.
fn map(values: Vec<Value>) -> Result<Value> {
    let keys: Vec<_> = values.iter().step_by(2).cloned().collect();
    let distinct: std::collections::HashSet<_> = keys.iter().filter_map(Value::as_text).collect();
    if 2 * distinct.len() != values.len() {
        return Err(unsupported("a MAP whose keys are not distinct strings in quotes"));
    }
    let (data_type, values) = casts::unified("MAP", values.into_iter().skip(1).step_by(2).collect())?;
    let array =
        |values: &[Value]| Value::new(Type::Null, &format!("make_array({})", placeholders(values.len())), values);
    Value::new(Type::Map(TEXT.into(), data_type.into()), "map($1, $2)", &[array(&keys)?, array(&values)?])
}

fn type_preserving(name: &str, number: Value) -> Result<Value> {
    let (name, mut data_type) = (name.trim_end_matches("ing"), number.data_type.clone());
    let number = casts::number(number, &data_type)?;
    let template = match (name, &mut data_type) {
        ("-", _) => "-$1".into(),
        ("abs", _) => "abs($1)".into(),
        ("sign", data_type) => format!("CAST(flink_sign(CAST($1 AS DOUBLE)) AS {data_type})"),
        (_, Type::Integer(_)) => "$1".into(),
        (_, Type::Decimal(precision, scale)) => {
            *scale = 0;
            format!("CAST(spark_{name}($1) AS DECIMAL({precision}, 0))")
        }
        _ => format!("{name}($1)"),
    };
    number.map(data_type, &template)
}

/// Half away from zero, by the digits that a double prints with.
fn round(number: Value, digits: i64) -> Result<Value> {
    match (&number.data_type, u8::try_from(digits)) {
        (&Type::Decimal(precision, scale), Ok(kept)) if kept < scale => {
            casts::number(number, &Type::Decimal(precision - scale + kept + 1, kept))
        }
        (Type::Integer(_) | Type::Decimal(..), Ok(_)) => Ok(number),
        // Flink rounds through a decimal, which has no negative zero.
        (Type::Double, _) => number.map(DOUBLE, &format!("flink_comparable(round($1, {digits}))")),
        _ => Err(mismatch(format!("ROUND to {digits} digits"), &[number])),
    }
}

#[cfg(test)]
mod tests {
    use super::LISTED;

    #[test]
    fn every_listed_function_has_answers_from_flink() {
        let cases = include_str!("../../../../tests/fixtures/flink/answers.tsv").to_lowercase();
        let words: Vec<_> = cases.split(['(', ')', ' ', '\t', '\n']).collect();
        let names = LISTED.iter().flat_map(|(names, ..)| names.split(' '));
        assert_eq!(names.filter(|name| !words.contains(name)).collect::<Vec<_>>(), [""; 0]);
    }
}
