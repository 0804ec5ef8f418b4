//! Prints statements.

use std::fmt::{self, Formatter};

use super::{Print, Printer, clause, non_empty};
use crate::ast::{
    Assignment, Grant, Housekeeping, Insert, InsertSource, Maintenance, OnConflict, PARTIAL_UPDATE, Refresh, Series,
    SessionSetting, Statement, StreamDef, TableChange,
};
use crate::dialect::{Dialect, Family};
use crate::value::Value;

impl Print for Statement {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self {
            Self::Select(query) => query.print(f, d),
            Self::Insert(insert) => insert.print(f, d),
            Self::Update(update) => {
                write!(f, "UPDATE {} SET {}", d.show(&update.table), d.show(&update.assignments))?;
                clause(f, d, " WHERE ", update.filter.as_ref())
            }
            Self::Delete(delete) => {
                write!(f, "DELETE FROM {}", d.show(&delete.table))?;
                clause(f, d, " WHERE ", delete.filter.as_ref())
            }
            Self::Begin if d.family() == Family::Presto => f.write_str("START TRANSACTION"),
            Self::Begin => f.write_str("BEGIN"),
            Self::Commit => f.write_str("COMMIT"),
            Self::Rollback => f.write_str("ROLLBACK"),
            Self::Savepoint(name) => write!(f, "SAVEPOINT {}", d.show(name)),
            Self::RollbackTo(name) => write!(f, "ROLLBACK TO SAVEPOINT {}", d.show(name)),
            Self::Release(name) => write!(f, "RELEASE SAVEPOINT {}", d.show(name)),
            Self::CreateType(def) => def.print(f, d),
            Self::CreateTable(table) => table.print(f, d),
            Self::AlterTable { table, change: TableChange::Truncate } => {
                write!(f, "TRUNCATE TABLE {}", d.show(table))
            }
            Self::AlterTable { table, change } => {
                write!(f, "ALTER TABLE {} {}", d.show(table), d.show(change))
            }
            Self::DropTable(name) => write!(f, "DROP TABLE {}", d.show(name)),
            Self::Flashback(name) => write!(f, "FLASHBACK TABLE {} TO BEFORE DROP", d.show(name)),
            Self::CreateIndex { name, table, columns, unique } => {
                write!(f, "CREATE {}INDEX", if *unique { "UNIQUE " } else { "" })?;
                clause(f, d, " ", name.as_ref())?;
                write!(f, " ON {} ({})", d.show(table), d.show(columns))
            }
            Self::CreatePlainView { name, query } => {
                write!(f, "CREATE VIEW {} AS {}", d.show(name), d.show(query))
            }
            Self::DropPlainView(name) => write!(f, "DROP VIEW {}", d.show(name)),
            Self::Describe(name) => write!(f, "DESC {}", d.show(name)),
            Self::CreateLog(log) => log.print(f, d),
            Self::AlterLog { table, actions } => {
                write!(f, "ALTER MATERIALIZED VIEW LOG ON {} {}", d.show(table), d.show(actions))
            }
            Self::DropLog(table) => write!(f, "DROP MATERIALIZED VIEW LOG ON {}", d.show(table)),
            Self::PurgeLog(table) => {
                write!(f, "CALL DBMS_MVIEW.PURGE_LOG({})", d.show(&Value::text(table.as_str())))
            }
            Self::CreateStream(StreamDef { name, table, mode }) => {
                write!(f, "CREATE STREAM {} ON TABLE {} PROPERTIES ('type' = '{mode}')", d.show(name), d.show(table))
            }
            Self::CreateView(view) => view.print(f, d),
            // Turso knows no other way to drop one.
            Self::DropView(name) if d.dialect == Dialect::Turso => write!(f, "DROP VIEW {}", d.show(name)),
            Self::DropView(name) => write!(f, "DROP MATERIALIZED VIEW {}", d.show(name)),
            Self::Refresh(refresh) => refresh.print(f, d),
            Self::Verify { view, query } => {
                write!(f, "VERIFY MATERIALIZED VIEW MVNAME ({}) ORIGINALSQL {}", d.show(view), d.show(query))
            }
            Self::Housekeeping(Housekeeping { operation, object, column }) => {
                write!(f, "HOUSEKEEPING {} ON {}", d.show(operation), d.show(object))?;
                column.as_ref().map_or(Ok(()), |column| write!(f, " ({})", d.show(column)))
            }
            Self::Set(setting) => setting.print(f, d),
            Self::CreateUser(user) => write!(f, "CREATE USER {}", d.show(user)),
            Self::DropUser(user) => write!(f, "DROP USER {}", d.show(user)),
            Self::Grant(grant) => write!(f, "GRANT {} TO {}", d.show(grant), d.show(&grant.user)),
            Self::Revoke(grant) => {
                write!(f, "REVOKE {} FROM {}", d.show(grant), d.show(&grant.user))
            }
            Self::Operate { user, granted } => {
                let (verb, preposition) = if *granted { ("GRANT", "TO") } else { ("REVOKE", "FROM") };
                write!(f, "{verb} OPERATE ON SYSTEM {preposition} USER {}", d.show(user))
            }
            Self::Opaque => f.write_str("/* unreadable */"),
        }
    }
}

