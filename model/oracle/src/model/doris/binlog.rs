//! Doris's row binlog: every committed change to a table, for `BINLOG(…)` and `@incr` to show in their two ways.

use imbl::Vector;
use itertools::Itertools;
use mvcheck_sql::ast::{
    Access, BinlogOp, BinlogRead, IncrementMode, IncrementOp, IncrementRead, KeyModel, RowBinlog, Spelling,
    TSO_COUNTER_BITS, TableDef, TableRef,
};
use mvcheck_sql::{Catalog, Connection, ErrorKind, Field, Name, SqlError, Value};

use super::tablets::{tablet_of, tablets};
use crate::coverage::CoveragePoint;
use crate::eval::{Cell, CellRow};
use crate::halt::{Halt, Modelled, must_fail, unmodelled};
use crate::model::tables::table::{BinlogEntry, Position, partition_filter};
use crate::model::{Change, Model, Table};
use crate::rule::Rule;

const NOT_ENABLED_CODE: u16 = 1105;

/// A table's binlog, as a reader finds it.
pub(crate) struct Binlog {
    pub table: Table,
    pub options: RowBinlog,
    /// The model's TSOs are the engine's.
    is_simulated: bool,
    is_seen: bool,
}

impl Change {
    /// `binlog.ops`. Without before-images, nothing looks for the row that an upsert replaces.
    pub fn operation(&self, binlog: RowBinlog) -> BinlogOp {
        match (&self.old, &self.new) {
            (_, None) => BinlogOp::Delete,
            (None, _) => BinlogOp::Insert,
            _ if self.is_blind && !binlog.before_images => BinlogOp::Insert,
            _ => BinlogOp::Update,
        }
    }

    fn image(&self) -> Option<&CellRow> {
        self.new.as_ref().or(self.old.as_ref())
    }
}

/// Whether the table has a binlog from which a view can be refreshed.
pub fn serves_refresh(def: &TableDef) -> bool {
    let has_old_rows = |it: RowBinlog| it.before_images || def.key_model() != Some(&KeyModel::Unique);
    def.row_binlog().is_some_and(has_old_rows)
}

impl Model {
    /// `binlog.order` and `binlog.unfolded`: a commit's changes all go in, under one TSO that is above the last.
    pub fn append_to_binlogs(&mut self, changes: &Vector<(Name, Change)>) {
        let by_clock = (i128::from(self.now) * 1000) << TSO_COUNTER_BITS;
        let tso = by_clock.max(self.doris.last_tso + 1);
        let mut logged = Vec::new();
        for (name, change) in changes {
            let table = self.tables.get_mut(name).filter(|it| it.def.row_binlog().is_some());
            let Some(table) = table else { continue };
            let position = Position { tso, lsn: change.statement.into() };
            table.binlog.push_back(BinlogEntry { change: change.clone(), position, seen: None });
            logged.push(change.row);
        }
        if logged.is_empty() {
            return;
        }
        if tso >> TSO_COUNTER_BITS > by_clock >> TSO_COUNTER_BITS {
            self.emit(CoveragePoint::TsoAheadOfClock);
        }
        if !logged.iter().all_unique() {
            self.emit(CoveragePoint::RowChangedTwiceInCommit);
        }
        self.doris.last_tso = tso;
    }

    /// `binlog.enabled`, `binlog.arguments` and `binlog.columns`: the columns of a read, or why it fails.
    pub fn binlog_fields(&self, named: &TableRef) -> Modelled<Vec<Field>> {
        let name = &named.name;
        if self.fields(named).is_none() && self.plain_view(name).is_none() {
            return Rule::BinlogArguments.forbids(ErrorKind::NoSuchObject, format!("no table {name}"));
        }
        let def = self.tables.get(name).map(|table| &table.def);
        let Some((def, options)) = def.and_then(|def| Some((def, def.row_binlog()?))) else {
            let spelling = match &named.access {
                Some(Access::Binlog(read)) => read.spelling,
                _ => Spelling::default(),
            };
            let error = SqlError::new(ErrorKind::Refused, spelling.not_enabled(name));
            return Err(Halt::MustFail(Rule::BinlogEnabled, error.with_code(NOT_ENABLED_CODE)));
        };
        if let Err(unknown) = partition_filter(def, named) {
            return Err(Halt::MustFail(Rule::BinlogArguments, unknown.into_error()));
        }
        match &named.access {
            Some(Access::Binlog(read)) => {
                match read.tablets.iter().find(|id| self.simulated && !tablets(def).contains(id)) {
                    Some(unknown) => {
                        Rule::BinlogArguments.forbids(ErrorKind::NoSuchObject, format!("no tablet {unknown}"))
                    }
                    None if self.simulated || read.tablets.is_empty() => Ok(read.fields(def, options)),
                    None => unmodelled("a real server's tablets are its own"),
                }
            }
            Some(Access::Increments(read)) if read.mode == IncrementMode::MinDelta && !serves_refresh(def) => {
                Rule::BinlogIncr.forbids(ErrorKind::Refused, format!("{} needs before-images", read.mode))
            }
            Some(Access::Increments(read)) if read.mode == IncrementMode::Detail && !serves_refresh(def) => {
                unmodelled("what DETAIL gives without before-images is not documented")
            }
            _ => Ok(IncrementRead::fields(def, options)),
        }
    }

