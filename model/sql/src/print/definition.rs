//! Prints the definitions of tables, logs and views.

use std::fmt::{self, Formatter};

use super::{Print, Printer, clause, non_empty, olap};
use crate::ast::{
    ColumnDef, LogAction, LogDef, LogPurge, Maintenance, Moment, PartitionScheme, Partitioning, RangePartition,
    Schedule, TableChange, TableDef, ViewDef,
};
use crate::dialect::Dialect;
use crate::types::Field;

impl Print for TableDef {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        write!(f, "CREATE TABLE {} ({})", d.show(&self.name), d.show(&Elements(self)))?;
        match &self.olap {
            Some(clauses) => olap::table_clauses(f, self, clauses, d),
            None => clause(f, d, " ", self.partitioning.as_ref()),
        }
    }
}

/// A table's columns and constraints.
pub(crate) struct Elements<'a>(pub &'a TableDef);

impl Print for Elements<'_> {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let table = self.0;
        let primary_key = if table.olap.is_some() { &[] } else { table.primary_key.as_slice() };
        for (index, column) in table.columns.iter().enumerate() {
            let is_key = matches!(primary_key, [key] if *key == column.name);
            let (comma, key) = (if index == 0 { "" } else { ", " }, if is_key { " PRIMARY KEY" } else { "" });
            write!(f, "{comma}{}{key}", d.show(column))?;
        }
        if primary_key.len() > 1 {
            write!(f, ", PRIMARY KEY ({})", d.show(&table.primary_key))?;
        }
        for key in &table.unique_keys {
            write!(f, ", UNIQUE ({})", d.show(key))?;
        }
        for check in &table.checks {
            write!(f, ", CHECK ({})", d.show(check))?;
        }
        Ok(())
    }
}

impl Print for ColumnDef {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        write!(f, "{} {}", d.show(&self.name), d.column_type(self.ty, self.not_null))?;
        if self.ty.is_text() && self.ty.collation() != d.default_collation() {
            write!(f, " COLLATE {}", d.show(&self.ty.collation()))?;
        }
        if let Some(value) = &self.generated {
            write!(f, " GENERATED ALWAYS AS ({}) STORED", d.show(value))?;
        }
        f.write_str(if self.not_null && !d.wraps_nullable() { " NOT NULL" } else { "" })?;
        clause(f, d, " DEFAULT ", self.default.as_ref())
    }
}

impl Print for Partitioning {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let column = d.show(&self.column);
        match &self.scheme {
            PartitionScheme::Hash { count } => {
                write!(f, "PARTITION BY HASH ({column}) PARTITIONS {count}")
            }
            PartitionScheme::Range(partitions) => {
                write!(f, "PARTITION BY RANGE ({column}) ({})", d.show(partitions))
            }
        }
    }
}

impl Print for RangePartition {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let bound = self.below.map_or_else(|| "MAXVALUE".into(), |below| below.to_string());
        let bound = if d.is_olap() && self.below.is_some() { format!("\"{bound}\"") } else { bound };
        write!(f, "PARTITION {} VALUES LESS THAN ({bound})", d.show(&self.name))
    }
}

impl Print for TableChange {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self {
            Self::AddColumn(column) => write!(f, "ADD COLUMN {}", d.show(column)),
            Self::DropColumn(column) => write!(f, "DROP COLUMN {}", d.show(column)),
            Self::RenameColumn { from, to } => {
                write!(f, "RENAME COLUMN {} TO {}", d.show(from), d.show(to))
            }
            Self::Rename(name) => write!(f, "RENAME TO {}", d.show(name)),
            Self::Truncate => f.write_str("TRUNCATE"),
            Self::AddPartition(partition) if d.is_olap() => write!(f, "ADD {}", d.show(partition)),
            Self::AddPartition(partition) => write!(f, "ADD PARTITION ({})", d.show(partition)),
            Self::DropPartition(name) => write!(f, "DROP PARTITION {}", d.show(name)),
            Self::TruncatePartition(name) => write!(f, "TRUNCATE PARTITION {}", d.show(name)),
        }
    }
}

impl Print for Moment {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self {
            Self::FromNow(None) => f.write_str("sysdate()"),
            Self::FromNow(Some(interval)) => write!(f, "sysdate() + {}", d.show(interval)),
            Self::At(moment) => write!(f, "'{moment}'"),
        }
    }
}

/// With a leading space.
impl Print for Schedule {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        clause(f, d, " START WITH ", self.start.as_ref())?;
        clause(f, d, " NEXT sysdate() + ", self.every.as_ref())
    }
}

impl Print for LogDef {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let replace = if self.or_replace { "OR REPLACE " } else { "" };
        write!(f, "CREATE {replace}MATERIALIZED VIEW LOG ON {}", d.show(&self.table))?;
        clause(f, d, " ", self.parallel.map(LogAction::Parallel).as_ref())?;
        if let Some(columns) = non_empty(&self.columns) {
            write!(f, " WITH ({}) INCLUDING NEW VALUES", d.show(columns))?;
        }
        match &self.purge {
            Some(LogPurge::Immediate) => f.write_str(" PURGE IMMEDIATE"),
            Some(LogPurge::Scheduled(schedule)) => write!(f, " PURGE{}", d.show(schedule)),
            None => Ok(()),
        }
    }
}

impl Print for LogAction {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self {
            Self::Parallel(1) => f.write_str("NOPARALLEL"),
            Self::Parallel(degree) => write!(f, "PARALLEL {degree}"),
            Self::Purge(Some(schedule)) => write!(f, "PURGE{}", d.show(schedule)),
            Self::Purge(None) => f.write_str("PURGE"),
            Self::LobInRowThreshold(bytes) => write!(f, "LOB_INROW_THRESHOLD {bytes}"),
        }
    }
}

impl Print for ViewDef {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        write!(f, "CREATE MATERIALIZED VIEW {}", d.show(&self.name))?;
        clause(f, d, " ", self.partitioning.as_ref())?;
        match self.maintenance {
            Some(method) if let Some((_, words)) = Maintenance::CLAUSES.iter().find(|it| it.0 == method) => {
                write!(f, " REFRESH {words}")?
            }
            method if d.is_olap() => {
                let method = match method {
                    Some(Maintenance::Fast) => "INCREMENTAL",
                    Some(Maintenance::Force) => "AUTO",
                    _ if d.dialect == Dialect::Doris => "COMPLETE",
                    _ => "MANUAL",
                };
                match d.dialect {
                    Dialect::Doris => write!(f, " BUILD IMMEDIATE REFRESH {method} ON MANUAL")?,
                    _ => write!(f, " REFRESH {method}")?,
                }
            }
            Some(method) => write!(f, " REFRESH {method}")?,
            None if self.schedule.is_some() => write!(f, " REFRESH {}", d.default_maintenance())?,
            None => {}
        }
        clause(f, d, "", self.schedule.as_ref())?;
        f.write_str(if self.rewrite { " ENABLE QUERY REWRITE" } else { "" })?;
        f.write_str(if self.real_time { " ENABLE ON QUERY COMPUTATION" } else { "" })?;
        f.write_str(if d.dialect == Dialect::Doris { " DISTRIBUTED BY RANDOM BUCKETS 1" } else { "" })?;
        write!(f, " AS {}", d.show(&self.query))
    }
}

impl Field {
    /// Its type, as the dialect spells it in a CREATE TABLE.
    pub fn type_name(&self, dialect: Dialect) -> String {
        dialect.print(&self.ty)
    }
}
