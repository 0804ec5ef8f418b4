//! The parts of a `CREATE MATERIALIZED VIEW`, exactly as they were written.

use std::sync::Arc;

use mvcheck_sql::ast::{Build, Maintenance, Statement};
use mvcheck_sql::header::WrittenView;
use mvcheck_sql::tokens::{has_any, names, objects, tokenize};
use mvcheck_sql::{Dialect, KeptView, Meaning, Name, Sql};

/// A view or a projection, as the engine's catalog lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedView {
    pub name: Name,
    /// As it is to be written in a query.
    pub qualified_name: String,
    /// `None` if it is of none of the profile's kinds.
    pub maintenance: Option<Maintenance>,
    pub query: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct WrittenDefinition {
    pub qualified_name: String,
    pub query: Option<String>,
    /// The user wrote it, and the engine was sent just that.
    pub is_verbatim: bool,
    /// Every table and view that the query names, perhaps among its other words.
    pub words: Vec<Name>,
    pub maintenance: Option<Maintenance>,
    pub is_real_time: bool,
    pub refreshes_on_commit: bool,
    pub starts_empty: bool,
    pub kept: Option<Arc<KeptView>>,
}

impl WrittenDefinition {
    pub fn of(sql: &Sql, meaning: Meaning) -> Option<Self> {
        let dialect = meaning.dialect;
        let maintenance = match &sql.statement {
            Statement::CreateView(view) => meaning.maintenance_of(view),
            _ => meaning.default_maintenance,
        };
        let definition = match &sql.statement {
            // A rollup has no query as it is written.
            Statement::CreateView(view) if sql.user_text.is_none() || view.as_rollup().is_some() => Self {
                qualified_name: dialect.print(&view.name),
                query: Some(dialect.print(&view.query)),
                words: view.query.tables(),
                is_real_time: view.real_time,
                starts_empty: view.build == Build::Deferred,
                refreshes_on_commit: view.maintenance == Some(Maintenance::EveryWrite),
                ..Self::default()
            },
            _ => Self::of_text(&sql.text(dialect), dialect)?,
        };
        let starts_empty = definition.starts_empty || meaning.starts_empty(maintenance);
        Some(Self { maintenance: Some(maintenance), starts_empty, is_verbatim: sql.verbatim().is_some(), ..definition })
    }

    fn of_text(text: &str, dialect: Dialect) -> Option<Self> {
        let view = WrittenView::of(text, dialect)?;
        Some(Self {
            qualified_name: view.qualified_name.into(),
            query: view.query.map(String::from),
            words: objects(&tokenize(view.query.unwrap_or(text), dialect).0, dialect).into_iter().collect(),
            is_real_time: has_any(&view.options, &["enable on query computation"]),
            refreshes_on_commit: has_any(&view.options, &["on commit"]),
            starts_empty: view.is_deferred,
            ..Self::default()
        })
    }

    pub fn of_kept(view: &KeptView, dialect: Dialect) -> Self {
        let read = tokenize(&view.read_text(dialect), dialect).0;
        let stored = objects(&read, dialect).into_iter().chain(names(&read));
        Self {
            qualified_name: view.relation.clone(),
            words: view.sources(dialect).into_iter().chain(stored).collect(),
            refreshes_on_commit: view.refresh.is_none(),
            kept: Some(view.clone().into()),
            ..Self::default()
        }
    }

    pub fn of_listed(view: &ListedView, dialect: Dialect) -> Self {
        let tokens = tokenize(view.query.as_deref().unwrap_or_default(), dialect).0;
        Self {
            qualified_name: view.qualified_name.clone(),
            // A projection's own query would be read in its place, and that shows nothing of the queries that it serves.
            query: view.query.clone().filter(|_| view.maintenance != Some(Maintenance::Projection)),
            is_verbatim: true,
            words: objects(&tokens, dialect).into_iter().collect(),
            maintenance: view.maintenance,
            ..Self::default()
        }
    }
}
