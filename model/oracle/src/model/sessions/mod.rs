//! What belongs to one connection: its user, its time zone and its transaction.

pub mod access;
pub mod time_zone;
pub mod transaction;
pub mod transactional_ddl;
