//! Spark's functions in DataFusion's terms.
//!
//! Many names mean something else in DataFusion, as `log` and `concat` do. So a function runs only if it is listed here.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, CeilFloorKind, DataType, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, ObjectName, Value, ValueWithSpan, visit_expressions, visit_expressions_mut,
};
use lakegate::{Error, Result};

use super::totals;
use crate::script::parse_expression;

/// These mean the same in both.
const SAME: &str = "abs acos asin atan atan2 cbrt cos cosh degrees exp greatest isnan least nanvl pi radians round \
    signum sin sinh tan tanh ascii bit_length btrim char_length character_length concat_ws contains length levenshtein \
    lower octet_length repeat replace reverse split_part substring_index translate upper uuid coalesce ifnull \
    nullif nvl nvl2 named_struct row map_keys map_values array_max array_min array_distinct make_date current_date \
    avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp grouping max min stddev stddev_pop \
    stddev_samp sum var_pop var_samp cume_dist dense_rank first_value lag last_value lead nth_value ntile \
    percent_rank rank row_number";

/// These differ only in name.
const RENAMED: [(&str, &str); 9] = [
    ("array", "make_array"),
    ("every", "bool_and"),
    ("first", "first_value"),
    ("last", "last_value"),
    ("lcase", "lower"),
    ("sign", "signum"),
    ("std", "stddev"),
    ("ucase", "upper"),
    ("variance", "var_samp"),
];

