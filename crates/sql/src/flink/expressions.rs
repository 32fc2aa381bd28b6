//! From each form of expression to the operator, cast or function that it stands for.

use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, Function, OrderByExpr, Query,
    Subscript, TrimWhereField, TypedString, UnaryOperator, WindowFrameUnits, WindowType,
};
use lakegate::{Result, error};
use lakegate_rules::{MAX_DECIMAL_DIGITS, fold};

use super::{
    aggregates, casts, functions, operators, patterns,
    scopes::Translator,
    times,
    types::Type,
    value::{Value, mismatch, placeholders, unsupported},
};
use crate::spark::{arguments, refuse, scalar_arguments};

/// A translation is several times as deep as its expression.
const MAX_EXPRESSION_DEPTH: usize = 100;

fn literal(expr: &Expr, literal: &ast::Value) -> Result<Value> {
    let data_type = match literal {
        ast::Value::Number(digits, _) => return number(digits),
        ast::Value::SingleQuotedString(_) => Type::Text,
        ast::Value::HexStringLiteral(_) => Type::Bytes,
        ast::Value::Boolean(_) => Type::Boolean,
        ast::Value::Null => Type::Null,
        _ => return Err(unsupported(expr)),
    };
    Ok(Value { expr: expr.clone(), data_type })
}

fn number(digits: &str) -> Result<Value> {
    if digits.contains(['e', 'E']) {
        return Value::text(digits).map(Type::Double, "CAST($1 AS DOUBLE)");
    }
    let digits = digits.trim_end_matches('.');
    let data_type = match digits.parse::<i64>() {
        Ok(integer) if i32::try_from(integer).is_ok() => Type::INT,
        Ok(_) => Type::BIGINT,
        Err(_) => {
            let precision = digits.bytes().filter(u8::is_ascii_digit).count();
            let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            if precision > MAX_DECIMAL_DIGITS.into() {
                return Err(unsupported(format!("a number of {precision} digits")));
            }
            Type::Decimal(precision as u8, scale as u8)
        }
    };
    Ok(Value { expr: Expr::value(ast::Value::Number(digits.into(), false)), data_type })
}

fn field(parent: &Type, name: &str) -> Result<(String, Type)> {
    let Type::Row(fields) = parent else { return Err(unsupported(format!(".{name} after {parent}"))) };
    let found = fields.iter().find(|(own, _)| fold(own) == fold(name));
    found.cloned().ok_or_else(|| error!(NoSuchField, "there is no field {name}", name))
}

impl Translator {
    /// A column stays as it is stored.
    pub(super) fn value(&mut self, expr: &Expr) -> Result<Value> {
        if self.depth == MAX_EXPRESSION_DEPTH {
            return Err(unsupported(format!("an expression over {MAX_EXPRESSION_DEPTH} operations deep")));
        }
        self.depth += 1;
        let value = self.translated(expr);
        self.depth -= 1;
        value
    }

    fn operand(&mut self, expr: &Expr) -> Result<Value> {
        self.value(expr)?.computable()
    }

