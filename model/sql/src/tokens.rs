//! SQL as a list of tokens, which even a statement that mvcheck cannot parse has.

use std::collections::BTreeSet;

use sqlparser::dialect::{self, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{self, Tokenizer};
pub use sqlparser::tokenizer::{Token, TokenWithSpan, TokenizerError};

use crate::dialect::{Dialect, Family};
use crate::name::Name;

/// The `sqlparser` dialect that tokenizes and parses this one. Nothing else chooses one.
pub(crate) fn sqlparser_dialect(dialect: Dialect) -> &'static dyn dialect::Dialect {
    match dialect.family() {
        Family::MySql => &MySqlDialect {},
        Family::Sqlite => &SQLiteDialect {},
        Family::Postgres => &PostgreSqlDialect {},
        Family::Presto => &GenericDialect {},
    }
}

/// The tokens without spaces and comments, as far as the text can be split, and what stopped it.
pub fn tokenize(text: &str, dialect: Dialect) -> (Vec<TokenWithSpan>, Option<TokenizerError>) {
    let (mut tokens, error) = tokenize_with_spaces(text, dialect);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    (tokens, error)
}

/// The same with spaces and comments, so that the tokens print as the text.
pub fn tokenize_with_spaces(text: &str, dialect: Dialect) -> (Vec<TokenWithSpan>, Option<TokenizerError>) {
    let mut tokens = Vec::new();
    let mut tokenizer = Tokenizer::new(sqlparser_dialect(dialect), text).with_unescape(false);
    let error = tokenizer.tokenize_with_location_into_buf(&mut tokens).err();
    (tokens, error)
}

/// Turns the tokenizer's lines and columns into byte offsets, in one pass.
pub struct Cursor<'a> {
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
        let start = tokens.first()?.span.start;
        let end = tokens.last()?.span.end;
        let range = self.seek(start)..self.seek(end);
        self.text.get(range)
    }

    /// The byte offset of a place that is not before any that was asked for earlier.
    pub fn seek(&mut self, target: tokenizer::Location) -> usize {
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
pub fn after<'a>(tokens: &'a [TokenWithSpan], phrase: &str) -> Option<&'a [TokenWithSpan]> {
    phrase.split(' ').try_fold(tokens, |tokens, word| {
        let (first, rest) = tokens.split_first()?;
        first.token.to_string().eq_ignore_ascii_case(word).then_some(rest)
    })
}

/// Where the phrase first begins.
pub fn find(tokens: &[TokenWithSpan], phrase: &str) -> Option<usize> {
    (0..tokens.len()).find(|at| after(&tokens[*at..], phrase).is_some())
}

pub fn has_any(tokens: &[TokenWithSpan], phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| find(tokens, phrase).is_some())
}

pub fn starts_with_any(tokens: &[TokenWithSpan], phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| after(tokens, phrase).is_some())
}

/// Every word, keywords included, since only a parser can tell them from names.
pub fn names(tokens: &[TokenWithSpan]) -> impl Iterator<Item = Name> {
    tokens.iter().filter_map(|token| match &token.token {
        Token::Word(word) => Some(name_in(word)),
        _ => None,
    })
}

/// A space beyond ASCII, as a web page has. Most engines take it for a letter of the word beside it.
pub fn odd_space(token: &Token) -> Option<OddSpace> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => {
            word.value.chars().find(|it| it.is_whitespace()).map(OddSpace)
        }
        _ => None,
    }
}

