//! One connection to Doris or StarRocks. A statement returns when its work is done, and a query says which views it used.

use mvcheck_sql::ast::{Build, Expr, Inspection, Maintenance, Query, SessionSetting, Statement, ViewDef};
use mvcheck_sql::{Dialect, ErrorKind, Name, Reply, Sql, SqlError, system};

use super::connection::{OlapContext, SqlConnection, texts};
use super::tasks::Tasks;
use super::{dependencies, errors, plan};
use crate::engines::remote::{ClientError, Request, ServerConnection};

fn rewrite_switch(on: bool) -> String {
    format!("SET enable_materialized_view_rewrite = {on}")
}

pub struct OlapSession<L> {
    pub connection: L,
    context: OlapContext,
    is_rewriting: bool,
}

impl<L: SqlConnection> OlapSession<L> {
    /// Both servers rewrite by default, and the model does not.
    pub fn open(mut connection: L, context: OlapContext) -> Result<Self, ClientError> {
        connection.query("SET time_zone = '+00:00'")?;
        connection.query(&rewrite_switch(false))?;
        Ok(Self { connection, context, is_rewriting: false })
    }

    fn attempt(&mut self, sql: &Sql) -> Result<Reply, ClientError> {
        let text = sql.text(self.context.dialect);
        match &sql.statement {
            Statement::Select(query)
                if query.first_select().outputs().map(Expr::as_inspection).eq([Some(&Inspection::Relationships)]) =>
            {
                let mut rows = self.connection.query(&text)?;
                dependencies::hide_other_databases(&mut rows, &mut self.connection, &self.context)?;
                return Ok(Reply::rows(rows));
            }
            Statement::Select(query) => return self.select(query, &text),
            Statement::CreateView(view) => self.create_view(view, &text)?,
            Statement::Refresh(refresh) if self.context.dialect == Dialect::Doris => {
                let mut tasks = Tasks::of(&refresh.view, &mut self.connection, &self.context);
                let earlier = tasks.ids()?;
                tasks.start(&text)?;
                tasks.await_new(&earlier)?.map_err(|why| SqlError::new(ErrorKind::Other, why))?;
            }
            // It permits stale answers, and neither server gives any by default.
            Statement::Set(SessionSetting::StaleTolerated(_)) => {}
            Statement::Set(SessionSetting::Rewrite(on)) => {
                self.connection.query(&text)?;
                self.is_rewriting = *on;
            }
            _ => return self.connection.query(&text).map(Reply::rows),
        }
        Ok(Reply::default())
    }

    /// Both servers fill a new view in the background. A failed statement must leave no trace, so a view that cannot be
    /// filled is dropped.
    fn create_view(&mut self, view: &ViewDef, text: &str) -> Result<(), ClientError> {
        let is_synchronous = view.maintenance == Some(Maintenance::Projection);
        let mut tasks = match is_synchronous {
            true => Tasks::of_rollups(&mut self.connection, &self.context),
            false => Tasks::of(&view.name, &mut self.connection, &self.context),
        };
        let earlier = if is_synchronous { tasks.ids()? } else { Vec::new() };
        tasks.start(text)?;
        // A deferred view has no task until it is refreshed.
        if view.build == Build::Deferred {
            return Ok(());
        }
        let Err(why) = tasks.await_new(&earlier)? else { return Ok(()) };
        if !is_synchronous {
            self.connection.query(&self.context.dialect.print(&Statement::DropView(view.name.clone())))?;
        }
        Err(SqlError::new(ErrorKind::Refused, why).into())
    }

    fn select(&mut self, query: &Query, text: &str) -> Result<Reply, ClientError> {
        let rows = self.connection.query(text)?;
        let views_used = if self.is_rewriting { self.views_used(query, text) } else { Vec::new() };
        Ok(Reply { views_used, ..Reply::rows(rows) })
    }

    /// If the plan is not available, the judge allows for any view.
    fn views_used(&mut self, query: &Query, text: &str) -> Vec<Name> {
        let rows = self.connection.query(&format!("EXPLAIN {text}")).unwrap_or_default();
        let plan = texts(rows).collect::<Vec<_>>().join("\n");
        let mut views = plan::views(&plan, self.context.dialect);
        views.retain(|view| !query.tables().contains(view));
        views
    }
}

impl<L: SqlConnection> ServerConnection for OlapSession<L> {
    fn id(&self) -> u32 {
        self.connection.id()
    }

    fn run(&mut self, request: &Request) -> Result<Reply, ClientError> {
        self.attempt(&request.sql).map_err(|cause| match cause {
            ClientError::Sql(error) if !self.context.database.is_empty() => {
                let message = error.message.replace(&self.context.database, system::DATABASE);
                SqlError { kind: errors::kind(&error), message, code: error.code }.into()
            }
            other => other,
        })
    }

    fn row_count(&self) -> Option<u64> {
        self.connection.affected_rows()
    }
}
