//! The parts of a `CREATE MATERIALIZED VIEW`, exactly as they were written.

use mvcheck_sql::ast::{Maintenance, Statement, ViewDef};
use mvcheck_sql::tokens::{Cursor, after, find, has_any, names, qualified_name, tokenize};
use mvcheck_sql::{Dialect, Meaning, Name, Sql};

use super::effect::after_create_view;

#[derive(Clone, Debug, Default)]
pub(super) struct Definition {
    pub qualified_name: String,
    pub query: Option<String>,
    /// Every table and view that the query names, perhaps among its other words.
    pub words: Vec<Name>,
    pub maintenance: Option<Maintenance>,
    pub is_real_time: bool,
    pub refreshes_on_commit: bool,
    pub starts_empty: bool,
}

impl Definition {
    pub fn of(sql: &Sql, meaning: Meaning) -> Option<Self> {
        let (dialect, mut maintenance) = (meaning.dialect, meaning.default_maintenance);
        if let Statement::CreateView(ViewDef { maintenance: Some(own), .. }) = sql.statement {
            maintenance = own;
        }
        let definition = match (&sql.statement, &sql.user_text) {
            (Statement::CreateView(view), None) => Self {
                qualified_name: dialect.print(&view.name),
                query: Some(dialect.print(&view.query)),
                words: view.query.tables(),
                is_real_time: view.real_time,
                refreshes_on_commit: view.maintenance == Some(Maintenance::EveryWrite),
                ..Self::default()
            },
            _ => Self::of_text(&sql.text(dialect), dialect)?,
        };
        let starts_empty = definition.starts_empty || meaning.starts_empty(maintenance);
        Some(Self { maintenance: Some(maintenance), starts_empty, ..definition })
    }

    fn of_text(text: &str, dialect: Dialect) -> Option<Self> {
        let (tokens, mut cursor) = (tokenize(text.trim_end().trim_end_matches(';'), dialect).0, Cursor::new(text));
        let rest = after_create_view(&tokens)?;
        let name = qualified_name(after(rest, "if not exists").unwrap_or(rest))?;
        let (options, rest) = name.rest.split_at(find(name.rest, "as").unwrap_or(name.rest.len()));
        let without_data = find(rest, "with no data");
        let end = without_data.or_else(|| find(rest, "with data")).unwrap_or(rest.len());
        let query = rest.get(1..end).unwrap_or_default();
        Some(Self {
            qualified_name: cursor.text_of(name.tokens)?.into(),
            // In a record of several statements, what follows the query must not be run again.
            query: cursor.text_of(query).filter(|_| !has_any(query, &[";"])).map(String::from),
            words: names(query).collect(),
            is_real_time: has_any(options, &["enable on query computation"]),
            refreshes_on_commit: has_any(options, &["on commit"]),
            maintenance: None,
            starts_empty: without_data.is_some() || has_any(options, &["deferred"]),
        })
    }
}
