//! Prints queries.

use std::fmt::{self, Formatter};

use super::{Print, Printer, clause, non_empty, olap};
use crate::ast::{Access, Body, From, Hint, Item, JoinKind, Limit, Query, Relation, Select, SetOp, Source, TableRef};
use crate::dialect::{Dialect, Family};

impl Print for Query {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        for (index, (name, query)) in self.with.iter().enumerate() {
            let before = if index == 0 { "WITH " } else { ", " };
            let after = index + 1 == self.with.len();
            write!(f, "{before}{} AS ({}){}", d.show(name), d.show(query), if after { " " } else { "" })?;
        }
        match &self.body {
            Body::Select(select) => select.print(f, d)?,
            Body::Set { op, left, right, .. } => {
                // Engines disagree on whether INTERSECT binds tighter than the others.
                let chains = |inner: SetOp| (inner == SetOp::Intersect) == (*op == SetOp::Intersect);
                set_operand(f, left, &chains, d)?;
                write!(f, " {op} ")?;
                set_operand(f, right, &|_| false, d)?;
            }
        }
        clause(f, d, " ORDER BY ", non_empty(&self.order_by))?;
        match self.limit {
            Some(Limit { count, offset: 0 }) => write!(f, " LIMIT {count}"),
            Some(Limit { count, offset }) if d.family() == Family::Presto => {
                write!(f, " OFFSET {offset} LIMIT {count}")
            }
            Some(Limit { count, offset }) => write!(f, " LIMIT {count} OFFSET {offset}"),
            None => Ok(()),
        }
    }
}

fn set_operand(f: &mut Formatter<'_>, query: &Query, chains: &dyn Fn(SetOp) -> bool, d: Printer) -> fmt::Result {
    let bare = query.with.is_empty() && query.order_by.is_empty() && query.limit.is_none();
    match &query.body {
        Body::Select(_) if bare => query.print(f, d),
        Body::Set { op, .. } if bare && chains(*op) => query.print(f, d),
        // SQLite allows no parentheses here.
        _ if d.family() == Family::Sqlite => {
            write!(f, "SELECT * FROM ({}) AS _operand", d.show(query))
        }
        _ => write!(f, "({})", d.show(query)),
    }
}

impl Print for Select {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        f.write_str("SELECT ")?;
        match &self.hint {
            Some(Hint::NoRewrite) => f.write_str("/*+ no_mv_rewrite */ ")?,
            Some(Hint::Rewrite(None)) => f.write_str("/*+ mv_rewrite */ ")?,
            Some(Hint::Rewrite(Some(view))) => write!(f, "/*+ mv_rewrite({view}) */ ")?,
            None => {}
        }
        if !self.distinct_on.is_empty() {
            write!(f, "DISTINCT ON ({}) ", d.show(&self.distinct_on))?;
        }
        write!(f, "{}{}", if self.distinct { "DISTINCT " } else { "" }, d.show(&self.items))?;
        clause(f, d, " FROM ", self.from.as_ref())?;
        clause(f, d, " WHERE ", self.filter.as_ref())?;
        match (self.rollup, d.dialect) {
            (true, Dialect::OceanBase) => write!(f, " GROUP BY {} WITH ROLLUP", d.show(&self.group_by))?,
            (true, _) => write!(f, " GROUP BY ROLLUP ({})", d.show(&self.group_by))?,
            (false, _) => clause(f, d, " GROUP BY ", non_empty(&self.group_by))?,
        }
        clause(f, d, " HAVING ", self.having.as_ref())
    }
}

impl Print for Item {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self {
            Self::Star(None) => f.write_str("*"),
            Self::Star(Some(table)) => write!(f, "{}.*", d.show(table)),
            Self::Expr { expr, alias } => {
                expr.print(f, d)?;
                clause(f, d, " AS ", alias.as_ref())
            }
        }
    }
}

impl Print for From {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let join = match self {
            Self::Source(source) => return source.print(f, d),
            Self::Join(join) => join,
        };
        let keyword = match join.kind {
            JoinKind::Inner if join.on.is_none() => "CROSS JOIN",
            JoinKind::Inner => "JOIN",
            JoinKind::Left => "LEFT JOIN",
            JoinKind::Right => "RIGHT JOIN",
            JoinKind::Full => "FULL JOIN",
        };
        match &join.right {
            Self::Source(right) => write!(f, "{} {keyword} {}", d.show(&join.left), d.show(right))?,
            right => write!(f, "{} {keyword} ({})", d.show(&join.left), d.show(right))?,
        }
        clause(f, d, " ON ", join.on.as_ref())
    }
}

impl Print for Source {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match &self.relation {
            Relation::Named(table) if let Some(read) = d.reads.and_then(|reads| reads.get(&table.name)) => {
                return write!(f, "({read}) AS {}", d.show(self.alias.as_ref().unwrap_or(&table.name)));
            }
            Relation::Named(table) => table.print(f, d)?,
            Relation::Derived(query) => write!(f, "({})", d.show(&**query))?,
        }
        clause(f, d, " AS ", self.alias.as_ref())
    }
}

impl Print for TableRef {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match &self.access {
            Some(Access::Binlog(read)) => return olap::binlog(f, self, read),
            Some(Access::External(name)) => return name.print(f, d),
            Some(Access::Inspect(call)) => return call.print(f, d),
            Some(Access::Increments(_)) | None => {}
        }
        for qualifier in &self.qualifiers {
            write!(f, "{}.", d.show(qualifier))?;
        }
        self.name.print(f, d)?;
        if let Some(Access::Increments(read)) = &self.access {
            read.print(f, d)?;
        }
        non_empty(&self.partitions).map_or(Ok(()), |names| write!(f, " PARTITION ({})", d.show(names)))
    }
}
