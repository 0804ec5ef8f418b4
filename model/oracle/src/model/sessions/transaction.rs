//! Transactions: each is a list of row changes that no one else sees until it commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::{OrdMap, Vector};
use mvcheck_sql::ast::{Query, Statement, TypeDefs};
use mvcheck_sql::profile::Variants;
use mvcheck_sql::{Connection, ErrorKind, Isolation, Name, Savepoints, Sql};

use crate::coverage::CoveragePoint;
use crate::halt::{Modelled, must_fail, unmodelled};
use crate::model::tables::table::{Change, Table};
use crate::model::unknown::Unknown;
use crate::model::{AllowedErrors, CommitPoint, Model, Success, Version, View};
use crate::rule::Rule;

#[derive(Clone, Default)]
pub(crate) struct Transaction {
    pub changes: Vector<(Name, Change)>,
    /// What its tables came to at its last write to each, so that a long transaction is not applied again and again.
    applied: BTreeMap<Name, Applied>,
    /// Each with the number of changes before it.
    savepoints: Savepoints<usize>,
    /// The tables that it has tried to write. An engine may hold locks even for a write that changed nothing.
    pub touched: BTreeSet<Name>,
    /// The committed tables at its first statement, unless the engine reads committed.
    snapshot: Option<OrdMap<Name, Table>>,
    /// Every version that each view may have held since the snapshot. Refresh need not be transactional, so any of
    /// them may be what it reads.
    pub views_since_snapshot: BTreeMap<Name, Vec<Arc<Version>>>,
    /// The views that were created or refreshed while it had changes to their tables.
    pub missed_by: BTreeMap<Name, CoveragePoint>,
    aborted: bool,
    /// When it began, if that was at another isolation level than the profile's own.
    other_level_since: Option<CommitPoint>,
    /// `None` until it has run DDL or a refresh.
    pub(crate) before_ddl: Option<Arc<BeforeDdl>>,
}

/// A table after this many of the transaction's changes. It holds while nothing is committed.
#[derive(Clone)]
struct Applied {
    table: Arc<Table>,
    changes: usize,
    point: CommitPoint,
}

/// The committed objects before a transaction's first DDL.
#[derive(Clone)]
pub(crate) struct BeforeDdl {
    pub tables: OrdMap<Name, Table>,
    pub views: OrdMap<Name, Arc<View>>,
    pub plain_views: BTreeMap<Name, Arc<Query>>,
    pub types: Arc<TypeDefs>,
    pub unknown: Unknown,
}

impl Transaction {
    /// Returns those that it takes back.
    fn keep_changes(&mut self, count: usize) -> Vector<(Name, Change)> {
        self.applied.retain(|_, applied| applied.changes <= count);
        self.changes.split_off(count)
    }

    pub(crate) fn after_ddl(before: Arc<BeforeDdl>) -> Self {
        Self { before_ddl: Some(before), ..Self::default() }
    }

    /// ROLLBACK TO would have to undo some of the DDL, and keep the rest.
    pub(crate) fn can_take_ddl(&self) -> bool {
        self.savepoints.last().is_none() && !self.aborted
    }

    pub fn changes_to<'a>(&'a self, table: &'a Name) -> impl Iterator<Item = &'a Change> {
        self.changes.iter().filter(move |(name, _)| name == table).map(|(_, change)| change)
    }
}

impl Model {
    pub fn transaction(&self, connection: Connection) -> Option<&Transaction> {
        self.sessions.get(&connection)?.transaction.as_ref()
    }

    pub fn other_transactions(&self, connection: Connection) -> impl Iterator<Item = &Transaction> {
        let others = self.sessions.iter().filter(move |(other, _)| **other != connection);
        others.filter_map(|(_, session)| session.transaction.as_ref())
    }

    /// Whether another transaction has uncommitted changes to the table.
    pub(crate) fn has_other_writer(&self, connection: Connection, table: &Name) -> bool {
        self.other_transactions(connection).any(|other| other.changes_to(table).next().is_some())
    }

    /// Whether the engine may find a lock that blocks a statement about these tables.
    pub fn may_conflict(&self, connection: Connection, tables: &[Name]) -> bool {
        let locks_all = self.isolation == Isolation::SingleWriter;
        let locks = |other: &Transaction| locks_all || tables.iter().any(|table| other.touched.contains(table));
        let snapshot = self.transaction(connection).and_then(|own| own.snapshot.as_ref());
        let is_behind =
            |(name, then): (&Name, &Table)| self.tables.get(name).is_none_or(|now| now.changed_at != then.changed_at);
        self.other_transactions(connection).any(locks) || snapshot.is_some_and(|tables| tables.iter().any(is_behind))
    }

