//! Random queries, built up from values, terms and predicates. Views and reads both use them.

mod predicate;
pub mod select;
pub mod spec;
pub mod term;
mod variation;
