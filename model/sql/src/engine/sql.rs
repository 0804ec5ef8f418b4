//! A statement, as an engine is given it.

use std::borrow::Cow;

use crate::ast::{SessionSetting, Statement};
use crate::dialect::Dialect;
use crate::error::{ErrorKind, SqlError};
use crate::name::Name;
use crate::parse::{ParseError, ReadStatement, parse_statement};
use crate::profile::Variants;

/// A statement, with the text that it came from if a user wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sql {
    #[doc(hidden)]
    pub statement: Statement,
    /// Real engines are sent this byte for byte, unless it is portable.
    #[doc(hidden)]
    pub user_text: Option<String>,
    /// The text is in mvcheck's own SQL, as a suite's or a repro's is, and the profile puts it in the engine's.
    #[doc(hidden)]
    pub is_portable: bool,
    /// The databases that qualify any name in the statement.
    #[doc(hidden)]
    pub databases: Vec<Name>,
    #[doc(hidden)]
    pub variants: Variants,
    /// `IF EXISTS` or `IF NOT EXISTS`: the statement does nothing where it would fail for that reason.
    #[doc(hidden)]
    pub is_conditional: bool,
    /// The statements that the engine's profile has for it. Empty if it goes as it is.
    #[doc(hidden)]
    pub spelt: Vec<String>,
}

/// A statement on a materialized view, in parts. Each is SQL text, quoted as the dialect needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ViewStatement {
    /// `CREATE MATERIALIZED VIEW name … AS query`. A column list has become the query's aliases.
    #[non_exhaustive]
    Create { name: String, query: String },
    /// A refresh of the view or of one partition, however the dialect spells it.
    #[non_exhaustive]
    Refresh { name: String },
    /// `DROP MATERIALIZED VIEW name`.
    #[non_exhaustive]
    Drop { name: String },
}

/// Reads one statement, and keeps its text.
pub fn parse(text: &str, dialect: Dialect) -> Result<Sql, ParseError> {
    let (variants, text) = Variants::strip(text);
    let ReadStatement { statement, databases, is_conditional } = parse_statement(text, dialect)?;
    let user_text = text.trim().trim_end_matches(';').trim_end();
    let is_portable = variants != Variants::default() || asks_for_template(&statement, text);
    Ok(Sql {
        user_text: Some(user_text.to_owned()),
        is_portable,
        databases,
        variants,
        is_conditional,
        ..statement.into()
    })
}

/// Whether the statement is in words that only mvcheck has.
fn asks_for_template(statement: &Statement, text: &str) -> bool {
    match statement {
        Statement::Housekeeping(_) | Statement::Set(SessionSetting::OfProfile(_)) => true,
        Statement::CreateView(view) => view.maintenance.is_some_and(|it| !it.is_on_demand()),
        Statement::Refresh(refresh) => !refresh.window.is_whole() && !text.contains("refresh_continuous_aggregate"),
        _ => false,
    }
}

impl Sql {
    /// A statement that mvcheck cannot read, and can only pass on.
    pub fn opaque(text: impl Into<String>) -> Self {
        Self { user_text: Some(text.into()), ..Statement::Opaque.into() }
    }

    /// A statement that is the profile's own, and stands for none of the scenario's.
    #[doc(hidden)]
    pub fn of_profile(text: String) -> Self {
        Self { spelt: vec![text], ..Statement::Opaque.into() }
    }

    /// The user's text, if the engine is to be sent just that.
    #[doc(hidden)]
    pub fn verbatim(&self) -> Option<&str> {
        self.user_text.as_deref().filter(|_| !self.is_portable)
    }

    #[doc(hidden)]
    pub fn portable(self) -> Self {
        Self { is_portable: true, ..self }
    }

    /// The statement, parsed if mvcheck can read it.
    #[doc(hidden)]
    pub fn from_text(text: &str, dialect: Dialect) -> Self {
        parse(text, dialect).unwrap_or_else(|_| Self::opaque(text))
    }

    /// Takes the text for mvcheck's own SQL. If mvcheck would print it in just this way, it is not user-written at all.
    #[doc(hidden)]
    pub fn forget_printed_text(&mut self, dialect: Dialect) {
        self.user_text.take_if(|text| self.statement != Statement::Opaque && *text == dialect.print(&self.statement));
        self.is_portable = self.user_text.is_some();
    }

    /// Whether `IF EXISTS` or `IF NOT EXISTS` makes this failure no failure.
    #[doc(hidden)]
    pub fn is_excused(&self, error: &SqlError) -> bool {
        let is_drop =
            matches!(self.statement, Statement::DropTable(_) | Statement::DropView(_) | Statement::DropPlainView(_));
        self.is_conditional && error.kind == if is_drop { ErrorKind::NoSuchObject } else { ErrorKind::AlreadyExists }
    }

    /// What to send to an engine of this dialect.
    pub fn text(&self, dialect: Dialect) -> Cow<'_, str> {
        match (self.spelt.as_slice(), &self.user_text) {
            ([_, ..], _) => self.spelt.join(";\n").into(),
            (_, Some(text)) => text.into(),
            (_, None) => dialect.print(&self.statement).into(),
        }
    }

    /// The text that [`parse`] reads back as this statement.
    pub(crate) fn script_text(&self, dialect: Dialect) -> String {
        format!("{}{}", self.variants, self.text(dialect))
    }

    /// The parts of a statement that creates, refreshes or drops a materialized view. `None` for any other statement,
    /// for user-written SQL that mvcheck cannot parse, and for one that the engine's profile has spelt.
    ///
    /// The parts are printed from the parsed statement, and not cut from the user's text. The name has no database
    /// qualifier.
    pub fn view_statement(&self, dialect: Dialect) -> Option<ViewStatement> {
        match &self.statement {
            _ if !self.spelt.is_empty() => None,
            Statement::CreateView(view) => {
                Some(ViewStatement::Create { name: dialect.print(&view.name), query: dialect.print(&view.query) })
            }
            Statement::Refresh(refresh) => Some(ViewStatement::Refresh { name: dialect.print(&refresh.view) }),
            Statement::DropView(name) => Some(ViewStatement::Drop { name: dialect.print(name) }),
            _ => None,
        }
    }
}

#[doc(hidden)]
impl From<Statement> for Sql {
    fn from(statement: Statement) -> Self {
        Self {
            statement,
            user_text: None,
            is_portable: false,
            databases: Vec::new(),
            variants: Variants::default(),
            is_conditional: false,
            spelt: Vec::new(),
        }
    }
}
