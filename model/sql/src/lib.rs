//! The vocabulary that the model, the drivers and every engine share.
//!
//! Each module imports only those that come before it in this table.
//!
//! | Layer | Modules | Job |
//! |---|---|---|
//! | Data | `limits`, `name`, `value`, `types`, `error` | [`Name`], [`Value`], [`Type`] and [`SqlError`] |
//! | Syntax | [`ast`], `dialect`, [`tokens`], `print`, `parse`, [`resolve`] | Text to syntax and back, in a [`Dialect`]; names and types |
//! | Specification | [`oceanbase`], [`system`] | OceanBase's logs, catalog and GC task; what a scenario starts with |
//! | Contract | `engine` | [`Engine`], and what it is sent and answers: [`Sql`], [`Control`] and [`Outcome`] |
//! | Scenario | `scenario` | A [`Scenario`] is a list of [`Step`]s |
//!
//! Nothing here computes a result: the oracle and the embedded engine each do that on their own.

pub mod ast;
mod dialect;
mod engine;
mod error;
pub mod limits;
mod name;
pub mod oceanbase;
mod parse;
mod print;
pub mod resolve;
mod scenario;
pub mod system;
pub mod tokens;
mod types;
mod value;

pub use ast::{ExternalChange, ExternalName};
pub use chrono::{NaiveDate, NaiveDateTime};
pub use dialect::{Dialect, Family};
pub use engine::{
    Activity, Capability, Connection, Control, Engine, EngineError, Isolation, Job, Meddling, Outcome, Point, Profile,
    Reply, SchemaStage, Setting, Severity, Sql, Uncertainty, ViewStatement, parse,
};
pub use error::{ErrorKind, SqlError};
pub use name::Name;
pub use parse::{ParseError, Reference, is_pure_query, parse_query, parse_table_outline};
pub use print::Print;
pub use resolve::Catalog;
pub use rust_decimal::Decimal;
pub use scenario::{Action, Scenario, Step, parse_action};
pub use types::{Collation, Exotic, Field, TextKind, Type};
pub use value::{Row, Seconds, Value};
