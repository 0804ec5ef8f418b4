//! The `mvcheck` command, run as its users run it.

mod campaigns;
mod defects;
mod failures;
mod replay;
mod sandbox;
mod simulation;
#[path = "../support/mod.rs"]
mod support;
mod usage;
