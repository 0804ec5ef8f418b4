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
#[cfg(madsim)]
mod cluster;
pub mod explore;
mod features;
mod generate;
mod session;
mod shrink;
mod trial;

pub use choices::Choices;
#[cfg(madsim)]
pub use cluster::run_cluster;
pub use features::{Features, features};
pub use generate::{Recipe, Schema, SchemaError, generate};
pub use session::{Session, Stepped};
pub use shrink::{Shrunk, shrink, slice};
pub use trial::{Event, Failure, Trial, run};