/// Names, the number of arguments, and what a call stands for.
const DEFINED: &[(&str, usize, &str)] = &[
    ("if", 3, "CASE WHEN $1 THEN $2 ELSE $3 END"),
    ("isnull", 1, "$1 IS NULL"),
    ("isnotnull", 1, "$1 IS NOT NULL"),
    ("ln log", 1, "CASE WHEN $1 > 0 THEN ln(CAST($1 AS DOUBLE)) END"),
    ("log", 2, "CASE WHEN $1 > 0 AND $2 > 0 THEN ln(CAST($2 AS DOUBLE)) / ln(CAST($1 AS DOUBLE)) END"),
    ("log2", 1, "CASE WHEN $1 > 0 THEN log2(CAST($1 AS DOUBLE)) END"),
    ("log10", 1, "CASE WHEN $1 > 0 THEN log10(CAST($1 AS DOUBLE)) END"),
    ("sqrt", 1, "sqrt(CASE WHEN $1 < 0 THEN CAST('NaN' AS DOUBLE) ELSE CAST($1 AS DOUBLE) END)"),
    ("pow power", 2, "power(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))"),
    ("ceil ceiling", 1, "spark_ceil($1)"),
    ("floor", 1, "spark_floor($1)"),
    ("mod", 2, "$1 % $2"),
    ("pmod", 2, "CASE WHEN $1 % $2 < 0 THEN ($1 % $2 + $2) % $2 ELSE $1 % $2 END"),
    ("try_divide", 2, "$1 / nullif($2, 0)"),
    ("rand random", 0, "random()"),
    ("len", 1, "length($1)"),
    ("instr", 2, "strpos($1, $2)"),
    ("locate", 2, "strpos($2, $1)"),
    ("startswith", 2, "starts_with($1, $2)"),
    ("endswith", 2, "ends_with($1, $2)"),
    ("ltrim", 1, "ltrim($1)"),
    ("rtrim", 1, "rtrim($1)"),
    ("left", 2, "left($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END)"),
    ("right", 2, "right($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END)"),
    ("lpad", 2, "lpad(CAST($1 AS STRING), $2)"),
    ("lpad", 3, "lpad(CAST($1 AS STRING), $2, $3)"),
    ("rpad", 2, "rpad(CAST($1 AS STRING), $2)"),
    ("rpad", 3, "rpad(CAST($1 AS STRING), $2, $3)"),
    ("substring", 2, "spark_substring($1, $2, 2147483647)"),
    ("substring", 3, "spark_substring($1, $2, $3)"),
    ("get_json_object", 2, "spark_json_path($1, $2)"),
    ("rlike regexp regexp_like", 2, "regexp_like($1, $2)"),
    ("regexp_replace", 3, "regexp_replace($1, $2, $3, 'g')"),
    ("regexp_extract", 2, "spark_regexp_extract($1, $2, 1)"),
    ("regexp_extract", 3, "spark_regexp_extract($1, $2, $3)"),
    ("split", 2, "spark_split($1, $2)"),
    ("size cardinality array_size", 1, "CAST(spark_size($1) AS INT)"),
    (
        "array_contains",
        2,
        "CASE WHEN array_has($1, $2) THEN true WHEN array_length(array_compact($1)) = array_length($1) THEN array_has($1, $2) END",
    ),
    ("array_join", 2, "array_to_string($1, $2)"),
    ("element_at try_element_at", 2, "array_element($1, $2)"),
    ("explode", 1, "unnest($1)"),
    ("now current_timestamp", 0, "CAST(now() AS TIMESTAMP)"),
    ("date to_date", 1, "CAST($1 AS DATE)"),
    ("to_date", 2, "CAST(spark_parse_time($1, $2) AS DATE)"),
    ("timestamp to_timestamp", 1, "CAST($1 AS TIMESTAMP)"),
    ("to_timestamp", 2, "spark_parse_time($1, $2)"),
    ("date_format", 2, "spark_format_time(CAST($1 AS TIMESTAMP), $2)"),
    ("date_trunc", 2, "date_trunc($1, CAST($2 AS TIMESTAMP))"),
    ("date_add dateadd", 2, "CAST(CAST(CAST($1 AS DATE) AS INT) + CAST($2 AS INT) AS DATE)"),
    ("date_sub", 2, "CAST(CAST(CAST($1 AS DATE) AS INT) - CAST($2 AS INT) AS DATE)"),
    ("datediff date_diff", 2, "CAST(CAST($1 AS DATE) AS INT) - CAST(CAST($2 AS DATE) AS INT)"),
    ("year", 1, "date_part('year', CAST($1 AS DATE))"),
    ("quarter", 1, "date_part('quarter', CAST($1 AS DATE))"),
    ("month", 1, "date_part('month', CAST($1 AS DATE))"),
    ("week weekofyear", 1, "date_part('week', CAST($1 AS DATE))"),
    ("day dayofmonth", 1, "date_part('day', CAST($1 AS DATE))"),
    ("doy dayofyear", 1, "date_part('doy', CAST($1 AS DATE))"),
    ("dow dayofweek", 1, "date_part('dow', CAST($1 AS DATE)) + 1"),
    ("hour", 1, "date_part('hour', CAST($1 AS TIMESTAMP))"),
    ("minute", 1, "date_part('minute', CAST($1 AS TIMESTAMP))"),
    ("second", 1, "date_part('second', CAST($1 AS TIMESTAMP))"),
    ("unix_timestamp", 0, "CAST(CAST(now() AS TIMESTAMP) AS BIGINT)"),
    ("unix_timestamp unix_seconds", 1, "CAST(CAST($1 AS TIMESTAMP) AS BIGINT)"),
    ("unix_timestamp", 2, "CAST(spark_parse_time($1, $2) AS BIGINT)"),
    ("from_unixtime", 1, "CAST(CAST(CAST($1 AS BIGINT) AS TIMESTAMP) AS STRING)"),
    ("from_unixtime", 2, "spark_format_time(CAST(CAST($1 AS BIGINT) AS TIMESTAMP), $2)"),
    ("timestamp_seconds", 1, "CAST($1 AS TIMESTAMP)"),
    ("timestamp_millis", 1, "spark_from_units($1, 3)"),
    ("timestamp_micros", 1, "spark_from_units($1, 6)"),
    ("to_timestamp_ltz", 2, "spark_from_units($1, $2)"),
    ("string", 1, "CAST($1 AS STRING)"),
    ("int", 1, "CAST($1 AS INT)"),
    ("bigint", 1, "CAST($1 AS BIGINT)"),
    ("double", 1, "CAST($1 AS DOUBLE)"),
    ("count_if", 1, "count(CASE WHEN $1 THEN 1 END)"),
    ("median", 1, "median(CAST($1 AS DOUBLE))"),
    ("approx_count_distinct", 1, "CAST(approx_distinct($1) AS BIGINT)"),
    ("collect_list array_agg", 1, "coalesce(array_agg($1) FILTER (WHERE $1 IS NOT NULL), make_array())"),
    ("collect_set", 1, "coalesce(array_agg(DISTINCT $1) FILTER (WHERE $1 IS NOT NULL), make_array())"),
    ("max_by", 2, "first_value($1 ORDER BY $2 DESC) FILTER (WHERE $2 IS NOT NULL)"),
    ("min_by", 2, "first_value($1 ORDER BY $2) FILTER (WHERE $2 IS NOT NULL)"),
];

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{what} is not supported"))
}

