//! Carries out each kind of statement.

pub mod ddl;
pub mod describe;
pub mod dml;
pub mod foreign_key;
pub mod refresh;
pub mod rewrite;
pub mod row_expr;
