//! The name, the columns and the limits of a materialized view log.

use crate::name::Name;

pub const LOG_PREFIX: &str = "mlog$_";
pub const NAME_CHARACTERS_MAX: usize = 64;
pub const LOB_IN_ROW_BYTES_DEFAULT: u32 = 8192;

/// A log's columns are the logged ones in table order, then these three, then [`ROW_ID`] if the table has no key.
pub const SEQUENCE: &str = "SEQUENCE$$";
pub const DML_TYPE: &str = "DMLTYPE$$";
pub const OLD_NEW: &str = "OLD_NEW$$";
pub const ROW_ID: &str = "M_ROW$$";

pub fn log_name(table: &Name) -> Name {
    format!("{LOG_PREFIX}{table}").into()
}

/// The name itself, or its table's if it is a log's.
pub fn without_log(name: Name) -> Name {
    logged_table(&name).unwrap_or(name)
}

/// The table that a log of this name belongs to.
pub fn logged_table(log: &Name) -> Option<Name> {
    let (prefix, table) = log.as_str().split_at_checked(LOG_PREFIX.len())?;
    prefix.eq_ignore_ascii_case(LOG_PREFIX).then(|| table.into())
}
