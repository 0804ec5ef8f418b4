//! The vocabulary that the model, the drivers and every engine share.
//!
//! Each module imports only those that come before it in this table.
//!
//! | Layer | Modules | Job |
//! |---|---|---|
//! | Data | `limits`, `name`, `value`, `types`, `error` | [`Name`], [`Value`], [`Type`] and [`SqlError`] |
//! | Syntax | [`ast`], `dialect`, [`meaning`], [`tokens`], [`header`], `template`, `print`, `parse`, [`resolve`] | Text to syntax and back, in a [`Dialect`]; names and types |
//! | Specification | [`oceanbase`], [`system`] | OceanBase's logs, catalog and GC task; what a scenario starts with |
//! | Profile | [`profile`] | What is known of an engine, read from TOML |
//! | Contract | `engine` | [`Engine`], and what it is sent and answers: [`Sql`], [`Control`] and [`Outcome`] |
//! | Effects | `effect`, `savepoints`, `kept` | What a statement does to names, transactions and a [`KeptView`], whether or not it can be parsed |
//! | Scenario | `scenario`, `speller` | A [`Scenario`] is a list of [`Step`]s, which a [`Speller`] puts in an engine's own SQL |
//! | Concurrency | [`race`] | What free-running clients did and when, and whether the order of their commits decides the rows |
//!
//! Nothing here computes a result: the oracle and the embedded engine each do that on their own.

pub mod ast;
mod dialect;
mod effect;
mod engine;
mod error;
pub mod header;
mod kept;
pub mod limits;
pub mod meaning;
mod name;
pub mod oceanbase;
mod parse;
mod print;
pub mod profile;
pub mod race;
pub mod resolve;
mod savepoints;
mod scenario;
mod speller;
pub mod system;
mod template;
pub mod tokens;
mod types;
mod value;

pub use ast::{ExternalChange, ExternalName};
pub use chrono::{NaiveDate, NaiveDateTime};
pub use dialect::{Dialect, Family};
pub use effect::{Effect, sets_sequence};
pub use engine::{
    Activity, Connection, Control, Engine, EngineError, Job, Meddling, Outcome, Point, Reply, SchemaStage, Setting,
    Severity, Sql, Uncertainty, ViewStatement, parse,
};
pub use error::{ErrorKind, SqlError};
pub use kept::KeptView;
pub use meaning::Meaning;
pub use name::{Name, SCRATCH_SCHEMA};
pub use parse::{ParseError, is_pure_query, parse_query, parse_table_outline};
pub use print::{FunctionName, Print};
pub use profile::{Capability, FullProfile, Isolation, Profile, ProfileError};
pub use resolve::Catalog;
pub use rust_decimal::Decimal;
pub use savepoints::Savepoints;
pub use scenario::{Action, Race, Scenario, Step, parse_action};
pub use speller::{LASTING_SET, Speller, Spelt};
pub use template::Template;
pub use types::{Collation, Exotic, Field, NamedType, TextKind, Type};
pub use value::{Row, Seconds, Value};
