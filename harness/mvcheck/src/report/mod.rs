//! The last stage: turns histories and failures into the data of a report.

mod findings;
mod migration;
mod reasons;
mod statistics;
mod steps;
mod title;
pub mod views;

pub use findings::{finding, kind_of, outline, shrunk_finding};
pub use migration::migrated;
pub use statistics::{Statistics, engine_of};
pub use steps::listing;
