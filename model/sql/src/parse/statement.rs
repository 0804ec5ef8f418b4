//! Tells statements apart by their first words.

use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, unsupported};
use crate::ast::{
    Grant, Housekeeping, Maintenance, PARTIAL_UPDATE, Refresh, RefreshWindow, SessionSetting, Statement, TableChange,
};
use crate::dialect::{Dialect, Family};
use crate::name::Name;
use crate::value::Value;

impl Reader {
    pub(super) fn statement(&mut self) -> Parsed<Statement> {
        if self.at("SELECT") || self.at("WITH") || self.at_token(Token::LParen) {
            self.read_query().map(Statement::Select)
        } else if ["INSERT", "REPLACE", "UPDATE", "DELETE"].iter().any(|word| self.at(word)) {
            self.write()
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat("DROP") {
            self.drop()
        } else if self.eat("ALTER MATERIALIZED VIEW LOG ON") {
            Ok(Statement::AlterLog { table: self.object()?, actions: self.list(Self::log_action)? })
        } else if self.eat("ALTER MATERIALIZED VIEW") {
            // Engines that can rename a view also take the spelling for a table.
            let table = self.object()?;
            self.expect(if self.dialect.is_olap() { "RENAME" } else { "RENAME TO" })?;
            Ok(Statement::AlterTable { table, change: TableChange::Rename(self.object()?) })
        } else if self.eat("ALTER TABLE") {
            self.eat("ONLY");
            let table = self.object()?;
            match self.rollup_change(&table)? {
                Some(statement) => Ok(statement),
                None => Ok(Statement::AlterTable { table, change: self.table_change()? }),
            }
        } else if self.eat("TRUNCATE TABLE") || self.eat("TRUNCATE") {
            Ok(Statement::AlterTable { table: self.object()?, change: TableChange::Truncate })
        } else if self.eat("RENAME TABLE") {
            let table = self.object()?;
            self.expect("TO")?;
            Ok(Statement::AlterTable { table, change: TableChange::Rename(self.object()?) })
        } else if self.eat("FLASHBACK TABLE") {
            let table = self.object()?;
            self.expect("TO BEFORE DROP").map(|()| Statement::Flashback(table))
        } else if self.eat("DESC") || self.eat("DESCRIBE") {
            self.object().map(Statement::Describe)
        } else if self.dialect.family() != Family::Postgres && self.eat("CALL DBMS_MVIEW") {
            self.dbms_mview()
        } else if self.dialect.family() == Family::Postgres && self.eat("CALL refresh_continuous_aggregate") {
            self.parenthesised(Self::continuous_refresh).map(Statement::Refresh)
        } else if self.eat("REFRESH MATERIALIZED VIEW") {
            let concurrently = self.eat("CONCURRENTLY");
            let view = self.object()?;
            let window = self.refresh_window()?;
            let partition = self.eat("PARTITION").then(|| self.parenthesised(Self::name)).transpose()?;
            let filter = self.eat("WHERE").then(|| self.read_expr()).transpose()?;
            let method = self.refresh_method()?;
            Ok(Statement::Refresh(Refresh { view, method, concurrently, partition, window, filter }))
        } else if self.eat("HOUSEKEEPING") {
            let operation = self.name()?;
            self.expect("ON")?;
            let object = self.object()?;
            let column = self.at_token(Token::LParen).then(|| self.parenthesised(Self::name)).transpose()?;
            Ok(Statement::Housekeeping(Housekeeping { operation, object, column }))
        } else if self.eat("VERIFY MATERIALIZED VIEW MVNAME") {
            let view = self.parenthesised(Self::object)?;
            self.expect("ORIGINALSQL")?;
            Ok(Statement::Verify { view, query: self.read_query()? })
        } else if self.eat("SET SESSION") || self.eat("SET") {
            self.setting().map(Statement::Set)
        } else if self.eat("GRANT OPERATE ON SYSTEM TO") {
            self.operate(true)
        } else if self.eat("REVOKE OPERATE ON SYSTEM FROM") {
            self.operate(false)
        } else if self.eat("GRANT") {
            self.grant("TO").map(Statement::Grant)
        } else if self.eat("REVOKE") {
            self.grant("FROM").map(Statement::Revoke)
        } else {
            self.transaction_control()
        }
    }

    fn transaction_control(&mut self) -> Parsed<Statement> {
        let statement =
            if self.eat("BEGIN") || (self.dialect.family() != Family::Sqlite && self.eat("START TRANSACTION")) {
                Statement::Begin
            } else if self.eat("COMMIT") || self.eat("END") {
                Statement::Commit
            } else if self.eat("ROLLBACK TO SAVEPOINT") || self.eat("ROLLBACK TO") {
                return self.name().map(Statement::RollbackTo);
            } else if self.eat("ROLLBACK") {
                Statement::Rollback
            } else if self.eat("SAVEPOINT") {
                return self.name().map(Statement::Savepoint);
            } else if self.eat("RELEASE SAVEPOINT") || self.eat("RELEASE") {
                return self.name().map(Statement::Release);
            } else {
                let Token::Word(first) = self.parser.peek_token().token else { return self.expected("a statement") };
                self.parser.advance_token();
                return self.unknown_after(&first.value.to_ascii_uppercase());
            };
        let _ = self.eat("TRANSACTION") || self.eat("WORK");
        Ok(statement)
    }

    fn create(&mut self) -> Parsed<Statement> {
        if self.eat("OR REPLACE MATERIALIZED VIEW LOG ON") {
            self.log_def(true).map(Statement::CreateLog)
        } else if self.eat("MATERIALIZED VIEW LOG ON") {
            self.log_def(false).map(Statement::CreateLog)
        } else if self.eat("MATERIALIZED VIEW") {
            self.view_def().map(Statement::CreateView)
        } else if self.eat("TABLE") {
            self.table_def().map(Statement::CreateTable)
        } else if self.dialect.family() == Family::Postgres && self.eat("TYPE") {
            self.enum_def().map(Statement::CreateType)
        } else if self.dialect.family() == Family::Postgres && self.eat("DOMAIN") {
            self.domain_def().map(Statement::CreateType)
        } else if self.eat("VIEW") {
            let name = self.object()?;
            let columns = self.view_columns()?;
            Ok(Statement::CreatePlainView { name, query: self.view_query(columns)? })
        } else if self.dialect == Dialect::Doris && self.eat("STREAM") {
            self.stream_def().map(Statement::CreateStream)
        } else if self.eat("USER") {
            self.name().map(Statement::CreateUser)
        } else if self.eat("OR REPLACE") {
            self.unknown_after("CREATE OR REPLACE")
        } else if !self.at("UNIQUE") && !self.at("INDEX") {
            self.unknown_after("CREATE")
        } else {
            let unique = self.eat("UNIQUE");
            self.expect("INDEX")?;
            let name = (!self.at("ON")).then(|| self.name()).transpose()?;
            self.expect("ON")?;
            let table = self.object()?;
            self.eat("USING BTREE");
            Ok(Statement::CreateIndex { name, table, columns: self.names()?, unique })
        }
    }

    fn drop(&mut self) -> Parsed<Statement> {
        if self.eat("MATERIALIZED VIEW LOG ON") {
            self.object().map(Statement::DropLog)
        } else if self.eat("MATERIALIZED VIEW") {
            let view = self.object_if("IF EXISTS")?;
            if self.dialect == Dialect::Doris && self.eat("ON") {
                self.object()?;
            }
            Ok(Statement::DropView(view))
        } else if self.eat("VIEW") {
            self.object_if("IF EXISTS").map(if self.dialect == Dialect::Turso {
                Statement::DropView
            } else {
                Statement::DropPlainView
            })
        } else if self.eat("USER") {
            self.name().map(Statement::DropUser)
        } else if self.eat("TABLE") {
            self.object_if("IF EXISTS").map(Statement::DropTable)
        } else {
            self.unknown_after("DROP")
        }
    }

    fn dbms_mview(&mut self) -> Parsed<Statement> {
        self.expect_token(Token::Period)?;
        let procedure = self.name()?;
        let arguments =
            self.parenthesised(|reader| reader.list(|reader| Ok(reader.parser.parse_literal_string()?)))?;
        let (database, object) = match arguments[0].rsplit_once('.') {
            Some((database, object)) => (Some(Name::new(database)), Name::new(object)),
            None => (None, Name::new(&arguments[0])),
        };
        self.note_database(database.as_ref());
        let method = match arguments.get(1).map(|method| method.to_ascii_lowercase()).as_deref() {
            None if procedure.is("PURGE_LOG") => return Ok(Statement::PurgeLog(object)),
            _ if !procedure.is("REFRESH") || arguments.len() > 2 => {
                return unsupported(format!("DBMS_MVIEW.{procedure} with these arguments"));
            }
            None => None,
            Some("f") => Some(Maintenance::Fast),
            Some("c" | "a") => Some(Maintenance::Complete),
            Some("?") => Some(Maintenance::Force),
            Some(other) => return unsupported(format!("the refresh method '{other}'")),
        };
        Ok(Statement::Refresh(Refresh::new(object, method)))
    }

    /// TimescaleDB's arguments: the view, and the two ends of the window.
    fn continuous_refresh(&mut self) -> Parsed<Refresh> {
        let view = self.parser.parse_literal_string()?;
        if view.contains(['.', '"']) {
            return unsupported(format!("the view '{view}'"));
        }
        let mut end = || {
            self.expect_token(Token::Comma)?;
            (!self.eat("NULL")).then(|| self.window_end()).transpose()
        };
        Ok(Refresh { window: RefreshWindow { from: end()?, to: end()? }, ..Refresh::new(view.into(), None) })
    }

    fn setting(&mut self) -> Parsed<SessionSetting> {
        if self.dialect.family() == Family::Postgres && (self.eat("TIME ZONE") || self.eat("timezone")) {
            let _ = self.eat("TO") || self.eat_token(Token::Eq);
            return Ok(SessionSetting::TimeZone(self.parser.parse_literal_string()?));
        }
        if self.eat("SETTING") {
            return self.name().map(SessionSetting::OfProfile);
        }
        let name = self.name()?;
        if !self.eat("TO") {
            self.expect_token(Token::Eq)?;
        }
        if name.is("search_path") && self.eat("public") {
            // The model has the two schemas as one.
            if self.eat_token(Token::Comma) {
                self.expect("test")?;
            }
            return Ok(SessionSetting::PublicFirst);
        }
        let written = self.parser.next_token().token;
        let value = match &written {
            Token::Word(word) => Value::text(&word.value),
            Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => Value::text(text),
            Token::Number(digits, _) => Value::parse_exact(digits).unwrap_or(Value::Null),
            _ => return unsupported(format!("SET {name} = {written}")),
        };
        let word = value.as_text().map_or_else(|| value.to_string(), str::to_ascii_lowercase);
        let switch = match word.as_str() {
            "1" | "on" | "true" | "force" => Some(true),
            "0" | "off" | "false" => Some(false),
            _ => None,
        };
        let setting = match name.as_str().to_ascii_lowercase().as_str() {
            "query_rewrite_enabled"
            | "materialized_view_rewrite_enabled"
            | "enable_materialized_view_rewrite"
            | "query_optimization_with_materialized_view_enabled" => switch.map(SessionSetting::Rewrite),
            "query_rewrite_integrity" if ["enforced", "stale_tolerated"].contains(&word.as_str()) => {
                Some(SessionSetting::StaleTolerated(word == "stale_tolerated"))
            }
            "materialized_view_rewrite_timeout" => word.parse().ok().map(SessionSetting::RewriteTimeout),
            PARTIAL_UPDATE if self.dialect == Dialect::Doris => switch.map(SessionSetting::PartialUpdate),
            "recyclebin" => switch.map(SessionSetting::RecycleBin),
            other if changes_no_result(other) => return Ok(SessionSetting::Other { name, value }),
            _ => None,
        };
        setting.map_or_else(|| unsupported(format!("SET {name} = {written}")), Ok)
    }

    fn grant(&mut self, preposition: &str) -> Parsed<Grant> {
        let privileges = self.list(|reader| {
            let word = reader.name()?;
            word.as_str().parse().or_else(|_| unsupported(format!("the privilege {word}")))
        })?;
        self.expect("ON")?;
        let mut object = self.name_or_star()?;
        if self.eat_token(Token::Period) {
            self.note_database(Some(&object.unwrap_or_else(|| "*".into())));
            object = self.name_or_star()?;
        }
        self.expect(preposition)?;
        Ok(Grant { privileges, object, user: self.name()? })
    }

    fn name_or_star(&mut self) -> Parsed<Option<Name>> {
        (!self.eat_token(Token::Mul)).then(|| self.name()).transpose()
    }
}

/// Whether a setting is one of those for plans, memory, waiting or messages. Any other might change a result.
fn changes_no_result(setting: &str) -> bool {
    const PREFIXES: [&str; 5] = ["enable_hash", "enable_index", "max_parallel_", "parallel_", "jit"];
    const SUFFIXES: [&str; 6] = ["_mem", "_cost", "_dop", "scan", "join", "_min_messages"];
    const OTHERS: [&str; 7] = [
        "check_function_bodies",
        "enable_nestloop",
        "enable_sort",
        "application_name",
        "synchronous_commit",
        "ob_trx_timeout",
        "ob_query_timeout",
    ];
    PREFIXES.iter().any(|prefix| setting.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| setting.ends_with(suffix))
        || OTHERS.contains(&setting)
}