    /// The table as the connection sees it; as committed, for no connection.
    pub fn visible_table(&self, reader: Option<Connection>, name: &Name) -> Option<Table> {
        let Some(transaction) = reader.and_then(|reader| self.transaction(reader)) else {
            return self.tables.get(name).cloned();
        };
        let committed = transaction.snapshot.as_ref().unwrap_or(&self.tables).get(name)?;
        let is_current = |it: &&Applied| it.point == self.point && Arc::ptr_eq(&it.table.def, &committed.def);
        let (mut table, applied) = match transaction.applied.get(name).filter(is_current) {
            Some(applied) => (committed.with_rows_of(&applied.table), applied.changes),
            None => (committed.clone(), 0),
        };
        let keeps_former = applied < transaction.changes.len() && self.has_floats();
        for (_, change) in transaction.changes.skip(applied).iter().filter(|(changed, _)| changed == name) {
            table.apply(change);
            table.former_rows.extend(change.old.clone().filter(|_| keeps_former).map(|old| (self.point + 1, old)));
        }
        Some(table)
    }

    /// `table` is what [`Self::visible_table`] has just given.
    pub(crate) fn remember_visible(&mut self, connection: Connection, table: &Table) {
        let point = self.point;
        if let Some(transaction) = self.session(connection).transaction.as_mut().filter(|it| !it.changes.is_empty()) {
            let applied = Applied { table: table.clone().into(), changes: transaction.changes.len(), point };
            transaction.applied.insert(table.def.name.clone(), applied);
        }
    }

    fn has_floats(&self) -> bool {
        self.tables.values().flat_map(|table| &table.def.columns).any(|column| column.ty.is_float())
    }

    /// Whether the connection's next statement that reads data fixes what its transaction sees.
    pub fn awaits_snapshot(&self, connection: Connection) -> bool {
        self.isolation != Isolation::ReadCommitted
            && self.transaction(connection).is_some_and(|it| it.snapshot.is_none())
    }

    /// What a statement does whether or not it goes on to succeed.
    pub fn before_statement(&mut self, connection: Connection, statement: &Statement) {
        if self.meaning.commits_implicitly && (statement.is_administrative() || *statement == Statement::Begin) {
            self.commit(connection);
        } else if statement.is_administrative() {
            self.prepare_for_ddl(connection);
        }
        let takes_snapshot = reads_data(statement) && self.awaits_snapshot(connection);
        let Some(transaction) = self.sessions.get_mut(&connection).and_then(|it| it.transaction.as_mut()) else {
            return;
        };
        transaction.touched.extend(statement.written_table().cloned());
        if takes_snapshot {
            transaction.snapshot = Some(self.tables.clone());
        }
    }

    pub(crate) fn follow_snapshots(&mut self) {
        let transactions = self.sessions.values_mut().flat_map(|session| &mut session.transaction);
        for transaction in transactions.filter(|it| it.snapshot.is_some()) {
            for (name, view) in self.views.iter().filter(|(_, view)| !view.is_live()) {
                let seen = transaction.views_since_snapshot.entry(name.clone()).or_default();
                seen.retain(|version| version.point >= view.created_at);
                for version in view.possible() {
                    if !seen.iter().any(|other| Arc::ptr_eq(other, version)) {
                        seen.push(version.clone());
                    }
                }
            }
        }
    }

    /// The committed table with the connection's own changes, if its snapshot shows an older one.
    /// Keys are enforced against this.
    pub(crate) fn table_past_snapshot(&self, connection: Connection, name: &Name) -> Option<Table> {
        let transaction = self.transaction(connection)?;
        let then = transaction.snapshot.as_ref()?.get(name)?;
        let mut table = self.tables.get(name).filter(|now| now.changed_at != then.changed_at)?.clone();
        for change in transaction.changes_to(name) {
            table.apply(change);
        }
        Some(table)
    }

    /// What a failed statement leaves behind.
    pub fn after_failure(&mut self, connection: Connection, statement: &Statement) {
        let aborts = self.meaning.error_aborts_transaction;
        if *statement == Statement::Commit {
            self.roll_back(connection);
        } else if let Some(transaction) = &mut self.session(connection).transaction {
            if aborts {
                // The work since the last savepoint is undone at once, and its locks are released.
                transaction.aborted = true;
                transaction.keep_changes(transaction.savepoints.last().unwrap_or(0));
            }
            self.emit(CoveragePoint::StatementFailedInTransaction);
        }
        self.lose_numbers(statement);
        if let Some(table) = statement.written_table() {
            self.mark_undone_write(table);
        }
    }

