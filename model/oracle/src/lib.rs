//! What is right: a reference model of tables, logs and views, and a judge that checks an engine against it.
//!
//! The [`Judge`] watches steps and their outcomes, and answers with a [`Violation`] of a [`Rule`] when no state that
//! the engine could rightly be in explains what it did. [`ModelEngine`] runs the same model as an engine.
//! Nothing here does I/O, reads a clock or draws a random number.

mod coverage;
mod cross_check;
mod engine;
mod eval;
mod halt;
mod judge;
pub mod literal;
pub mod maintenance;
mod model;
mod rule;
mod tracking;
mod violation;

pub use coverage::{Coverage, CoveragePoint, Refused, Unjudged};
pub use cross_check::{Comparison, CrossCheck};
pub use engine::ModelEngine;
pub use eval::Difference;
pub use judge::Judge;
pub use model::gc;
pub use rule::{Rule, Section, UnknownRule};
pub use tracking::{Effect, TrackedView};
pub use violation::{Kind, Objection, Violation};
