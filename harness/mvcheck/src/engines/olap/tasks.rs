//! Waiting for the background task that fills a view.

use std::thread;

use mvcheck_sql::{Dialect, Name, Row, Value};

use super::connection::{OlapContext, SqlConnection};
use crate::engines::remote::ClientError;

/// The tasks of one view.
pub struct Tasks<'a, L> {
    connection: &'a mut L,
    context: &'a OlapContext,
    /// Gives a row for each task, with its id first.
    query: String,
    /// The column that has its state. The next has its error.
    state: usize,
}

impl<'a, L: SqlConnection> Tasks<'a, L> {
    pub fn of(view: &Name, connection: &'a mut L, context: &'a OlapContext) -> Self {
        let [database, view] = [&context.database, view.as_str()].map(|name| context.dialect.print(&Value::text(name)));
        let query = match context.dialect {
            Dialect::Doris => format!(
                "SELECT TaskId, Status, ErrorMsg FROM tasks('type' = 'mv') \
                 WHERE MvDatabaseName = {database} AND MvName = {view}"
            ),
            _ => format!(
                "SELECT TASK_ID, LAST_REFRESH_STATE, LAST_REFRESH_ERROR_MESSAGE \
                 FROM information_schema.materialized_views \
                 WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {view}"
            ),
        };
        Self { connection, context, query, state: 1 }
    }

    /// The jobs that build the database's rollups and synchronous views.
    pub fn of_rollups(connection: &'a mut L, context: &'a OlapContext) -> Self {
        Self { connection, context, query: "SHOW ALTER TABLE ROLLUP".into(), state: 8 }
    }

    pub fn ids(&mut self) -> Result<Vec<Value>, ClientError> {
        Ok(self.connection.query(&self.query)?.into_iter().filter_map(|row| row.into_iter().next()).collect())
    }

    /// Sends the statement that starts a task.
    pub fn start(&mut self, text: &str) -> Result<(), ClientError> {
        self.connection.query(text).map(drop)
    }

    /// Waits until there is a task beside the `earlier` ones, and every such task has ended.
    /// The inner error says why none of them succeeded.
    pub fn await_new(&mut self, earlier: &[Value]) -> Result<Result<(), String>, ClientError> {
        let state = self.state;
        let text = |row: &Row, at: usize| row.get(at).and_then(Value::as_text).unwrap_or_default().to_owned();
        // Before its first run, StarRocks gives a task's state as the text `null`.
        let has_ended = |row: &Row| !["", "null", "PENDING", "WAITING_TXN", "RUNNING"].contains(&&*text(row, state));
        // It skips a task that has nothing to do, and merges one into another that does the same.
        let has_succeeded = |row: &Row| ["SUCCESS", "FINISHED", "SKIPPED", "MERGED"].contains(&&*text(row, state));
        for _ in 0..self.context.polls_max {
            // The task goes on whatever this query does, so an error here says nothing of the outcome.
            let mut tasks = (self.connection.query(&self.query))
                .map_err(|cause| ClientError::Lost(format!("the view's task cannot be followed: {cause}")))?;
            tasks.retain(|row| row.first().is_some_and(|id| !earlier.contains(id)));
            match tasks.last().filter(|_| tasks.iter().all(has_ended)) {
                Some(_) if tasks.iter().any(has_succeeded) => return Ok(Ok(())),
                Some(row) => {
                    return Ok(Err(format!("the task ended as {}: {}", text(row, state), text(row, state + 1))));
                }
                None => thread::sleep(self.context.poll_pause),
            }
        }
        Err(ClientError::Lost("the view's task did not end".into()))
    }
}
