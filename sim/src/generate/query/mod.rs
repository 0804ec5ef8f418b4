//! Random queries, built up from values, terms and predicates. Views and reads both use them.

mod from_corpus;
mod predicate;
pub mod select;
pub mod spec;
mod spelling;
pub mod term;
mod trap;
mod variation;
