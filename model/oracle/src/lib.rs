//! What is right: a reference model of tables, logs and views, and a judge that checks an engine against it.
//!
//! The [`Judge`] watches steps and their outcomes, and answers with a [`Violation`] of a [`Rule`] when no state that
//! the engine could rightly be in explains what it did. [`ModelEngine`] runs the same model as an engine.
//! Nothing here does I/O, reads a clock or draws a random number.
//!
//! Each module imports only those in the rows above it.
//!
//! | Modules | Job |
//! |---|---|
//! | `rule` | Every rule, with its id and its text |
//! | `halt`, `coverage` | Why the model does not carry out a statement; what a run has tested |
//! | `eval`, `catalog` | The SQL interpreter and its tolerances; the life of each view, followed without the model |
//! | `violation`, `model` | A broken rule; the state of a database, with a module for each vendor |
//! | `literal`, `cross_check`, `engine` | A script's own results; the engine compared with itself; the model run as an engine |
//! | `judge`, `maintenance` | The check of each step and each race; the model as a state space to explore |

mod catalog;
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
mod violation;

pub use catalog::{DueRead, ListedView, TrackedView, UNKNOWN_KIND};
pub use coverage::{Coverage, CoveragePoint, Refused, Unjudged};
pub use cross_check::{Comparison, CrossCheck};
pub use engine::ModelEngine;
pub use eval::Difference;
pub use judge::{Judge, RaceRuling};
pub use model::insert_of;
pub use model::oceanbase::gc;
pub use rule::{Rule, Section, UnknownRule};
pub use violation::{Kind, Objection, Violation};