/// The first such space in a statement, and how many tokens come before it.
pub fn first_odd_space(text: &str, dialect: Dialect) -> Option<(usize, OddSpace)> {
    let tokens = if text.is_ascii() { Vec::new() } else { tokenize(text, dialect).0 };
    tokens.iter().enumerate().find_map(|(at, it)| Some((at, odd_space(&it.token)?)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a no-break or other special space (U+{:04X}) where SQL needs a plain one", u32::from(self.0))]
pub struct OddSpace(char);

/// The tokenizer leaves a quote inside a name doubled.
pub fn name_in(word: &sqlparser::tokenizer::Word) -> Name {
    match word.quote_style {
        Some(quote) => word.value.replace(&format!("{quote}{quote}"), &quote.to_string()).into(),
        None => Name::new(&word.value),
    }
}

/// A name at the start of some tokens, which may be qualified.
pub struct QualifiedName<'a> {
    pub tokens: &'a [TokenWithSpan],
    /// As the parser would give it.
    pub name: Name,
    /// The tokens after it.
    pub rest: &'a [TokenWithSpan],
}

pub fn qualified_name(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<QualifiedName<'_>> {
    let dots = tokens.iter().skip(1).step_by(2).take_while(|it| it.token == Token::Period).count();
    let (tokens, rest) = tokens.split_at_checked(2 * dots + 1)?;
    let is_postgres = dialect.family() == Family::Postgres;
    let part = |at: usize| match &tokens[at].token {
        Token::Word(word) if is_postgres && word.quote_style.is_none() => Some(word.value.to_ascii_lowercase().into()),
        Token::Word(word) => Some(name_in(word)),
        _ => None,
    };
    let mut name = part(2 * dots)?;
    if is_postgres && dots > 0 {
        let is_quoted = matches!(&tokens[2 * dots - 2].token, Token::Word(word) if word.quote_style.is_some());
        name = name.qualified_by(&part(2 * dots - 2)?, is_quoted);
    }
    Some(QualifiedName { tokens, name, rest })
}

/// Every name that could be an object's, with its schema if it has one.
pub fn objects(tokens: &[TokenWithSpan], dialect: Dialect) -> BTreeSet<Name> {
    let starts = (0..tokens.len()).filter(|at| *at == 0 || tokens[at - 1].token != Token::Period);
    starts.filter_map(|at| Some(qualified_name(&tokens[at..], dialect)?.name)).collect()
}

/// The same with those in the body of a routine, which is written as a text.
pub fn objects_in_bodies(tokens: &[TokenWithSpan], dialect: Dialect) -> BTreeSet<Name> {
    let mut found = objects(tokens, dialect);
    for body in tokens.iter().filter_map(|it| text_in(&it.token)) {
        found.extend(objects(&tokenize(body, dialect).0, dialect));
    }
    found
}

/// What a text literal holds.
pub fn text_in(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => Some(text),
        Token::DollarQuotedString(text) => Some(&text.value),
        _ => None,
    }
}

/// Each token with the number of parentheses around it. A parenthesis is outside its own pair.
pub fn with_depths(tokens: &[TokenWithSpan]) -> impl Iterator<Item = (usize, &TokenWithSpan)> {
    tokens.iter().scan(0_usize, |open, it| {
        *open = open.saturating_sub(usize::from(it.token == Token::RParen));
        let depth = *open;
        *open += usize::from(it.token == Token::LParen);
        Some((depth, it))
    })
}

/// Where the first of the phrases begins that no parenthesis is around.
pub fn find_outermost(tokens: &[TokenWithSpan], phrases: &[&str]) -> Option<usize> {
    with_depths(tokens).zip(0..).position(|((depth, _), at)| depth == 0 && starts_with_any(&tokens[at..], phrases))
}

/// The parts between the commas that no parenthesis or bracket is around.
pub fn split_at_commas(tokens: &[TokenWithSpan]) -> impl Iterator<Item = &[TokenWithSpan]> {
    let mut depth = 0;
    tokens.split(move |it| {
        depth += i32::from(matches!(it.token, Token::LParen | Token::LBracket));
        depth -= i32::from(matches!(it.token, Token::RParen | Token::RBracket));
        depth == 0 && it.token == Token::Comma
    })
}

pub struct SelectItem<'a> {
    /// Without its alias.
    pub expr: &'a [TokenWithSpan],
    /// Its alias, or the name of its column.
    pub name: Option<&'a TokenWithSpan>,
}

/// The outputs of a query's first outermost SELECT.
pub fn select_list<'a>(query: &'a [TokenWithSpan]) -> Vec<SelectItem<'a>> {
    let Some(start) = find_outermost(query, &["select"]) else { return Vec::new() };
    let rest = after(&query[start + 1..], "distinct").unwrap_or(&query[start + 1..]);
    let is_word = |it: &TokenWithSpan| matches!(it.token, Token::Word(_));
    let item = |tokens: &'a [TokenWithSpan]| match tokens {
        [expr @ .., before, name] if is_word(name) && after(std::slice::from_ref(before), "as").is_some() => {
            SelectItem { expr, name: Some(name) }
        }
        [.., before, name] if is_word(name) && before.token == Token::RParen => {
            SelectItem { expr: &tokens[..tokens.len() - 1], name: Some(name) }
        }
        [.., name]
            if tokens.chunks(2).all(|it| is_word(&it[0]) && it[1..].iter().all(|it| it.token == Token::Period)) =>
        {
            SelectItem { expr: tokens, name: Some(name) }
        }
        _ => SelectItem { expr: tokens, name: None },
    };
    split_at_commas(&rest[..find_outermost(rest, &["from", "where", "union"]).unwrap_or(rest.len())])
        .map(item)
        .collect()
}