    /// The committed records only: a transaction does not see its own.
    pub fn binlog(&self, reader: Connection, named: &TableRef) -> Modelled<Binlog> {
        let table = self.visible_table(Some(reader), &named.name);
        let Some((options, table)) = table.and_then(|it| Some((it.def.row_binlog()?, it))) else {
            return must_fail(ErrorKind::NoSuchObject, format!("{} has no binlog", named.name));
        };
        let is_seen = table.binlog.iter().all(|entry| entry.seen.is_some());
        Ok(Binlog { table, options, is_simulated: self.simulated, is_seen })
    }
}

impl Binlog {
    /// Whether the TSOs in [`Self::rows`] are the engine's own, and not just in the same order.
    pub fn knows_tsos(&self) -> bool {
        self.is_seen || self.is_simulated
    }

    /// The same of the LSNs.
    pub fn knows_lsns(&self) -> bool {
        self.is_seen
    }

    pub fn rows(&self, named: &TableRef) -> Modelled<Vec<CellRow>> {
        match &named.access {
            Some(Access::Binlog(read)) => self.records(named, read),
            Some(Access::Increments(read)) => self.increments(read, 0),
            _ => unmodelled("the reference is not to a binlog"),
        }
    }

    fn position(&self, entry: &BinlogEntry) -> Position {
        entry.seen.filter(|_| self.is_seen).unwrap_or(entry.position)
    }

    fn own_cells(&self, operation: i128, entry: &BinlogEntry) -> [Cell; 3] {
        let Position { tso, lsn } = self.position(entry);
        [operation, tso, lsn].map(|number| Value::Int(number).into())
    }

    /// `binlog.arguments`.
    fn records(&self, named: &TableRef, read: &BinlogRead) -> Modelled<Vec<CellRow>> {
        let def = &self.table.def;
        let in_partitions = partition_filter(def, named)?;
        let in_tablets = |row: &CellRow| read.tablets.is_empty() || read.tablets.contains(&tablet_of(def, row));
        let is_selected =
            |entry: &&BinlogEntry| entry.change.image().is_some_and(|row| in_partitions(row) && in_tablets(row));
        Ok(self.table.binlog.iter().filter(is_selected).map(|entry| self.record(entry)).collect())
    }

    /// `binlog.columns` and `binlog.before-image`.
    pub fn record(&self, entry: &BinlogEntry) -> CellRow {
        let def = &self.table.def;
        let Change { old, new, .. } = &entry.change;
        let is_key = |index: usize| def.model_key().contains(&def.columns[index].name);
        let value = |index: usize| match (new, old) {
            (Some(new), _) => new[index].clone(),
            (_, Some(old)) if self.options.before_images || is_key(index) => old[index].clone(),
            _ if def.columns[index].default.is_some() && !self.is_simulated => Cell::any(Value::Null),
            _ => Cell::NULL,
        };
        let before = (0..def.columns.len())
            .filter(|index| self.options.before_images && !is_key(*index))
            .map(|index| old.as_ref().map_or(Cell::NULL, |old| old[index].clone()));
        let own = self.own_cells(entry.change.operation(self.options) as i128, entry);
        (0..def.columns.len()).map(value).chain(own).chain(before).collect()
    }

    /// `binlog.incr`, over the records from this offset on.
    pub(super) fn increments(&self, read: &IncrementRead, offset: usize) -> Modelled<Vec<CellRow>> {
        if read.start.or(read.end).is_some() && !self.knows_tsos() {
            return unmodelled("the times of a real server's commits are not known");
        }
        let [start, end] =
            [read.start, read.end].map(|moment| moment.map(|it| i128::from(it.and_utc().timestamp_micros())));
        let window = self.table.binlog.iter().skip(offset).filter(|entry| {
            let micros = (self.position(entry).tso >> TSO_COUNTER_BITS) * 1000;
            start.is_none_or(|start| start <= micros) && end.is_none_or(|end| micros < end)
        });
        let is_insert = |entry: &&BinlogEntry| entry.change.operation(self.options) == BinlogOp::Insert;
        Ok(match read.mode {
            IncrementMode::AppendOnly => window.filter(is_insert).flat_map(|entry| self.delta(None, entry)).collect(),
            IncrementMode::MinDelta if self.table.def.key_model() == Some(&KeyModel::Unique) => {
                let key = |entry: &&BinlogEntry| entry.change.image().map(|it| self.table.unique_values(it));
                let by_key = window.sorted_by_key(key).chunk_by(key);
                let net = by_key.into_iter().filter_map(|(_, mut entries)| {
                    let first = entries.next()?;
                    let old = &first.change.old;
                    let last = entries.last().unwrap_or(first);
                    (*old != last.change.new).then(|| self.delta(old.as_ref(), last))
                });
                net.flatten().collect()
            }
            _ => window.flat_map(|entry| self.delta(entry.change.old.as_ref(), entry)).collect(),
        })
    }

    /// The rows that lead from `old` to what the entry left.
    fn delta(&self, old: Option<&CellRow>, entry: &BinlogEntry) -> Vec<CellRow> {
        let images = match (old, entry.change.new.as_ref()) {
            (None, None) => vec![],
            (None, Some(new)) => vec![(IncrementOp::Append, new)],
            (Some(old), None) => vec![(IncrementOp::Delete, old)],
            (Some(old), Some(new)) => vec![(IncrementOp::Before, old), (IncrementOp::After, new)],
        };
        let row = |(operation, image): (IncrementOp, &CellRow)| {
            image.iter().cloned().chain(self.own_cells(operation as i128, entry)).collect()
        };
        images.into_iter().map(row).collect()
    }
}
