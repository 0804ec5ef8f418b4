//! A user's own statements. The engine is sent them byte for byte, unless they move a view to another engine.

use super::Speller;
use crate::ast::{SessionSetting, Statement};
use crate::engine::Sql;
use crate::header::WrittenView;
use crate::print::Words;
use crate::profile::Keys;
use crate::tokens::{find, starts_with_any};

impl Speller {
    /// The user's statement as the model may take it. Where the profile has other words for what mvcheck reads in it,
    /// these words mean something else to this engine, and so the statement counts as unread.
    pub fn as_meant(&self, sql: &Sql) -> Sql {
        let Some(text) = sql.verbatim().filter(|_| self.profile.is_spelt()) else { return sql.clone() };
        let statement = &sql.statement;
        let has_unkept_keys = matches!(statement, Statement::CreateTable(table) if table.keys().next().is_some())
            && self.profile.tables.keys == Keys::None;
        let has_other_words = self.words != Words::default()
            && *statement != Statement::Opaque
            && self.printer().print(statement) != self.dialect.print(statement);
        if has_unkept_keys || has_other_words { Sql::opaque(text) } else { sql.clone() }
    }

    /// Whether it makes a view in a form that is the engine's own, where the profile's templates make another. Which
    /// kind of view that is, and so what it should hold, cannot be told.
    pub fn is_of_unknown_kind(&self, sql: &Sql) -> bool {
        let text = sql.text(self.dialect);
        sql.statement == Statement::Opaque
            && self.profile.is_spelt()
            && self.profile.views.values().any(|kind| kind.create.is_some())
            && WrittenView::of(&text, self.dialect).is_some_and(|view| !view.options.is_empty())
    }

    /// Whether it is in the dialect's words for something that the profile makes, refreshes or reads in others.
    pub(super) fn is_moved(&self, sql: &Sql) -> bool {
        let text = sql.text(self.dialect);
        match &sql.statement {
            Statement::CreateView(_) => !self.is_in_words_of_template(&text),
            Statement::Opaque => WrittenView::of(&text, self.dialect).is_some_and(|view| view.options.is_empty()),
            Statement::Refresh(it) if it.filter.is_some() || text.contains("refresh_continuous_aggregate") => false,
            Statement::Refresh(_) | Statement::DropView(_) => true,
            Statement::Set(SessionSetting::Rewrite(_) | SessionSetting::StaleTolerated(_)) => {
                text.to_ascii_lowercase().contains("query_rewrite_")
            }
            Statement::Select(query) => self.reads_specially(query),
            _ => false,
        }
    }

    /// Whether the view has the first of the properties that a template would give it, as in `WITH (timescaledb.continuous)`.
    fn is_in_words_of_template(&self, text: &str) -> bool {
        let Some(view) = WrittenView::of(text, self.dialect) else { return false };
        let Some(at) = find(&view.options, "with (") else { return false };
        let property =
            view.options[at + 2..].iter().take_while(|it| !starts_with_any(std::slice::from_ref(it), &[",", "=", ")"]));
        let property: String = property.map(|it| it.token.to_string()).collect();
        self.profile.views.values().filter_map(|kind| kind.create.as_ref()).any(|create| create.contains(&property))
    }
}
