//! Deterministic simulation and conformance testing for materialized views.
//!
//! Implement [`Engine`] for your database, and name its constructor in [`test_engine!`]. `cargo test` then has a case
//! for each conformance suite, and a simulation whose failures are shrunk to a few statements.
//!
//! The `mvcheck` command does the same for servers, and for adapters in other languages.

mod campaign;
#[doc(hidden)]
pub mod cli;
mod confirm;
mod coverage;
#[doc(hidden)]
pub mod engines;
mod exploration;
mod findings;
#[doc(hidden)]
pub mod interrupt;
mod known;
mod ledger;
#[cfg(feature = "sqlite")]
mod mutants;
mod reasons;
mod scripts;
mod testing;
mod views;
mod workers;

pub use mvcheck_sql::ast::Maintenance;
pub use mvcheck_sql::{
    Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, Isolation, Name, Outcome, Point, Profile,
    Reply, Row, Sql, SqlError, Uncertainty, Value,
};
#[doc(hidden)]
pub use testing::run_tests;
