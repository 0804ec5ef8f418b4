//! Converts calls of scalar, aggregate and window functions.

use sqlparser::ast as sp;

use super::expr::excluded;
use super::{Parsed, Reader, reject, unsupported};
use crate::ast::{Aggregate, AggregateFunction, BinaryOp, Expr, ExprKind, Frame, Function, Window, WindowFunction};
use crate::dialect::{Dialect, Family};
use crate::types::Type;
use crate::value::Value;

impl Reader {
    pub(super) fn function(&mut self, call: &sp::Function) -> Parsed<Expr> {
        if let Some(shifted) = self.date_add(call) {
            return shifted;
        }
        let (mut arguments, distinct) = self.arguments(call)?;
        let mysql = self.dialect.family() == Family::MySql;
        let name = self.unquoted(&call.name).to_ascii_uppercase();
        let name = match name.as_str() {
            "VARIANCE" => {
                if mysql {
                    "VAR_POP"
                } else {
                    "VAR_SAMP"
                }
            }
            "STDDEV" | "STD" => {
                if mysql {
                    "STDDEV_POP"
                } else {
                    "STDDEV_SAMP"
                }
            }
            "LENGTH" => {
                if mysql {
                    "OCTET_LENGTH"
                } else {
                    "CHAR_LENGTH"
                }
            }
            "DAY_OF_YEAR" => "DAYOFYEAR",
            other => other,
        };
        // Doris takes the unit last.
        if name == "DATE_TRUNC"
            && self.dialect == Dialect::Doris
            && arguments.first().is_some_and(|it| it.as_literal().is_none())
        {
            arguments.reverse();
        }
        if !distinct
            && call.over.is_none()
            && let Some(inspection) = self.inspection(name, &arguments)
        {
            return Ok(Expr::inspect(inspection));
        }
        let aggregate =
            if mysql && name == "GROUP_CONCAT" { Some(AggregateFunction::StringAgg) } else { name.parse().ok() };
        if let (Some(function), None) = (aggregate, &call.over) {
            return self.aggregate(call, Aggregate { distinct, ..Aggregate::new(function, arguments) });
        } else if let Some(clause) = clauses(call).first() {
            return unsupported(format!("{}(… {clause})", call.name));
        }
        reject(&[(call.filter.is_some(), "FILTER over a window")])?;
        if let Some(over) = &call.over {
            let function = aggregate
                .filter(|it| *it != AggregateFunction::StringAgg)
                .map(WindowFunction::Aggregate)
                .or(name.parse().ok());
            return match (function, over) {
                (Some(function), sp::WindowType::WindowSpec(spec)) if !distinct && spec.window_name.is_none() => {
                    let partition_by = self.exprs(&spec.partition_by)?;
                    let order_by = self.sort_keys(&spec.order_by)?;
                    let frame = spec.window_frame.as_ref().map_or(Ok(None), |frame| self.frame(frame))?;
                    Ok(ExprKind::Window(Window { function, arguments, partition_by, order_by, frame }).into())
                }

                (Some(_), _) if distinct => unsupported(format!("{}(DISTINCT …) OVER", call.name)),
                (Some(_), _) => unsupported("a named window"),
                (None, _) => unsupported(format!("the window function {}", call.name)),
            };
        }

        Ok(match (name, arguments.as_slice()) {
            _ if distinct => return unsupported(format!("{}(DISTINCT …)", call.name)),
            ("VALUES", [Expr { kind: ExprKind::Column(column), .. }]) => excluded(column.name.clone()),
            ("MOD", [left, right]) => left.clone().binary(BinaryOp::Remainder, right.clone()),
            ("DATE_PART", [field, moment]) if let Some(field) = field.as_literal().and_then(Value::as_text) => {
                Self::extract(field, moment.clone())?.cast(Type::Double)
            }
            ("LOCATE", [sought, text]) => Expr::call(Function::Instr, vec![text.clone(), sought.clone()]),
            ("IF" | "IIF", [condition, then, otherwise]) => {
                let branches = vec![(condition.clone(), then.clone())];
                ExprKind::Case { branches, otherwise: Some(otherwise.clone().into()) }.into()
            }
            // Their CONCAT skips NULLs.
            ("CONCAT", _) if matches!(self.dialect.family(), Family::Sqlite | Family::Postgres) => {
                return unsupported("the function CONCAT, which skips NULLs in this dialect");
            }
            _ => Expr::call(name.parse().or_else(|_| unsupported(format!("the function {}", call.name)))?, arguments),
        })
    }

