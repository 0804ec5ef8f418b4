//! Keeps a statement's depth from overflowing the stack.
//!
//! `sqlparser` limits its own recursion, but reads a chain such as `1 + 1 + …` in a loop, into a tree that it drops
//! recursively. So it gets a stack that any tree of its tokens fits, and the limit is applied as the tree is converted.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use super::{ParseError, Parsed, Reader};
use crate::limits::DEPTH_MAX;

/// What dropping one level of `sqlparser`'s tree may take, in a debug build.
const DROP_BYTES: usize = 512;
/// What printing one level of a type or a table may take. `sqlparser` does not guard these as it does expressions.
const PRINT_BYTES: usize = 16 << 10;
/// What parsing one level of brackets may take. `sqlparser` grows its stack too late for a derived table.
const PARSE_BYTES: usize = 256 << 10;
/// More than any one level of the conversion takes.
const RESERVE_BYTES: usize = 256 << 10;
const SEGMENT_BYTES: usize = 4 << 20;

/// Some brackets are not levels, such as those of VALUES or of a type.
const BRACKETS_MAX: usize = DEPTH_MAX + 8;

/// The stack that the tree of these tokens may need. Only what is touched takes memory.
pub(super) fn stack_bytes(tokens: &[TokenWithSpan]) -> Result<usize, ParseError> {
    let mut links = 0;
    let mut repeats = 0;
    let mut negations = 0;
    let mut open = 0;
    let mut deepest = 0;
    let mut previous = &Token::EOF;
    for token in tokens.iter().map(|it| &it.token).filter(|token| !matches!(token, Token::Whitespace(_))) {
        open = nesting_after(token, open);
        deepest = deepest.max(open);
        negations = if matches!(token, Token::Word(Word { keyword: Keyword::NOT, .. })) { negations + 1 } else { 0 };
        if open > BRACKETS_MAX || repeats.max(negations) > DEPTH_MAX {
            return Err(ParseError::TooDeep);
        }
        match token {
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma | Token::LParen | Token::RParen => {}
            Token::LBracket if *previous == Token::RBracket => repeats += 1,
            Token::Word(word) if matches!(word.keyword, Keyword::PIVOT | Keyword::UNPIVOT) => repeats += 1,
            _ => links += 1,
        }
        previous = token;
    }
    Ok(RESERVE_BYTES + links * DROP_BYTES + repeats * PRINT_BYTES + deepest * PARSE_BYTES)
}

fn nesting_after(token: &Token, open: usize) -> usize {
    match token {
        Token::LParen | Token::Word(Word { keyword: Keyword::CASE, .. }) => open + 1,
        Token::RParen | Token::Word(Word { keyword: Keyword::END, .. }) => open.saturating_sub(1),
        _ => open,
    }
}

impl Reader {
    /// Runs a reader on a stack that the whole tree fits.
    pub(super) fn with_stack<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        stacker::maybe_grow(self.stack_bytes, self.stack_bytes + SEGMENT_BYTES, || read(self))
    }

    /// Converts a part that lies this many levels further down.
    pub(super) fn deeper<T>(&mut self, levels: usize, convert: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth + levels > DEPTH_MAX {
            return Err(ParseError::TooDeep.into());
        }
        self.depth += levels;
        let converted = stacker::maybe_grow(RESERVE_BYTES, SEGMENT_BYTES, || convert(self));
        self.depth -= levels;
        converted
    }
}
