//! Plain `.sql` files: statements between semicolons, with nothing expected of them.

use mvcheck_sql::{Connection, Dialect, Family};
use sqlparser::dialect::{self, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{self, Token, Tokenizer, TokenizerError};

use crate::builder::Builder;
use crate::error::{Cause, Location, ScriptError};
use crate::expected::Expected;
use crate::script::Script;

pub(crate) fn read(
    mut builder: Builder,
    file: &Location,
    text: &str,
) -> Result<Script, ScriptError> {
    let dialect = builder.dialect();
    let (mut statements, mut error) = split(text, dialect);
    let mut done = 0;
    while let Some(&(line, sql)) = statements.get(done) {
        let before = builder.dialect();
        builder.statement(file.on(line), Connection::default(), sql, Expected::default())?;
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
        None => Ok(builder.finish()),
    }
}

/// Each statement with its first line, as far as the text can be split, and what stopped it.
fn split(text: &str, dialect: Dialect) -> (Vec<(usize, &str)>, Option<TokenizerError>) {
    let lexicon: &dyn dialect::Dialect = match dialect.family() {
        Family::MySql => &MySqlDialect {},
        Family::Sqlite => &SQLiteDialect {},
        Family::Postgres => &PostgreSqlDialect {},
        Family::Presto => &GenericDialect {},
    };
    let mut tokens = Vec::new();
    let error = Tokenizer::new(lexicon, text)
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut tokens)
        .err();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));

    let mut pieces: Vec<_> = tokens.split(|token| token.token == Token::SemiColon).collect();
    if error.is_some() {
        pieces.pop();
    }
    let mut cursor = Cursor { text, offset: 0, at: tokenizer::Location::new(1, 1) };
    let statements = pieces.into_iter().filter_map(|piece| {
        let (start, end) = (piece.first()?.span.start, piece.last()?.span.end);
        Some((start.line as usize, &text[cursor.seek(start)..cursor.seek(end)]))
    });
    (statements.collect(), error)
}

/// Turns the tokenizer's lines and columns into byte offsets, in one pass.
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    at: tokenizer::Location,
}

impl Cursor<'_> {
    fn seek(&mut self, target: tokenizer::Location) -> usize {
        let mut rest = self.text[self.offset..].chars();
        while self.at < target
            && let Some(character) = rest.next()
        {
            self.offset += character.len_utf8();
            self.at = match character {
                '\n' => tokenizer::Location::new(self.at.line + 1, 1),
                _ => tokenizer::Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.offset
    }
}
