//! One connection to Doris or StarRocks. A statement returns when its work is done, and a query says which views it used.

use std::time::Duration;

use mvcheck_sql::ast::{Hint, Query, SessionSetting, Statement};
use mvcheck_sql::{Dialect, ErrorKind, Name, Reply, Sql, SqlError, system};

use super::tasks::Tasks;
use super::{Line, errors, plan, texts};
use crate::engines::remote::{Failure, Request, Session};

const POLL_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Context {
    pub dialect: Dialect,
    /// The scratch database. Empty for a connection that manages it from outside.
    pub database: String,
    pub poll_pause: Duration,
    pub polls_max: u128,
}

impl Context {
    pub fn new(dialect: Dialect, database: Option<String>, deadline: Duration) -> Self {
        // Polling outlasts the deadline, so that a task which never ends is reported as a hang.
        let polls_max = 2 + 2 * deadline.as_millis() / POLL_PAUSE.as_millis();
        Self { dialect, database: database.unwrap_or_default(), poll_pause: POLL_PAUSE, polls_max }
    }
}

fn rewrite_switch(on: bool) -> String {
    format!("SET enable_materialized_view_rewrite = {on}")
}

/// The text to send. These servers have one switch for rewrite, and no clause or hint for it.
pub fn spelt(sql: &Sql, dialect: Dialect) -> String {
    let mut statement = sql.statement.clone();
    match &mut statement {
        Statement::Set(SessionSetting::Rewrite(on)) => return rewrite_switch(*on),
        Statement::CreateView(view) => view.rewrite = false,
        Statement::Select(query) => {
            query.walk_mut(&mut |inner| inner.as_select_mut().into_iter().for_each(|select| select.hint = None))
        }
        _ => {}
    }
    if statement == sql.statement { sql.text(dialect).into_owned() } else { dialect.print(&statement) }
}

pub struct OlapSession<L> {
    pub line: L,
    context: Context,
    is_rewriting: bool,
}

impl<L: Line> OlapSession<L> {
    /// Both servers rewrite by default, and the model does not.
    pub fn open(mut line: L, context: Context) -> Result<Self, Failure> {
        line.query("SET time_zone = '+00:00'")?;
        line.query(&rewrite_switch(false))?;
        Ok(Self { line, context, is_rewriting: false })
    }

    fn attempt(&mut self, sql: &Sql) -> Result<Reply, Failure> {
        let text = sql.text(self.context.dialect);
        match &sql.statement {
            Statement::Select(query) => return self.select(query, &text),
            Statement::CreateView(view) => self.create_view(&view.name, &text)?,
            Statement::Refresh(refresh) if self.context.dialect == Dialect::Doris => {
                let mut tasks = Tasks::of(&refresh.view, &mut self.line, &self.context);
                let earlier = tasks.ids()?;
                tasks.start(&text)?;
                tasks.await_new(&earlier)?.map_err(|why| SqlError::new(ErrorKind::Other, why))?;
            }
            // It permits stale answers, and neither server gives any by default.
            Statement::Set(SessionSetting::StaleTolerated(_)) => {}
            Statement::Set(SessionSetting::Rewrite(on)) => {
                self.line.query(&text)?;
                self.is_rewriting = *on;
            }
            _ => return self.line.query(&text).map(Reply::rows),
        }
        Ok(Reply::default())
    }

    /// Both servers fill a new view in the background. A failure is to leave no trace, so one that cannot be filled goes.
    fn create_view(&mut self, view: &Name, text: &str) -> Result<(), Failure> {
        let mut tasks = Tasks::of(view, &mut self.line, &self.context);
        tasks.start(text)?;
        let Err(why) = tasks.await_new(&[])? else { return Ok(()) };
        self.line.query(&self.context.dialect.print(&Statement::DropView(view.clone())))?;
        Err(SqlError::new(ErrorKind::Refused, why).into())
    }

    /// A hint is carried out by moving the switch for the one query.
    fn select(&mut self, query: &Query, text: &str) -> Result<Reply, Failure> {
        let hint = query.first_select().hint.as_ref();
        let rewrites = hint.map_or(self.is_rewriting, |hint| *hint != Hint::NoRewrite);
        let is_switched = rewrites != self.is_rewriting;
        if is_switched {
            self.line.query(&rewrite_switch(rewrites))?;
        }
        let reply = self.line.query(text).map(|rows| Reply {
            views_used: if rewrites { self.views_used(query, text) } else { Vec::new() },
            ..Reply::rows(rows)
        });
        if is_switched {
            self.line.query(&rewrite_switch(self.is_rewriting))?;
        }
        reply
    }

    /// Where the plan cannot be had, the judge allows for any view.
    fn views_used(&mut self, query: &Query, text: &str) -> Vec<Name> {
        let rows = self.line.query(&format!("EXPLAIN {text}")).unwrap_or_default();
        let plan = texts(rows).collect::<Vec<_>>().join("\n");
        let mut views = plan::views(&plan, self.context.dialect);
        views.retain(|view| !query.tables().contains(view));
        views
    }
}

impl<L: Line> Session for OlapSession<L> {
    fn id(&self) -> u32 {
        self.line.id()
    }

    fn run(&mut self, request: &Request) -> Result<Reply, Failure> {
        self.attempt(&request.sql).map_err(|failure| match failure {
            Failure::Sql(error) if !self.context.database.is_empty() => {
                let message = error.message.replace(&self.context.database, system::DATABASE);
                SqlError { kind: errors::kind(&error), message, code: error.code }.into()
            }
            other => other,
        })
    }
}
