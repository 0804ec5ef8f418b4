//! The bodies of the libFuzzer targets. `docs/fuzzing.md` has the commands.
//!
//! Each module's `check` takes any bytes and panics if a property breaks. It answers whether the input got as far as
//! the properties, so that `cargo test` can detect a stale corpus.

pub mod address;
pub mod clickhouse;
pub mod dump;
pub mod gc;
pub mod history;
pub mod known;
pub mod profile;
pub mod reply;
pub mod report;
pub mod rewrite;
pub mod scenario;
pub mod script;
pub mod sql;
