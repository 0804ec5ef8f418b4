//! Which view each name stands for. Where DDL is transactional, a rollback gives a name its earlier meaning back.

use std::collections::BTreeMap;

use mvcheck_sql::{Connection, Meaning, Name, Savepoints};

#[derive(Clone, Debug)]
pub(super) struct Binding {
    /// Among the tracked views.
    pub index: usize,
    /// As it is to be written in a query.
    pub qualified_name: String,
    /// DDL may have given the text of the view's query another meaning than the view has kept.
    pub is_query_outdated: bool,
}

#[derive(Clone, Default)]
struct NameChanges {
    /// What each name stood for before the transaction changed it, oldest first.
    undo: Vec<(Name, Option<Binding>)>,
    /// Each with the length of `undo` at that moment.
    savepoints: Savepoints<usize>,
    is_aborted: bool,
}

#[derive(Clone, Default)]
pub(super) struct Names {
    bindings: BTreeMap<Name, Binding>,
    transactions: BTreeMap<Connection, NameChanges>,
}

impl Names {
    pub fn get(&self, name: &Name) -> Option<&Binding> {
        self.bindings.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Binding)> {
        self.bindings.iter()
    }

    /// Returns what the name stood for.
    pub fn set(&mut self, connection: Connection, name: &Name, binding: Option<Binding>) -> Option<Binding> {
        let old = self.replace(name, binding);
        if let Some(transaction) = self.transactions.get_mut(&connection) {
            transaction.undo.push((name.clone(), old.clone()));
        }
        old
    }

    fn replace(&mut self, name: &Name, binding: Option<Binding>) -> Option<Binding> {
        match binding {
            Some(binding) => self.bindings.insert(name.clone(), binding),
            None => self.bindings.remove(name),
        }
    }

    pub fn is_in_transaction(&self, connection: Connection) -> bool {
        self.transactions.contains_key(&connection)
    }

    pub fn has_transactions(&self) -> bool {
        !self.transactions.is_empty()
    }

    pub fn begin(&mut self, connection: Connection) {
        self.transactions.entry(connection).or_default();
    }

    pub fn savepoint(&mut self, connection: Connection, name: &Name, meaning: Meaning) {
        if let Some(transaction) = self.transactions.get_mut(&connection) {
            transaction.savepoints.set(name, transaction.undo.len(), meaning);
        }
    }

    pub fn release(&mut self, connection: Connection, savepoint: &Name) {
        if let Some(transaction) = self.transactions.get_mut(&connection) {
            transaction.savepoints.release(savepoint);
        }
    }

    /// From now on, a COMMIT rolls back.
    pub fn abort(&mut self, connection: Connection) {
        self.transactions.entry(connection).and_modify(|transaction| transaction.is_aborted = true);
    }

    /// Returns whether the transaction's work was kept.
    pub fn commit(&mut self, connection: Connection) -> bool {
        let is_aborted = self.transactions.get(&connection).is_some_and(|it| it.is_aborted);
        if is_aborted {
            self.undo_to(connection, 0);
        }
        self.transactions.remove(&connection);
        !is_aborted
    }

    pub fn roll_back(&mut self, connection: Connection) {
        self.undo_to(connection, 0);
        self.transactions.remove(&connection);
    }

    pub fn roll_back_all(&mut self) {
        while let Some(&connection) = self.transactions.keys().next() {
            self.roll_back(connection);
        }
    }

    pub fn roll_back_to(&mut self, connection: Connection, savepoint: &Name) {
        let Some(transaction) = self.transactions.get_mut(&connection) else { return };
        if let Some(length) = transaction.savepoints.roll_back_to(savepoint) {
            transaction.is_aborted = false;
            self.undo_to(connection, length);
        }
    }

    fn undo_to(&mut self, connection: Connection, length: usize) {
        let undone = self.transactions.get_mut(&connection).map(|it| it.undo.split_off(length)).unwrap_or_default();
        for (name, binding) in undone.into_iter().rev() {
            self.replace(&name, binding);
        }
    }
}
