//! Queries that read a binlog or call an inspect function: their errors, and which check their rows go to.

use mvcheck_sql::ast::{Access, Query, TableRef};
use mvcheck_sql::{Connection, Outcome, Row, Sql, SqlError, resolve};

use super::read::Read;
use super::{Candidate, Judged};
use crate::halt::Halt;
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

/// The first of the query's sources that is a binlog or an inspection.
fn special_source(query: &Query) -> Option<&TableRef> {
    let is_special = |it: &&TableRef| !matches!(it.access, None | Some(Access::External(_)));
    query.table_refs().into_iter().find(is_special)
}

impl Candidate {
    /// `None` for a read that the general rules settle.
    pub(super) fn source_read(&mut self, connection: Connection, sql: &Sql, outcome: &Outcome) -> Option<Judged> {
        let as_written = sql.statement.query().filter(|query| special_source(query).is_some())?;
        match (self.model.admit(connection, sql), outcome) {
            (Err(Halt::MustFail(rule, documented)), Outcome::Failed(error)) => {
                let violation = check_documented_error(rule, &documented, error)?;
                self.model.after_failure(connection, &sql.statement);
                Some(Err(violation.into()))
            }
            (Ok(()), Outcome::Done(reply)) => {
                let query = resolve::query(as_written, &self.model, self.model.meaning).ok()?;
                let read = Read { connection, query: &query, as_written, tables: &query.tables() };
                Some(self.source_rows(read, special_source(&query)?, &reply.rows))
            }
            _ => None,
        }
    }

    fn source_rows(&mut self, read: Read, named: &TableRef, rows: &[Row]) -> Judged {
        match &named.access {
            Some(Access::Inspect(inspection)) => self.inspection_read(read, inspection, rows),
            _ => self.binlog_read(read, named, rows),
        }
    }
}

/// Where a manual gives an error's code, the engine's error has that code, and names what the model's does.
fn check_documented_error(rule: Rule, documented: &SqlError, error: &SqlError) -> Option<Violation> {
    let code = documented.code.as_ref()?;
    let words: Vec<&str> = match rule {
        Rule::DepsPrivilege => {
            let is_named = |word: &&str| *word == "OPERATE" || word.starts_with("inspect_");
            documented.message.split(' ').filter(is_named).collect()
        }
        _ => vec![&documented.message],
    };
    let message = error.message.to_lowercase();
    let is_right = error.code.as_ref() == Some(code) && words.iter().all(|word| message.contains(&word.to_lowercase()));
    let summary = || format!("the error should be like `{documented}`, and is `{error}`");
    (!is_right).then(|| Violation::new(rule, Kind::Deviation, summary()))
}
