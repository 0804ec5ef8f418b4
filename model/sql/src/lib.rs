//! The vocabulary that the model, the drivers and every engine share.
//!
//! - [`Value`], [`Type`] and [`Name`] are the data; [`ast`] is the syntax.
//! - [`parse`] and [`Dialect::print`] go from text to syntax and back, in a [`Dialect`].
//! - [`resolve`] binds a query's names to a [`Catalog`] and gives every expression its type.
//! - A [`Scenario`] is a list of [`Step`]s, and an [`Engine`] is whatever can run them.
//!
//! Nothing here computes a result: the oracle and the embedded engine each do that on their own.

pub mod ast;
mod control;
mod dialect;
mod engine;
mod error;
pub mod limits;
mod name;
mod parse;
mod print;
mod profile;
pub mod resolve;
mod scenario;
pub mod system;
pub mod tokens;
mod types;
mod value;

pub use control::{Activity, Control, Job, Meddling, Point, SchemaStage, Setting, Severity};
pub use dialect::{Dialect, Family};
pub use engine::{Connection, Engine, EngineError, Outcome, Reply, Uncertainty};
pub use error::{ErrorKind, SqlError};
pub use name::Name;
pub use parse::{ParseError, Reference, is_pure_query, parse, parse_action, parse_query, parse_table_outline};
pub use print::Print;
pub use profile::{Capability, Isolation, Profile};
pub use resolve::{Catalog, Field};
pub use scenario::{Action, Scenario, Sql, Step};
pub use types::{Collation, Exotic, TextKind, Type};
pub use value::{Row, Seconds, Value};
