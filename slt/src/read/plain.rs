//! Plain `.sql` files: statements between semicolons, with nothing expected of them.

use mvcheck_model::literal::Expected;
use mvcheck_sql::Connection;

use super::builder::Builder;
use super::dump::{Dump, is_dump};
use super::split::split;
use crate::error::{Cause, Location, ScriptError};
use crate::script::Script;

/// A schema is read as a dump even if no dump tool wrote it.
pub(crate) fn read(mut builder: Builder, file: &Location, text: &str, is_schema: bool) -> Result<Script, ScriptError> {
    let dialect = builder.dialect();
    let is_dump = is_dump(text);
    let mut dump = Dump::new(is_dump);
    let mut pieces = split(text, dialect);
    let mut done = 0;
    while let Some((line, sql)) = pieces.statements.get(done).cloned() {
        let before = builder.dialect();
        match if is_dump || is_schema { dump.local(&sql, before) } else { Some(sql) } {
            Some(sql) => builder.statement(file.on(line), Connection::default(), &sql, Expected::default(), None)?,
            None => builder.skip(),
        }
        done += 1;
        // Dialects disagree about where a string ends.
        if builder.dialect() != before {
            if before != dialect {
                return Err(Cause::BadCall("a script has one dialect".into()).at(&file.on(line)));
            }
            pieces = split(text, builder.dialect());
        }
    }
    match pieces.error {
        Some((line, message)) => Err(Cause::Syntax(message).at(&file.on(line))),
        None => Ok(Script { watches_views: true, is_dump, ..builder.finish() }),
    }
}
