//! Plain `.sql` files: statements between semicolons, with nothing expected of them.

use mvcheck_model::literal::Expected;
use mvcheck_sql::tokens::{Cursor, Token, TokenizerError, tokenize};
use mvcheck_sql::{Connection, Dialect};

use crate::builder::Builder;
use crate::error::{Cause, Location, ScriptError};
use crate::script::Script;

pub(crate) fn read(mut builder: Builder, file: &Location, text: &str) -> Result<Script, ScriptError> {
    let dialect = builder.dialect();
    let (mut statements, mut error) = split(text, dialect);
    let mut done = 0;
    while let Some(&(line, sql)) = statements.get(done) {
        let before = builder.dialect();
        builder.statement(file.on(line), Connection::default(), sql, Expected::default(), None)?;
        done += 1;
        // Dialects disagree about where a string ends.
        if builder.dialect() != before {
            if before != dialect {
                return Err(Cause::BadCall("a script has one dialect".into()).at(&file.on(line)));
            }
            (statements, error) = split(text, builder.dialect());
        }
    }
    match error {
        Some(error) => Err(Cause::Syntax(error.message).at(&file.on(error.location.line as usize))),
        None => Ok(Script { watches_views: true, ..builder.finish() }),
    }
}

/// Each statement with its first line, as far as the text can be split, and what stopped it.
fn split(text: &str, dialect: Dialect) -> (Vec<(usize, &str)>, Option<TokenizerError>) {
    let (tokens, error) = tokenize(text, dialect);
    let mut pieces: Vec<_> = tokens.split(|token| token.token == Token::SemiColon).collect();
    if error.is_some() {
        pieces.pop();
    }
    let mut cursor = Cursor::new(text);
    let statements =
        pieces.into_iter().filter_map(|piece| Some((piece.first()?.span.start.line as usize, cursor.text_of(piece)?)));
    (statements.collect(), error)
}
