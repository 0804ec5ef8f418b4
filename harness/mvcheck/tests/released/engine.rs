//! The released example engine, under today's suites and simulation.

#[allow(warnings, clippy::all, reason = "no later lint may ask for an edit")]
#[rustfmt::skip]
#[path = "programs/example.rs"]
mod example;

mvcheck::test_engine!(example::Recomputing::open);
