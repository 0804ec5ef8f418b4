//! What goes on around the clients, and must leave every view right.

pub mod clock;
pub mod faults;
pub mod housekeeping;
pub mod overlap;
