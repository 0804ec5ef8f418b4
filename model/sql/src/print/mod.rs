//! From syntax to text. What is printed in a dialect parses back, in that dialect, to the same meaning.

mod definition;
mod expr;
mod olap;
mod partition;
mod query;
mod statement;
mod words;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::ops::Deref;

pub(crate) use self::definition::Elements;
pub use self::words::{FunctionName, LiteralName, Quotes, TypeName, Words};
use crate::dialect::{Dialect, Family};
use crate::name::{Name, SCRATCH_SCHEMA};

/// Syntax that can be written out.
#[doc(hidden)]
pub trait Print {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result;
}

/// A dialect, and an engine's own words where they differ from it.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub dialect: Dialect,
    pub(crate) words: Option<&'a Words>,
    /// The views that are not read by name alone, each with the query that reads it.
    pub(crate) reads: Option<&'a BTreeMap<Name, String>>,
}

impl Deref for Printer<'_> {
    type Target = Dialect;

    fn deref(&self) -> &Dialect {
        &self.dialect
    }
}

impl Printer<'_> {
    pub fn print(self, node: &(impl Print + ?Sized)) -> String {
        self.show(node).to_string()
    }

    /// The node, for use in a format string.
    pub fn show(self, node: &(impl Print + ?Sized)) -> impl Display {
        fmt::from_fn(move |f| node.print(f, self))
    }
}

impl Dialect {
    #[doc(hidden)]
    pub fn print(self, node: &(impl Print + ?Sized)) -> String {
        self.show(node).to_string()
    }

    #[doc(hidden)]
    pub fn show(self, node: &(impl Print + ?Sized)) -> impl Display {
        Printer { dialect: self, words: None, reads: None }.show(node)
    }
}

/// A comma-separated list.
impl<T: Print> Print for [T] {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        for (index, node) in self.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            node.print(f, d)?;
        }
        Ok(())
    }
}

impl<T: Print> Print for Vec<T> {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        self.as_slice().print(f, d)
    }
}

/// Writes `keyword node` if there is a node.
fn clause(f: &mut Formatter<'_>, d: Printer, keyword: &str, node: Option<&impl Print>) -> fmt::Result {
    node.map_or(Ok(()), |node| write!(f, "{keyword}{}", d.show(node)))
}

fn non_empty<T>(list: &Vec<T>) -> Option<&Vec<T>> {
    (!list.is_empty()).then_some(list)
}

impl Print for Name {
    fn print(&self, f: &mut Formatter<'_>, d: Printer) -> fmt::Result {
        match self.schema() {
            Some(schema) if schema.as_str() == SCRATCH_SCHEMA => {
                return write!(f, "\"{schema}\".{}", d.show(&self.without_schema()));
            }
            Some(schema) => return write!(f, "{}.{}", d.show(&schema), d.show(&self.without_schema())),
            None => {}
        }
        let name = self.as_str();
        let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
            && !(d.family() == Family::Postgres && name.contains(|c: char| c.is_ascii_uppercase()));
        // Some keywords are reserved in each dialect, and quoting the others does no harm.
        let keyword =
            || !self.is("id") && sqlparser::keywords::ALL_KEYWORDS.binary_search(&&*name.to_ascii_uppercase()).is_ok();
        if plain && (name.len() == 1 || !keyword()) {
            return f.write_str(name);
        }
        let quote = d.name_quote();
        write!(f, "{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }
}
