//! Prints the keys of partitions that follow the values of their rows.

use std::fmt::{self, Formatter};

use super::{Print, Printer};
use crate::ast::{Expr, Function, PartitionKey};
use crate::dialect::Dialect;
use crate::value::Value;

impl Print for PartitionKey {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let Self { column, unit } = self;
        match unit {
            None if d.is_olap() => column.print(f, d),
            Some(unit) if d.is_olap() => {
                Expr::call(Function::DateTrunc, vec![Expr::literal(&**unit), Expr::column(column.clone())]).print(f, d)
            }
            None => Value::text(column.as_str()).print(f, d),
            Some(unit) => Value::text(format!("{unit}({column})")).print(f, d),
        }
    }
}

/// A view's clause with a leading space, or nothing if there are no keys.
pub(super) fn of_view(f: &mut Formatter<'_>, keys: &[PartitionKey], d: Printer) -> fmt::Result {
    match (keys, d.dialect) {
        ([], _) => Ok(()),
        ([key @ PartitionKey { unit: Some(_), .. }], Dialect::StarRocks) => write!(f, " PARTITION BY {}", d.show(key)),
        _ if d.is_olap() => write!(f, " PARTITION BY ({})", d.show(keys)),
        _ => write!(f, " WITH (partitioned_by = ARRAY[{}])", d.show(keys)),
    }
}

/// The same for a table.
pub(super) fn of_table(f: &mut Formatter<'_>, keys: &[PartitionKey], d: Printer) -> fmt::Result {
    match keys.first().filter(|_| d.dialect == Dialect::Doris) {
        Some(key) => {
            write!(f, " AUTO PARTITION BY {} ({}) ()", if key.unit.is_some() { "RANGE" } else { "LIST" }, d.show(keys))
        }
        None => of_view(f, keys, d),
    }
}
