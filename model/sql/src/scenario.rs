//! A scenario is plain data: what happens, on which connection, in what order.

use std::borrow::Cow;

use crate::ast::Statement;
use crate::control::{Control, Point};
use crate::dialect::Dialect;
use crate::engine::Connection;
use crate::name::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scenario {
    /// Scripts record it as `CALL mvcheck.dialect('turso')`, before the first step.
    pub dialect: Dialect,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub connection: Connection,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Runs a statement to its end.
    Execute(Sql),
    /// `send('statement'[, 'point'])`: starts a statement and goes on to the next step while it waits.
    Send {
        sql: Sql,
        until: Option<Point>,
    },
    /// `await(['point'])`: lets the sent statement go on. If it has already ended, this gives that outcome again.
    Await {
        until: Option<Point>,
    },
    /// `lose_reply('statement')`: runs a statement, throws its reply away and closes the connection.
    /// The driver does this; the engine sees an ordinary statement and a disconnect.
    LoseReply(Sql),
    Control(Control),
}

/// A statement, with the text that it came from if a person wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sql {
    #[doc(hidden)]
    pub statement: Statement,
    /// Real engines are sent this as it stands.
    #[doc(hidden)]
    pub user_text: Option<String>,
    /// The databases that qualify any name in the statement.
    #[doc(hidden)]
    pub databases: Vec<Name>,
}

impl Sql {
    /// A statement that mvcheck cannot read, and can only pass on.
    pub fn opaque(text: impl Into<String>) -> Self {
        Self { statement: Statement::Opaque, user_text: Some(text.into()), databases: Vec::new() }
    }

    /// The statement, parsed if mvcheck can read it.
    #[doc(hidden)]
    pub fn from_text(text: &str, dialect: Dialect) -> Self {
        crate::parse(text, dialect).unwrap_or_else(|_| Self::opaque(text))
    }

    /// Text that mvcheck would print in just this way does not count as typed.
    #[doc(hidden)]
    pub fn forget_printed_text(&mut self, dialect: Dialect) {
        self.user_text.take_if(|typed| self.statement != Statement::Opaque && *typed == dialect.print(&self.statement));
    }

    /// What to send to an engine of this dialect.
    pub fn text(&self, dialect: Dialect) -> Cow<'_, str> {
        self.user_text.as_deref().map_or_else(|| dialect.print(&self.statement).into(), Cow::from)
    }
}

impl From<Statement> for Sql {
    fn from(statement: Statement) -> Self {
        Self { statement, user_text: None, databases: Vec::new() }
    }
}

impl From<Statement> for Action {
    fn from(statement: Statement) -> Self {
        Self::Execute(statement.into())
    }
}

impl From<Control> for Action {
    fn from(control: Control) -> Self {
        Self::Control(control)
    }
}

impl Action {
    pub fn sql(&self) -> Option<&Sql> {
        match self {
            Self::Execute(sql) | Self::Send { sql, .. } | Self::LoseReply(sql) => Some(sql),
            Self::Await { .. } | Self::Control(_) => None,
        }
    }
}

impl Step {
    pub fn new(connection: Connection, action: impl Into<Action>) -> Self {
        Self { connection, action: action.into() }
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.action.sql().map(|sql| &sql.statement)
    }

    /// The statement, for changing. Any typed text is dropped, since it would no longer match.
    pub fn statement_mut(&mut self) -> Option<&mut Statement> {
        match &mut self.action {
            Action::Execute(sql) | Action::Send { sql, .. } | Action::LoseReply(sql)
                if sql.statement != Statement::Opaque =>
            {
                sql.user_text = None;
                Some(&mut sql.statement)
            }
            _ => None,
        }
    }
}
