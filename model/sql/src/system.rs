//! What every scenario starts with: one database, one user and a clock.

use crate::value::Seconds;

/// The one database of the model and of the embedded engine.
pub const DATABASE: &str = "test";
/// The user that may do anything.
pub const ROOT: &str = "root";
/// Where a simulated clock starts: 2025-01-01 00:00:00 UTC.
pub const EPOCH: Seconds = 1_735_689_600;
