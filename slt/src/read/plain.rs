//! Plain `.sql` files: statements between semicolons, with nothing expected of them.

use std::path::Path;

use mvcheck_model::literal::Expected;
use mvcheck_sql::tokens::first_odd_space;
use mvcheck_sql::{Connection, Dialect};

use super::builder::Builder;
use super::dump::{Dump, is_dump};
use super::psql::MetaCommand;
use super::split::split;
use crate::error::{Cause, Location, ScriptError};
use crate::script::Script;
use crate::text::{read_text, with_plain_lines};

const INCLUDES_MAX: usize = 1000;
const INCLUDE_DEPTH_MAX: usize = 16;
/// As in `CREATE MATERIALIZED VIEW`.
const VERB_WORDS: usize = 3;

struct PlainReader {
    builder: Builder,
    /// `None` if the statements are taken as they are.
    dump: Option<Dump>,
    includes: usize,
}

/// A schema is read as a dump even if no dump tool wrote it.
pub(crate) fn read(
    builder: Builder,
    file: &Location,
    text: &str,
    path: Option<&Path>,
    is_schema: bool,
) -> Result<Script, ScriptError> {
    let is_dump = is_dump(text);
    let mut reader = PlainReader { builder, dump: (is_dump || is_schema).then(|| Dump::new(is_dump)), includes: 0 };
    reader.file(file, text, path, 0)?;
    Ok(Script { watches_views: true, is_dump, ..reader.builder.finish() })
}

impl PlainReader {
    fn file(&mut self, file: &Location, text: &str, path: Option<&Path>, depth: usize) -> Result<(), ScriptError> {
        let dialect = self.builder.dialect();
        let mut pieces = split(text, dialect);
        let mut done = 0;
        while let Some((line, sql)) = pieces.statements.get(done).cloned() {
            let before = self.builder.dialect();
            let location = file.on(line);
            match sql.starts_with('\\').then(|| MetaCommand::of(&sql, &location, path)).transpose()? {
                None => self.statement(&location, sql)?,
                Some(MetaCommand::Copy(inserts)) => {
                    inserts.into_iter().try_for_each(|it| self.statement(&location, it))?
                }
                Some(MetaCommand::Include(_)) if depth == INCLUDE_DEPTH_MAX || self.includes == INCLUDES_MAX => {
                    return Err(Cause::IncludeCycle.at(&location));
                }
                Some(MetaCommand::Include(other)) => {
                    self.includes += 1;
                    let text = with_plain_lines(&read_text(&other)?);
                    self.file(&Location::of(&other.to_string_lossy()), &text, Some(&other), depth + 1)?;
                }
            }
            done += 1;
            // Dialects disagree about where a string ends.
            if self.builder.dialect() != before {
                if before != dialect {
                    return Err(Cause::BadCall("a script has one dialect".into()).at(&location));
                }
                pieces = split(text, self.builder.dialect());
            }
        }
        pieces.error.map_or(Ok(()), |(line, message)| Err(Cause::Syntax(message).at(&file.on(line))))
    }

    fn statement(&mut self, location: &Location, sql: String) -> Result<(), ScriptError> {
        if self.dump.is_some() {
            check_verb(&sql, self.builder.dialect()).map_err(|cause| cause.at(location))?;
        }
        let local = match &mut self.dump {
            Some(dump) => dump.local(&sql, self.builder.dialect()),
            None => Some(sql),
        };
        let Some(sql) = local else {
            self.builder.skip();
            return Ok(());
        };
        self.builder.statement(location.clone(), Connection::default(), &sql, Expected::default(), None)
    }
}

/// A schema's statements are sorted by their first words, so a view whose own cannot be read would go unmentioned.
fn check_verb(sql: &str, dialect: Dialect) -> Result<(), Cause> {
    match first_odd_space(sql, dialect) {
        Some((..VERB_WORDS, space)) => Err(Cause::Syntax(format!("it has {space}"))),
        _ => Ok(()),
    }
}
