//! The databases of one scenario. ClickHouse has no schemas, so a script's `test`, its `default` and each database that
//! it creates are on the server under one random prefix. A migration for `shop` thus never meets the real `shop`.

use std::collections::BTreeSet;

use mvcheck_sql::system;

use crate::engines::remote::guard::clickhouse::{DatabaseMention, LexedStatement, named_databases};
use crate::engines::remote::scratch_name;

/// Those that every ClickHouse has, to a script.
pub const FIRST_DATABASES: [&str; 2] = [system::DATABASE, "default"];
/// The system tables that mvcheck reads of all databases.
const LISTINGS: &[&str] = &["tables", "columns", "projections"];

pub struct ScratchDatabases {
    pub prefix: String,
    /// As the script calls them.
    names: BTreeSet<String>,
}

impl ScratchDatabases {
    pub fn new() -> Self {
        Self { prefix: format!("{}_", scratch_name()), names: FIRST_DATABASES.map(String::from).into() }
    }

    /// The statement with the server's names for the script's databases. Nothing else in it changes.
    pub fn rename(&mut self, statement: &LexedStatement) -> String {
        let mut text = statement.text.to_owned();
        // A script may begin by dropping what it will create.
        let is_drop = statement.starts_with(&["drop database if exists"]);
        for named in named_databases(statement).into_iter().rev() {
            if named.mention == DatabaseMention::Creation {
                self.names.insert(named.name.into());
            }
            if is_drop || self.names.contains(named.name) {
                text.insert_str(named.start, &self.prefix);
            }
        }
        text
    }

    /// One of mvcheck's own queries, which must see neither the user's tables nor another job's.
    pub fn with_own_listings(&self, query: &str) -> String {
        LISTINGS.iter().fold(query.into(), |query, listing| {
            let from = format!("FROM system.{listing} WHERE");
            query.replace(&from, &format!("{from} startsWith(database, '{}') AND", self.prefix))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engines::remote::guard::clickhouse::statements;

    #[test]
    fn only_the_scripts_own_databases_get_the_prefix() {
        let mut scratch = ScratchDatabases::new();
        for marked in [
            "SELECT * FROM shop.t, ~test.t, `~default`.t",
            "DROP DATABASE IF EXISTS ~shop",
            "CREATE DATABASE IF NOT EXISTS \"~shop\"",
            "USE ~shop",
            "SELECT shop.a, ~shop.shop.b, 'shop.t', dictGet('~shop.d', 'a', 1) FROM ~shop.shop JOIN Shop.t",
            "SELECT test.a FROM test WHERE a IN (SELECT a FROM ~test.test)",
            "CREATE TABLE t (db String DEFAULT 'test') ENGINE = Memory",
            "CREATE DICTIONARY ~shop.d (a UInt64) PRIMARY KEY a SOURCE(CLICKHOUSE(DB '~shop' TABLE 'shop'))",
            "SELECT count() FROM system.parts WHERE database = '~test'",
        ] {
            let written = marked.replace('~', "");
            let sent = scratch.rename(&statements(&written).unwrap()[0]);
            assert_eq!(sent.replace(&scratch.prefix, "~"), marked);
        }
    }
}
