//! Rewrites an expression's syntax into what DataFusion must plan for it to mean what it does in Spark.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    AccessExpr, CeilFloorKind, DataType, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, LambdaFunction, ObjectName, Query, Subscript, Value, ValueWithSpan, visit_expressions,
    visit_expressions_mut,
};
use lakegate::{Error, Result, error};

use super::{
    functions::{RENAMED, SAME_IN_DATAFUSION, TEMPLATES},
    native::sum_avg,
};
use crate::script::parse_expression;

/// A template may name an argument twice, so each level of nesting can double an expression.
const MAX_REPEATED_PARTS: usize = 5000;

fn unsupported(what: impl std::fmt::Display) -> Error {
    error!(UnsupportedSql, "{what} is not supported")
}

fn check_repeatable(argument: &Expr) -> Result<()> {
    let mut parts = 0;
    let problem = visit_expressions(argument, |expr| {
        parts += 1;
        match expr {
            Expr::Function(call) if ["random", "uuid"].contains(&call.name.to_string().as_str()) => {
                ControlFlow::Break("a random argument to this function")
            }
            _ if parts > MAX_REPEATED_PARTS => ControlFlow::Break("so large an argument to this function"),
            _ => ControlFlow::Continue(()),
        }
    });
    let refusal = |what| unsupported(what).with_hint("select it as a column of a subquery first");
    problem.break_value().map_or(Ok(()), |what| Err(refusal(what)))
}

/// The template, with the arguments in place of `$1`, `$2` and so on.
pub fn expand(template: &str, arguments: &[Expr]) -> Result<Expr> {
    let (mut expanded, mut is_used) = (parse_expression(template)?, vec![false; arguments.len()]);
    let filled = visit_expressions_mut(&mut expanded, |expr| {
        if let Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) = expr
            && let Ok(number) = name[1..].parse::<usize>()
        {
            let argument = &arguments[number - 1];
            if std::mem::replace(&mut is_used[number - 1], true)
                && let Err(error) = check_repeatable(argument)
            {
                return ControlFlow::Break(error);
            }
            // A lambda must be the argument itself.
            *expr = if let Expr::Lambda(_) = argument {
                argument.clone()
            } else {
                Expr::Nested(Box::new(argument.clone()))
            };
        }
        ControlFlow::Continue(())
    });
    filled.break_value().map_or_else(|| Ok(Expr::Nested(Box::new(expanded))), Err)
}

/// `$1, $2, $3`
pub fn placeholders(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

fn call(name: &str, arguments: &[Expr]) -> Result<Expr> {
    let count = arguments.len();
    let named = || TEMPLATES.iter().filter(|(names, ..)| names.split(' ').any(|it| it == name));
    let template = match name {
        "concat" | "concat_ws" if count > 0 => format!("spark_{name}({})", placeholders(1..=count)),
        "forall" if let [array, Expr::Lambda(test)] = arguments => {
            let body = Box::new(expand("NOT $1", std::slice::from_ref(&*test.body))?);
            return expand(
                "NOT array_any_match($1, $2)",
                &[array.clone(), Expr::Lambda(LambdaFunction { body, ..test.clone() })],
            );
        }
        "map" if count > 0 && count.is_multiple_of(2) => {
            let [keys, values] = [1, 2].map(|first| placeholders((first..=count).step_by(2)));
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
    if let (Some((inside, around)), FunctionArguments::List(list)) = (sum_avg::wrappers(&name), &mut function.args)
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
    if name == "arrow_cast" || SAME_IN_DATAFUSION.split_whitespace().any(|same| same == name) {
        return Ok(None);
    }
    let arguments = scalar_arguments(function).ok_or_else(|| unsupported(&*function))?;
    call(&name, &Vec::from_iter(arguments.into_iter().cloned())).map(Some)
}

/// The arguments of a call, unless it has clauses or names among them.
pub fn arguments(function: &Function) -> Option<Vec<&Expr>> {
    match &function.args {
        FunctionArguments::None => Some(Vec::new()),
        FunctionArguments::List(list) if list.clauses.is_empty() => {
            let plain =
                |it| if let &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) = it { Some(expr) } else { None };
            list.args.iter().map(plain).collect()
        }
        _ => None,
    }
}

/// The same, unless it has a clause that only an aggregate or a window function takes.
pub fn scalar_arguments(function: &Function) -> Option<Vec<&Expr>> {
    let has_clause = function.over.is_some()
        || function.filter.is_some()
        || function.null_treatment.is_some()
        || !function.within_group.is_empty()
        || matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment.is_some());
    arguments(function).filter(|_| !has_clause)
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
    *expr = expand(&format!("named_struct({})", placeholders(1..=arguments.len())), &arguments)?;
    Ok(())
}

/// [`Names::fold`](super::Names::fold) has seen the query.
pub fn translate(query: &mut Query) -> Result<()> {
    let rewrite = |expr: &mut Expr| expression(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue);
    visit_expressions_mut(query, rewrite).break_value().map_or(Ok(()), Err)
}

/// DataFusion would take `item.sku` for a column of the table `item`.
fn subscript_parameters(LambdaFunction { params, body, .. }: &mut LambdaFunction) {
    let is_parameter = |name: &Ident| params.iter().any(|it| it.name.value == name.value);
    let step = |name: &Ident| {
        AccessExpr::Subscript(Subscript::Index { index: Expr::value(Value::SingleQuotedString(name.value.clone())) })
    };
    let _ = visit_expressions_mut(body, |expr| {
        if let Expr::CompoundIdentifier(names) = expr
            && is_parameter(&names[0])
        {
            let root = Box::new(Expr::Identifier(names[0].clone()));
            *expr = Expr::CompoundFieldAccess { root, access_chain: names[1..].iter().map(step).collect() };
        }
        ControlFlow::<()>::Continue(())
    });
}

/// Rewrites one expression, whose parts have been rewritten already.
fn expression(expr: &mut Expr) -> Result<()> {
    let whole = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
    let is_null = |expr: &Expr| matches!(expr, Expr::Value(it) if it.value == Value::Null);
    *expr = match &mut *expr {
        Expr::Function(called) => match function(called)? {
            Some(expanded) => expanded,
            None => return Ok(()),
        },
        Expr::Lambda(lambda) => {
            subscript_parameters(lambda);
            return Ok(());
        }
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
            if *negated { "NOT spark_regexp_like($1, $2)" } else { "spark_regexp_like($1, $2)" },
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
