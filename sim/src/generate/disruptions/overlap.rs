//! Statements that are sent and awaited later, so that other steps overlap them.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Action, Activity, Capability, Connection};

use crate::generate::Generator;

/// The connections for statements that are sent and awaited later.
pub(crate) const SENDERS: [Connection; 2] = [Connection(3), Connection(4)];

impl Generator<'_> {
    pub(crate) fn any_job_statement(&mut self) -> Option<(Statement, Activity)> {
        match self.any_logged_table().filter(|_| self.choices.percent(25)) {
            Some(table) => Some((Statement::PurgeLog(self.tables[table].name.clone()), Activity::Purge)),
            None => self.any_view().and_then(|view| self.any_refresh(view)).map(|refresh| (refresh, Activity::Refresh)),
        }
    }

    /// Starts a commit, a refresh or a purge, and does not wait for it.
    pub(crate) fn send_any(&mut self) {
        let Some(free) = self.free_sender() else { return };
        let open: Vec<Connection> = self.transactions.keys().copied().filter(|it| !self.waiting.contains(it)).collect();
        let (connection, statement, activity) = match (self.choices.below(10), self.choices.pick(open)) {
            (0 | 1, Some(open)) if self.can(Capability::Simulated) => (open, Statement::Commit, Activity::Commit),
            (0..=2, _) if self.can(Capability::Simulated) => (free, self.any_write(free), Activity::Commit),
            _ => match self.any_job_statement() {
                Some((statement, activity)) => (free, statement, activity),
                None => return,
            },
        };
        self.send(connection, statement, activity);
    }

    pub(crate) fn start_refresh(&mut self, view: usize) {
        if let (Some(free), Some(refresh)) = (self.free_sender(), self.any_refresh(view)) {
            self.send(free, refresh, Activity::Refresh);
        }
    }

    pub(crate) fn free_sender(&self) -> Option<Connection> {
        SENDERS.into_iter().find(|sender| !self.waiting.contains(sender))
    }

    fn send(&mut self, connection: Connection, statement: Statement, activity: Activity) {
        debug_assert!(!self.waiting.contains(&connection), "a connection runs one statement at a time");
        let until = self.any_failpoint(activity);
        if self.emit(connection, Action::Send { sql: statement.into(), until }) {
            self.waiting.insert(connection);
        }
    }

    pub(crate) fn await_any(&mut self) {
        let Some(connection) = self.choices.pick(self.waiting.clone()) else { return };
        self.finish(connection);
        if let Some(view) = self.any_view().filter(|_| self.choices.percent(50)) {
            self.read_view(view);
        }
    }

    fn finish(&mut self, connection: Connection) {
        self.emit(connection, Action::Await { until: None });
        self.waiting.remove(&connection);
        self.transactions.remove(&connection);
    }

    /// Ends everything that is open or waiting.
    pub(crate) fn finish_pending(&mut self) {
        for connection in self.waiting.clone() {
            self.finish(connection);
        }
        self.end_transactions();
    }
}
