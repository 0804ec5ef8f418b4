//! Converts intervals, and the parts of a date.

use sqlparser::ast as sp;

use super::{Parsed, Reader, unsupported};
use crate::ast::{BinaryOp, Expr, ExprKind, Function, Interval, TimeUnit};

impl Reader {
    /// `moment + interval`, or with `subtracts` its opposite. `None` if the second operand is no interval.
    pub(super) fn shifted(&mut self, moment: &sp::Expr, by: &sp::Expr, subtracts: bool) -> Option<Parsed<Expr>> {
        let written = match by {
            sp::Expr::Interval(interval) => interval.to_string(),
            sp::Expr::Cast { expr, data_type: data_type @ sp::DataType::Interval { .. }, .. } => {
                format!("{expr} {data_type}")
            }
            _ => return None,
        };
        let Some(Interval { count, unit }) = Interval::parse(&written) else { return Some(unsupported(by)) };
        let count = if subtracts { count.saturating_neg() } else { count };
        Some(self.expr(moment).map(|moment| ExprKind::AddInterval(moment.into(), Interval { count, unit }).into()))
    }

    /// MySQL's `DATE_ADD` and `DATE_SUB`. `None` for any other call.
    pub(super) fn date_add(&mut self, call: &sp::Function) -> Option<Parsed<Expr>> {
        use sp::{FunctionArg::Unnamed, FunctionArgExpr as Argument};
        let subtracts =
            ["DATE_ADD", "DATE_SUB"].iter().position(|it| call.name.to_string().eq_ignore_ascii_case(it))? == 1;
        let sp::FunctionArguments::List(list) = &call.args else { return None };
        let [Unnamed(Argument::Expr(moment)), Unnamed(Argument::Expr(by))] = &list.args[..] else { return None };
        self.shifted(moment, by, subtracts)
    }

    pub(super) fn extract(field: &str, moment: Expr) -> Parsed<Expr> {
        let part = |function| Expr::call(function, vec![moment.clone()]);
        let from_one = || part(Function::Weekday).binary(BinaryOp::Add, Expr::literal(1));
        Ok(match field.to_ascii_lowercase().as_str() {
            "year" => part(Function::Year),
            "quarter" => part(Function::Quarter),
            "month" => part(Function::Month),
            "day" => part(Function::Day),
            "doy" => part(Function::DayOfYear),
            "hour" => part(Function::Hour),
            "minute" => part(Function::Minute),
            "isodow" => from_one(),
            "dow" => from_one().binary(BinaryOp::Remainder, Expr::literal(7)),
            _ => return unsupported(format!("EXTRACT({field} FROM …)")),
        })
    }
}

impl Interval {
    /// `INTERVAL 1 DAY`, `INTERVAL '1' DAY`, `INTERVAL '1 day'`, and as dumps have it: `'3 mons' INTERVAL MONTH`.
    pub fn parse(written: &str) -> Option<Self> {
        let written = written.to_ascii_lowercase().replace('\'', " ").replace("interval", " ");
        let unit = |word: &str| match word.trim_end_matches('s') {
            "mon" => Some(TimeUnit::Month),
            other => other.parse().ok(),
        };
        match written.split_whitespace().collect::<Vec<_>>()[..] {
            [count, word] => Some(Interval { count: count.parse().ok()?, unit: unit(word)? }),
            [count, word, field] if unit(word) == unit(field) => {
                Some(Interval { count: count.parse().ok()?, unit: unit(word)? })
            }
            [clock] => {
                let parts: Vec<u16> = clock.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
                let [hours, minutes, seconds] = <[u16; 3]>::try_from(parts).ok()?.map(i32::from);
                Some(Interval { count: (hours * 60 + minutes) * 60 + seconds, unit: TimeUnit::Second })
            }
            _ => None,
        }
    }
}
