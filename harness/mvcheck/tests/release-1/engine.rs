//! The example engine of release 1, under today's suites and simulation.

// No later lint or deprecation may ask for an edit here.
#![allow(warnings, clippy::all, clippy::pedantic)]

mod example;

mvcheck::test_engine!(example::Recomputing::open);
