//! From many results to one.

pub mod combine;
pub mod grouping;
pub mod merge;
pub mod shape;
