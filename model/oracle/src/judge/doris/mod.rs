//! The checks of Doris's row binlog.

mod binlog;
mod binlog_query;
