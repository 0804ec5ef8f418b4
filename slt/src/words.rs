//! SQL as a list of tokens, which even a statement that mvcheck cannot parse has.

use mvcheck_sql::{Dialect, Family};
use sqlparser::dialect::{self, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{self, Token, TokenWithSpan, Tokenizer, TokenizerError};

/// The tokens without spaces and comments, as far as the text can be split, and what stopped it.
pub(crate) fn tokenize(text: &str, dialect: Dialect) -> (Vec<TokenWithSpan>, Option<TokenizerError>) {
    let lexicon: &dyn dialect::Dialect = match dialect.family() {
        Family::MySql => &MySqlDialect {},
        Family::Sqlite => &SQLiteDialect {},
        Family::Postgres => &PostgreSqlDialect {},
        Family::Presto => &GenericDialect {},
    };
    let mut tokens = Vec::new();
    let error = Tokenizer::new(lexicon, text).with_unescape(false).tokenize_with_location_into_buf(&mut tokens).err();
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    (tokens, error)
}

/// Turns the tokenizer's lines and columns into byte offsets, in one pass.
pub(crate) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    at: tokenizer::Location,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, at: tokenizer::Location::new(1, 1) }
    }

    /// The text of these tokens, which come after any that were asked for before.
    pub fn text_of(&mut self, tokens: &[TokenWithSpan]) -> Option<&'a str> {
        let (start, end) = (tokens.first()?.span.start, tokens.last()?.span.end);
        let range = self.seek(start)..self.seek(end);
        self.text.get(range)
    }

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

/// The tokens that follow a phrase, if they begin with it. Case does not matter, and a quoted word is no match.
pub(crate) fn after<'a>(tokens: &'a [TokenWithSpan], phrase: &str) -> Option<&'a [TokenWithSpan]> {
    phrase.split(' ').try_fold(tokens, |tokens, word| {
        let (first, rest) = tokens.split_first()?;
        first.token.to_string().eq_ignore_ascii_case(word).then_some(rest)
    })
}

/// Where the phrase first begins.
pub(crate) fn find(tokens: &[TokenWithSpan], phrase: &str) -> Option<usize> {
    (0..tokens.len()).find(|at| after(&tokens[*at..], phrase).is_some())
}

pub(crate) fn has_any(tokens: &[TokenWithSpan], phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| find(tokens, phrase).is_some())
}
