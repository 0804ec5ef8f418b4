//! One connection to OceanBase, and the queries that find each refresh's method and each query's views.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use mvcheck_sql::ast::{Hint, Maintenance, Query, SessionSetting, Statement};
use mvcheck_sql::{Dialect, Name, Reply, SqlError, Value, system};

use super::{automatic_logs, errors};
use crate::engines::mysql::{Login, MysqlConnection, code};
use crate::engines::remote::{ClientError, Request, ServerConnection};

/// A write fails at once on a lock; mvcheck's deadline comes before the server's; and the rest are the model's
/// defaults, whatever this server's are.
const SETTINGS: &str = "SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, autocommit = 1, ob_trx_lock_timeout = 0, \
                        ob_query_timeout = 3600000000, time_zone = '+00:00', \
                        recyclebin = off, transaction_isolation = 'READ-COMMITTED', \
                        query_rewrite_enabled = 'false', query_rewrite_integrity = 'enforced'";
/// A small refresh is twenty times as fast without parallel workers. The variable came in 4.3.5 BP1.
const SERIAL_REFRESH: &str = "SET mview_refresh_dop = 1";
/// A foreign key's check waits for a locked parent until the statement's own time is up, whatever the lock timeout.
const SHORT_TIMEOUT: &str = "SET ob_query_timeout = 3000000";
const USUAL_TIMEOUT: &str = "SET ob_query_timeout = 3600000000";
const UNKNOWN_VARIABLE: u16 = 1193;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct OceanBaseContext {
    /// The scratch database, or `None` for a connection that manages it from outside.
    pub database: Option<String>,
    /// How long to go on trying after a transient error.
    pub retry_time: Duration,
    /// Whether creating a view may make logs.
    pub may_make_logs: bool,
    /// Whether any connection of the scenario has declared one.
    pub has_foreign_keys: Arc<AtomicBool>,
}

pub struct OceanBaseSession {
    pub connection: MysqlConnection,
    context: OceanBaseContext,
    maybe_rewriting: bool,
    row_count: Option<u64>,
}

impl OceanBaseSession {
    pub fn connect(login: Login, context: OceanBaseContext) -> Result<Self, ClientError> {
        let mut connection = MysqlConnection::connect(login.with_database(context.database.clone()))?;
        connection.query(SETTINGS)?;
        match connection.query(SERIAL_REFRESH) {
            Err(ClientError::Sql(error)) if code(&error) == Some(UNKNOWN_VARIABLE) => {}
            result => drop(result?),
        }
        Ok(Self { connection, context, maybe_rewriting: false, row_count: None })
    }

    fn attempt(&mut self, request: &Request) -> Result<Reply, ClientError> {
        let statement = &request.sql.statement;
        self.row_count = None;
        if let Statement::Verify { view, query } = statement {
            return Ok(Reply::rows(vec![vec![self.can_answer(view, query)?.into()]]));
        }
        let text = request.sql.text(Dialect::OceanBase);
        if self.context.may_make_logs && matches!(statement, Statement::CreateView(_)) {
            return automatic_logs::create_view(&mut self.connection, &text);
        }
        let may_wait = request.contended
            && statement.written_table().is_some()
            && self.context.has_foreign_keys.load(Ordering::Relaxed);
        may_wait.then(|| self.connection.query(SHORT_TIMEOUT)).transpose()?;
        let rows = self.connection.query(&text);
        self.row_count = Some(self.connection.affected_rows());
        may_wait.then(|| self.connection.query(USUAL_TIMEOUT)).transpose()?;
        let mut reply = Reply::rows(rows?);
        match statement {
            Statement::Refresh(_) => reply.refreshed_by = self.last_refresh_method(),
            Statement::Select(query) if self.may_rewrite(query) => {
                reply.views_used = self.views_in_plan(&text).unwrap_or_default();
            }
            Statement::Set(SessionSetting::Rewrite(on)) => self.maybe_rewriting = *on,
            Statement::Opaque => self.maybe_rewriting |= text.to_lowercase().contains("query_rewrite_enabled"),
            _ => {}
        }
        Ok(reply)
    }

