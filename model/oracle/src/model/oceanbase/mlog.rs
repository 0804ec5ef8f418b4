//! Materialized view logs, as OceanBase's manual describes them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::Vector;
use mvcheck_sql::ast::{ColumnDef, LogAction, LogDef, LogPurge, Schedule, TableDef};
use mvcheck_sql::oceanbase::{LOB_IN_ROW_BYTES_DEFAULT, LOG_PREFIX, NAME_CHARACTERS_MAX, logged_table};
use mvcheck_sql::{Connection, ErrorKind, Exotic, Name, Seconds, SqlError, Type, Value};

use super::gc::LogId;
use super::purge::Purge;
use super::schedule::Timer;
use crate::eval::CellRow;
use crate::halt::{Halt, Modelled, must_fail, unmodelled};
use crate::model::tables::table::{Change, RowId};
use crate::model::{AllowedErrors, CommitPoint, Model, Owner, Success};
use crate::rule::Rule;

#[derive(Clone)]
pub(crate) struct Log {
    pub id: LogId,
    pub created_at: CommitPoint,
    pub columns: BTreeMap<Name, LoggedSince>,
    /// Committed changes, oldest first. Purged ones stay until a read of the log has shown them gone.
    pub changes: Vector<(CommitPoint, Change)>,
    /// Every record up to this point is gone.
    pub purged_at_least: CommitPoint,
    /// Every record after this point is there.
    pub purged_at_most: CommitPoint,
    /// How far the last read showed it to be purged, if nothing that could purge it further has ended since.
    pub seen_purged_to: Option<CommitPoint>,
    pub purges: Vec<Purge>,
    pub purges_at_refresh: bool,
    pub timer: Option<Timer>,
    pub parallel: u32,
    pub lob_bytes_max: u32,
    /// When the log was last purged, and of how many records.
    pub last_purge: (Seconds, usize),
    /// The model cannot tell what the records are: the log is on a view, or DDL has changed the table under it.
    pub has_unknown_records: bool,
    /// Up to this point, a race has left the order of the commits unknown.
    pub unordered_until: CommitPoint,
    /// The rules that the next read will test: those that have affected the records since the last correct read.
    pub rules_for_next_read: Vec<Rule>,
}

/// Since when a column has been logged.
#[derive(Clone, Copy)]
pub(crate) struct LoggedSince {
    pub since: CommitPoint,
    /// The table's last change before that. A view from before it has certainly missed something.
    pub last_unlogged: CommitPoint,
}

/// One row of a log. It has all the table's columns, of which the log shows some.
#[derive(Clone, Debug)]
pub(crate) struct LogRecord {
    pub image: CellRow,
    pub dml_type: &'static str,
    pub old_new: &'static str,
    pub row: RowId,
    pub statement: u64,
}

impl Change {
    /// `mlog.insert`, `mlog.delete` and `mlog.update`.
    pub fn records(&self) -> impl Iterator<Item = LogRecord> {
        let dml_type = match (&self.old, &self.new) {
            (None, _) => "I",
            (_, None) => "D",
            _ => "U",
        };
        [(&self.old, "O"), (&self.new, "N")].into_iter().filter_map(move |(image, old_new)| {
            Some(LogRecord { image: image.clone()?, dml_type, old_new, row: self.row, statement: self.statement })
        })
    }
}

impl Log {
    pub fn changes_after(&self, point: CommitPoint) -> impl ExactSizeIterator<Item = &Change> {
        let order = |(committed, _): &(CommitPoint, Change)| committed.cmp(&point).then(Ordering::Less);
        let (Ok(first) | Err(first)) = self.changes.binary_search_by(order);
        (first..self.changes.len()).map(|index| &self.changes[index].1)
    }

    pub fn test_on_next_read(&mut self, rule: Rule) {
        if !self.rules_for_next_read.contains(&rule) {
            self.rules_for_next_read.push(rule);
        }
    }
}

impl Model {
    /// `mlog.base-kind`: what a log can be made on, as a table's definition.
    pub fn log_base(&self, name: &Name) -> Modelled<Arc<TableDef>> {
        if let Some(table) = self.tables.get(name) {
            Ok(table.def.clone())
        } else if let Some(view) = self.views.get(name) {
            let columns = view.fields.iter().map(|field| ColumnDef::new(field.name.clone(), field.ty)).collect();
            Ok(TableDef::new(name.clone(), columns, Vec::new()).into())
        } else if self.plain_views.contains_key(name)
            || logged_table(name).is_some_and(|it| self.oceanbase.logs.contains_key(&it))
        {
            Rule::MlogBaseKind.forbids(ErrorKind::Refused, format!("{name} is neither a table nor a materialized view"))
        } else {
            must_fail(ErrorKind::NoSuchObject, format!("no table {name}"))
        }
    }

