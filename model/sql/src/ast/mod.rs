//! The syntax of the SQL that mvcheck understands, the same for every dialect.

mod binlog;
mod definition;
mod expr;
mod external;
mod function;
mod olap;
mod partition;
mod query;
mod rename;
mod series;
mod statement;
mod table;
mod walk;

pub use binlog::*;
pub use definition::*;
pub use expr::*;
pub use external::*;
pub use function::*;
pub use olap::*;
pub use partition::*;
pub use query::*;
pub use series::*;
pub use statement::*;
pub use table::*;