    /// Adds what follows an aggregate's arguments.
    fn aggregate(&mut self, call: &sp::Function, mut aggregate: Aggregate) -> Parsed<Expr> {
        let joins_texts = aggregate.function == AggregateFunction::StringAgg;
        let mut separator = (joins_texts && self.dialect.family() == Family::MySql).then(|| Expr::literal(","));
        reject(&[
            (joins_texts && aggregate.distinct, "DISTINCT among texts that are joined"),
            (separator.is_some() && aggregate.arguments.len() > 1, "GROUP_CONCAT of several expressions"),
        ])?;
        for clause in clauses(call) {
            match clause {
                sp::FunctionArgumentClause::OrderBy(keys) if joins_texts => {
                    aggregate.order_by = self.sort_keys(keys)?
                }
                sp::FunctionArgumentClause::Separator(text) if joins_texts => {
                    separator = Some(self.literal(&text.value)?)
                }
                _ => return unsupported(format!("{}(… {clause})", call.name)),
            }
        }
        aggregate.arguments.extend(separator);
        aggregate.filter = self.optional_expr(call.filter.as_deref())?.map(Box::new);
        Ok(ExprKind::Aggregate(aggregate).into())
    }

    /// `None` is the default frame.
    fn frame(&mut self, frame: &sp::WindowFrame) -> Parsed<Option<Frame>> {
        use sp::WindowFrameBound as B;
        let mut offset = |bound: &B| match bound {
            B::CurrentRow => Ok(Some(0)),
            B::Preceding(None) | B::Following(None) => Ok(None),
            B::Preceding(Some(count)) | B::Following(Some(count)) => match constant(&self.expr(count)?) {
                Some(count) => Ok(Some(if matches!(bound, B::Preceding(_)) { -count } else { count })),
                None => unsupported(bound),
            },
        };
        let start = offset(&frame.start_bound)?;
        let end = offset(frame.end_bound.as_ref().unwrap_or(&B::CurrentRow))?;
        match (frame.units, start, end) {
            (sp::WindowFrameUnits::Rows, ..) | (_, None, None) => Ok(Some(Frame { start, end })),
            (_, None, Some(0)) => Ok(None),
            (units, ..) => unsupported(format!("a window frame in {units}")),
        }
    }

    /// The arguments, and whether they are DISTINCT.
    fn arguments(&mut self, call: &sp::Function) -> Parsed<(Vec<Expr>, bool)> {
        reject(&[
            (call.null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (!call.within_group.is_empty(), "WITHIN GROUP"),
            (call.parameters != sp::FunctionArguments::None, "a function with parameters before its arguments"),
        ])?;
        let list = match &call.args {
            sp::FunctionArguments::None => return Ok((Vec::new(), false)),
            sp::FunctionArguments::List(list) => list,
            sp::FunctionArguments::Subquery(_) => return unsupported(format!("{}(SELECT …)", call.name)),
        };

        let mut arguments = Vec::new();
        for argument in &list.args {
            match argument {
                // The width of a bucket, which may as well be written as text.
                sp::FunctionArg::Unnamed(sp::FunctionArgExpr::Expr(sp::Expr::Interval(width)))
                    if arguments.is_empty()
                        && width.leading_field.is_none()
                        && matches!(
                            self.unquoted(&call.name).parse(),
                            Ok(Function::DateBin | Function::TimeBucket)
                        ) =>
                {
                    arguments.push(self.expr(&width.value)?)
                }
                sp::FunctionArg::Unnamed(sp::FunctionArgExpr::Expr(expr)) => arguments.push(self.expr(expr)?),
                sp::FunctionArg::Unnamed(sp::FunctionArgExpr::Wildcard) if list.args.len() == 1 => {}
                _ => return unsupported(format!("{}({argument})", call.name)),
            }
        }
        Ok((arguments, list.duplicate_treatment == Some(sp::DuplicateTreatment::Distinct)))
    }
}

fn clauses(call: &sp::Function) -> &[sp::FunctionArgumentClause] {
    if let sp::FunctionArguments::List(list) = &call.args { &list.clauses } else { &[] }
}

/// A count of rows, which a dump keeps as it was written: `7 * 24`.
fn constant(expr: &Expr) -> Option<i32> {
    match &expr.kind {
        ExprKind::Binary(left, BinaryOp::Multiply, right) => constant(left)?.checked_mul(constant(right)?),
        _ => expr.as_literal().and_then(Value::as_int)?.try_into().ok().filter(|count| *count >= 0),
    }
}
