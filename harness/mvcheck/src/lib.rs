//! Deterministic simulation and conformance testing for materialized views.

mod campaign;
#[doc(hidden)]
pub mod cli;
mod coverage;
pub mod engines;
pub mod interrupt;
mod ledger;
mod scripts;
mod workers;
