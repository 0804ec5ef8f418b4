//! What a run has found, as data.

pub mod baseline;
pub mod digest;
pub mod engine;
pub mod finding;
pub mod rule;
pub mod run;
pub mod seconds;
pub mod shard;
pub mod step;
pub mod view;