    /// `mlog.one-per-table` and `mlog.replace`.
    pub fn create_log(&mut self, connection: Connection, def: &LogDef) -> Modelled<Success> {
        let base = self.log_base(&def.table)?;
        let replaced = self.oceanbase.logs.get(&def.table).cloned();
        if replaced.is_some() && !def.or_replace {
            return Rule::MlogOnePerTable.forbids(ErrorKind::AlreadyExists, format!("{} has a log", def.table));
        }
        check_loggable(&base, &def.columns)?;
        self.wait_for_writers(connection, &def.table)?;

        let mut log = self.new_log(&base, &def.columns);
        log.parallel = def.parallel.unwrap_or(1);
        match def.purge {
            Some(LogPurge::Immediate) => log.purges_at_refresh = true,
            Some(LogPurge::Scheduled(schedule)) => self.schedule_purge(&mut log, schedule),
            None => {}
        }
        if let Some(old) = &replaced {
            self.collector_mut().metadata.drop_log(old.id);
            for (name, logged) in &mut log.columns {
                if let Some(earlier) = old.columns.get(name) {
                    *logged = *earlier;
                }
            }
            log.purged_at_least = old.purged_at_least;
            log.purged_at_most = old.purged_at_most;
            log.created_at = old.created_at;
            log.changes = old.changes.clone();
            log.has_unknown_records = old.has_unknown_records;
        }
        self.oceanbase.logs.insert(def.table.clone(), log.into());
        self.mark_refreshes_conflicted(&def.table);
        let success = Success::required_by(if replaced.is_some() { Rule::MlogReplace } else { Rule::MlogBaseKind });
        // Listing a key column is an error in some builds.
        let lists_key = def.columns.iter().any(|column| base.primary_key.contains(column));
        Ok(if lists_key || self.views.contains_key(&def.table) {
            success.allowing(AllowedErrors::Any)
        } else {
            success
        })
    }

    /// A log always has the key and the partition column.
    fn new_log(&mut self, base: &TableDef, listed: &[Name]) -> Log {
        let logged = self.logged_from_now(&base.name);
        let implied = base.primary_key.iter().chain(base.partitioning.as_ref().map(|it| &it.column));
        Log {
            id: self.collector_mut().metadata.create_log(&base.name),
            created_at: logged.since,
            columns: implied.chain(listed).map(|name| (name.clone(), logged)).collect(),
            changes: Vector::new(),
            purged_at_least: logged.since,
            purged_at_most: logged.since,
            seen_purged_to: None,
            purges: Vec::new(),
            purges_at_refresh: false,
            timer: None,
            parallel: 1,
            lob_bytes_max: LOB_IN_ROW_BYTES_DEFAULT,
            last_purge: (self.now, 0),
            has_unknown_records: !self.tables.contains_key(&base.name),
            unordered_until: 0,
            rules_for_next_read: Vec::new(),
        }
    }

    fn logged_from_now(&mut self, table: &Name) -> LoggedSince {
        LoggedSince {
            since: self.next_point(),
            last_unlogged: self.tables.get(table).map_or(0, |table| table.changed_at),
        }
    }

    /// `mlog.auto`: makes or widens the table's log so that it has these columns.
    pub fn provide_log(&mut self, table: &Name, columns: &[Name]) -> Modelled<()> {
        let base = self.log_base(table)?;
        let log = self.oceanbase.logs.get(table).cloned();
        if base.row_binlog().is_some()
            || log.as_ref().is_some_and(|log| columns.iter().all(|column| log.columns.contains_key(column)))
        {
            return Ok(());
        }
        check_loggable(&base, columns)?;
        if self.sessions.values().flat_map(|it| &it.transaction).any(|open| open.changes_to(table).next().is_some()) {
            return unmodelled("a log is made automatically under an open writer");
        }
        let mut log = log.map_or_else(|| self.new_log(&base, columns), Arc::unwrap_or_clone);
        let logged = self.logged_from_now(table);
        for column in columns.iter() {
            log.columns.entry(column.clone()).or_insert(logged);
        }
        self.oceanbase.logs.insert(table.clone(), log.into());
        self.emit(Rule::MlogAuto);
        Ok(())
    }

    fn schedule_purge(&mut self, log: &mut Log, schedule: Schedule) {
        self.collector_mut().metadata.add_job(log.id);
        log.timer = Some(Timer::new(schedule, self.now));
        log.purges_at_refresh = false;
        log.purges.retain(|purge| matches!(purge.owner, Owner::Connection(_)));
        if !self.simulated {
            log.purges.push(Purge { owner: Owner::Clock, watermark: 0 });
        }
    }

    fn log_of(&self, table: &Name) -> Modelled<Log> {
        match self.oceanbase.logs.get(table) {
            Some(log) => Ok(Log::clone(log)),
            None => must_fail(ErrorKind::NoSuchObject, format!("{table} has no log")),
        }
    }

    /// `mlog.alter`.
    pub fn alter_log(&mut self, table: &Name, actions: &[LogAction]) -> Modelled<Success> {
        let mut log = self.log_of(table)?;
        for action in actions {
            match *action {
                LogAction::Parallel(0) => return unmodelled("a parallelism of 0"),
                LogAction::Parallel(degree) => log.parallel = degree,
                LogAction::Purge(Some(schedule)) => self.schedule_purge(&mut log, schedule),
                LogAction::Purge(None) => {}
                LogAction::LobInRowThreshold(bytes) => log.lob_bytes_max = bytes,
            }
        }
        self.oceanbase.logs.insert(table.clone(), log.into());
        Ok(Success::required_by(Rule::MlogAlter))
    }