    fn operands<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.operand(expr)).collect()
    }

    fn boolean(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.value(expr)?;
        if value.data_type == Type::Boolean { Ok(value) } else { Err(mismatch("a condition", &[value])) }
    }

    fn call<'a>(&mut self, name: &str, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Value> {
        functions::call(name, self.operands(exprs)?)
    }

    fn translated(&mut self, expr: &Expr) -> Result<Value> {
        let whole = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        match expr {
            Expr::Nested(inner) => self.value(inner),
            Expr::Value(it) => literal(expr, &it.value),
            Expr::TypedString(TypedString { data_type, value, .. }) => {
                casts::time_literal(&data_type.to_string(), literal(&Expr::Value(value.clone()), &value.value)?)
            }
            Expr::Identifier(name) => self.path(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(parts) => self.path(parts),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::UnaryOp { op, expr: inner } => match (op, &**inner) {
                (UnaryOperator::Minus, Expr::Value(it)) if let ast::Value::Number(digits, _) = &it.value => {
                    number(&format!("-{digits}"))
                }
                (UnaryOperator::Minus, _) => self.call("-", [&**inner]),
                (UnaryOperator::Not, _) => self.boolean(inner)?.map(Type::Boolean, "NOT $1"),
                _ => Err(unsupported(expr)),
            },
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::Cast { kind: kind @ (CastKind::Cast | CastKind::TryCast), expr, data_type, format: None } => {
                casts::written(self.operand(expr)?, &data_type.to_string(), *kind == CastKind::TryCast)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Function(function) => self.function(function),
            Expr::Array(array) if array.named => self.call("array", &array.elem),
            Expr::Extract { field, expr, .. } => times::extract(&field.to_string().to_lowercase(), self.operand(expr)?),
            Expr::Ceil { expr, field } if *field == whole => self.call("ceil", [&**expr]),
            Expr::Floor { expr, field } if *field == whole => self.call("floor", [&**expr]),
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(unit) } => {
                times::floor(self.operand(expr)?, &unit.to_string().to_lowercase())
            }
            Expr::Position { expr, r#in } => self.call("locate", [&**expr, &**r#in]),
            Expr::Substring { expr, substring_from: Some(start), substring_for, .. } => {
                self.call("substring", [&**expr, &**start].into_iter().chain(substring_for.as_deref()))
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "btrim",
                };
                self.call(name, std::iter::once(&**expr).chain(trim_what.as_deref()))
            }
            Expr::Subquery(query) => {
                self.subquery(query).map(|(query, data_type)| Value { expr: Expr::Subquery(query), data_type })
            }
            _ => self.predicate(expr),
        }
    }

    fn predicate(&mut self, expr: &Expr) -> Result<Value> {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let (template, values) = match expr {
            Expr::IsNull(inner) => ("$1 IS NULL".into(), vec![self.value(inner)?]),
            Expr::IsNotNull(inner) => ("$1 IS NOT NULL".into(), vec![self.value(inner)?]),
            Expr::IsTrue(inner) => ("$1 IS TRUE".into(), vec![self.boolean(inner)?]),
            Expr::IsNotTrue(inner) => ("$1 IS NOT TRUE".into(), vec![self.boolean(inner)?]),
            Expr::IsFalse(inner) => ("$1 IS FALSE".into(), vec![self.boolean(inner)?]),
            Expr::IsNotFalse(inner) => ("$1 IS NOT FALSE".into(), vec![self.boolean(inner)?]),
            Expr::IsDistinctFrom(left, right) => return self.compare(left, "IS DISTINCT FROM", right),
            Expr::IsNotDistinctFrom(left, right) => return self.compare(left, "IS NOT DISTINCT FROM", right),
            Expr::Between { expr, negated, low, high } => {
                let bounds = vec![self.compare(expr, ">=", low)?, self.compare(expr, "<=", high)?];
                (format!("{}($1 AND $2)", not(negated)), bounds)
            }
            Expr::InList { expr, list, negated } => {
                let found = operators::in_list(self.operand(expr)?, self.operands(list)?)?;
                (format!("{}$1", not(negated)), vec![found])
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                let escape = escape_char.as_deref().map(|it| self.value(it)).transpose()?;
                let matches = patterns::like(self.value(expr)?, &self.value(pattern)?, escape.as_ref())?;
                (format!("{}$1", not(negated)), vec![matches])
            }
            Expr::InSubquery { expr, subquery, negated } => {
                let (value, (subquery, data_type)) = (self.value(expr)?, self.subquery(subquery)?);
                if value.data_type.common(&data_type).is_none_or(|it| it.is_floating() || it.is_nested()) {
                    return Err(unsupported(format!("{} IN a subquery of {data_type}", value.data_type)));
                }
                let expr = Expr::InSubquery { expr: value.expr.into(), subquery, negated: *negated };
                return Ok(Value { expr, data_type: Type::Boolean });
            }
            Expr::Exists { subquery, negated } => {
                let expr = Expr::Exists { subquery: self.subquery(subquery)?.0, negated: *negated };
                return Ok(Value { expr, data_type: Type::Boolean });
            }
            _ => return Err(unsupported(expr)),
        };
        Value::new(Type::Boolean, &template, &values)
    }

    /// With the type of its first column.
    fn subquery(&mut self, query: &Query) -> Result<(Box<Query>, Type)> {
        let mut query = Box::new(query.clone());
        let first = self.query(&mut query)?.into_iter().next();
        Ok((query, first.map_or(Type::Null, |(_, data_type)| data_type)))
    }

    fn compare(&mut self, left: &Expr, operator: &str, right: &Expr) -> Result<Value> {
        operators::compare(self.operand(left)?, operator, self.operand(right)?)
    }

    fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Value> {
        use BinaryOperator::*;
        match (operator, right) {
            (Plus | Minus, Expr::Interval(interval)) => {
                times::add_interval(self.operand(left)?, *operator == Minus, interval)
            }
            (Plus | Minus | Multiply | Divide | Modulo, _) => {
                operators::calculate(self.operand(left)?, &operator.to_string(), self.operand(right)?)
            }
            (Eq | NotEq | Lt | LtEq | Gt | GtEq, _) => self.compare(left, &operator.to_string(), right),
            (And | Or, _) => {
                Value::new(Type::Boolean, &format!("$1 {operator} $2"), &[self.boolean(left)?, self.boolean(right)?])
            }
            (StringConcat, _) => self.call("||", [left, right]),
            _ => Err(unsupported(format!("the operator {operator}"))),
        }
    }

    fn case(&mut self, subject: Option<&Expr>, arms: &[ast::CaseWhen], otherwise: Option<&Expr>) -> Result<Value> {
        let results = self.operands(arms.iter().map(|arm| &arm.result).chain(otherwise))?;
        let (data_type, results) = casts::unified("CASE", results)?;
        let mut results = results.into_iter().map(|result| result.expr);
        let mut conditions = Vec::new();
        for (arm, result) in arms.iter().zip(results.by_ref()) {
            let condition = match subject {
                Some(subject) => self.compare(subject, "=", &arm.condition)?,
                None => self.boolean(&arm.condition)?,
            };
            conditions.push(ast::CaseWhen { condition: condition.expr, result });
        }
        let (token, else_result) = (ast::helpers::attached_token::AttachedToken::empty, results.next().map(Box::new));
        Ok(Value {
            expr: Expr::Case { case_token: token(), end_token: token(), operand: None, conditions, else_result },
            data_type,
        })
    }

    fn path(&self, parts: &[ast::Ident]) -> Result<Value> {
        let names: Vec<_> = parts.iter().map(|part| part.value.clone()).collect();
        let (column, fields) = self.column(&names)?;
        let data_type =
            fields.iter().try_fold(column, |parent, name| field(&parent, name).map(|(_, data_type)| data_type))?;
        let expr =
            if let [name] = parts { Expr::Identifier(name.clone()) } else { Expr::CompoundIdentifier(parts.into()) };
        Ok(Value { expr, data_type })
    }

    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Result<Value> {
        let name =
            |it: &AccessExpr| if let AccessExpr::Dot(Expr::Identifier(name)) = it { Some(name.clone()) } else { None };
        let names: Vec<_> = chain.iter().map_while(name).collect();
        let mut value = match root {
            Expr::Identifier(first) => self.path(&[std::slice::from_ref(first), &names].concat())?,
            Expr::CompoundIdentifier(first) => self.path(&[&first[..], &names].concat())?,
            _ => self.value(root)?,
        };
        for access in &chain[names.len()..] {
            value = match access {
                AccessExpr::Subscript(Subscript::Index { index }) => operators::element(value, self.operand(index)?)?,
                AccessExpr::Dot(Expr::Value(it)) if let ast::Value::SingleQuotedString(name) = &it.value => {
                    let (spelling, data_type) = field(&value.data_type, name)?;
                    Value::new(data_type, "get_field($1, $2)", &[value, Value::text(spelling)])?
                }
                other => return Err(unsupported(other)),
            };
        }
        Ok(value)
    }

    fn function(&mut self, function: &Function) -> Result<Value> {
        let name = function.name.to_string().replace('`', "");
        if aggregates::is_aggregate(&name)? {
            return self.aggregate(&name, function);
        }
        let exprs = scalar_arguments(function).ok_or_else(|| unsupported(function))?;
        match (name.as_str(), &exprs[..]) {
            ("row", [_, ..]) => {
                let values = exprs.iter().map(|expr| self.value(expr)).collect::<Result<Vec<_>>>()?;
                let fields = values.iter().enumerate().map(|(at, it)| (format!("c{at}"), it.data_type.clone()));
                Value::new(Type::Row(fields.collect()), &format!("row({})", placeholders(values.len())), &values)
            }
            ("timestampadd", [Expr::Identifier(unit), count, time]) => {
                times::add(self.operand(time)?, self.operand(count)?, &unit.value)
            }
            ("timestampdiff", [Expr::Identifier(unit), start, end]) => {
                times::between(self.operand(start)?, self.operand(end)?, &unit.value)
            }
            _ => self.call(&name, exprs),
        }
    }

    fn aggregate(&mut self, name: &str, function: &Function) -> Result<Value> {
        let call = self.aggregate_clauses(function)?;
        if name == "count" && call.args.to_string() == "(*)" {
            return Ok(Value { expr: Expr::Function(call), data_type: Type::BIGINT });
        }
        aggregates::call(name, &call, self.operands(arguments(function).ok_or_else(|| unsupported(function))?)?)
    }

    /// The call with its `FILTER` and `OVER` translated.
    fn aggregate_clauses(&mut self, function: &Function) -> Result<Function> {
        let mut call = function.clone();
        call.filter.iter_mut().try_for_each(|filter| self.condition(filter))?;
        match &mut call.over {
            _ if call.null_treatment.is_some() || !call.within_group.is_empty() => return Err(unsupported(function)),
            Some(WindowType::WindowSpec(window))
                if window.window_frame.as_ref().is_none_or(|it| it.units == WindowFrameUnits::Rows) =>
            {
                window.partition_by.iter_mut().try_for_each(|key| self.key(key))?;
                self.order(&mut window.order_by)?;
            }
            Some(_) => return Err(unsupported(function)),
            None => {}
        }
        Ok(call)
    }

    pub(super) fn condition(&mut self, expr: &mut Expr) -> Result<()> {
        *expr = self.boolean(expr)?.expr;
        Ok(())
    }

    /// What rows are grouped or sorted by.
    pub(super) fn key(&mut self, expr: &mut Expr) -> Result<()> {
        let value = self.value(expr)?;
        refuse(&[(value.data_type.is_nested(), "grouping or sorting by an array, a map or a row")])?;
        *expr = value.expr;
        Ok(())
    }

    pub(super) fn order(&mut self, keys: &mut [OrderByExpr]) -> Result<()> {
        keys.iter_mut().try_for_each(|key| self.key(&mut key.expr))
    }
}
