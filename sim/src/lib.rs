//! What happens, and when: scenarios are generated, driven through an engine and a judge, and shrunk if they fail.
//!
//! ```
//! use mvcheck_model::ModelEngine;
//! use mvcheck_sim::{Choices, Recipe, generate, run};
//! use mvcheck_sql::Engine;
//!
//! let mut engine = ModelEngine::default();
//! let scenario = generate(&Recipe::new(engine.profile().clone()), Choices::from_seed(7));
//! let trial = run(&mut engine, &scenario);
//! assert!(trial.failures.is_empty() && trial.tally.checks > 0);
//! ```

mod choices;
mod drive;
pub mod explore;
mod features;
mod generate;
mod judge;
mod shrink;

pub use choices::Choices;
pub use features::Features;
pub use generate::{Recipe, Schema, SchemaError, generate};
#[cfg(madsim)]
pub use judge::run_cluster;
pub use judge::{Basis, Event, Failure, Played, Results, ScriptView, Trial, play, run};
pub use shrink::{Shrunk, run_simplifying, shrink, slice};
