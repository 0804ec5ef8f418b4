//! What clients do to the objects.

pub mod ddl;
pub mod read;
pub mod refresh;
pub mod rewrite;
pub mod sequences;
pub mod transaction;
pub mod window;
pub mod write;
