//! Prints values, types and expressions.

use std::fmt::{self, Formatter};

use super::{Print, Printer, clause, non_empty};
use crate::ast::{
    Aggregate, AggregateFunction, BinaryOp, ColumnRef, Expr, ExprKind, Frame, Function, Interval, SortKey, Window,
};
use crate::dialect::{Dialect, Family};
use crate::template::Quoting;
use crate::types::{Collation, TextKind, Type};
use crate::value::Value;

impl Print for Value {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        if let Some(spelt) = d.literal(self) {
            return f.write_str(&spelt);
        }
        match (self, d.family()) {
            (Self::Text(text), _) => write!(f, "'{}'", d.escaped(text)),
            (Self::Float(float), Family::Postgres) => write!(f, "FLOAT8 '{float:e}'"),
            (Self::Bytes(bytes), Family::Postgres) => {
                f.write_str("BYTEA '\\x")?;
                for byte in bytes.iter() {
                    write!(f, "{byte:02x}")?;
                }
                f.write_str("'")
            }
            (Self::Date(date), Family::Sqlite) => write!(f, "'{date}'"),
            (Self::Timestamp(moment), Family::Sqlite) => write!(f, "'{moment}'"),
            _ => write!(f, "{self}"),
        }
    }
}

impl Print for Collation {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        f.write_str(match (self, d.family()) {
            (Self::CaseInsensitive, _) => "utf8mb4_general_ci",
            (Self::PaddedBinary, _) => "utf8mb4_bin",
            (Self::NoCase, _) => "NOCASE",
            (Self::Binary, Family::MySql) => "utf8mb4_0900_bin",
            (Self::Binary, Family::Sqlite) => "BINARY",
            (Self::Binary, _) => "\"C\"",
        })
    }
}

/// As in a column's definition, without its collation.
impl Print for Type {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        if let Some(spelt) = d.type_name(*self) {
            return f.write_str(&spelt);
        }
        let name = match (*self, d.family()) {
            (Self::Unknown, _) => "NULL",
            (Self::Boolean, _) => "BOOLEAN",
            (Self::Integer { .. }, Family::Sqlite) => "INTEGER",
            (Self::Integer { bits, unsigned }, _) => {
                let name = match bits {
                    8 => "TINYINT",
                    16 => "SMALLINT",
                    24 => "MEDIUMINT",
                    32 => "INT",
                    _ => "BIGINT",
                };
                return write!(f, "{name}{}", if unsigned { " UNSIGNED" } else { "" });
            }
            (Self::NUMERIC, _) => "NUMERIC",
            (Self::Text { kind: TextKind::Char(0), .. }, Family::Postgres) => "BPCHAR",
            (Self::Decimal { precision, scale }, _) => {
                return write!(f, "DECIMAL({precision},{scale})");
            }
            (Self::Real, Family::MySql) => "FLOAT",
            (Self::Real, _) | (Self::Double, Family::Sqlite) => "REAL",
            (Self::Double, Family::Postgres) => "DOUBLE PRECISION",
            (Self::Double, _) => "DOUBLE",
            (Self::Text { kind: TextKind::Char(length), .. }, _) => {
                return write!(f, "CHAR({length})");
            }
            (Self::Text { kind: TextKind::Varchar(length), .. }, _) => {
                return write!(f, "VARCHAR({length})");
            }
            (Self::Text { kind: TextKind::UnlessNumber, .. }, _) => "DATETIME",
            (Self::Text { .. }, Family::Presto) => "VARCHAR",
            (Self::Text { .. }, _) => "TEXT",
            (Self::Binary { .. }, Family::Postgres) => "BYTEA",
            (Self::Binary { length: Some(length) }, _) => return write!(f, "VARBINARY({length})"),
            (Self::Binary { .. }, Family::Presto) => "VARBINARY",
            (Self::Binary { .. }, _) => "BLOB",
            (Self::Date, _) => "DATE",
            (Self::Timestamp, Family::MySql) => "DATETIME",
            (Self::Timestamp, _) => "TIMESTAMP",
            (Self::Instant, _) => "TIMESTAMPTZ",
            (Self::Exotic(exotic), _) => return write!(f, "{exotic}"),
        };
        f.write_str(name)
    }
}

