//! ClickHouse's views as its users write them.
//!
//! Such a view runs its query on each inserted block, and adds the rows to a target table, which merges them later. So
//! the target, once merged, must equal the query over all the rows that were ever inserted. mvcheck keeps a copy of
//! those, since a source may itself merge them, expire them or store nothing.
//!
//! | Module | Job |
//! |---|---|
//! | `catalog` | The tables, views and projections, from the system tables |
//! | `query` | What a view's query does, from its tokens |
//! | `target` | The two queries that must agree: the target as merged, and the recomputation |
//! | `comparison` | The copies that the recomputation reads |
//! | `columns` | The values that a column of each type is given |

mod catalog;
mod columns;
mod comparison;
mod lexicon;
mod query;
mod target;

pub(crate) use catalog::{Id, ListedTable, SystemTables, has_rows, is_own_clickhouse};
pub(crate) use columns::stand_in;
pub(crate) use comparison::{Comparisons, MIRROR};
pub(crate) use lexicon::{LEXICON, only_reads};
pub(crate) use target::ViewComparison;
