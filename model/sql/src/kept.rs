//! A relation that something other than `CREATE MATERIALIZED VIEW` keeps equal to a query, such as a user's triggers.

use std::collections::BTreeSet;

use crate::dialect::Dialect;
use crate::engine::Sql;
use crate::name::Name;
use crate::tokens::{Cursor, objects, qualified_name, select_list, tokenize};

/// `CALL mvcheck.view('relation', 'query'[, 'refresh'[, 'read'[, 'suspicion']]])`. Each is the engine's own SQL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeptView {
    pub relation: String,
    pub query: String,
    /// What brings it up to date. Without one, it must be right after every commit.
    pub refresh: Option<String>,
    /// The query that reads it, where its stored rows must first be merged.
    pub read: Option<String>,
    /// What in its definition would explain wrong rows.
    pub suspicion: Option<String>,
}

impl KeptView {
    /// `None` unless the relation is a name.
    pub fn table(&self, dialect: Dialect) -> Option<Name> {
        qualified_name(&tokenize(&self.relation, dialect).0, dialect).filter(|it| it.rest.is_empty()).map(|it| it.name)
    }

    /// A table may have several counters, and so one that its own query reads is named with its last column.
    pub fn name(&self, dialect: Dialect) -> Name {
        let table = self.table(dialect).unwrap_or_else(|| Name::new(&self.relation));
        match self.columns(dialect).pop() {
            Some((column, _)) if self.read.is_none() && self.sources(dialect).contains(&table) => {
                format!("{table}.{column}").into()
            }
            _ => table,
        }
    }

    /// Every word of the query that may name a table, a view or a function.
    pub fn sources(&self, dialect: Dialect) -> BTreeSet<Name> {
        objects(&tokenize(&self.query, dialect).0, dialect)
    }

    /// The name of each of the query's outputs, and its spelling. There are none unless every output has one.
    pub fn columns(&self, dialect: Dialect) -> Vec<(Name, &str)> {
        let tokens = tokenize(&self.query, dialect).0;
        let mut cursor = Cursor::new(&self.query);
        let named = select_list(&tokens).into_iter().map(|item| {
            let name = std::slice::from_ref(item.name?);
            Some((qualified_name(name, dialect)?.name, cursor.text_of(name)?))
        });
        named.collect::<Option<_>>().unwrap_or_default()
    }

    pub fn read_text(&self, dialect: Dialect) -> String {
        self.read.clone().unwrap_or_else(|| {
            let columns = Vec::from_iter(self.columns(dialect).into_iter().map(|(_, spelling)| spelling));
            format!(
                "SELECT {} FROM {}",
                if columns.is_empty() { "*".into() } else { columns.join(", ") },
                self.relation
            )
        })
    }

    pub fn is_read_by(&self, sql: &Sql, dialect: Dialect) -> bool {
        sql.user_text.is_some() && says(sql, &self.read_text(dialect))
    }

    pub fn is_recomputed_by(&self, sql: &Sql) -> bool {
        says(sql, &self.query)
    }

    pub fn is_refreshed_by(&self, sql: &Sql) -> bool {
        self.refresh.as_ref().is_some_and(|refresh| says(sql, refresh))
    }
}

fn says(sql: &Sql, text: &str) -> bool {
    let words = |text| str::split_whitespace(str::trim_end(text).trim_end_matches(';'));
    sql.user_text.as_deref().is_some_and(|own| words(own).eq(words(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_relation_is_read_by_the_names_of_the_querys_outputs() {
        for (query, name, read) in [
            ("SELECT o.shop, count(*) AS n FROM orders o GROUP BY 1", "t", "SELECT shop, n FROM t"),
            ("SELECT DISTINCT shop, sum(a + b) \"Total\" FROM orders", "t", "SELECT shop, \"Total\" FROM t"),
            ("SELECT shop, count(*) FROM orders GROUP BY shop", "t", "SELECT * FROM t"),
            ("SELECT shop, a + b FROM orders", "t", "SELECT * FROM t"),
            ("WITH c AS (SELECT x, y FROM u) SELECT id, (SELECT 1 FROM c) AS n FROM t", "t.n", "SELECT id, n FROM t"),
        ] {
            let view = KeptView { relation: "t".into(), query: query.into(), ..KeptView::default() };
            assert_eq!((view.name(Dialect::Postgres), &*view.read_text(Dialect::Postgres)), (name.into(), read));
        }
    }
}