/// MySQL casts to a few types only, under names of their own.
fn cast_target(ty: Type, d: Printer) -> String {
    match (ty, d.family()) {
        _ if let Some(spelt) = d.type_name(ty) => spelt,
        // In StarRocks SIGNED has 32 bits, and both take a type's own name.
        (Type::Integer { unsigned: false, .. }, _) if d.is_olap() => d.print(&ty),
        (Type::Integer { unsigned: true, .. }, Family::MySql) => "UNSIGNED".into(),
        (Type::Integer { .. } | Type::Boolean, Family::MySql) => "SIGNED".into(),
        (Type::Text { kind: TextKind::Char(length) | TextKind::Varchar(length), .. }, Family::MySql) => {
            format!("CHAR({length})")
        }
        (Type::Text { .. }, Family::MySql) => "CHAR".into(),
        (Type::Binary { .. }, Family::MySql) => "BINARY".into(),
        _ => d.print(&ty),
    }
}

impl Print for Interval {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let Self { count, unit } = self;
        match d.family() {
            Family::Postgres => write!(f, "INTERVAL '{count} {unit}'"),
            Family::Presto => write!(f, "INTERVAL '{count}' {unit}"),
            _ => write!(f, "INTERVAL {count} {unit}"),
        }
    }
}

impl Print for ColumnRef {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        if let Some(table) = &self.table {
            write!(f, "{}.", d.show(table))?;
        }
        self.name.print(f, d)
    }
}

impl Print for SortKey {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        write!(f, "{}{}", d.show(&self.expr), if self.descending { " DESC" } else { "" })?;
        match self.nulls_first {
            Some(true) => f.write_str(" NULLS FIRST"),
            Some(false) => f.write_str(" NULLS LAST"),
            None => Ok(()),
        }
    }
}

fn symbol(op: BinaryOp, d: Printer) -> &'static str {
    match op {
        BinaryOp::Add => "+",
        BinaryOp::Subtract => "-",
        BinaryOp::Multiply => "*",
        BinaryOp::Divide => "/",
        BinaryOp::Remainder => "%",
        BinaryOp::Equal => "=",
        BinaryOp::NotEqual => "<>",
        BinaryOp::Less => "<",
        BinaryOp::LessOrEqual => "<=",
        BinaryOp::Greater => ">",
        BinaryOp::GreaterOrEqual => ">=",
        BinaryOp::NotDistinct if d.family() == Family::MySql => "<=>",
        BinaryOp::NotDistinct => "IS NOT DISTINCT FROM",
        BinaryOp::And => "AND",
        BinaryOp::Or => "OR",
    }
}

/// How tightly an expression binds, in only as much detail as all dialects agree on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Loose,
    Sum,
    Product,
    Atom,
}

fn binding(expr: &Expr, d: Printer) -> Precedence {
    match &expr.kind {
        ExprKind::Binary(_, BinaryOp::Or, _) => Precedence::Or,
        ExprKind::Binary(_, BinaryOp::And, _) => Precedence::And,
        ExprKind::Binary(_, BinaryOp::Add | BinaryOp::Subtract, _) => Precedence::Sum,
        ExprKind::Call(Function::DateDiff, _) if d.family() == Family::Postgres => Precedence::Sum,
        ExprKind::Binary(_, op, _) if op.is_arithmetic() => Precedence::Product,
        // sqlparser reads everything after IS NOT DISTINCT FROM as its operand.
        ExprKind::Binary(_, BinaryOp::NotDistinct, _) if d.family() != Family::MySql => Precedence::Or,
        ExprKind::Call(Function::Concat, _) if d.family() != Family::MySql => Precedence::Loose,
        ExprKind::Binary(..)
        | ExprKind::Not(_)
        | ExprKind::IsNull(_)
        | ExprKind::Between { .. }
        | ExprKind::InList(..)
        | ExprKind::InSubquery(..)
        | ExprKind::Like(..)
        | ExprKind::Collate(..)
        | ExprKind::AddInterval(..) => Precedence::Loose,
        _ => Precedence::Atom,
    }
}

/// The operand, in parentheses unless it binds at least this tightly.
fn operand(expr: &Expr, least: Precedence, d: Printer) -> impl fmt::Display {
    fmt::from_fn(move |f| if binding(expr, d) >= least { expr.print(f, d) } else { write!(f, "({})", d.show(expr)) })
}

