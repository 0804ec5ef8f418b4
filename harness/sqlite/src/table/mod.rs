//! What a table's definition says of its rows: their columns, their partition and their tablet.

pub mod columns;
pub mod external;
pub mod key_model;
pub mod partition;