fn is_random(expr: &Expr) -> bool {
    let search = |expr: &Expr| match expr {
        Expr::Function(call) if ["random", "uuid"].contains(&call.name.to_string().as_str()) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    visit_expressions(expr, search).is_break()
}

fn expand(template: &str, arguments: &[Expr]) -> Result<Expr> {
    let is_repeated = |(position, _): &(usize, &Expr)| {
        arguments.len() < 10 && template.matches(&format!("${}", position + 1)).count() > 1
    };
    if arguments.iter().enumerate().filter(is_repeated).any(|(_, argument)| is_random(argument)) {
        return Err(
            unsupported("a random argument to this function").with_hint("select it as a column of a subquery first")
        );
    }
    let mut expanded = parse_expression(template)?;
    let _ = visit_expressions_mut(&mut expanded, |expr| {
        if let Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) = expr
            && let Some(argument) = name[1..].parse::<usize>().ok().and_then(|number| arguments.get(number - 1))
        {
            *expr = Expr::Nested(Box::new(argument.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(Expr::Nested(Box::new(expanded)))
}

fn call(name: &str, arguments: &[Expr]) -> Result<Expr> {
    let count = arguments.len();
    let each = |step: usize, first: usize, form: &dyn Fn(usize) -> String, separator: &str| {
        (first..=count).step_by(step).map(form).collect::<Vec<_>>().join(separator)
    };
    let named = || DEFINED.iter().filter(|(names, ..)| names.split(' ').any(|it| it == name));
    let template = match name {
        // A null makes the whole null, as it does with `||`.
        "concat" if count > 0 => each(1, 1, &|number| format!("CAST(${number} AS STRING)"), " || "),
        "map" if count > 0 && count.is_multiple_of(2) => {
            let [keys, values] = [1, 2].map(|first| each(2, first, &|number| format!("${number}"), ", "));
            format!("map(make_array({keys}), make_array({values}))")
        }
        _ if let Some((.., template)) = named().find(|(_, takes, _)| *takes == count) => (*template).to_owned(),
        _ if named().next().is_some() => {
            return Err(unsupported(format!("the function {name} with {count} arguments")));
        }
        _ => return Err(unsupported(format!("the function {name}"))),
    };
    expand(&template, arguments)
}

fn function(function: &mut Function) -> Result<Option<Expr>> {
    let name = function.name.to_string().replace('`', "");
    if let (Some((inside, around)), FunctionArguments::List(list)) = (totals::wrappers(&name), &mut function.args)
        && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value))] = &mut list.args[..]
    {
        *value = expand(&format!("{inside}($1)"), std::slice::from_ref(value))?;
        function.name = ObjectName::from(vec![Ident::new(name.replace("mean", "avg"))]);
        return expand(&format!("{around}($1)"), &[Expr::Function(function.clone())]).map(Some);
    }
    if let Some((_, other)) = RENAMED.iter().find(|(own, _)| *own == name) {
        function.name = ObjectName::from(vec![Ident::new(*other)]);
        return Ok(None);
    }
    // delta-rs stores a constraint's CAST as DataFusion's own function.
    if name == "arrow_cast" || SAME.split_whitespace().any(|same| same == name) {
        return Ok(None);
    }
    let plain = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr.clone()),
        _ => None,
    };
    let arguments = match &function.args {
        FunctionArguments::None => Some(Vec::new()),
        FunctionArguments::List(list) if list.duplicate_treatment.is_none() && list.clauses.is_empty() => {
            list.args.iter().map(plain).collect()
        }
        _ => None,
    };
    let has_clause = function.over.is_some()
        || function.filter.is_some()
        || function.null_treatment.is_some()
        || !function.within_group.is_empty();
    call(&name, &arguments.filter(|_| !has_clause).ok_or_else(|| unsupported(&*function))?).map(Some)
}

