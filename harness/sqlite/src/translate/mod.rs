//! From resolved queries to SQLite's SQL.
//!
//! Nothing is left to SQLite's own conversions: operands are brought to one type before they meet, every
//! comparison of texts names its collation, and arithmetic goes through the engine's [functions](crate::functions).
//! Literals become parameters, so that statements which differ only in them are prepared once.

mod access;
mod aggregate;
mod expr;
mod query;

use mvcheck_sql::ast::Slot;
use mvcheck_sql::{Collation, ErrorKind, Type};

use crate::admin::dependencies::DependencyMap;
use crate::catalog::StoredCatalog;
use crate::cell::{self, Cell, Cells, collation, tag};
use crate::mutant::Planted;
use crate::{Result, functions};

pub use aggregate::{GroupState, StateMerge};

/// What a translation depends on. It reads no rows.
#[derive(Clone, Copy)]
pub struct TranslationSchema<'a> {
    pub catalog: &'a StoredCatalog,
    pub dependencies: &'a DependencyMap,
    pub planted: Planted,
}

pub struct Translator<'a> {
    schema: TranslationSchema<'a>,
    parameters: Cells,
    /// Outermost first.
    scopes: Vec<SourceSpelling>,
    aliases: usize,
    /// Set while a grouped view's outputs are written in terms of its state.
    state: Option<aggregate::StateBuilder>,
}

/// How the columns of one SELECT's sources are spelt.
enum SourceSpelling {
    /// For each source, what goes before a column's number.
    Columns(Vec<String>),
    /// The first parameters hold a row of this width, and the next an upsert's excluded row.
    Row { width: usize },
}

impl<'a> Translator<'a> {
    pub fn new(schema: TranslationSchema<'a>) -> Self {
        Self { schema, parameters: Vec::new(), scopes: Vec::new(), aliases: 0, state: None }
    }

    pub fn over_columns(schema: TranslationSchema<'a>, prefixes: Vec<String>) -> Self {
        Self { scopes: vec![SourceSpelling::Columns(prefixes)], ..Self::new(schema) }
    }

    pub fn over_row(schema: TranslationSchema<'a>, width: usize) -> Self {
        Self {
            scopes: vec![SourceSpelling::Row { width }],
            parameters: vec![Cell::Null; 2 * width],
            ..Self::new(schema)
        }
    }

    /// The parameters of all the SQL written so far.
    pub fn into_parameters(self) -> Cells {
        self.parameters
    }

    /// Leaves a parameter for the caller to fill, and gives its place among them.
    pub fn reserve(&mut self) -> usize {
        self.parameters.push(Cell::Null);
        self.parameters.len() - 1
    }

    fn bind(&mut self, cell: Cell) -> String {
        self.parameters.push(cell);
        format!("?{}", self.parameters.len())
    }

    fn column(&self, slot: Option<Slot>, excluded: bool) -> Result<String> {
        match slot.and_then(|slot| Some((slot, self.scopes.iter().rev().nth(slot.depth)?))) {
            Some((slot, SourceSpelling::Row { width })) => {
                Ok(format!("?{}", 1 + slot.column + usize::from(excluded) * width))
            }
            Some((slot, SourceSpelling::Columns(prefixes))) if !excluded => {
                Ok(format!("{}{}", prefixes[slot.source], slot.column))
            }
            _ => ErrorKind::Invalid.fail("a column is used where it has no value"),
        }
    }
}

/// A call of one of the engine's scalar functions.
fn call(name: &str, arguments: &[(impl AsRef<str>, Type)], result: Type) -> String {
    let arguments: String = arguments.iter().map(|(sql, ty)| format!("{}, {}, ", sql.as_ref(), tag::of(*ty))).collect();
    format!("{}{name}({arguments}{})", functions::PREFIX, tag::of(result))
}

fn converted(sql: String, from: Type, to: Type) -> String {
    if cell::is_noop(from, to) { sql } else { call("convert", &[(sql, from)], to) }
}

/// Even BINARY is spelt out, since SQLite would carry a COLLATE up from anywhere inside the expression.
fn collated(sql: String, ty: Type, collation: Collation) -> String {
    if ty.is_text() { format!("{sql} COLLATE {}", collation::name(collation)) } else { sql }
}
