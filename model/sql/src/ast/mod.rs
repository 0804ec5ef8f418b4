//! The syntax of the SQL that mvcheck understands, the same for every dialect.

mod definition;
mod expr;
mod function;
mod query;
mod statement;
mod walk;

pub use definition::*;
pub use expr::*;
pub use function::*;
pub use query::*;
pub use statement::*;
