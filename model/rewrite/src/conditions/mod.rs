//! Reasoning about filters and expressions, whichever view they belong to.

pub mod canonical;
pub mod implication;
pub mod ranges;
