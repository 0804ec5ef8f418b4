//! From text to syntax.
//!
//! `sqlparser` reads queries, writes, expressions and column definitions, and the modules here convert what it
//! reads. It does not know the vendors' view and log statements, so those are read here, token by token.
//! A clause that has no place in our syntax is an error, never dropped.

mod access;
mod call;
mod definition;
mod depth;
mod error;
mod expr;
mod function;
mod olap;
mod outline;
mod partition;
mod purity;
mod query;
mod statement;
mod table;
mod time;
mod types;
mod write;

use sqlparser::ast as sp;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer, Word};

pub(crate) use access::external_name;
pub(crate) use call::{parse_call, parse_fields};
pub use error::ParseError;
pub use outline::parse_table_outline;
pub use purity::is_pure_query;

use self::error::{Parsed, reject, unsupported};
use crate::ast::{Query, Statement};
use crate::dialect::{Dialect, Family};
use crate::limits::DEPTH_MAX;
use crate::name::Name;
use crate::tokens::{first_odd_space, sqlparser_dialect};

pub(crate) struct ReadStatement {
    pub statement: Statement,
    /// Those that qualify its names.
    pub databases: Vec<Name>,
    pub is_conditional: bool,
}

pub(crate) fn parse_statement(text: &str, dialect: Dialect) -> Result<ReadStatement, ParseError> {
    let mut reader = Reader::new(text, dialect)?;
    let statement = reader.whole(text, Reader::statement).map_err(|error| with_odd_space(error, text, dialect))?;
    Ok(ReadStatement { statement, databases: reader.databases, is_conditional: reader.is_conditional })
}

/// Nobody would see it in the clause that the message quotes.
fn with_odd_space(error: ParseError, text: &str, dialect: Dialect) -> ParseError {
    match (error, first_odd_space(text, dialect)) {
        (ParseError::Sql(message), Some((_, space))) => ParseError::Sql(format!("{message}; it has {space}")),
        (error, _) => error,
    }
}

pub fn parse_query(text: &str, dialect: Dialect) -> Result<Query, ParseError> {
    match parse_statement(text, dialect)?.statement {
        Statement::Select(query) => Ok(query),
        _ => Err(ParseError::Sql("expected a query".into())),
    }
}

struct Reader {
    parser: Parser<'static>,
    dialect: Dialect,
    databases: Vec<Name>,
    is_conditional: bool,
    stack_bytes: usize,
    /// Of the part that is being converted.
    depth: usize,
    /// How many expressions the statement has so far.
    exprs: usize,
}

