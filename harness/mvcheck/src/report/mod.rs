//! The last stage: turns histories and failures into the data of a report.

mod findings;
mod reasons;
mod statistics;
mod steps;
mod title;
mod upgrade;
pub mod views;

pub use findings::{finding, kind_of, outline, shrunk_finding};
pub use statistics::{Statistics, engine_of};
pub use steps::listing;
pub use upgrade::upgrade;
