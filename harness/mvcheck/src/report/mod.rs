//! The last stage: turns histories and failures into the data of a report.

mod findings;
mod fingerprint;
mod migration;
mod reasons;
mod statistics;
mod steps;
mod title;
pub mod views;

pub use findings::{finding, outline, shrunk_finding};
pub use fingerprint::{diagnosis_of, fingerprint_of, kind_of};
pub use migration::migrated;
pub use statistics::{Statistics, engine_of};
pub use steps::listing;
