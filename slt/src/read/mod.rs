//! From the text of a file to a script.

pub mod builder;
pub mod dump;
pub mod folders;
pub mod header;
pub mod load;
pub mod plain;
pub mod psql;
pub mod records;
pub mod split;
pub mod tidy;
