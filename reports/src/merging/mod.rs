//! From many results to one.

pub mod combine;
pub mod findings;
pub mod merge;
