//! The `mvcheck` command, run as its users run it.

mod browser;
mod campaigns;
mod defects;
mod failures;
mod limits;
mod mutants;
mod oddities;
mod page;
mod replay;
mod sandbox;
mod simulation;
#[path = "../support/mod.rs"]
mod support;
mod usage;
