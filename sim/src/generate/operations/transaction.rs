//! Transactions and savepoints.

use std::collections::BTreeSet;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Capability, Connection, Isolation, Name};

use crate::generate::Generator;

#[derive(Default)]
pub(crate) struct GeneratedTransaction {
    pub written: BTreeSet<Name>,
    savepoints: usize,
}

impl Generator<'_> {
    pub(crate) fn begin(&mut self) {
        let writers: &[u8] = match (self.can(Capability::Connections), self.isolation()) {
            (false, _) => &[0],
            (true, Isolation::SingleWriter) => &[1],
            (true, _) => &[1, 2],
        };
        let is_free = |it: &Connection| !self.transactions.contains_key(it) && !self.waiting.contains(it);
        let Some(connection) = writers.iter().copied().map(Connection).find(is_free) else {
            return;
        };
        if self.emit(connection, Statement::Begin) {
            self.transactions.insert(connection, GeneratedTransaction::default());
            let write = self.any_write(connection);
            self.emit(connection, write);
        }
    }

    /// SAVEPOINT, ROLLBACK TO, or the end of the transaction.
    pub(crate) fn continue_transaction(&mut self) {
        let open: Vec<Connection> = self.transactions.keys().copied().filter(|it| !self.waiting.contains(it)).collect();
        let Some(connection) = self.choices.pick(open) else { return };
        let savepoint = |number: usize| format!("sp{number}").into();
        let mut savepoints = self.transactions[&connection].savepoints;
        if savepoints > 0 && self.choices.percent(50) {
            savepoints = self.choices.between(1, savepoints);
            self.emit(connection, Statement::RollbackTo(savepoint(savepoints)));
        } else if self.sometimes(Construct::Savepoint, 40) {
            savepoints += 1;
            self.emit(connection, Statement::Savepoint(savepoint(savepoints)));
            let write = self.any_write(connection);
            self.emit(connection, write);
        } else {
            return self.end_transaction(connection);
        }
        self.transactions.entry(connection).and_modify(|open| open.savepoints = savepoints);
    }

    pub(crate) fn end_transaction(&mut self, connection: Connection) {
        self.transactions.remove(&connection);
        let is_ended = if self.sometimes(Construct::Rollback, 35) {
            self.emit(connection, Statement::Rollback)
        } else if self.sometimes(Construct::LostReply, 20) {
            self.emit(connection, Action::LoseReply(Statement::Commit.into()))
        } else {
            false
        };
        if !is_ended {
            self.emit(connection, Statement::Commit);
        }
    }

    pub(crate) fn end_transactions(&mut self) {
        while let Some(connection) = self.transactions.keys().next().copied() {
            self.end_transaction(connection);
        }
    }

    /// DDL and refreshes must not run inside a transaction, nor wait for the lock of a single writer.
    pub(crate) fn end_blocking_transactions(&mut self) {
        if self.isolation() == Isolation::SingleWriter || !self.can(Capability::Connections) {
            self.end_transactions();
        }
    }
}
