//! Bytes make a view, a query near it and some rows. Plain SQLite must give the same rows for the rewritten query.
//!
//! The rewriter's own property test runs the same check on random bytes, and holds its code.

#[path = "../../model/rewrite/tests/rewrite/database.rs"]
mod database;
#[path = "../../model/rewrite/tests/rewrite/shape.rs"]
mod shape;
#[path = "../../model/rewrite/tests/rewrite/soundness.rs"]
mod soundness;

pub fn check(bytes: &[u8]) -> bool {
    soundness::check(bytes) != soundness::Verdict::Declined
}
