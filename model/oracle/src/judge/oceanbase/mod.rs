//! The checks of OceanBase's materialized view logs and their garbage collection.

mod gc;
mod mlog;
