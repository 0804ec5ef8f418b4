//! Tells from its words alone that a statement changes nothing.

use sqlparser::tokenizer::Token;

use super::Reader;
use crate::dialect::Dialect;
use crate::name::Name;

const QUERY_STARTS: [&str; 7] = ["SELECT", "WITH", "VALUES", "TABLE", "SHOW", "EXPLAIN", "DESCRIBE"];
/// Each writes, locks or runs what follows it.
const EFFECTS: [&str; 10] =
    ["INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "SHARE", "CREATE", "REFRESH", "EXECUTE", "SET_CONFIG"];

/// Whether the text is one query that has no word of writing or locking, and either calls no function or reads a
/// relation that `is_known`. This holds for SQL that mvcheck cannot parse, too.
pub fn is_pure_query(text: &str, dialect: Dialect, is_known: &dyn Fn(&Name) -> bool) -> bool {
    let Ok(reader) = Reader::new(text, dialect) else { return false };
    let mut tokens: Vec<Token> = reader.parser.into_tokens().into_iter().map(|it| it.token).collect();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    while tokens.pop_if(|token| *token == Token::SemiColon).is_some() {}

    let is_among = |token: &Token, words: &[&str]| match token {
        Token::Word(word) => word.quote_style.is_none() && words.iter().any(|it| it.eq_ignore_ascii_case(&word.value)),
        _ => false,
    };
    let calls = tokens.windows(2).any(|pair| matches!(pair, [Token::Word(_), Token::LParen]));
    let reads_known = tokens.windows(2).any(|pair| {
        is_among(&pair[0], &["FROM", "JOIN"])
            && matches!(&pair[1], Token::Word(word) if is_known(&Name::new(&word.value)))
    });
    tokens.iter().find(|token| **token != Token::LParen).is_some_and(|first| is_among(first, &QUERY_STARTS))
        && !tokens.iter().any(|token| *token == Token::SemiColon || is_among(token, &EFFECTS))
        && (reads_known || !calls)
}
