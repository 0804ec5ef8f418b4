//! Reading SQL as tokens, which also works for statements that mvcheck cannot parse.

use mvcheck_sql::Dialect;
use mvcheck_sql::tokens::{Token, tokenize_with_spaces};

/// `None` unless the whole text can be split.
pub fn tokenize(text: &str, dialect: Dialect) -> Option<Vec<Token>> {
    let (tokens, error) = tokenize_with_spaces(text, dialect);
    error.is_none().then(|| tokens.into_iter().map(|it| it.token).collect())
}

pub fn is_space(token: &Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

/// The keywords and names among the tokens, in lower case and without quotes.
pub fn words(tokens: &[Token]) -> Vec<String> {
    let word = |token: &Token| match token {
        Token::Word(word) => Some(word.value.to_lowercase()),
        _ => None,
    };
    tokens.iter().filter_map(word).collect()
}

/// The text of each statement. Text that has no tokens to go by counts as one.
pub fn statements(text: &str, dialect: Dialect) -> Vec<String> {
    let tokens = if text.contains(';') { tokenize(text, dialect) } else { None };
    let Some(tokens) = tokens else { return vec![text.into()] };
    let statements = tokens.split(|token| *token == Token::SemiColon).filter(|tokens| !tokens.iter().all(is_space));
    statements.map(|tokens| tokens.iter().map(Token::to_string).collect()).collect()
}