impl Print for Expr {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match &self.kind {
            _ if let Some(spelt) = d.call(self) => f.write_str(&spelt),
            ExprKind::Literal(value) => value.print(f, d),
            ExprKind::Column(column) => column.print(f, d),
            ExprKind::Excluded(column) if d.family() == Family::MySql => {
                write!(f, "VALUES({})", d.show(&column.name))
            }
            ExprKind::Excluded(column) => write!(f, "excluded.{}", d.show(&column.name)),
            ExprKind::Not(inner) => {
                predicate(f, inner, "NOT ", d).unwrap_or_else(|| write!(f, "NOT ({})", d.show(&**inner)))
            }
            ExprKind::IsNull(_)
            | ExprKind::Between { .. }
            | ExprKind::InList(..)
            | ExprKind::InSubquery(..)
            | ExprKind::Like(..)
            | ExprKind::Exists(_) => predicate(f, self, "", d).unwrap_or(Ok(())),
            ExprKind::Negate(inner) if inner.as_column().is_some() => {
                write!(f, "-{}", d.show(&**inner))
            }
            ExprKind::Negate(inner) => write!(f, "-({})", d.show(&**inner)),
            ExprKind::Binary(left, op, right) => {
                let (of_left, of_right) = match op {
                    BinaryOp::Or | BinaryOp::And => {
                        let chained = matches!(left.kind, ExprKind::Binary(_, inner, _) if inner == *op);
                        (if chained { Precedence::Or } else { Precedence::Loose }, Precedence::Loose)
                    }
                    BinaryOp::Add | BinaryOp::Subtract => (Precedence::Sum, Precedence::Product),
                    _ if op.is_arithmetic() => (Precedence::Product, Precedence::Atom),
                    _ => (Precedence::Sum, Precedence::Sum),
                };
                write!(f, "{} {} {}", operand(left, of_left, d), symbol(*op, d), operand(right, of_right, d))
            }
            ExprKind::Case { branches, otherwise } => {
                f.write_str("CASE")?;
                for (condition, result) in branches {
                    write!(f, " WHEN {} THEN {}", d.show(condition), d.show(result))?;
                }
                clause(f, d, " ELSE ", otherwise.as_deref())?;
                f.write_str(" END")
            }
            ExprKind::Cast(inner, ty) => match (inner.as_literal(), ty) {
                (Some(Value::Int(0)), Type::Boolean) => f.write_str("FALSE"),
                (Some(Value::Int(1)), Type::Boolean) => f.write_str("TRUE"),
                _ => write!(f, "CAST({} AS {})", d.show(&**inner), cast_target(*ty, d)),
            },
            ExprKind::Collate(inner, collation) => {
                write!(f, "{} COLLATE {}", operand(inner, Precedence::Atom, d), d.show(collation))
            }
            ExprKind::AddInterval(moment, Interval { count, unit }) => {
                let sign = if *count < 0 { '-' } else { '+' };
                let size = count.saturating_abs();
                write!(
                    f,
                    "{} {sign} {}",
                    operand(moment, Precedence::Atom, d),
                    d.show(&Interval { count: size, unit: *unit })
                )
            }
            ExprKind::Call(function, arguments) => call(f, *function, arguments, d),
            ExprKind::Aggregate(aggregate) => aggregate.print(f, d),
            ExprKind::Unread(text) => f.write_str(text),
            ExprKind::Window(window) => {
                let counts_rows = window.arguments.is_empty() && window.function.arity().1 > 0;
                let star = if counts_rows { "*" } else { "" };
                write!(f, "{}({star}{}) {}", window.function.name(), d.show(&window.arguments), d.show(&Over(window)))
            }
            ExprKind::Subquery(_) if let Some(call) = self.as_inspection() => call.print(f, d),
            ExprKind::Subquery(query) => write!(f, "({})", d.show(&**query)),
        }
    }
}

