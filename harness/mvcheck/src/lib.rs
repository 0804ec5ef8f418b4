//! Deterministic simulation and conformance testing for materialized views.
//!
//! Implement [`Engine`] for your database, and name its constructor in [`test_engine!`]. `cargo test` then has a case
//! for each conformance suite, and a simulation whose failures are shrunk to a few statements.
//!
//! The `mvcheck` command does the same for servers, and for adapters in other languages.

// The command line uses parts of campaigns and scripts that `cargo test` does not.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// The two ways in.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod testing;

// Kinds of work. Each takes scenarios or scripts through the stages, from generating to reporting.
mod campaign;
mod confirm;
#[cfg(feature = "cli")]
mod discover;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod history;
#[cfg(feature = "sqlite")]
mod mutants;
#[cfg(feature = "cli")]
mod rewrite_cases;
mod scripts;

// What they are built on.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod engines;
#[doc(hidden)]
pub mod interrupt;
mod known;
mod report;
mod triage;
mod workers;

pub use mvcheck_sql::ast::Maintenance;
pub use mvcheck_sql::{
    Activity, Capability, Connection, Control, Decimal, Dialect, Engine, EngineError, ErrorKind, ExternalChange,
    ExternalName, Field, FullProfile, Isolation, Job, Meddling, NaiveDate, NaiveDateTime, Name, Outcome, Point,
    Profile, ProfileError, Reply, Row, SchemaStage, Seconds, Setting, Severity, Sql, SqlError, Uncertainty, Value,
    ViewStatement,
};
#[doc(hidden)]
pub use testing::{run_tests, run_tests_beside};