impl Reader {
    fn new(text: &str, dialect: Dialect) -> Result<Self, ParseError> {
        let grammar = sqlparser_dialect(dialect);
        let tokens = Tokenizer::new(grammar, text).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| error::untokenized(&error, text))?;
        let stack_bytes = depth::stack_bytes(&tokens)?;
        if dialect == Dialect::Doris {
            access::join_incr(&mut tokens);
        }
        // PostgreSQL folds unquoted names, so a name with a capital is one that was quoted, and must be again.
        for token in tokens.iter_mut().filter(|_| dialect.family() == Family::Postgres) {
            if let Token::Word(word @ Word { quote_style: None, .. }) = &mut token.token {
                word.value.make_ascii_lowercase();
            }
        }
        // Ours must be the limit that is met first: at its own, `sqlparser` may take a keyword for a name.
        let parser = Parser::new(grammar).with_recursion_limit(4 * DEPTH_MAX).with_tokens_with_locations(tokens);
        Ok(Self { parser, dialect, databases: Vec::new(), is_conditional: false, stack_bytes, depth: 0, exprs: 0 })
    }

    /// Runs a reader of the whole text.
    fn whole<T>(&mut self, text: &str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Result<T, ParseError> {
        let value = self.with_stack(read).and_then(|value| self.end().map(|()| value));
        value.map_err(|failure| failure.worded(text, self.parser.get_current_token().span.start))
    }

    fn end(&mut self) -> Parsed<()> {
        while self.parser.consume_token(&Token::SemiColon) {}
        if self.parser.peek_token_ref().token == Token::EOF { Ok(()) } else { self.expected("the statement's end") }
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        Ok(self.parser.expected(what, self.parser.peek_token())?)
    }

    /// Fails with what has been read, and the word that follows it.
    fn unknown_after<T>(&self, words: &str) -> Parsed<T> {
        match &self.parser.peek_token_ref().token {
            Token::EOF => unsupported(words),
            Token::Word(next) if next.keyword != Keyword::NoKeyword => {
                unsupported(format!("{words} {}", next.value.to_ascii_uppercase()))
            }
            next => unsupported(format!("{words} {next}")),
        }
    }

    /// Whether these unquoted words come next.
    fn at(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(index, wanted)| {
            matches!(&self.parser.peek_nth_token_ref(index).token,
                Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
        })
    }

    fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            for _ in words.split(' ') {
                self.parser.advance_token();
            }
        }
        found
    }

    fn expect(&mut self, words: &str) -> Parsed<()> {
        if self.eat(words) { Ok(()) } else { self.expected(words) }
    }

    fn eat_token(&mut self, token: Token) -> bool {
        self.parser.consume_token(&token)
    }

    fn at_token(&self, token: Token) -> bool {
        self.parser.peek_token_ref().token == token
    }

    fn expect_token(&mut self, token: Token) -> Parsed<()> {
        Ok(self.parser.expect_token(&token).map(drop)?)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesised<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect_token(Token::LParen)?;
        let value = inner(self)?;
        self.expect_token(Token::RParen)?;
        Ok(value)
    }

    fn name(&mut self) -> Parsed<Name> {
        Ok(self.parser.parse_identifier()?.value.into())
    }

    fn names(&mut self) -> Parsed<Vec<Name>> {
        self.parenthesised(|reader| reader.list(Self::name))
    }

    /// A possibly qualified name, without its qualifiers.
    fn object(&mut self) -> Parsed<Name> {
        // These would be read as the name, and the fault found only after it.
        reject(&["IF EXISTS", "IF NOT EXISTS"].map(|words| (self.at(words), words)))?;
        let name = self.parser.parse_object_name(false)?;
        Ok(self.split_object(&name)?.1)
    }

    /// The name of what is created or dropped, perhaps after these words.
    fn object_if(&mut self, condition: &str) -> Parsed<Name> {
        self.is_conditional = self.eat(condition);
        self.object()
    }

    /// The qualifiers and the name. The database is noted. A schema of PostgreSQL's is part of the name.
    fn split_object(&mut self, object: &sp::ObjectName) -> Parsed<(Vec<Name>, Name)> {
        let parts: Option<Vec<Name>> = object.0.iter().map(|part| part.as_ident().map(ident)).collect();
        match parts.as_deref() {
            Some([schema, name]) if self.dialect.family() == Family::Postgres && !is_system_schema(schema) => {
                let is_quoted = object.0[0].as_ident().is_some_and(|it| it.quote_style.is_some());
                let name = name.clone().qualified_by(schema, is_quoted);
                Ok((Vec::from_iter(name.schema().is_none().then(|| schema.clone())), name))
            }
            Some([qualifiers @ .., name]) => {
                self.note_database(qualifiers.last());
                Ok((qualifiers.to_vec(), name.clone()))
            }
            _ => unsupported(object),
        }
    }

    /// The name of a function or a type. `pg_dump --quote-all-identifiers` quotes the built-in ones too.
    fn unquoted(&self, name: &sp::ObjectName) -> String {
        let is_folded = |text: &str| self.dialect.family() == Family::Postgres && !text.contains(char::is_uppercase);
        match &name.0[..] {
            // With quotes, `char` is another type.
            [sp::ObjectNamePart::Identifier(word)] if is_folded(&word.value) && word.value != "char" => {
                word.value.clone()
            }
            _ => name.to_string(),
        }
    }

    fn note_database(&mut self, database: Option<&Name>) {
        if let Some(database) = database.filter(|database| !self.databases.contains(database)) {
            self.databases.push(database.clone());
        }
    }

    fn count(&mut self) -> Parsed<u32> {
        let count = self.parser.parse_literal_uint()?;
        u32::try_from(count).or_else(|_| unsupported(count))
    }

    fn read_expr(&mut self) -> Parsed<crate::ast::Expr> {
        let expr = self.parser.parse_expr()?;
        self.expr(&expr)
    }

    fn read_query(&mut self) -> Parsed<Query> {
        let query = self.parser.parse_query()?;
        self.query(&query)
    }
}

fn is_system_schema(schema: &Name) -> bool {
    schema.is("information_schema") || schema.as_str().starts_with("pg_")
}

fn ident(ident: &sp::Ident) -> Name {
    Name::new(&ident.value)
}