    /// The trace id ties the answer to this connection's last statement, whatever else refreshes meanwhile.
    fn last_refresh_method(&mut self) -> Option<Maintenance> {
        let query = "SELECT last_refresh_type FROM oceanbase.__all_mview WHERE last_refresh_trace_id = last_trace_id()";
        match self.connection.query(query).ok()?.concat()[..] {
            [Value::Int(0)] => Some(Maintenance::Complete),
            [Value::Int(1)] => Some(Maintenance::Fast),
            _ => None,
        }
    }

    fn may_rewrite(&self, query: &Query) -> bool {
        let hinted = |query: &&Query| matches!(query.first_select().hint, Some(Hint::Rewrite(_)));
        self.maybe_rewriting || query.all_queries().iter().any(hinted)
    }

    fn views_in_plan(&mut self, query: &str) -> Result<Vec<Name>, ClientError> {
        Ok(rewritten_to(&self.connection.texts(&format!("EXPLAIN OUTLINE {query}"))?))
    }

    /// Whether the optimizer uses the view when it is told to, however stale the view is.
    fn can_answer(&mut self, view: &Name, query: &Query) -> Result<bool, ClientError> {
        let mut query = query.clone();
        query.first_select_mut().hint = Some(Hint::Rewrite(Some(view.clone())));
        let integrity = self.connection.texts("SELECT @@query_rewrite_integrity")?.concat();
        self.connection.query("SET query_rewrite_integrity = 'stale_tolerated'")?;
        let views = self.views_in_plan(&Dialect::OceanBase.print(&Statement::Select(query)));
        self.connection.query(&format!("SET query_rewrite_integrity = '{integrity}'"))?;
        Ok(views?.contains(view))
    }

    /// Calls the scratch database by the model's name for it, so that no outcome differs from run to run.
    fn normalize_names(&self, text: &str) -> Option<String> {
        let database = self.context.database.as_deref()?;
        text.contains(database).then(|| text.replace(database, system::DATABASE))
    }
}

impl ServerConnection for OceanBaseSession {
    fn id(&self) -> u32 {
        self.connection.id()
    }

    fn run(&mut self, request: &Request) -> Result<Reply, ClientError> {
        let start = Instant::now();
        let mut reply = loop {
            match self.attempt(request) {
                Err(ClientError::Sql(error)) => {
                    let transient = errors::is_transient(&error, request);
                    if !transient || start.elapsed() >= self.context.retry_time {
                        let kind = errors::kind(&error, &request.sql.statement);
                        let message = self.normalize_names(&error.message).unwrap_or(error.message);
                        return Err(SqlError { kind, message, code: error.code }.into());
                    }
                    thread::sleep(RETRY_PAUSE);
                }
                result => break result?,
            }
        };
        for value in reply.rows.iter_mut().flatten() {
            if let Some(text) = value.as_text().and_then(|text| self.normalize_names(text)) {
                *value = Value::text(text);
            }
        }
        Ok(reply)
    }

    fn row_count(&self) -> Option<u64> {
        self.row_count
    }
}

/// The views that a plan's outline names in lines such as `MV_REWRITE(@"SEL$1" "db"."v")`. The plan's operators are not
/// enough: they also name a view that the query reads in its own right.
fn rewritten_to(plan: &[String]) -> Vec<Name> {
    let outline = plan.iter().flat_map(|text| text.lines()).skip_while(|line| !line.contains("BEGIN_OUTLINE_DATA"));
    let view = |line: &str| Some(line.trim().strip_prefix("MV_REWRITE(")?.rsplit('"').nth(1)?.into());
    let mut views: Vec<Name> = outline.filter_map(view).collect();
    views.sort();
    views.dedup();
    views
}
