//! DDL and refreshes inside a transaction, on an engine that can roll them back.
//!
//! The model has one schema for all connections. So it applies the transaction's work as if it had committed, keeps
//! what a rollback would restore, and follows no other connection until the transaction ends.

use std::sync::Arc;

use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Capability, Connection};

use super::transaction::{BeforeDdl, Transaction};
use crate::model::{Model, Table, edit_where};

impl Model {
    /// Does nothing where the model cannot follow, and the statement then goes unjudged.
    pub(crate) fn prepare_for_ddl(&mut self, connection: Connection) {
        let Some(transaction) = self.transaction(connection) else { return };
        // A simulated engine applies DDL at once, whatever its dialect.
        if self.profile.summary().has(Capability::Simulated)
            || self.profile.lacks(Construct::TransactionalDdl)
            || !transaction.can_take_ddl()
            || self.other_transactions(connection).next().is_some()
        {
            return;
        }
        let before = transaction.before_ddl.clone().unwrap_or_else(|| {
            let Self { tables, views, plain_views, types, unknown, .. } = self.clone();
            BeforeDdl { tables, views, plain_views, types, unknown }.into()
        });
        self.commit(connection);
        self.session(connection).transaction = Some(Transaction::after_ddl(before));
    }

    pub(crate) fn undo_ddl(&mut self, before: Arc<BeforeDdl>) {
        let BeforeDdl { tables, views, plain_views, types, unknown } = Arc::unwrap_or_clone(before);
        self.views = views;
        self.plain_views = plain_views;
        self.types = types;
        self.unknown = unknown;
        let numbered = std::mem::replace(&mut self.tables, tables);
        // No rollback gives an auto-increment number back.
        let has_moved =
            |then: &Table| numbered.get(&then.def.name).is_none_or(|now| now.next_number != then.next_number);
        edit_where(&mut self.tables, has_moved, |table| table.next_number = None);
    }
}