    /// `mlog.drop-order`. The metadata row and the purge job stay, for the GC task.
    pub fn drop_log(&mut self, connection: Connection, table: &Name) -> Modelled<Success> {
        let log = self.log_of(table)?;
        self.wait_for_writers(connection, table)?;
        self.oceanbase.logs.remove(table);
        self.collector_mut().metadata.drop_log(log.id);
        self.mark_refreshes_conflicted(table);
        Ok(Success::required_by(Rule::MlogDropOrder))
    }

    /// `mlog.ddl-waits`.
    fn wait_for_writers(&self, connection: Connection, table: &Name) -> Modelled<()> {
        if self.has_other_writer(connection, table) {
            return Rule::MlogDdlWaits.forbids(ErrorKind::Conflict, format!("a transaction has written {table}"));
        }
        Ok(())
    }

    /// `mlog.lob-in-row` and `mlog.disk-full`, for changes that the connection's transaction has just made.
    pub fn check_log_accepts(&self, connection: Connection, table: &Name, changes: &[Change]) -> Modelled<Success> {
        let (Some(log), Some(base)) = (self.oceanbase.logs.get(table), self.tables.get(table)) else {
            return Ok(Success::PLAIN);
        };
        let columns = base.def.columns.iter().enumerate();
        for (index, column) in columns.filter(|(_, it)| it.ty.is_lob() && log.columns.contains_key(&it.name)) {
            let bytes = |row: &CellRow| match &row[index].value {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
            let too_long = |row: &CellRow| bytes(row) > log.lob_bytes_max as usize;
            if changes.iter().flat_map(|change| &change.new).any(too_long) {
                return Rule::MlogLobInRow
                    .forbids(ErrorKind::Refused, format!("{} does not fit in its row", column.name));
            }
            if changes.iter().flat_map(|change| &change.old).any(too_long) {
                return Ok(Success::PLAIN.allowing_refusal());
            }
        }
        let Some(room) = self.oceanbase.disk_log_records.filter(|_| !changes.is_empty()) else {
            return Ok(Success::PLAIN);
        };
        let overflows = |purged: CommitPoint| {
            let own = self.transaction(connection).into_iter().flat_map(|own| own.changes_to(table));
            log.changes_after(purged).chain(own).flat_map(Change::records).count() > room as usize
        };
        if !log.has_unknown_records && overflows(log.purged_at_most) {
            return Err(Halt::MustFail(Rule::MlogDiskFull, SqlError::new(ErrorKind::DiskFull, "the disk is full")));
        }
        let may_overflow = log.has_unknown_records || overflows(log.purged_at_least);
        Ok(Success::PLAIN.allowing(if may_overflow {
            AllowedErrors::Only(ErrorKind::DiskFull)
        } else {
            AllowedErrors::None
        }))
    }

    /// `mlog.transactional`: a change enters the log when it commits, which is now.
    pub fn append_to_log(&mut self, table: &Name, change: &Change) {
        let Some(log) = self.oceanbase.logs.get_mut(table).map(Arc::make_mut) else { return };
        debug_assert!(log.changes.last().is_none_or(|(last, _)| *last <= self.point), "changes are oldest first");
        log.changes.push_back((self.point, change.clone()));
    }

    /// The log stays with a table that DDL has changed or renamed, and the model no longer knows its records.
    pub fn invalidate_log(&mut self, table: &Name, new_name: &Name) {
        let Some(mut log) = self.oceanbase.logs.remove(table) else { return };
        Arc::make_mut(&mut log).has_unknown_records = true;
        self.collector_mut().metadata.rename(log.id, new_name);
        self.oceanbase.logs.insert(new_name.clone(), log);
    }

    /// A write that failed or was rolled back lets the next read of the log test `mlog.transactional`.
    pub fn mark_undone_write(&mut self, table: &Name) {
        if let Some(log) = self.oceanbase.logs.get_mut(table) {
            Arc::make_mut(log).test_on_next_read(Rule::MlogTransactional);
        }
    }
}

/// `mlog.name-length` and `mlog.column-types`.
fn check_loggable(base: &TableDef, listed: &[Name]) -> Modelled<()> {
    if LOG_PREFIX.len() + base.name.as_str().chars().count() > NAME_CHARACTERS_MAX {
        return Rule::MlogNameLength.forbids(ErrorKind::Invalid, format!("{} is too long a name", base.name));
    }
    for name in listed.iter().chain(&base.primary_key) {
        let Some(column) = base.column_index(name).map(|index| &base.columns[index]) else {
            return must_fail(ErrorKind::NoSuchObject, format!("no column {name}"));
        };
        let exotic =
            matches!(column.ty, Type::Exotic(Exotic::Json | Exotic::Xml | Exotic::Geometry | Exotic::UserDefined(_)));
        if exotic || column.generated.is_some() {
            return Rule::MlogColumnTypes.forbids(ErrorKind::Refused, format!("{name} cannot be logged"));
        }
    }
    Ok(())
}
