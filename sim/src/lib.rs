//! Generates scenarios, drives them through an engine, judges each outcome, shrinks the scenarios that fail, and
//! finds out which defect each failure is.
//!
//! ```
//! use mvcheck_model::ModelEngine;
//! use mvcheck_sim::{Choices, Database, GeneratorOptions, generate, run};
//!
//! let mut database = Database::of(ModelEngine::default());
//! let scenario = generate(&GeneratorOptions::new(database.profile().clone()), Choices::from_seed(7));
//! let history = run(&mut database, &scenario);
//! assert!(history.failures.is_empty() && history.coverage.checks > 0);
//! ```

mod catalog;
mod choices;
mod clickhouse;
mod database;
mod drive;
#[cfg(feature = "explore")]
pub mod explore;
mod features;
mod generate;
mod judge;
mod samples;
mod schema;
mod shrink;
mod triage;

pub use choices::Choices;
pub use database::{Database, Meter, Session, Shortage, Transport, Wait};
pub use drive::RaceRun;
pub use features::{Feature, Features};
pub use generate::{Corpus, Experience, GeneratorOptions, generate};
pub use judge::{
    Basis, Contrast, Event, Failure, History, LiteralResults, Rate, ScriptResult, ScriptView, Standing, Symptom,
    offered_by, run, run_script,
};
pub use schema::{DeclaredView, Schema, SchemaError};
pub use shrink::{Shrunk, run_simplifying, shrink, slice};
pub use triage::{Circumstance, Conclusion, Cure, Diagnosis, Mistake, Phrasing, Steering, Triage};
