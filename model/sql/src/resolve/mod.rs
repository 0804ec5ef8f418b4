//! Name resolution and typing.
//!
//! A resolved query means what the original meant, prints as valid SQL, and can be resolved again. In it:
//!
//! - every expression has its type, and every column its [`Slot`](crate::ast::Slot) and its source's label;
//! - every source has an alias and its `fields`, and every set operation its `fields`;
//! - there is no `*`, and every item of a select list has an alias;
//! - there is no WITH: CTEs and plain views have become derived tables;
//! - GROUP BY, HAVING and a SELECT's ORDER BY hold expressions, not ordinals or aliases;
//! - a set operation's ORDER BY holds unqualified columns, whose slots count its `fields` as source 0;
//! - FILTER has become a CASE in the aggregate's arguments, and ROLLUP a UNION ALL;
//! - a text literal that meets a date or a timestamp has become one;
//! - an operand that SQLite compares under the weaker of two collations says so with COLLATE.
//!
//! Whoever evaluates must bring each value to its expression's type: the branches of a CASE, a COALESCE or a
//! UNION may be integers where the whole is a decimal or a double. [`comparison_collation`] says how texts compare.

mod divergence;
mod expr;
mod lowering;
mod query;
mod typing;

use crate::ast::{Expr, Query, TableRef, TypeDef};
use crate::error::{ErrorKind, SqlError};
use crate::meaning::Meaning;
use crate::name::Name;
use crate::types::Field;

pub use query::UNGROUPED;
pub use typing::{common_type, comparison_collation};

/// The relations that a query may name.
pub trait Catalog {
    /// The columns of a table, materialized view, log or catalog table. Qualifiers are the caller's to check.
    fn fields(&self, table: &TableRef) -> Option<Vec<Field>>;

    /// The columns of a reference that has an [`Access`](crate::ast::Access), or why it cannot be read.
    fn accessed_fields(&self, table: &TableRef) -> Result<Vec<Field>, SqlError> {
        ErrorKind::Refused.fail(format!("{} cannot be read in this way", table.name))
    }

    /// What the name of an enum or a domain stands for.
    fn named_type(&self, name: &Name) -> Option<&TypeDef> {
        let _ = name;
        None
    }

    /// The query of a plain view.
    fn plain_view(&self, name: &Name) -> Option<Query> {
        let _ = name;
        None
    }
}

impl Catalog for std::collections::BTreeMap<Name, Vec<Field>> {
    fn fields(&self, table: &TableRef) -> Option<Vec<Field>> {
        self.get(&table.name).cloned()
    }
}

/// Resolves a query. An unknown name is `NoSuchObject`; an ambiguous, ungrouped or ill-formed one is `Invalid`.
/// SQL whose meaning rests on an implicit conversion, such as text compared with a number, is a
/// [limit](SqlError::limit). So is SQL that engines read in different ways, or that is past one of the
/// [`limits`](crate::limits).
pub fn query(query: &Query, catalog: &dyn Catalog, meaning: impl Into<Meaning>) -> Result<Query, SqlError> {
    let mut query = query.clone();
    query::Resolver::new(catalog, meaning.into()).query(&mut query)?;
    Ok(query)
}

/// Resolves an expression over one row of a table, as in a write or a constraint. The table is source 0.
pub fn row_expr(
    expr: &Expr,
    table: &Name,
    fields: &[Field],
    catalog: &dyn Catalog,
    meaning: impl Into<Meaning>,
) -> Result<Expr, SqlError> {
    let mut expr = expr.clone();
    query::Resolver::new(catalog, meaning.into()).row_expr(&mut expr, &table.without_schema(), fields)?;
    Ok(expr)
}

fn limit<T>(message: impl Into<String>) -> Result<T, SqlError> {
    Err(SqlError::limit(message))
}

/// Grows the stack when little is left. In a debug build the deepest query needs more than a thread's default.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, work)
}

/// The error for a name that the catalog lacks. A real engine has catalogs and hidden columns of its own.
fn missing(what: &str, name: &Name) -> SqlError {
    const HIDDEN: [&str; 7] = ["dual", "rowid", "_rowid_", "oid", "ctid", "xmin", "ora_rowscn"];
    let folded = name.as_str().to_ascii_lowercase();
    if HIDDEN.contains(&folded.as_str()) || ["pg_", "sqlite_"].iter().any(|prefix| folded.starts_with(prefix)) {
        return SqlError::limit(format!("mvcheck does not know the system {what} {name}"));
    }
    SqlError::new(ErrorKind::NoSuchObject, format!("no {what} {name}"))
}
