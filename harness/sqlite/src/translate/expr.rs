//! Scalar expressions. Each comes out as one term, safe to put beside any operator.

use mvcheck_sql::ast::{Aggregate, AggregateFunction, BinaryOp, Expr, ExprKind, Function};
use mvcheck_sql::meaning::{Fault, Padding, Rounding};
use mvcheck_sql::resolve::{common_type, comparison_collation};
use mvcheck_sql::{Collation, TextKind, Type, Value};

use super::{Translator, call, collated, converted};
use crate::{Mutant, Result, cell, limits};

impl Translator<'_> {
    /// The expression, brought to this type.
    pub fn stored(&mut self, expr: &Expr, ty: Type) -> Result<String> {
        match expr.as_literal().filter(|_| ty != Type::Unknown).map(|value| cell::encode(value, ty)) {
            Some(Ok(cell)) => Ok(self.bind(cell)),
            _ => Ok(converted(self.expr(expr)?, expr.ty, ty)),
        }
    }

    /// The expression as 1, 0 or NULL.
    pub fn condition(&mut self, expr: &Expr) -> Result<String> {
        match expr.ty {
            Type::Boolean | Type::Unknown => self.expr(expr),
            ty => Ok(format!("({} <> {})", self.expr(expr)?, self.zero(ty)?)),
        }
    }

    /// The expression, as it is grouped, sorted and told from its duplicates.
    pub(super) fn key(&mut self, expr: &Expr) -> Result<String> {
        Ok(collated(self.expr(expr)?, expr.ty, expr.ty.collation()))
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Result<String> {
        if let Some(key) = self.state.as_ref().and_then(|state| state.key(expr)) {
            return Ok(key);
        }
        Ok(match &expr.kind {
            ExprKind::Literal(Value::Null) => self.bind(cell::Cell::Null),
            ExprKind::Literal(value) => self.bind(cell::encode(value, expr.ty)?),
            ExprKind::Column(column) => self.column(column.slot, false)?,
            ExprKind::Excluded(column) => self.column(column.slot, true)?,
            ExprKind::Not(inner) => format!("(NOT {})", self.condition(inner)?),
            ExprKind::Negate(inner) => call("negate", &[self.typed(inner)?], expr.ty),
            ExprKind::IsNull(inner) => format!("({} IS NULL)", self.expr(inner)?),
            ExprKind::Binary(left, op, right) => self.binary(left, *op, right, expr.ty)?,
            ExprKind::Between { value, low, high } => {
                let operands = self.comparable(&[value, low, high])?;
                format!("({} BETWEEN {} AND {})", operands[0], operands[1], operands[2])
            }
            ExprKind::InList(..) => {
                let operands = self.comparable(&expr.children())?;
                format!("({} IN ({}))", operands[0], operands[1..].join(", "))
            }
            ExprKind::Like(text, pattern) => {
                let collation = match self.schema.catalog.meaning.dynamic_types {
                    true => Collation::NoCase,
                    false => comparison_collation([&**text, pattern]),
                };
                match (text.ty, self.schema.catalog.meaning.char_padding) {
                    (Type::Text { kind: TextKind::Char(length), .. }, Padding::Padded) => {
                        let padded = call(
                            "pad",
                            &[self.typed(text)?, (length.to_string(), Type::BIGINT)],
                            Type::text(collation),
                        );
                        call("like", &[(padded, Type::text(collation)), self.typed(pattern)?], expr.ty)
                    }
                    _ => self.search("like", text, pattern, collation, expr.ty)?,
                }
            }
            ExprKind::Case { branches, otherwise } => {
                let mut sql = String::from("CASE");
                for (condition, result) in branches {
                    sql += &format!(" WHEN {} THEN {}", self.condition(condition)?, self.stored(result, expr.ty)?);
                }
                if let Some(result) = otherwise {
                    sql += &format!(" ELSE {}", self.stored(result, expr.ty)?);
                }
                sql + " END"
            }
            ExprKind::Cast(inner, _) => self.cast(inner, expr.ty)?,
            ExprKind::Unread(text) => return limits::cannot(format!("compute {text}")),
            ExprKind::Collate(inner, _) => self.expr(inner)?,
            ExprKind::AddInterval(moment, interval) => {
                let (name, count) =
                    interval.months().map_or(("add_seconds", interval.seconds()), |it| ("add_months", it.into()));
                let count = (self.bind(count.into()), Type::BIGINT);
                call(name, &[self.typed(moment)?, count], expr.ty)
            }
            ExprKind::Call(function, arguments) => self.function(*function, arguments, expr.ty)?,
            ExprKind::Aggregate(Aggregate { function: AggregateFunction::StringAgg, arguments, order_by, .. }) => {
                format!(
                    "group_concat({}, {}{})",
                    self.expr(&arguments[0])?,
                    self.expr(&arguments[1])?,
                    self.order_by(order_by)?
                )
            }
            ExprKind::Aggregate(call) => self.aggregate(call.function, &call.arguments, call.distinct, "", expr.ty)?,
            ExprKind::Window(window) => self.window(window, expr.ty)?,
            ExprKind::Subquery(query) if self.schema.catalog.meaning.dynamic_types => {
                format!("({})", self.query(query)?)
            }
            ExprKind::Subquery(query) => {
                format!("(SELECT only_row(c0) FROM ({}))", self.query(query)?)
            }
            ExprKind::Exists(query) => format!("(EXISTS ({}))", self.query(query)?),
            ExprKind::InSubquery(value, query) => {
                let found = Expr { kind: ExprKind::Literal(Value::Null), ty: query.fields()[0].ty };
                let ty = common_type(value.ty, found.ty)?;
                let collation = comparison_collation([&**value, &found]);
                let value = collated(self.stored(value, ty)?, ty, collation);
                format!("({value} IN (SELECT {} FROM ({})))", converted("c0".into(), found.ty, ty), self.query(query)?)
            }
        })
    }

    pub(super) fn typed(&mut self, expr: &Expr) -> Result<(String, Type)> {
        Ok((self.expr(expr)?, expr.ty))
    }

    fn zero(&mut self, ty: Type) -> Result<String> {
        Ok(self.bind(cell::encode(&Value::Int(0), ty)?))
    }

    /// The operands in one type, the first with the collation under which they compare.
    fn comparable(&mut self, operands: &[&Expr]) -> Result<Vec<String>> {
        let ty = operands.iter().try_fold(Type::Unknown, |ty, operand| common_type(ty, operand.ty))?;
        let mut terms = operands.iter().map(|operand| self.stored(operand, ty)).collect::<Result<Vec<_>>>()?;
        terms[0] = collated(std::mem::take(&mut terms[0]), ty, comparison_collation(operands.iter().copied()));
        Ok(terms)
    }

    fn binary(&mut self, left: &Expr, op: BinaryOp, right: &Expr, ty: Type) -> Result<String> {
        let spelling = match op {
            BinaryOp::Add => "add",
            BinaryOp::Subtract => "subtract",
            BinaryOp::Multiply => "multiply",
            BinaryOp::Divide => "divide",
            BinaryOp::Remainder => "remainder",
            BinaryOp::Equal => "=",
            BinaryOp::NotEqual => "<>",
            BinaryOp::Less => "<",
            BinaryOp::LessOrEqual => "<=",
            BinaryOp::Greater => ">",
            BinaryOp::GreaterOrEqual => ">=",
            BinaryOp::NotDistinct if self.schema.planted.has(Mutant::NullSafeEqualityLost) => "=",
            BinaryOp::NotDistinct => "IS",
            BinaryOp::And => "AND",
            BinaryOp::Or => "OR",
        };
        if op.is_arithmetic() {
            let mut operands = [self.typed(left)?, self.typed(right)?];
            if matches!(op, BinaryOp::Divide | BinaryOp::Remainder)
                && self.schema.catalog.meaning.division_by_zero == Fault::Null
            {
                operands[1].0 = format!("nullif({}, {})", operands[1].0, self.zero(right.ty)?);
            }
            return Ok(call(spelling, &operands, ty));
        }
        let operands = match op.is_comparison() {
            true => self.comparable(&[left, right])?,
            false => vec![self.condition(left)?, self.condition(right)?],
        };
        Ok(format!("({} {spelling} {})", operands[0], operands[1]))
    }

    /// Unlike storing, a cast cuts a text short, and on some engines it cuts a fraction off.
    fn cast(&mut self, inner: &Expr, ty: Type) -> Result<String> {
        Ok(match ty {
            Type::Boolean if inner.ty.is_numeric() => self.condition(inner)?,
            Type::Integer { .. }
                if inner.ty.is_numeric() && self.schema.catalog.meaning.cast_to_integer == Rounding::Truncates =>
            {
                call("truncate", &[self.typed(inner)?], ty)
            }
            Type::Text { kind: TextKind::Char(length @ 1..) | TextKind::Varchar(length), collation } => {
                let bounds = [1, length].map(|bound| (bound.to_string(), Type::BIGINT));
                let cut = call("substr", &[&[self.typed(inner)?], &bounds[..]].concat(), Type::text(collation));
                converted(cut, Type::text(collation), ty)
            }
            _ => self.stored(inner, ty)?,
        })
    }

    fn function(&mut self, function: Function, arguments: &[Expr], ty: Type) -> Result<String> {
        Ok(match (function, arguments) {
            (Function::Coalesce, _) => {
                let terms = arguments.iter().map(|argument| self.stored(argument, ty)).collect::<Result<Vec<_>>>()?;
                format!("coalesce({}, NULL)", terms.join(", "))
            }
            (Function::Nullif, [value, other]) if other.ty.is_float() && value.ty.is_exact() => {
                // They compare as floats, and the value would not survive the way back from one.
                let equal = self.binary(value, BinaryOp::Equal, other, Type::Boolean)?;
                format!("CASE WHEN {equal} THEN NULL ELSE {} END", self.stored(value, ty)?)
            }
            (Function::Nullif, [value, other]) => {
                let sql = format!("nullif({})", self.comparable(&[value, other])?.join(", "));
                converted(sql, common_type(value.ty, other.ty)?, ty)
            }
            (Function::Instr, [text, sought]) => {
                let collation =
                    Some(comparison_collation(arguments)).filter(|found| *found == Collation::CaseInsensitive);
                self.search("instr", text, sought, collation.unwrap_or(Collation::Binary), ty)?
            }
            (Function::Greatest | Function::Least, _) => {
                let mut terms =
                    arguments.iter().map(|argument| self.stored(argument, ty)).collect::<Result<Vec<_>>>()?;
                if self.schema.catalog.meaning.greatest_skips_nulls {
                    let all = terms.join(", ");
                    terms.iter_mut().for_each(|term| *term = format!("coalesce({term}, {all})"));
                }
                terms[0] = collated(std::mem::take(&mut terms[0]), ty, ty.collation());
                format!("{}({})", if function == Function::Least { "min" } else { "max" }, terms.join(", "))
            }
            (Function::Timezone, [zone, moment]) => call(
                if ty == Type::Instant { "from_local" } else { "to_local" },
                &[self.typed(zone)?, self.typed(moment)?],
                ty,
            ),
            (Function::DateBin | Function::TimeBucket, _) => return limits::cannot(format!("compute {function}")),
            (Function::Round, [number, _]) => self.stored(number, ty)?,
            _ => {
                let arguments = arguments.iter().map(|argument| self.typed(argument)).collect::<Result<Vec<_>>>()?;
                call(&function.to_string().to_lowercase(), &arguments, ty)
            }
        })
    }

    fn search(&mut self, name: &str, text: &Expr, sought: &Expr, collation: Collation, ty: Type) -> Result<String> {
        Ok(call(name, &[(self.expr(text)?, Type::text(collation)), self.typed(sought)?], ty))
    }
}
