//! OceanBase: materialized view logs, and the background work on them.
//!
//! | Module | Rules |
//! |---|---|
//! | `mlog` | Creating, altering, dropping and writing a log: most of `mlog.*` |
//! | `catalog` | `mlog.columns` and `mlog.catalog` |
//! | `log_cover` | `refresh.needs-log` |
//! | `purge` | `purge.keeps-needed`, `purge.frees-consumed` and `purge.atomic` |
//! | `schedule` | `refresh.schedule` and `purge.schedule` |
//! | `gc`, `gc_metadata`, `collector` | `gc.*`: the task's state machine, its tables and its timer |
//! | `recycle_bin` | `mlog.no-restore` |

mod catalog;
mod collector;
pub mod gc;
mod gc_metadata;
mod mlog;
mod purge;
mod recycle_bin;
mod schedule;

use std::collections::BTreeMap;
use std::sync::Arc;

use mvcheck_sql::{Name, Seconds};

use super::Table;

pub(crate) use collector::Collector;
pub(crate) use mlog::{Log, LogRecord};
pub(crate) use schedule::{JobStart, Timer};

#[derive(Clone)]
pub(crate) struct OceanBase {
    /// By the name of the logged table.
    pub logs: BTreeMap<Name, Arc<Log>>,
    pub collector: Arc<Collector>,
    /// Dropped tables, oldest first.
    recycle_bin: Vec<Table>,
    /// Whether creating a view creates the logs that it needs.
    pub automatic_logs: bool,
    /// How many records of one log fill the disk.
    pub disk_log_records: Option<u32>,
}

/// How well a table's log serves a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LogCover {
    Whole,
    /// The engine may reject it, though no change is known to be lost.
    Uncertain,
    /// A change that the view has yet to apply is not in it.
    Gap,
}

impl OceanBase {
    pub fn new(now: Seconds) -> Self {
        Self {
            logs: BTreeMap::new(),
            collector: Arc::new(Collector::new(now)),
            recycle_bin: Vec::new(),
            automatic_logs: false,
            disk_log_records: None,
        }
    }
}