impl Print for Aggregate {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let Self { function, arguments, distinct, filter, order_by } = self;
        let order = fmt::from_fn(|f| clause(f, d, " ORDER BY ", non_empty(order_by)));
        match &arguments[..] {
            [] => write!(f, "{function}(*)")?,
            [text, separator] if *function == AggregateFunction::StringAgg && d.family() == Family::MySql => {
                write!(f, "GROUP_CONCAT({}{order} SEPARATOR {})", d.show(text), d.show(separator))?
            }
            _ => write!(f, "{function}({}{}{order})", if *distinct { "DISTINCT " } else { "" }, d.show(arguments))?,
        }
        filter.as_deref().map_or(Ok(()), |filter| write!(f, " FILTER (WHERE {})", d.show(filter)))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bound = |offset: Option<i32>, unbounded: &str| match offset {
            None => format!("UNBOUNDED {unbounded}"),
            Some(0) => "CURRENT ROW".into(),
            Some(rows) => format!("{} {}", rows.unsigned_abs(), if rows < 0 { "PRECEDING" } else { "FOLLOWING" }),
        };
        write!(f, "ROWS BETWEEN {} AND {}", bound(self.start, "PRECEDING"), bound(self.end, "FOLLOWING"))
    }
}

/// A window function's OVER clause.
pub(super) struct Over<'a>(pub &'a Window);

impl Print for Over<'_> {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let Window { partition_by, order_by, frame, .. } = self.0;
        f.write_str("OVER (")?;
        clause(f, d, "PARTITION BY ", non_empty(partition_by))?;
        clause(f, d, if partition_by.is_empty() { "ORDER BY " } else { " ORDER BY " }, non_empty(order_by))?;
        frame.map_or(Ok(()), |frame| write!(f, " {frame}"))?;
        f.write_str(")")
    }
}

/// Prints a predicate that has a place of its own for NOT. `None` for any other expression.
fn predicate(f: &mut Formatter<'_>, expr: &Expr, not: &str, d: Printer) -> Option<fmt::Result> {
    let term = |expr| operand(expr, Precedence::Sum, d);
    Some(match &expr.kind {
        ExprKind::IsNull(value) => write!(f, "{} IS {not}NULL", term(value)),
        ExprKind::Between { value, low, high } => {
            write!(f, "{} {not}BETWEEN {} AND {}", term(value), term(low), term(high))
        }
        ExprKind::InList(value, list) => write!(f, "{} {not}IN ({})", term(value), d.show(list)),
        ExprKind::InSubquery(value, query) => {
            write!(f, "{} {not}IN ({})", term(value), d.show(&**query))
        }
        ExprKind::Like(value, pattern) => write!(f, "{} {not}LIKE {}", term(value), term(pattern)),
        ExprKind::Exists(query) => write!(f, "{not}EXISTS ({})", d.show(&**query)),
        _ => return None,
    })
}

fn call(f: &mut Formatter<'_>, function: Function, arguments: &[Expr], d: Printer) -> fmt::Result {
    let name = match (function, d.family()) {
        (Function::Concat, Family::Sqlite | Family::Postgres | Family::Presto) => {
            let parts: Vec<String> =
                arguments.iter().map(|part| operand(part, Precedence::Atom, d).to_string()).collect();
            return f.write_str(&parts.join(" || "));
        }
        (Function::DateDiff, Family::Postgres) if let [later, earlier] = arguments => {
            return later.clone().binary(BinaryOp::Subtract, earlier.clone()).print(f, d);
        }
        (Function::DayOfYear, Family::Postgres) => return write!(f, "EXTRACT(DOY FROM {})", d.show(arguments)),
        (Function::Weekday, Family::Postgres) => return write!(f, "(EXTRACT(ISODOW FROM {}) - 1)", d.show(arguments)),
        (
            Function::Year | Function::Quarter | Function::Month | Function::Day | Function::Hour | Function::Minute,
            Family::Postgres,
        ) => {
            return write!(f, "EXTRACT({function} FROM {})", d.show(arguments));
        }
        (Function::DateTrunc, _)
            if d.dialect == Dialect::Doris
                && let [unit, moment] = arguments =>
        {
            return write!(f, "DATE_TRUNC({}, {})", d.show(moment), d.show(unit));
        }
        (Function::DayOfYear, Family::Presto) => "DAY_OF_YEAR".into(),
        (Function::CharLength, Family::Sqlite | Family::Presto) => "LENGTH".into(),
        (Function::Instr, Family::Postgres | Family::Presto) => "STRPOS".into(),
        _ => function.to_string(),
    };
    write!(f, "{name}({})", d.show(arguments))
}