impl Print for Insert {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let family = d.family();
        let verb = match (&self.on_conflict, family) {
            (OnConflict::Replace, Family::Sqlite) => "INSERT OR REPLACE",
            (OnConflict::Replace, _) => "REPLACE",
            (OnConflict::Ignore, Family::MySql) => "INSERT IGNORE",
            (OnConflict::Ignore, Family::Sqlite) => "INSERT OR IGNORE",
            _ => "INSERT",
        };
        write!(f, "{verb} INTO {}", d.show(&self.table))?;
        non_empty(&self.columns).map_or(Ok(()), |columns| write!(f, " ({})", d.show(columns)))?;
        match &self.source {
            InsertSource::Query(query) => write!(f, " {}", d.show(query))?,
            InsertSource::Series(Series { count, row }) => {
                write!(f, " SELECT {} FROM generate_series(1, {count}) AS series ({})", d.show(row), Series::NUMBER)?;
            }
            InsertSource::Values(rows) => {
                for (index, row) in rows.iter().enumerate() {
                    write!(f, "{}({})", if index == 0 { " VALUES " } else { ", " }, d.show(row))?;
                }
            }
        }
        match (&self.on_conflict, family) {
            (OnConflict::Ignore, Family::Postgres | Family::Presto) => f.write_str(" ON CONFLICT DO NOTHING"),
            (OnConflict::Update { assignments, .. }, Family::MySql) => {
                write!(f, " ON DUPLICATE KEY UPDATE {}", d.show(assignments))
            }
            (OnConflict::Update { key, assignments }, _) => {
                f.write_str(" ON CONFLICT")?;
                non_empty(key).map_or(Ok(()), |key| write!(f, " ({})", d.show(key)))?;
                write!(f, " DO UPDATE SET {}", d.show(assignments))
            }
            _ => Ok(()),
        }
    }
}

impl Print for Assignment {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        write!(f, "{} = {}", d.show(&self.column), d.show(&self.value))
    }
}

impl Print for Refresh {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        if d.refreshes_by_call() && self.is_whole() && !self.concurrently {
            let method = match self.method {
                Some(Maintenance::Fast) => ", 'f'",
                Some(Maintenance::Complete) => ", 'c'",
                Some(Maintenance::Force) => ", '?'",
                _ => "",
            };
            return write!(f, "CALL DBMS_MVIEW.REFRESH({}{method})", d.show(&Value::text(self.view.as_str())));
        }
        let concurrently = if self.concurrently { "CONCURRENTLY " } else { "" };
        write!(f, "REFRESH MATERIALIZED VIEW {concurrently}{}", d.show(&self.view))?;
        if let (Dialect::StarRocks, Some(from), Some(to)) = (d.dialect, self.window.from, self.window.to) {
            write!(f, " PARTITION START ('{from}') END ('{to}')")?;
        } else {
            for (word, end) in [("FROM", self.window.from), ("TO", self.window.to)] {
                end.map_or(Ok(()), |end| write!(f, " {word} '{end}'"))?;
            }
        }
        if let Some(partition) = &self.partition {
            write!(f, " PARTITION ({})", d.show(partition))?;
        }
        clause(f, d, " WHERE ", self.filter.as_ref())?;
        match (d.dialect, self.method) {
            (Dialect::Doris, Some(Maintenance::Complete)) => f.write_str(" COMPLETE"),
            (Dialect::Doris, Some(Maintenance::Fast)) => f.write_str(" INCREMENTAL"),
            (Dialect::Doris, _) => f.write_str(" AUTO"),
            (Dialect::StarRocks, Some(Maintenance::Complete)) => f.write_str(" FORCE WITH SYNC MODE"),
            (Dialect::StarRocks, _) => f.write_str(" WITH SYNC MODE"),
            (_, Some(method)) => write!(f, " {method}"),
            (_, None) => Ok(()),
        }
    }
}

impl Print for SessionSetting {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self {
            Self::Rewrite(on) if d.dialect == Dialect::Hetu => {
                write!(f, "SET SESSION materialized_view_rewrite_enabled = {on}")
            }
            Self::Rewrite(on) => {
                write!(f, "SET query_rewrite_enabled = '{}'", if *on { "force" } else { "false" })
            }
            Self::StaleTolerated(on) => {
                write!(f, "SET query_rewrite_integrity = '{}'", if *on { "stale_tolerated" } else { "enforced" })
            }
            Self::RewriteTimeout(seconds) => {
                write!(f, "SET SESSION materialized_view_rewrite_timeout = {seconds}")
            }
            Self::RecycleBin(on) => {
                write!(f, "SET recyclebin = {}", if *on { "on" } else { "off" })
            }
            Self::PartialUpdate(on) => write!(f, "SET {PARTIAL_UPDATE} = {on}"),
            Self::PublicFirst => f.write_str("SET search_path = public"),
            Self::TimeZone(zone) => write!(f, "SET TIME ZONE {}", d.show(&Value::text(zone))),
            Self::OfProfile(name) => write!(f, "SET SETTING {}", d.show(name)),
            Self::Other { name, value } => write!(f, "SET {name} = {}", d.show(value)),
        }
    }
}

/// The privileges and their object.
impl Print for Grant {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        let privileges: Vec<String> = self.privileges.iter().map(ToString::to_string).collect();
        let object = self.object.as_ref().map_or_else(|| "*".into(), |object| d.print(object));
        write!(f, "{} ON {object}", privileges.join(", "))
    }
}
