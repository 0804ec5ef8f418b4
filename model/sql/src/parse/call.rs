//! The syntax of `CALL mvcheck.name(…)`. It is the same in every dialect, with standard SQL's quotes or PostgreSQL's dollars.

use sqlparser::tokenizer::Token;

use super::{ParseError, Parsed, Reader};
use crate::dialect::Dialect;
use crate::types::Field;

/// Gives the procedure's name, in lower case, and its arguments to `interpret`. `None` if the text is no such call.
pub(crate) fn parse_call<T>(
    text: &str,
    interpret: impl FnOnce(&str, &[&str]) -> Result<T, ParseError>,
) -> Option<Result<T, ParseError>> {
    if !text.as_bytes().windows(7).any(|window| window.eq_ignore_ascii_case(b"mvcheck")) {
        return None;
    }
    let mut reader = Reader::new(text, Dialect::Postgres).ok()?;
    if !reader.eat("CALL mvcheck") {
        return None;
    }
    let call = reader.whole(text, |reader| {
        let (name, arguments) = reader.mvcheck_call()?;
        Ok(interpret(&name, &arguments.iter().map(String::as_str).collect::<Vec<_>>())?)
    });
    Some(call.map_err(|error| ParseError::Control(format!("in a call to mvcheck: {error}"))))
}

/// The columns of an external table, as in `id INT, amount INT`.
pub(crate) fn parse_fields(text: &str) -> Result<Vec<Field>, ParseError> {
    let field = |reader: &mut Reader| {
        let name = reader.name()?;
        let written = reader.parser.parse_data_type()?;
        Ok(Field { name, ty: reader.data_type(&written)? })
    };
    Reader::new(text, Dialect::StarRocks)?.whole(text, |reader| reader.list(field))
}

impl Reader {
    fn mvcheck_call(&mut self) -> Parsed<(String, Vec<String>)> {
        self.expect_token(Token::Period)?;
        let name = self.name()?.as_str().to_ascii_lowercase();
        let arguments = self.parenthesised(|reader| {
            if reader.at_token(Token::RParen) { Ok(Vec::new()) } else { reader.list(Self::mvcheck_argument) }
        })?;
        Ok((name, arguments))
    }

    fn mvcheck_argument(&mut self) -> Parsed<String> {
        match self.parser.next_token().token {
            Token::SingleQuotedString(text) | Token::Number(text, _) => Ok(text),
            Token::DollarQuotedString(text) => Ok(text.value),
            Token::Word(word) => Ok(word.value),
            other => Err(ParseError::Control(format!("expected a quoted text or a number, found {other}")).into()),
        }
    }
}
