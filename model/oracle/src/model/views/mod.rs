//! Materialized views, and each way in which they are kept fresh.

pub mod insert_only;
pub mod log_cover;
pub mod partition;
pub mod refresh;
pub mod view;
pub mod window;
