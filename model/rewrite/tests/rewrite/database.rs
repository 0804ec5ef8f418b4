//! A SQLite database, with the catalog that goes with it.

use std::collections::BTreeMap;

use mvcheck_rewrite::{CandidateView, Reason, RewriteOptions, rewrite};
use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{Collation, Dialect, Field, Name, parse, parse_query, resolve};
use rusqlite::Connection;
use rusqlite::types::Value;

pub const TABLES: [&str; 2] = [
    "CREATE TABLE t (a INT, b INT, c INT, s TEXT COLLATE NOCASE, x TEXT)",
    "CREATE TABLE u (a INT, d INT, s TEXT COLLATE NOCASE)",
];

pub struct Database {
    sqlite: Connection,
    catalog: BTreeMap<Name, Vec<Field>>,
    dialect: Dialect,
}

impl Database {
    pub fn new(dialect: Dialect, tables: &[&str]) -> Self {
        let sqlite = Connection::open_in_memory().unwrap();
        let mut catalog = BTreeMap::new();
        for text in tables {
            let Ok(Statement::CreateTable(table)) = parse(text, dialect).map(|sql| sql.statement) else {
                panic!("not a table: {text}")
            };
            catalog.insert(table.name.clone(), table.fields());
            if matches!(dialect, Dialect::Sqlite | Dialect::Hetu) {
                sqlite.execute_batch(text).unwrap();
            }
        }
        Self { sqlite, catalog, dialect }
    }

    pub fn execute(&self, text: &str) {
        self.sqlite.execute_batch(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    }

    pub fn resolved(&self, text: &str) -> Query {
        let query = parse_query(text, self.dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
        resolve::query(&query, &self.catalog, self.dialect).unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    /// Rewrites with a view named `v`, and checks that the result reads it, prints, and keeps the columns.
    pub fn rewrite(&self, view: &str, query: &str, union: bool) -> Result<Query, Reason> {
        let name = Name::new("v");
        let view = self.resolved(view);
        let query = self.resolved(query);
        let rewritten = rewrite(
            &query,
            CandidateView { name: &name, query: &view },
            RewriteOptions { meaning: self.dialect.into(), union },
        )?;
        assert!(rewritten.tables().contains(&name));

        let mut catalog = self.catalog.clone();
        catalog.insert(name, view.fields());
        let text = self.dialect.print(&rewritten);
        let reread = parse_query(&text, self.dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
        let reread = resolve::query(&reread, &catalog, self.dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(reread.fields(), query.fields(), "{text}");
        Ok(rewritten)
    }

    /// Fills `v`, and checks that the rewritten query gives the rows of the original.
    pub fn assert_same_rows(&self, view: &str, query: &str, rewritten: &Query) {
        let column = |field: &Field| {
            let collation = if field.ty.collation() == Collation::NoCase { "NOCASE" } else { "BINARY" };
            format!("\"{}\" COLLATE {collation}", field.name)
        };
        let columns: Vec<String> = self.resolved(view).fields().iter().map(column).collect();
        self.execute(&format!("DROP TABLE IF EXISTS v; CREATE TABLE v ({}); INSERT INTO v {view}", columns.join(", ")));

        let original = self.resolved(query);
        let text = Dialect::Sqlite.print(rewritten);
        let [expected, actual] = [query, &text].map(|text| self.rows(text, &original));
        assert_eq!(actual, expected, "\n view: {view}\nquery: {query}\n  ran: {text}");
    }

    fn rows(&self, text: &str, like: &Query) -> Vec<Vec<String>> {
        let fields = like.fields();
        let cell = |value, field: &Field| match value {
            // Any spelling may stand for a case-insensitive group.
            Value::Text(text) if field.ty.collation() == Collation::NoCase => {
                format!("'{}'", text.to_lowercase())
            }
            Value::Real(real) => format!("{real:.9}"),
            other => format!("{other:?}"),
        };
        let mut statement = self.sqlite.prepare(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let rows = statement.query_map([], |row| {
            fields.iter().enumerate().map(|(index, field)| Ok(cell(row.get(index)?, field))).collect()
        });
        let mut rows: Vec<Vec<String>> = rows.unwrap().collect::<Result<_, _>>().unwrap();
        if like.order_by.is_empty() {
            rows.sort();
        }
        rows
    }
}
