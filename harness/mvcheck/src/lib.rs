//! Deterministic simulation and conformance testing for materialized views.

pub mod engines;
pub mod interrupt;
