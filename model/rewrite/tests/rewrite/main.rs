//! Rewritten queries run on plain SQLite, which shares no code with the rewriter, against the queries as written.

mod database;
mod examples;
mod hetu;
mod random;
mod shape;
mod soundness;