/// DataFusion takes the names up to the first subscript for a column's, and the rest only as strings.
pub fn quote_inner_names(root: &Expr, chain: &mut [AccessExpr]) {
    let is_column = matches!(root, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    for access in chain.iter_mut().skip_while(|it| is_column && matches!(it, AccessExpr::Dot(_))) {
        if let AccessExpr::Dot(Expr::Identifier(name)) = access {
            *access = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(name.value.clone())));
        }
    }
}

/// Turns `struct(a, b + 1)` into `named_struct('a', a, 'col2', b + 1)`, while the names still have their case.
pub fn name_struct_fields(expr: &mut Expr) -> Result<()> {
    let Expr::Struct { values, fields } = expr else { return Ok(()) };
    if !fields.is_empty() {
        return Err(unsupported("STRUCT<…>(…)"));
    }
    let mut arguments = Vec::new();
    for (position, value) in values.iter().enumerate() {
        let (name, value) = match value {
            Expr::Named { expr, name } => (name.value.clone(), &**expr),
            Expr::Identifier(name) => (name.value.clone(), value),
            Expr::CompoundIdentifier(parts) => (parts[parts.len() - 1].value.clone(), value),
            _ => (format!("col{}", position + 1), value),
        };
        arguments.extend([Expr::value(Value::SingleQuotedString(name)), value.clone()]);
    }
    let list: Vec<_> = (1..=arguments.len()).map(|number| format!("${number}")).collect();
    *expr = expand(&format!("named_struct({})", list.join(", ")), &arguments)?;
    Ok(())
}

/// Rewrites one expression, whose parts have been rewritten already.
pub fn translate(expr: &mut Expr) -> Result<()> {
    let whole = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
    let is_null = |expr: &Expr| matches!(expr, Expr::Value(it) if it.value == Value::Null);
    *expr = match &mut *expr {
        Expr::Function(called) => match function(called)? {
            Some(expanded) => expanded,
            None => return Ok(()),
        },
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) if digits.contains(['e', 'E']) => {
            expand("CAST($1 AS DOUBLE)", &[Expr::value(Value::SingleQuotedString(digits.clone()))])?
        }
        Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) => {
            return Err(unsupported(format!("the parameter {name}")));
        }
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            let parts = [Some(&*expr), substring_from.as_ref(), substring_for.as_ref()];
            call("substring", &parts.into_iter().flatten().map(|part| Expr::clone(part)).collect::<Vec<_>>())?
        }
        Expr::Ceil { expr, field } if *field == whole => call("ceil", std::slice::from_ref(expr))?,
        Expr::Floor { expr, field } if *field == whole => call("floor", std::slice::from_ref(expr))?,
        Expr::Extract { field: DateTimeField::Second, expr, .. } => expand(
            "CAST(CAST(date_part('microsecond', CAST($1 AS TIMESTAMP)) AS DECIMAL(8, 0)) / 1000000 AS DECIMAL(8, 6))",
            std::slice::from_ref(expr),
        )?,
        Expr::Extract { field, expr, .. } => {
            let part = field.to_string().to_lowercase();
            let parts = "year quarter month week day dow dayofweek doy hour minute";
            if !parts.split(' ').any(|known| known == part) {
                return Err(unsupported(format!("EXTRACT({field} FROM …)")));
            }
            call(&part, std::slice::from_ref(expr))?
        }
        Expr::RLike { negated, expr, pattern, .. } => expand(
            if *negated { "NOT regexp_like($1, $2)" } else { "regexp_like($1, $2)" },
            &[*expr.clone(), *pattern.clone()],
        )?,
        // Spark casts a struct by position, and DataFusion by name.
        Expr::Cast { expr, data_type, .. } if !is_null(expr) && holds_struct(data_type) => {
            return Err(unsupported("a cast to a struct").with_hint("build the struct with named_struct"));
        }
        Expr::Ceil { .. }
        | Expr::Floor { .. }
        | Expr::AtTimeZone { .. }
        | Expr::Trim { trim_characters: Some(_), .. } => {
            return Err(unsupported(&*expr));
        }
        _ => return Ok(()),
    };
    Ok(())
}

fn holds_struct(data_type: &DataType) -> bool {
    let parsed = lakegate_rules::parse_type(&data_type.to_string());
    parsed.is_ok_and(|parsed| parsed.contains(&|it| matches!(it, lakegate_rules::DataType::Struct(_))))
}
