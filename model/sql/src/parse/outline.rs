//! Reads a table of a user's schema for simulation, without the clauses that mvcheck does not know.
//!
//! A script that is replayed must keep them, and so the model cannot follow that table. A table that mvcheck makes
//! and fills itself can do without.

use super::{ParseError, parse_statement};
use crate::ast::{Statement, TableDef};
use crate::dialect::Dialect;
use crate::tokens::{Cursor, Token, TokenWithSpan, has_any, starts_with_any, tokenize, with_depths};

/// They begin an element that is no column.
const CONSTRAINTS: [&str; 11] =
    ["constraint", "primary", "unique", "foreign", "check", "key", "index", "fulltext", "spatial", "exclude", "like"];

/// Of each column, of each constraint and of the table's options, as long a start is kept as can be read.
pub fn parse_table_outline(text: &str, dialect: Dialect) -> Result<TableDef, ParseError> {
    let read = |text: &str| match parse_statement(text, dialect)?.statement {
        Statement::CreateTable(table) => Ok(table),
        _ => Err(ParseError::Sql("expected CREATE TABLE".into())),
    };
    read(text).or_else(|error| outline(text, dialect, &|text| read(text).ok()).ok_or(error))
}

fn outline(text: &str, dialect: Dialect, read: &dyn Fn(&str) -> Option<TableDef>) -> Option<TableDef> {
    let tokens = tokenize(text, dialect).0;
    let depths: Vec<usize> = with_depths(&tokens).map(|(depth, _)| depth).collect();
    let open = tokens.iter().position(|it| it.token == Token::LParen)?;
    let close = (open + 1..tokens.len()).find(|at| depths[*at] == 0)?;
    let text_of = |tokens: &[TokenWithSpan]| Cursor::new(text).text_of(tokens).unwrap_or_default();
    let head = text_of(&tokens[..open]);

    let mut elements = Vec::new();
    let mut start = open + 1;
    for end in (start..close).filter(|at| depths[*at] == 1 && tokens[*at].token == Token::Comma).chain([close]) {
        let element = &tokens[std::mem::replace(&mut start, end + 1)..end];
        let is_column = !starts_with_any(element, &CONSTRAINTS);
        let starts = (2..=element.len()).rev().map(|length| &element[..length]);
        let whole = |start: &&[TokenWithSpan]| is_column || has_any(start, &[")"]);
        match starts.filter(whole).find(|it| read(&format!("{head} (_probe INT, {})", text_of(it))).is_some()) {
            Some(kept) if is_column && has_any(&element[kept.len()..], &["not null"]) => {
                elements.push(format!("{} NOT NULL", text_of(kept)))
            }
            Some(kept) => elements.push(text_of(kept).into()),
            None if is_column => return None,
            None => {}
        }
    }
    let elements = elements.join(", ");
    let options = &tokens[close + 1..];
    (0..=options.len()).rev().find_map(|length| read(&format!("{head} ({elements}) {}", text_of(&options[..length]))))
}