    pub(crate) fn check_transaction_allows(&self, connection: Connection, statement: &Statement) -> Modelled<()> {
        if self.other_transactions(connection).any(|other| other.before_ddl.is_some()) {
            return unmodelled("another connection has DDL that it has not committed");
        }
        let Some(transaction) = self.transaction(connection) else { return Ok(()) };
        if transaction.aborted
            && !matches!(statement, Statement::Commit | Statement::Rollback | Statement::RollbackTo(_))
        {
            return must_fail(ErrorKind::Other, "the transaction is aborted");
        }
        if statement.is_administrative() && !(transaction.before_ddl.is_some() && transaction.can_take_ddl()) {
            return unmodelled("DDL or a refresh is part of a transaction");
        }
        if reads_data(statement) && transaction.other_level_since.is_some_and(|began| began != self.point) {
            return unmodelled("a transaction at another isolation level may not see what others have committed");
        }
        Ok(())
    }

    /// Returns whether it began one.
    pub fn begin_unless_open(&mut self, connection: Connection) -> bool {
        let transaction = &mut self.session(connection).transaction;
        let begins = transaction.is_none();
        transaction.get_or_insert_default();
        begins
    }

    pub(crate) fn control_transaction(&mut self, connection: Connection, sql: &Sql) -> Modelled<Success> {
        let statement = &sql.statement;
        let meaning = self.meaning;
        let Some(transaction) = &mut self.session(connection).transaction else {
            return match statement {
                Statement::Begin => {
                    let level = sql.variants.get(Variants::BEGIN).filter(|number| *number != "1");
                    let other_level_since = level.map(|_| self.point);
                    self.session(connection).transaction =
                        Some(Transaction { other_level_since, ..Transaction::default() });
                    Ok(Success::PLAIN)
                }
                Statement::Savepoint(_) if meaning.savepoint_begins_transaction => {
                    unmodelled("SAVEPOINT begins a transaction")
                }
                // Engines differ on whether these are errors, and none of them does anything.
                _ => Ok(Success::PLAIN.allowing(AllowedErrors::Any)),
            };
        };
        let missing = |name: &Name| must_fail(ErrorKind::NoSuchObject, format!("no savepoint {name}"));
        match statement {
            Statement::Begin => return Ok(Success::PLAIN.allowing(AllowedErrors::Any)),
            Statement::Commit if !transaction.aborted => self.commit(connection),
            Statement::Savepoint(name) => transaction.savepoints.set(name, transaction.changes.len(), meaning),
            Statement::Release(name) => {
                if transaction.savepoints.release(name).is_none() {
                    return missing(name);
                }
            }
            Statement::RollbackTo(name) => {
                let Some(changes) = transaction.savepoints.roll_back_to(name) else { return missing(name) };
                transaction.aborted = false;
                for (table, _) in transaction.keep_changes(changes) {
                    self.mark_undone_write(&table);
                }
                self.emit(CoveragePoint::RollbackToSavepoint);
            }
            _ => self.roll_back(connection),
        }
        Ok(Success::PLAIN)
    }

    pub fn roll_back(&mut self, connection: Connection) {
        let transaction = self.sessions.get_mut(&connection).and_then(|session| session.transaction.take());
        let Some(transaction) = transaction else { return };
        if let Some(before) = transaction.before_ddl {
            self.undo_ddl(before);
        }
        for table in &transaction.touched {
            self.mark_undone_write(table);
        }
    }

    pub fn commit(&mut self, connection: Connection) {
        let transaction = self.sessions.get_mut(&connection).and_then(|session| session.transaction.take());
        let Some(transaction) = transaction.filter(|transaction| !transaction.changes.is_empty()) else {
            return;
        };
        let point = self.next_point();
        let keeps_former = transaction.changes.iter().any(|(_, change)| change.old.is_some()) && self.has_floats();
        for (name, change) in &transaction.changes {
            if let Some(table) = self.tables.get_mut(name) {
                table.apply(change);
                table.changed_at = point;
                if keeps_former && let Some(old) = &change.old {
                    table.former_rows.push_back((point, old.clone()));
                }
            }
            self.append_to_log(name, change);
            self.follow_insert(name, change);
        }
        self.append_to_binlogs(&transaction.changes);
        for (name, coverage_point) in &transaction.missed_by {
            if let Some(view) = self.views.get_mut(name) {
                Arc::make_mut(view).rules_for_next_refresh.insert(Rule::RefreshLateCommit);
                self.emit(*coverage_point);
            }
        }
    }
}

fn reads_data(statement: &Statement) -> bool {
    statement.query().is_some() || statement.written_table().is_some()
}
