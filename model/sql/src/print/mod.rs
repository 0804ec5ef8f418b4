//! From syntax to text. What is printed in a dialect parses back, in that dialect, to the same meaning.

mod definition;
mod expr;
mod olap;
mod query;
mod statement;

use std::fmt::{self, Display, Formatter};

use crate::dialect::{Dialect, Family};
use crate::name::Name;

/// Syntax that can be written out.
#[doc(hidden)]
pub trait Print {
    fn print(&self, f: &mut Formatter<'_>, dialect: Dialect) -> fmt::Result;
}

impl Dialect {
    #[doc(hidden)]
    pub fn print(self, node: &(impl Print + ?Sized)) -> String {
        self.show(node).to_string()
    }

    /// The node, for use in a format string.
    #[doc(hidden)]
    pub fn show(self, node: &(impl Print + ?Sized)) -> impl Display {
        fmt::from_fn(move |f| node.print(f, self))
    }
}

/// A comma-separated list.
impl<T: Print> Print for [T] {
    fn print(&self, f: &mut Formatter<'_>, dialect: Dialect) -> fmt::Result {
        for (index, node) in self.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            node.print(f, dialect)?;
        }
        Ok(())
    }
}

impl<T: Print> Print for Vec<T> {
    fn print(&self, f: &mut Formatter<'_>, dialect: Dialect) -> fmt::Result {
        self.as_slice().print(f, dialect)
    }
}

/// Writes `keyword node` if there is a node.
fn clause(f: &mut Formatter<'_>, dialect: Dialect, keyword: &str, node: Option<&impl Print>) -> fmt::Result {
    node.map_or(Ok(()), |node| write!(f, "{keyword}{}", dialect.show(node)))
}

fn non_empty<T>(list: &Vec<T>) -> Option<&Vec<T>> {
    (!list.is_empty()).then_some(list)
}

impl Print for Name {
    fn print(&self, f: &mut Formatter<'_>, dialect: Dialect) -> fmt::Result {
        let name = self.as_str();
        let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
            && !(dialect.family() == Family::Postgres && name.contains(|c: char| c.is_ascii_uppercase()));
        // Some keywords are reserved in each dialect, and quoting the others does no harm.
        let keyword =
            || !self.is("id") && sqlparser::keywords::ALL_KEYWORDS.binary_search(&&*name.to_ascii_uppercase()).is_ok();
        if plain && (name.len() == 1 || !keyword()) {
            return f.write_str(name);
        }
        let quote = if dialect.family() == Family::MySql { "`" } else { "\"" };
        write!(f, "{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }
}
